package files

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"termgate/receipt/redact"
	"termgate/targets"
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
func Search(ctx context.Context, files targets.Files, root string, q Query) (Report, error) {
	info, err := files.Lstat(root)
	if err != nil {
		return Report{}, err
	}
	if !info.IsDir() {
		if err := checkRegular(root, info); err != nil {
			return Report{}, err
		}
		found := q.searchFile(ctx, files, root, path.Base(root))
		report := gathering{limit: q.Bytes}
		report.add(found)
		return report.done(), cmp.Or(context.Cause(ctx), found.err)
	}

	// Files are read several at a time, which hides a host's latency, and are
	// reported in order.
	searching, stop := context.WithCancel(ctx)
	defer stop()
	pending := make(chan chan matches, 16)
	report := gathering{limit: q.Bytes}
	secret := 0
	go func() {
		defer close(pending)
		err = walk(searching, files, root, "", math.MaxInt, func(rel string, info targets.Info, err error) bool {
			full := path.Join(root, rel)
			switch {
			case err == nil && !info.IsDir() && (!info.Mode().IsRegular() || !q.selects(rel)):
			case q.Skip(full):
				secret++
				return false
			case err != nil || !info.IsDir():
				result := make(chan matches, 1)
				pending <- result
				go func() { result <- q.searchFile(searching, files, full, rel) }()
			}
			return true
		})
	}()
	for result := range pending {
		if report.add(<-result); report.full {
			stop()
		}
	}
	report.secret = secret
	return report.done(), cmp.Or(context.Cause(ctx), err)
}

type matches struct {
	lines  []string
	binary bool
	err    error
}

func (q Query) searchFile(ctx context.Context, files targets.Files, full, rel string) matches {
	r, err := files.Open(full)
	if err != nil {
		return matches{err: err}
	}
	defer r.Close()
	w := &window{r: r}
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
