package shell

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

// A Query asks about absolute paths on a target.
type Query struct {
	Paths []string
	Globs []string // a backslash makes the next character literal
	Repos []string // directories in which git would run
	// Submodules adds their settings to those of the Repos, which takes a fork.
	Submodules bool
	// Sudo, if set, asks as root. Such a query has no Repos: git would obey them.
	Sudo *Sudo
}

// An Entry says where a path really is.
type Entry struct {
	Path        string
	Link        string // with a last symbolic link not followed
	Real        string // empty if it cannot be resolved
	Dir, Exists bool
}

// A Repo is the git repository that holds a directory.
type Repo struct {
	Top  string   // empty if there is none
	Keys []string // set by its own configuration, or by a submodule's if that was asked for
}

// Found answers a [Query], in the same order.
type Found struct {
	Paths   []Entry
	Globs   [][]Entry
	TooMany bool // the globs match more than the limit, and Globs is incomplete
	Repos   []Repo
}

// pathMax is the longest path that Linux opens.
const pathMax = 4096

// Look answers q in one round trip, also while the session is busy. It returns
// when ctx ends, even if a path is on a mount that has hung.
func (s *Session) Look(ctx context.Context, q Query, maxMatches int) (Found, error) {
	var script strings.Builder
	script.WriteString("known=.\n")
	if len(q.Globs)+len(q.Repos) > 0 {
		script.WriteString(s.lookupSettings(q, maxMatches))
	}
	for _, list := range [][]string{q.Paths, q.Globs, q.Repos} {
		for _, p := range list {
			if len(p) > pathMax || strings.ContainsRune(p, 0) {
				return Found{}, fmt.Errorf("%.60q is no path: it is over %d bytes, or holds a NUL", p, pathMax)
			}
		}
	}
	for _, p := range q.Paths {
		script.WriteString("entry " + quote(p) + "\n")
	}
	for _, dir := range q.Repos {
		script.WriteString("repo " + quote(dir) + "\n")
	}
	for _, pattern := range q.Globs {
		script.WriteString("glob " + globSteps(pattern) + " &&\n")
	}
	pool := s.host.resolvers
	if len(q.Globs) > 0 {
		pool = s.host.globbers
	}
	resolver, err := s.borrow(ctx, pool, q.Sudo)
	if err != nil {
		return Found{}, fmt.Errorf("resolving paths: %w", err)
	}
	out, err := resolver.ask(ctx, script.String()+":")
	resolver.giveBack(err == nil)
	if err != nil {
		return Found{}, fmt.Errorf("resolving paths: %w", err)
	}
	found, ok := parseFound(q, out)
	if !ok {
		return Found{}, fmt.Errorf("resolving paths: the target's shell gave %d bytes that do not fit the question", len(out))
	}
	return found, nil
}

// lookupSettings returns the variables that globs and repositories need. The locale
// decides what ? matches, and PATH may be the only way to git.
func (s *Session) lookupSettings(q Query, maxMatches int) string {
	vars := s.State().Vars
	programs := "PATH=" + quote(systemPath+":"+vars["PATH"])
	if q.Sudo != nil {
		programs = "" // root runs nothing from a PATH that a command can set
	}
	return fmt.Sprintf("left=%d submodules=%t %s LC_ALL=%s\n", maxMatches, q.Submodules, programs, quote(cmp.Or(vars["LC_ALL"], vars["LC_CTYPE"], vars["LANG"], "C")))
}

// globSteps returns, as quoted shell code, the pattern up to each component
// that has a wildcard, and last the whole pattern.
func globSteps(pattern string) string {
	var steps []string
	var code strings.Builder
	escaped, wild := false, false
	for _, r := range pattern {
		if r == '/' && wild {
			steps, wild = append(steps, quote(code.String()+"/")), false
		}
		switch {
		case r == '\\' && !escaped:
			escaped = true
			continue
		case !escaped && (strings.ContainsRune("*?[]!^-:/._", r) || unicode.IsLetter(r) || unicode.IsDigit(r)):
			wild = wild || strings.ContainsRune("*?[", r)
			code.WriteRune(r)
		default:
			code.WriteString(quote(string(r)))
		}
		escaped = false
	}
	return strings.Join(append(steps, quote(code.String())), " ")
}

// An answer is the fields that scripts/resolver.sh has printed.
type answer struct {
	rest    string
	garbled bool
}

func (a *answer) next() (field string) {
	field, rest, whole := strings.Cut(a.rest, "\x00")
	a.rest, a.garbled = rest, a.garbled || !whole
	return field
}

func parseFound(q Query, out []byte) (found Found, ok bool) {
	a := answer{rest: string(out)}
	for _, name := range q.Paths {
		found.Paths = append(found.Paths, newEntry(name, a.next(), a.next(), a.next()))
	}
	for range q.Repos {
		found.Repos = append(found.Repos, Repo{a.next(), strings.FieldsFunc(a.next(), func(r rune) bool { return r == '\n' })})
	}
	found.Globs = make([][]Entry, len(q.Globs))
	for i := range q.Globs {
		count := a.next()
		if found.TooMany = count == "too many"; found.TooMany {
			break
		}
		found.Globs[i] = a.matches(number(count))
	}
	return found, !a.garbled && a.rest == ""
}

// matches returns those of a pattern's count matches that exist.
func (a *answer) matches(count int) []Entry {
	var names []string
	for len(names) < count && !a.garbled {
		names = append(names, a.next())
	}
	var entries []Entry
	var dir string // where the last that was resolved really is
	for kinds := a.next(); len(entries) < len(names) && !a.garbled; {
		name := names[len(entries)]
		if kinds != "" {
			link := dir + name[strings.LastIndexByte(name, '/')+1:]
			entries, kinds = append(entries, newEntry(name, kinds[:1], link, path.Clean(link))), kinds[1:]
			continue
		}
		kind, link, leads := a.next(), a.next(), a.next()
		dir, _ = path.Split(link)
		entries, kinds = append(entries, newEntry(name, kind, link, leads)), a.next()
	}
	return slices.DeleteFunc(entries, func(e Entry) bool { return !e.Exists })
}

func newEntry(name, kind, link, leads string) Entry {
	if link != "" {
		link = path.Clean(link)
	}
	return Entry{Path: name, Link: link, Real: leads, Dir: kind == "d", Exists: kind != "m"}
}
