package shell

import (
	"bytes"
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
)

// Each call here takes many paths, since a tree would otherwise cost a round trip
// and a fork for each of its files.

// A Directory is what a directory holds, in order of name.
type Directory struct {
	Entries    []DirEntry
	Unreadable bool
}

// A DirEntry is a name in a directory.
type DirEntry struct {
	Name  string
	IsDir bool // and no link to one
}

// ReadDirs reads directories.
func (f *Files) ReadDirs(ctx context.Context, paths []string) ([]Directory, error) {
	out, err := f.ask(ctx, "read_dirs", paths...)
	if err != nil {
		return nil, err
	}
	var dirs []Directory
	var entries []DirEntry
	subdirs := map[string]bool{}
	for field := range strings.SplitSeq(string(out), "\x00") {
		switch {
		case strings.HasPrefix(field, "/"):
			for i := range entries {
				entries[i].IsDir = subdirs[entries[i].Name]
			}
			slices.SortFunc(entries, func(a, b DirEntry) int { return strings.Compare(a.Name, b.Name) })
			dirs, entries = append(dirs, Directory{entries, field != "/"}), nil
			clear(subdirs)
		case strings.HasSuffix(field, "/"):
			subdirs[field[:len(field)-1]] = true
		default:
			entries = append(entries, DirEntry{Name: field})
		}
	}
	if len(dirs) != len(paths) {
		return nil, errGarbled
	}
	return dirs, nil
}

// A Description tells of what is not a directory. It is empty for what has vanished.
type Description struct {
	Size int64
	Link string // where a symbolic link leads
}

// Describe describes paths below dir, by those paths.
func (f *Files) Describe(ctx context.Context, dir string, names []string) (map[string]Description, error) {
	const perRequest = 512
	described := make(map[string]Description, len(names))
	for batch := range slices.Chunk(slices.Sorted(slices.Values(names)), perRequest) { // as ls sorts them
		if err := f.describe(ctx, dir, batch, described); err != nil {
			return nil, err
		}
	}
	return described, nil
}

func (f *Files) describe(ctx context.Context, dir string, names []string, into map[string]Description) error {
	out, err := f.ask(ctx, "describe", append([]string{dir}, dotted(names)...)...)
	if err != nil {
		return err
	}
	fields := strings.Split(string(out), "\x00")
	lines := slices.Collect(strings.Lines(fields[len(fields)-1]))
	switch {
	case len(lines) == len(names) && len(fields) == len(names)+1:
		for i, name := range names {
			_, size, _ := parseLongListing(lines[i])
			into[name] = Description{size, strings.TrimSuffix(fields[i], "\n")}
		}
	case len(lines) > 0 && len(names) > 1: // only their order tells whose the lines are, and some have vanished
		for half := range slices.Chunk(names, (len(names)+1)/2) {
			if err := f.describe(ctx, dir, half, into); err != nil {
				return err
			}
		}
	}
	return nil
}

// Heads returns up to size bytes of each of the paths below dir. That is nil for a
// file that cannot be read, and empty for what is not a regular file.
func (f *Files) Heads(ctx context.Context, dir string, names []string, size int) ([][]byte, error) {
	separator := randomSpellingOfDevNull()
	out, err := f.ask(ctx, "heads", append([]string{dir, strconv.Itoa(size), separator}, dotted(names)...)...)
	if err != nil {
		return nil, err
	}
	// head prints "==> NAME <==" before each file that it can open, and an empty line between two.
	parts := bytes.Split(out, []byte("==> "+separator+" <==\n"))
	if len(parts) != len(names)+2 {
		return nil, errGarbled
	}
	heads := make([][]byte, len(names))
	for i := range heads {
		_, content, _ := bytes.Cut(parts[i+1], []byte(" <==\n"))
		heads[i] = bytes.TrimSuffix(content, []byte{'\n'})
	}
	return heads, nil
}

// randomSpellingOfDevNull names an empty file whose header no content can imitate.
func randomSpellingOfDevNull() string {
	var bits [64]byte
	_, _ = rand.Read(bits[:]) // it never fails
	var middle strings.Builder
	for _, b := range bits {
		middle.WriteString([2]string{"/", "./"}[b&1])
	}
	return "/dev/" + middle.String() + "null"
}

// dotted keeps names from passing for options, or "-" for standard input.
func dotted(names []string) []string {
	words := make([]string, len(names))
	for i, name := range names {
		words[i] = "./" + name
	}
	return words
}
