package archive

import (
	"cmp"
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

// sweep removes what was stored before t, and then more until the rest fits. It
// returns what is left.
func (a Archive) sweep(t time.Time, maxBytes int64) (usage, error) {
	left := usage{Oldest: time.Now().UnixNano()}
	files, err := a.list()
	if err != nil {
		return left, err
	}
	expired, _ := slices.BinarySearchFunc(files, t, func(file fs.FileInfo, t time.Time) int { return file.ModTime().Compare(t) })
	gone := surplus(files[expired:], maxBytes)
	for i, file := range files {
		if i >= expired && !gone[file.Name()] {
			left = usage{left.Bytes + file.Size(), min(left.Oldest, file.ModTime().UnixNano())}
			continue
		}
		if err := os.Remove(filepath.Join(a.Dir, file.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return left, err
		}
	}
	return left, nil
}

// list returns the kept files, oldest first.
func (a Archive) list() (files []fs.FileInfo, err error) {
	entries, err := os.ReadDir(a.Dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && entry.Name() != usageFile {
			files = append(files, info)
		}
	}
	slices.SortStableFunc(files, func(x, y fs.FileInfo) int { return x.ModTime().Compare(y.ModTime()) })
	return files, err
}

// surplus names the files that must go for the rest to fit. Each time it takes
// the oldest of the caller that has the most, so that no caller can push out what
// another has within an equal share.
func surplus(files []fs.FileInfo, maxBytes int64) map[string]bool {
	var total int64
	bytesOf, filesOf := map[string]int64{}, map[string][]fs.FileInfo{}
	var callers []string // by their oldest file, which settles a tie
	for _, file := range files {
		caller := callerOf(file)
		if filesOf[caller] == nil {
			callers = append(callers, caller)
		}
		total += file.Size()
		bytesOf[caller] += file.Size()
		filesOf[caller] = append(filesOf[caller], file)
	}
	if total <= maxBytes {
		return nil
	}
	// A little extra goes, or a full archive would be listed for every run.
	room := max(maxBytes-maxBytes/16, min(maxBytes, files[len(files)-1].Size()))
	gone := map[string]bool{}
	for total > room {
		caller := slices.MaxFunc(callers, func(x, y string) int { return cmp.Compare(bytesOf[x], bytesOf[y]) })
		oldest := filesOf[caller][0]
		filesOf[caller] = filesOf[caller][1:]
		bytesOf[caller] -= oldest.Size()
		total -= oldest.Size()
		gone[oldest.Name()] = true
	}
	return gone
}
