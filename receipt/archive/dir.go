package archive

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"termgate/receipt/internal/durable"
)

// usageFile sums the directory up, so that it is only listed when something has
// to go. Its lock is that of the whole archive.
const usageFile = ".usage"

type usage struct {
	Bytes  int64
	Oldest int64 // in Unix nanoseconds
}

// Dir is a [Store] with a file for each stream.
type Dir string

func (d Dir) path(name string) string { return filepath.Join(string(d), name) }

// Put implements [Store].
func (d Dir) Put(name string, maxBytes int64, write func(io.Writer) error) error {
	if err := durable.MkdirPrivate(string(d)); err != nil {
		return err
	}
	file, err := os.OpenFile(d.path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = write(file)
	size, _ := file.Seek(0, io.SeekCurrent) // It cannot fail on a regular file.
	if err = errors.Join(err, file.Close()); err == nil {
		err = d.account(size, maxBytes)
	}
	if err != nil {
		os.Remove(d.path(name))
	}
	return err
}

// Get implements [Store].
func (d Dir) Get(name string) (io.ReadSeekCloser, error) { return os.Open(d.path(name)) }

// Remove implements [Store].
func (d Dir) Remove(before time.Time, maxBytes int64) error {
	err := d.update(func(u *usage) (err error) {
		if u.Oldest < before.UnixNano() && u.Bytes > 0 || u.Bytes > maxBytes {
			*u, err = d.sweep(before, maxBytes)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// account counts a new file.
func (d Dir) account(size, maxBytes int64) error {
	return d.update(func(u *usage) (err error) {
		u.Bytes += size
		if u.Bytes > maxBytes {
			*u, err = d.sweep(time.Time{}, maxBytes)
		}
		return err
	})
}

// update lets change edit the usage under its lock.
func (d Dir) update(change func(*usage) error) error {
	file, err := os.OpenFile(d.path(usageFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := lock(file); err != nil {
		return err
	}
	var u usage
	if binary.Read(file, binary.BigEndian, &u) != nil {
		u, err = d.sweep(time.Time{}, math.MaxInt64)
		if err != nil {
			return err
		}
	}
	if err := change(&u); err != nil {
		return err
	}
	data, _ := binary.Append(nil, binary.BigEndian, u) // Its size is fixed.
	_, err = file.WriteAt(data, 0)
	return err
}

// lock gives up after a while, so that a stopped process holds up no receipt.
func lock(file *os.File) error {
	deadline := time.Now().Add(2 * time.Second)
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}

// sweep removes what was stored before t, and then more until the rest fits. It
// returns what is left.
func (d Dir) sweep(t time.Time, maxBytes int64) (usage, error) {
	left := usage{Oldest: time.Now().UnixNano()}
	files, err := d.List()
	if err != nil {
		return left, err
	}
	expired, _ := slices.BinarySearchFunc(files, t, func(file Item, t time.Time) int { return file.StoredAt.Compare(t) })
	gone := Surplus(files[expired:], maxBytes)
	for i, file := range files {
		if i >= expired && !gone[file.Name] {
			left = usage{left.Bytes + file.Size, min(left.Oldest, file.StoredAt.UnixNano())}
			continue
		}
		if err := os.Remove(d.path(file.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return left, err
		}
	}
	return left, nil
}

// List returns the kept files, oldest first.
func (d Dir) List() (files []Item, err error) {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && entry.Name() != usageFile {
			files = append(files, Item{info.Name(), info.Size(), info.ModTime()})
		}
	}
	slices.SortStableFunc(files, func(x, y Item) int { return x.StoredAt.Compare(y.StoredAt) })
	return files, err
}
