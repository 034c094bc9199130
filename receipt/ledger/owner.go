package ledger

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"termgate/receipt/internal/durable"
)

// owner is a process's sign of life: a file of its own, which it keeps locked,
// and in which it says how it last saw the ledger. The kernel drops the lock
// however the process ends. Unlike a pid, the name is never reused, and means the
// same in every container that shares the ledger.
//
// A file can be deleted, so the owner also locks a byte of the state directory
// and of the one above, which outlasts a restore of the whole state directory.
type owner struct {
	stateDir string
	name     string // empty for a guest, which only asks after others

	file *os.File
	id   fileID // of file
	dirs []*os.File
	seen view
}

func (o *owner) isGuest() bool { return o.name == "" }

func (o *owner) dir() string { return filepath.Join(o.stateDir, "owners") }

func (o *owner) pathOf(name string) string { return filepath.Join(o.dir(), filepath.Base(name)) }

func (o *owner) lockedDirs() []string { return []string{o.stateDir, filepath.Dir(o.stateDir)} }

// join makes a guest an owner.
func (o *owner) join(seen view) error {
	o.name = rand.Text()
	return o.publish(seen)
}

// renew replaces the file if it is gone.
func (o *owner) renew() {
	if !o.isGuest() && stat(o.pathOf(o.name)).ID != o.id {
		_ = o.publish(o.seen) // The directories stay locked, and the next write tries again.
	}
}

// publish takes all the locks anew.
func (o *owner) publish(seen view) error {
	if err := durable.MkdirPrivate(o.dir()); err != nil {
		return err
	}
	// The file gets its name once it is locked, or it would pass for a dead one's.
	file, err := os.CreateTemp(o.stateDir, ".new-*")
	if err != nil {
		return err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		err = os.Rename(file.Name(), o.pathOf(o.name))
	}
	if err != nil {
		file.Close()
		os.Remove(file.Name())
		return fmt.Errorf("lock %s: %w; keep the state directory on a local disk", o.pathOf(o.name), err)
	}
	var dirs []*os.File
	for _, path := range o.lockedDirs() {
		dir, err := os.Open(path)
		if err != nil {
			continue
		}
		// Where directories cannot be locked, the file has to do.
		_ = syscall.FcntlFlock(dir.Fd(), setLock, byteOf(o.name, syscall.F_RDLCK))
		dirs = append(dirs, dir)
	}
	o.unlock()
	o.file, o.id, o.dirs = file, stat(o.pathOf(o.name)).ID, dirs
	o.describe(seen)
	return nil
}

// describe tells other processes what this one has seen.
func (o *owner) describe(seen view) {
	if o.isGuest() {
		return
	}
	o.seen = seen
	data, _ := binary.Append(nil, binary.BigEndian, seen) // Its size is fixed.
	_, _ = o.file.WriteAt(data, 0)                        // A full disk must not keep the ledger shut.
}

// byteOf returns a lock on the byte that stands for an owner.
func byteOf(name string, kind int16) *syscall.Flock_t {
	sum := sha256.Sum256([]byte(name))
	return &syscall.Flock_t{Type: kind, Start: int64(binary.BigEndian.Uint64(sum[:]) >> 2), Len: 1}
}

// alive reports whether the process called name still holds a lock, and removes
// its file if not. In doubt it is alive: a run that is written off too late does
// less harm than one written off while it goes on.
func (o *owner) alive(name string) bool {
	if !o.isGuest() && name == o.name {
		return true
	}
	if fileIsLocked(o.pathOf(name)) {
		return true
	}
	for _, dir := range o.lockedDirs() {
		if byteIsLocked(dir, name) {
			return true
		}
	}
	os.Remove(o.pathOf(name))
	return false
}

func fileIsLocked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist)
	}
	defer f.Close()
	// A shared lock, so that two who ask at once do not see each other.
	return syscall.Flock(int(f.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}

func byteIsLocked(path, name string) bool {
	dir, err := os.Open(path)
	if err != nil {
		return false
	}
	defer dir.Close()
	lock := byteOf(name, syscall.F_WRLCK)
	return syscall.FcntlFlock(dir.Fd(), getLock, lock) == nil && lock.Type != syscall.F_UNLCK
}

// others names the other living processes. It removes the files of dead ones on
// the way.
func (o *owner) others() (names []string) {
	entries, _ := os.ReadDir(o.dir()) // It is missing in a new state directory.
	for _, entry := range entries {
		if entry.Name() != o.name && o.alive(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// ended names the processes that have left their file behind, and removes it.
func (o *owner) ended() (names []string) {
	entries, _ := os.ReadDir(o.dir()) // It is missing in a new state directory.
	for _, entry := range entries {
		if !o.alive(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// othersViews returns what the other living processes last saw.
func (o *owner) othersViews() []view {
	var views []view
	for _, name := range o.others() {
		var seen view
		data, _ := os.ReadFile(o.pathOf(name)) // Its process may just have ended.
		if _, err := binary.Decode(data, binary.BigEndian, &seen); err == nil {
			views = append(views, seen)
		}
	}
	return views
}

func (o *owner) release() {
	if o.file != nil {
		os.Remove(o.pathOf(o.name))
	}
	o.unlock()
}

func (o *owner) unlock() {
	o.file.Close()
	for _, dir := range o.dirs {
		dir.Close()
	}
}
