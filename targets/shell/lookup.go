package shell

import (
	"cmp"
	"context"
	"fmt"
	"path"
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
	found := parseFound(string(out))
	if len(found.Paths) != len(q.Paths) || len(found.Repos) != len(q.Repos) || len(found.Globs) != len(q.Globs) && !found.TooMany {
		return Found{}, fmt.Errorf("resolving paths: the target's shell gave %d bytes that do not fit the question", len(out))
	}
	found.Globs = append(found.Globs, make([][]Entry, len(q.Globs)-len(found.Globs))...)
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

func parseFound(out string) Found {
	var found Found
	next := func() (field string) {
		field, out, _ = strings.Cut(out, "\x00")
		return field
	}
	for out != "" {
		switch kind := next(); kind {
		case "x":
			found.TooMany = true
		case "g":
			found.Globs = append(found.Globs, nil)
		case "r":
			found.Repos = append(found.Repos, Repo{next(), strings.FieldsFunc(next(), func(r rune) bool { return r == '\n' })})
		default:
			e := Entry{Path: next(), Link: next(), Real: next(), Dir: kind == "d", Exists: kind != "m"}
			if e.Link != "" {
				e.Link = path.Clean(e.Link)
			}
			if last := len(found.Globs) - 1; last >= 0 {
				found.Globs[last] = append(found.Globs[last], e)
			} else {
				found.Paths = append(found.Paths, e)
			}
		}
	}
	return found
}
