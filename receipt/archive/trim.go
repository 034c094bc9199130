package archive

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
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
func (a Archive) Trim(limits Limits) error {
	return a.trim(time.Now().Add(-limits.KeepFor), limits.MaxBytes)
}

// RemoveBefore removes the output that was stored before t.
func (a Archive) RemoveBefore(t time.Time) error { return a.trim(t, math.MaxInt64) }

func (a Archive) trim(before time.Time, maxBytes int64) error {
	err := a.update(func(u *usage) (err error) {
		if u.Oldest < before.UnixNano() && u.Bytes > 0 || u.Bytes > maxBytes {
			*u, err = a.sweep(before, maxBytes)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// account counts a new file.
func (a Archive) account(size, maxBytes int64) error {
	return a.update(func(u *usage) (err error) {
		u.Bytes += size
		if u.Bytes > maxBytes {
			*u, err = a.sweep(time.Time{}, maxBytes)
		}
		return err
	})
}

// update lets change edit the usage under its lock.
func (a Archive) update(change func(*usage) error) error {
	file, err := os.OpenFile(filepath.Join(a.Dir, usageFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := lock(file); err != nil {
		return err
	}
	var u usage
	if binary.Read(file, binary.BigEndian, &u) != nil {
		u, err = a.sweep(time.Time{}, math.MaxInt64)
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
func (a Archive) sweep(t time.Time, maxBytes int64) (usage, error) {
	entries, err := os.ReadDir(a.Dir)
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
	if left.Bytes > maxBytes {
		// A little extra goes, or a full archive would be listed for every run.
		room = max(maxBytes-maxBytes/16, min(maxBytes, files[len(files)-1].Size()))
	}
	for _, info := range files {
		if !info.ModTime().Before(t) && left.Bytes <= room {
			left.Oldest = info.ModTime().UnixNano()
			break
		}
		if err := os.Remove(filepath.Join(a.Dir, info.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return left, err
		}
		left.Bytes -= info.Size()
	}
	return left, nil
}
