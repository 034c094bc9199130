package local

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// readable lists what a confined shell may read: all but the home and state
// directories, and of the home directory what allowed reads need.
func (c confinement) readable() []string {
	home, state := resolve(c.Home), resolve(c.State)
	paths := allExcept("/", home, state)
	needed := slices.Concat([]string{c.Workspace}, gitDirs(c.Workspace, home), c.Settings, programFiles(c.Path, home))
	for _, path := range needed {
		path = resolve(path)
		if path != "" {
			paths = append(paths, allExcept(path, state)...)
		}
	}
	return paths
}

// resolve returns the real path, or nothing if there is none.
func resolve(path string) string {
	if path == "" {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(path)
	return resolved
}

func within(path, dir string) bool {
	return path != "" && dir != "" && (path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/"))
}

// allExcept covers root except for the hidden directories. Landlock can only
// allow, so this names all that stands beside them on the way down.
func allExcept(root string, hidden ...string) []string {
	hidden = slices.DeleteFunc(slices.Clone(hidden), func(dir string) bool { return dir == "/" }) // an account without a home
	if slices.ContainsFunc(hidden, func(dir string) bool { return within(root, dir) }) {
		return nil
	}
	if !slices.ContainsFunc(hidden, func(dir string) bool { return within(dir, root) }) {
		return []string{root}
	}
	entries, _ := os.ReadDir(root) // what cannot be listed stays closed
	var paths []string
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink == 0 {
			paths = append(paths, allExcept(filepath.Join(root, entry.Name()), hidden...)...)
		}
	}
	return paths
}
