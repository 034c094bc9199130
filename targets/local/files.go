package local

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"termgate/targets"
)

// Files implements [targets.Target]. No symbolic link leads out of root, even
// one that is swapped in after a path was judged.
func (t *Target) Files(_ context.Context, root string) (targets.Files, error) {
	r, err := os.OpenRoot(cmp.Or(root, "/"))
	if err != nil {
		return nil, err
	}
	return rooted{r}, nil
}

type rooted struct{ root *os.Root }

// rel leaves it to the root to refuse a path that is not below it.
func (r rooted) rel(path string) string {
	if rel, err := filepath.Rel(r.root.Name(), path); err == nil {
		return rel
	}
	return path
}

// open does not wait for a writer if the path has become a named pipe.
func (r rooted) open(path string) (*os.File, error) {
	return r.root.OpenFile(r.rel(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

func (r rooted) Open(path string) (io.ReadCloser, error) { return r.open(path) }

func (r rooted) Create(path string) (targets.File, error) {
	return r.root.OpenFile(r.rel(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
}

func (r rooted) Lstat(path string) (targets.Info, error) {
	info, err := r.root.Lstat(r.rel(path))
	if err != nil {
		return targets.Info{}, err
	}
	owner := info.Sys().(*syscall.Stat_t)
	return targets.Info{FileInfo: info, UID: int(owner.Uid), GID: int(owner.Gid)}, nil
}

func (r rooted) ReadDir(path string) ([]targets.Info, error) {
	dir, err := r.root.OpenRoot(r.rel(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		return nil, err
	}
	infos := make([]targets.Info, 0, len(entries))
	for _, entry := range entries {
		info, err := rooted{dir}.Lstat(filepath.Join(dir.Name(), entry.Name()))
		if errors.Is(err, fs.ErrNotExist) {
			continue // removed meanwhile
		} else if err != nil {
			return nil, err
		}
		infos = append(infos, info)
	}
	return infos, nil
}

func (r rooted) Readlink(path string) (string, error) { return r.root.Readlink(r.rel(path)) }
func (r rooted) MkdirAll(path string) error           { return r.root.MkdirAll(r.rel(path), 0o777) }
func (r rooted) Rename(from, to string) error         { return r.root.Rename(r.rel(from), r.rel(to)) }
func (r rooted) Remove(path string) error             { return r.root.Remove(r.rel(path)) }
func (r rooted) Close() error                         { return r.root.Close() }
