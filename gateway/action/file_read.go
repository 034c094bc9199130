package action

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"

	"termgate/gateway/files"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/targets/shell"
)

// List names what a directory holds, to a depth; zero means one.
type List struct {
	Path  string // empty for the session's directory
	Depth int
	Sudo  bool
}

func (l List) path() string { return cmp.Or(l.Path, ".") }

func (l List) Summary() Summary {
	return Summary{Kind: "list", Text: withSudo(l.Sudo, "list_directory "+l.path())}
}

func (l List) Check(inventory.Limits) error {
	if l.Depth < 0 {
		return invalid("depth must be 1 or more")
	}
	return checkPath("path", l.path())
}

func (l List) Judge(ctx context.Context, at Site, earlier *Ruling) (Ruling, error) {
	return at.asRoot(l.Sudo).judgePath(ctx, policy.List, l.path(), earlier)
}

func (l List) Start(_ context.Context, at Site, ruling Ruling) (Started, error) {
	own := func(dir string) bool { return slices.Contains(at.Inventory.Protected, dir) }
	return at.asRoot(l.Sudo).startReading(ruling, func(ctx context.Context, fsys *shell.Files, resolved string) (files.Report, error) {
		return files.List(ctx, fsys, resolved, l.Depth, at.reportBytes(), own)
	})
}

// Read returns lines of a text file.
type Read struct {
	Path   string
	Offset int // the first line, counted from 1
	Limit  int // zero for as many as fit a reply
	Sudo   bool
}

func (r Read) Summary() Summary {
	return Summary{Kind: "read", Text: withSudo(r.Sudo, "read_file "+r.Path)}
}

func (r Read) Check(inventory.Limits) error {
	if r.Offset < 0 || r.Limit < 0 {
		return invalid("offset and limit count lines, and cannot be negative: `tail` shows the end of a file")
	}
	return checkPath("path", r.Path)
}

func (r Read) Judge(ctx context.Context, at Site, earlier *Ruling) (Ruling, error) {
	return at.asRoot(r.Sudo).judgePath(ctx, policy.ReadFile, r.Path, earlier)
}

func (r Read) Start(_ context.Context, at Site, ruling Ruling) (Started, error) {
	return at.asRoot(r.Sudo).startReading(ruling, func(ctx context.Context, fsys *shell.Files, resolved string) (files.Report, error) {
		return files.Read(ctx, fsys, resolved, files.Page{First: r.Offset, Lines: r.Limit, Bytes: at.reportBytes()}, at.Masks.Reply())
	})
}

// Search finds the lines that match a regular expression, in the files below a
// directory that Glob selects. It opens no secret file.
type Search struct {
	Path          string // empty for the session's directory
	Pattern, Glob string
	Sudo          bool
}

const maxPattern = 4 << 10

func (s Search) path() string { return cmp.Or(s.Path, ".") }

func (s Search) Summary() Summary {
	text := fmt.Sprintf("search_files %.*q %.*q %s", maxPattern, s.Pattern, maxPattern, cmp.Or(s.Glob, "*"), s.path())
	return Summary{Kind: "search", Text: withSudo(s.Sudo, text)}
}

func (s Search) Check(inventory.Limits) error {
	if s.Pattern == "" || len(s.Pattern)+len(s.Glob) > maxPattern {
		return invalid("pattern must not be empty, or with glob over %d bytes", maxPattern)
	}
	if _, err := regexp.Compile(s.Pattern); err != nil {
		return invalid(`%w; pattern is an RE2 expression, in which \ makes the next character literal`, err)
	}
	return cmp.Or(reason.InvalidRequest.Wrap(files.CheckGlob(s.Glob)), checkPath("path", s.path()))
}

func (s Search) Judge(ctx context.Context, at Site, earlier *Ruling) (Ruling, error) {
	return at.asRoot(s.Sudo).judgePath(ctx, policy.Search, s.path(), earlier)
}

func (s Search) Start(_ context.Context, at Site, ruling Ruling) (Started, error) {
	facts := at.facts(at.Shell.State())
	query := files.Query{
		Pattern: regexp.MustCompile(s.Pattern), // Check has compiled it
		Glob:    s.Glob, Bytes: at.reportBytes(), Mask: at.Masks.Reply(),
		Skip: func(name string) bool { return policy.Private(name, facts) },
	}
	return at.asRoot(s.Sudo).startReading(ruling, func(ctx context.Context, fsys *shell.Files, resolved string) (files.Report, error) {
		return files.Search(ctx, fsys, resolved, query)
	})
}
