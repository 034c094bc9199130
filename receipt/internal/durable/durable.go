// Package durable creates the files that must exist exactly once and whole,
// whatever crashes and however many processes start together.
package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Create has fill write a private temporary file, syncs it and gives it the
// name path, unless another process got there first; that is no error, and the
// other's file stays. Nobody ever sees a half-written file under path.
func Create(path string, fill func(*os.File) error) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	// The file is closed before it is published: closing it later would drop
	// any POSIX lock that this process had taken on it under its real name.
	if err := errors.Join(fill(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces what is there.
	if err := os.Link(f.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.Sync()
}

// Restrict takes away any access that group and others have to path, as they
// may after a restore from a backup.
func Restrict(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode().Perm()&0o077 == 0 {
		return err
	}
	return os.Chmod(path, info.Mode().Perm()&^0o077)
}

// MkdirPrivate makes sure that dir exists and that only its owner can enter it.
func MkdirPrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return Restrict(dir)
}
