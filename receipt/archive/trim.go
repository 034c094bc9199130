package archive

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// usageFile sums the directory up, so that it is only listed when something has
// to go. Its lock is that of the whole archive.
const usageFile = ".usage"

type usage struct {
	Bytes  int64
	Oldest int64 // in Unix nanoseconds
}

// Trim removes the output that is past the limits.
func (a Archive) Trim() error { return a.RemoveBefore(time.Now().Add(-a.KeepFor)) }

// RemoveBefore removes the output that was stored before t.
func (a Archive) RemoveBefore(t time.Time) error {
	err := a.update(func(u *usage) (err error) {
		if u.Oldest < t.UnixNano() && u.Bytes > 0 || a.isOver(*u) {
			*u, err = a.sweep(t)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// account counts a new file.
func (a Archive) account(size int64) error {
	return a.update(func(u *usage) (err error) {
		u.Bytes += size
		if a.isOver(*u) {
			*u, err = a.sweep(time.Time{})
		}
		return err
	})
}

func (a Archive) isOver(u usage) bool { return a.MaxBytes > 0 && u.Bytes > a.MaxBytes }

// update lets change edit the usage under its lock.
func (a Archive) update(change func(*usage) error) error {
	file, err := os.OpenFile(filepath.Join(a.dir(), usageFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := lock(file); err != nil {
		return err
	}
	var u usage
	if binary.Read(file, binary.BigEndian, &u) != nil {
		u, err = a.sweep(time.Time{})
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

// sweep removes what was stored before t, and then the oldest until the rest
// fits. It returns what is left.
func (a Archive) sweep(t time.Time) (usage, error) {
	entries, err := os.ReadDir(a.dir())
	if err != nil {
		return usage{}, err
	}
	left := usage{Oldest: time.Now().UnixNano()}
	var files []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && entry.Name() != usageFile {
			files = append(files, info)
			left.Bytes += info.Size()
		}
	}
	slices.SortStableFunc(files, func(x, y fs.FileInfo) int { return x.ModTime().Compare(y.ModTime()) })
	room := left.Bytes
	if a.isOver(left) {
		// A little extra goes, or a full archive would be listed for every run.
		room = max(a.MaxBytes-a.MaxBytes/16, min(a.MaxBytes, files[len(files)-1].Size()))
	}
	for _, info := range files {
		if !info.ModTime().Before(t) && left.Bytes <= room {
			left.Oldest = info.ModTime().UnixNano()
			break
		}
		if err := os.Remove(filepath.Join(a.dir(), info.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return left, err
		}
		left.Bytes -= info.Size()
	}
	return left, nil
}
