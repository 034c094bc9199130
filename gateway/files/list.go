package files

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"termgate/targets"
)

// bulky directories are named but not entered, unless they are asked for.
var bulky = []string{".git", "node_modules"}

// walk visits what is below dir in order of name, to the given depth, without
// following symbolic links. A directory that cannot be read is visited again,
// with the error. visit returns false to leave out what a directory holds.
func walk(ctx context.Context, files targets.Files, root, dir string, depth int, visit func(rel string, info targets.Info, err error) bool) error {
	entries, err := files.ReadDir(path.Join(root, dir))
	if err != nil {
		return err
	}
	slices.SortFunc(entries, func(a, b targets.Info) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		if ctx.Err() != nil {
			return nil //nolint:nilerr // whoever ended the walk knows why
		}
		rel := path.Join(dir, entry.Name())
		if visit(rel, entry, nil) && entry.IsDir() && depth > 1 && !slices.Contains(bulky, entry.Name()) {
			if err := walk(ctx, files, root, rel, depth-1, visit); err != nil {
				visit(rel, entry, err)
			}
		}
	}
	return nil
}

// displayName keeps a name that holds a newline from passing for two.
func displayName(name string) string {
	if strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}

// List names what a directory holds, one entry a line, in at most limit bytes.
// It does not enter directories for which skip is true.
func List(ctx context.Context, files targets.Files, dir string, depth, limit int, skip func(path string) bool) (Report, error) {
	if info, err := files.Lstat(dir); err != nil {
		return Report{}, err
	} else if !info.IsDir() {
		return Report{}, fmt.Errorf("%s is not a directory: use read_file", dir)
	}
	walking, stop := context.WithCancel(ctx)
	defer stop()
	var text strings.Builder
	var more string
	err := walk(walking, files, dir, "", depth, func(rel string, info targets.Info, err error) bool {
		line := displayName(rel)
		switch {
		case err != nil:
			line += "/ cannot be read"
		case info.IsDir():
			line += "/"
		case info.Mode()&fs.ModeSymlink != 0:
			to, _ := files.Readlink(path.Join(dir, rel)) // the name alone is still worth listing
			line += " -> " + displayName(to)
		default:
			line += "\t" + strconv.FormatInt(info.Size(), 10)
		}
		if text.Len()+len(line) >= limit {
			more = "the listing stops before " + displayName(rel) + ": list a subdirectory, lower depth, or page through `ls` with execute_command"
			stop()
			return false
		}
		text.WriteString(line + "\n")
		return !skip(path.Join(dir, rel))
	})
	if err == nil {
		err = context.Cause(ctx)
	}
	if text.Len() == 0 && more == "" {
		more = "the directory is empty"
	}
	return Report{Text: text.String(), More: more}, err
}
