package files

import (
	"context"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"termgate/targets/shell"
)

// bulky directories are named but not entered, unless they are asked for.
var bulky = []string{".git", "node_modules"}

// dirsPerRequest is how many directories are read in one round trip.
const dirsPerRequest = 32

// An entry is a path below the top of a walk.
type entry struct {
	path              string
	isDir, unreadable bool
}

// A walk visits a tree in order of name, without following symbolic links.
type walk struct {
	files *shell.Files
	top   string
	skip  func(path string) bool // true for a directory that is not to be entered
	err   error                  // why it has stopped
}

// entries yields what lies below the top, to a depth.
func (w *walk) entries(ctx context.Context, depth int) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		top := w.read(ctx, []string{"."})["."]
		if top.Unreadable {
			w.err = &shell.PathError{Path: w.top, Err: fs.ErrPermission}
		}
		w.visit(ctx, "", top, depth, yield)
	}
}

func (w *walk) visit(ctx context.Context, dir string, content shell.Directory, depth int, yield func(entry) bool) bool {
	var subdirs []string // those still to enter
	for _, e := range content.Entries {
		if e.IsDir && depth > 1 && !slices.Contains(bulky, e.Name) && !w.skip(path.Join(w.top, dir, e.Name)) {
			subdirs = append(subdirs, path.Join(dir, e.Name))
		}
	}
	var ahead map[string]shell.Directory
	for _, e := range content.Entries {
		name := path.Join(dir, e.Name)
		if len(subdirs) > 0 && subdirs[0] == name {
			if _, known := ahead[name]; !known {
				ahead = w.read(ctx, subdirs[:min(len(subdirs), dirsPerRequest)])
			}
			subdirs = subdirs[1:]
		}
		below := ahead[name]
		if w.err != nil || !yield(entry{name, e.IsDir, below.Unreadable}) || !w.visit(ctx, name, below, depth-1, yield) {
			return false
		}
	}
	return true
}

func (w *walk) read(ctx context.Context, names []string) map[string]shell.Directory {
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = path.Join(w.top, name)
	}
	var dirs []shell.Directory
	dirs, w.err = w.files.ReadDirs(ctx, paths)
	byName := map[string]shell.Directory{}
	for i, dir := range dirs {
		byName[names[i]] = dir
	}
	return byName
}

// displayName keeps a name that holds a newline from passing for two.
func displayName(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}
