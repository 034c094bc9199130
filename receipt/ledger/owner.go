package ledger

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"termgate/receipt/internal/durable"
)

// owner is a process's sign of life: a file of its own, which it keeps locked.
// The kernel drops the lock however the process ends. Unlike a pid, the name is
// never reused, and means the same in every container that shares the ledger.
type owner struct {
	dir, name string
	file      *os.File
}

func newOwner(dir string) (*owner, error) {
	if err := durable.MkdirPrivate(dir); err != nil {
		return nil, err
	}
	for {
		o := &owner{dir: dir, name: rand.Text()}
		path := filepath.Join(dir, o.name)
		var err error
		if o.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
			return nil, err
		}
		err = syscall.Flock(int(o.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil && exists(path) {
			return o, nil
		}
		o.file.Close()
		// Unless locking is broken, another process saw the file before it was
		// locked, took it for a dead one's and is removing it.
		if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("lock %s: %w; keep the state directory on a local disk", path, err)
		}
	}
}

// alive reports whether the process called name still holds its lock, and
// removes its file if not. In doubt it is alive: a run that is written off too
// late does less harm than one written off while it goes on.
func (o *owner) alive(name string) bool {
	if name == o.name {
		return true
	}
	path := filepath.Join(o.dir, filepath.Base(name))
	f, err := os.Open(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	// A shared lock, so that two who ask at once do not see each other.
	if syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
		return true
	}
	os.Remove(path)
	return false
}

// sweep removes the files of dead processes, those without open runs included.
func (o *owner) sweep() error {
	entries, err := os.ReadDir(o.dir)
	for _, entry := range entries {
		o.alive(entry.Name())
	}
	return err
}

func (o *owner) release() error {
	os.Remove(o.file.Name())
	return o.file.Close()
}
