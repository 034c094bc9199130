package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"termgate/receipt/redact"
	"termgate/targets/shell"
)

// A Query says what to search for.
type Query struct {
	Pattern *regexp.Regexp
	// Glob selects files by name or, if it has a slash, by their path below the
	// directory. Empty selects all.
	Glob  string
	Bytes int                    // the most to report
	Skip  func(path string) bool // true for what must not be opened
	Mask  redact.Masker
}

// CheckGlob reports a malformed [Query.Glob].
func CheckGlob(glob string) error {
	if !doublestar.ValidatePattern(glob) {
		return fmt.Errorf("glob %q has an unclosed [ or {: write it like *.go or src/**/*.{js,ts}", glob)
	}
	return nil
}

func (q Query) selects(rel string) bool {
	if !strings.Contains(q.Glob, "/") {
		rel = path.Base(rel)
	}
	return q.Glob == "" || doublestar.MatchUnvalidated(strings.TrimPrefix(q.Glob, "./"), rel)
}

// Search reports the lines that match in a file, or in the files below a
// directory, as "name:number:text".
func Search(ctx context.Context, files *shell.Files, top string, q Query) (Report, error) {
	report := gathering{limit: q.Bytes}
	err := files.CheckDir(ctx, top)
	if errors.Is(err, shell.ErrNotDir) {
		found := q.searchFile(ctx, files, top, path.Base(top))
		report.add(found)
		return report.done(), cmp.Or(context.Cause(ctx), found.err)
	} else if err != nil {
		return Report{}, err
	}

	var batch []string
	tree := walk{files: files, top: top, skip: q.Skip}
	for e := range tree.entries(ctx, math.MaxInt) {
		switch {
		case !e.isDir && !q.selects(e.path):
		case q.Skip(path.Join(top, e.path)):
			report.secret++
		case e.unreadable:
			report.unreadable++
		case !e.isDir:
			batch = append(batch, e.path)
		}
		if len(batch) == filesPerRequest {
			err, batch = q.searchBatch(ctx, files, top, batch, &report), nil
		}
		if err != nil || report.full {
			break
		}
	}
	if err == nil && len(batch) > 0 {
		err = q.searchBatch(ctx, files, top, batch, &report)
	}
	return report.done(), cmp.Or(context.Cause(ctx), tree.err, err)
}

// Files that are small, as most are, are fetched many in one round trip.
const (
	filesPerRequest = 64
	smallFile       = 128 << 10
)

func (q Query) searchBatch(ctx context.Context, files *shell.Files, top string, names []string, report *gathering) error {
	heads, err := files.Heads(ctx, top, names, smallFile)
	for i, head := range heads {
		switch w := newWindow(bytes.NewReader(head)); {
		case report.full:
		case head == nil:
			report.unreadable++
		case len(head) < smallFile || w.binary():
			report.add(q.search(ctx, w, names[i]))
		default:
			report.add(q.searchFile(ctx, files, path.Join(top, names[i]), names[i]))
		}
	}
	return cmp.Or(err, files.Err())
}

type matches struct {
	lines  []string
	binary bool
	err    error
}

func (q Query) searchFile(ctx context.Context, files *shell.Files, full, rel string) matches {
	file, err := files.Open(ctx, full)
	if err != nil {
		return matches{err: err}
	}
	return q.search(ctx, newWindow(file), rel)
}

func (q Query) search(ctx context.Context, w *window, rel string) matches {
	var found matches
	if w.binary() {
		return matches{binary: true}
	}
	for number, size := 1, 0; size <= q.Bytes && ctx.Err() == nil; {
		line := w.line()
		if len(line) == 0 {
			break
		}
		// Only a match in the masked line counts, or a pattern could spell a secret out.
		if text := bytes.TrimRight(line, "\r\n"); q.Pattern.Match(text) {
			shown := w.masked(q.Mask, len(text))
			if at := q.Pattern.FindStringIndex(shown); at != nil {
				found.lines = append(found.lines, fmt.Sprintf("%s:%d:%s\n", displayName(rel), number, around(shown, at[0])))
				size += len(found.lines[len(found.lines)-1])
			}
		}
		if w.at += len(line); line[len(line)-1] == '\n' {
			number++
		}
	}
	found.err = w.failure()
	return found
}

// around shortens a long line to the part near a match.
func around(line string, at int) string {
	const before, most = 100, 400
	if len(line) <= most {
		return line
	}
	from := max(0, at-before)
	return "…" + strings.ToValidUTF8(line[from:min(len(line), from+most)], "") + "…"
}

type gathering struct {
	text                       strings.Builder
	limit                      int
	full                       bool
	secret, binary, unreadable int
}

func (g *gathering) add(found matches) {
	if found.err != nil {
		g.unreadable++
	}
	if found.binary {
		g.binary++
	}
	for _, line := range found.lines {
		if g.full = g.full || g.text.Len()+len(line) > g.limit; !g.full {
			g.text.WriteString(line)
		}
	}
}

func (g *gathering) done() Report {
	var notes []string
	if g.full {
		notes = append(notes, "there are more matches: narrow the pattern, path or glob")
	} else if g.text.Len() == 0 {
		notes = append(notes, "no matches")
	}
	if g.secret > 0 {
		notes = append(notes, fmt.Sprintf("secret paths skipped: %d", g.secret))
	}
	if g.binary > 0 {
		notes = append(notes, fmt.Sprintf("binary files skipped, which `grep -a` would search: %d", g.binary))
	}
	if g.unreadable > 0 {
		notes = append(notes, fmt.Sprintf("paths that could not be read: %d", g.unreadable))
	}
	return Report{Text: g.text.String(), More: strings.Join(notes, "; ")}
}
