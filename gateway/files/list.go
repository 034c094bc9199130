package files

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"termgate/targets/shell"
)

// List names what a directory holds, one entry a line, in at most limit bytes.
// It does not enter directories for which skip is true.
func List(ctx context.Context, files *shell.Files, dir string, depth, limit int, skip func(path string) bool) (Report, error) {
	if err := files.CheckDir(ctx, dir); err != nil {
		return Report{}, err
	}
	// Only as many are described as could fit.
	var entries []entry
	var names []string
	tree, size := walk{files: files, top: dir, skip: skip}, 0
	for e := range tree.entries(ctx, depth) {
		entries, size = append(entries, e), size+len(e.path)+len("/\n")
		if !e.isDir {
			names = append(names, e.path)
		}
		if size > limit {
			break
		}
	}
	described, err := files.Describe(ctx, dir, names)
	if err := cmp.Or(tree.err, err); err != nil {
		return Report{}, err
	}
	if len(entries) == 0 {
		return Report{More: "the directory is empty"}, nil
	}

	var text strings.Builder
	for _, e := range entries {
		line := displayName(e.path) + suffix(e, described)
		if text.Len()+len(line) >= limit {
			more := "the listing stops before " + displayName(e.path) + ": list a subdirectory, lower depth, or page through `ls` with execute_command"
			return Report{Text: text.String(), More: more}, nil
		}
		text.WriteString(line + "\n")
	}
	return Report{Text: text.String()}, nil
}

func suffix(e entry, described map[string]shell.Description) string {
	switch d, exists := described[e.path]; {
	case e.unreadable:
		return "/ cannot be read"
	case e.isDir:
		return "/"
	case !exists:
		return "\t?"
	case d.Link != "":
		return " -> " + displayName(d.Link)
	default:
		return "\t" + strconv.FormatInt(d.Size, 10)
	}
}
