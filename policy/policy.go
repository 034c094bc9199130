// Package policy decides whether a command may run.
//
// It parses a line as the shell would, follows what can be known of its
// variables and directory, and collects the effects of every simple command,
// redirection, substitution and wrapper. What it cannot prove to be a read is
// not a read. It does no I/O: the caller supplies [Facts] and a [Lookup].
//
// A line is walked twice. The first walk knows nothing of the target's files
// and gathers every question about them; the second has the answers. So a
// decision costs at most one round trip, and a question that only the second
// walk raises stays unanswered, which counts against the line.
package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// Judge decides on a command line. The error is a syntax error or the lookup's
// own; a line past a limit is denied.
func Judge(c Command, f Facts, look Lookup) (Decision, error) {
	s, err := parse(c.Line, f.Bash)
	if exceeded, ok := errors.AsType[limitError](err); ok {
		return exceeded.decision(), nil
	} else if err != nil {
		return Decision{}, err
	}
	walk := func(a *analysis) {
		a.line, a.spelt, a.suppliedInput = c.Line, true, c.Stdin
		if c.Moves {
			a.part = "cwd"
			a.usePath(table.List, word.Text(f.Dir))
		}
		for _, name := range slices.Sorted(maps.Keys(c.Env)) {
			a.part = "env " + name
			a.checkVariable(name, word.Text(c.Env[name]))
			a.state = a.state.with(name, word.Text(c.Env[name]))
			a.state.passed = append(a.state.passed, name)
		}
		a.script(s, stream{each: valueIf(!c.Stdin, word.Text(""))})
		a.refuseUnexcluded()
	}
	a, err := analyse(&f, look, walk)
	if err != nil {
		return Decision{}, err
	}
	return a.decideWalk(walk), nil
}

// analyse runs a walk, and runs it again with the answers if it had questions.
func analyse(f *Facts, look Lookup, walk func(*analysis)) (*analysis, error) {
	answers := &lookups{}
	a := newAnalysis(f, answers)
	walk(a)
	if a.exceeded != "" || !answers.hasQuestions() {
		return a, nil
	}
	if err := answers.ask(look); err != nil {
		return nil, err
	}
	a = newAnalysis(f, answers)
	if answers.found.TooMany && !answers.probing {
		a.exceeded = tooManyMatches
		return a, nil
	}
	walk(a)
	return a, nil
}

// Access is what a file tool does with a path.
type Access int

// The kinds of access.
const (
	// List shows names and sizes.
	List Access = iota
	// ReadFile shows the contents of one file.
	ReadFile
	// Search shows the contents of all files below a path.
	Search
	// WriteFile replaces the contents of one file.
	WriteFile
)

// JudgeFile decides on a file tool's access to an absolute path, and says
// where the path leads.
func JudgeFile(access Access, path string, f Facts, look Lookup) (Decision, Entry, error) {
	answers := &lookups{query: Query{AsRoot: f.Sudo}}
	answers.path(path)
	if access == Search {
		answers.paths(f.Protected)
	}
	if answers.hasQuestions() {
		if err := answers.ask(look); err != nil {
			return Decision{}, Entry{}, err
		}
	}
	entry, _ := answers.path(path)
	if entry.Real == "" {
		return Decision{}, entry, fmt.Errorf("%s cannot be resolved: it is too long, or its symbolic links form a loop", quote(path))
	}
	role := map[Access]table.Role{List: table.List, ReadFile: table.Read, Search: table.Search, WriteFile: table.Write}[access]
	// The tool opens no secret file, so it may search the home, where a host's sessions start.
	if access == Search && f.Workspace == "" && entry.Real == f.Home && f.Home != "/" {
		role = table.Read
	}
	walk := func(a *analysis) {
		if access == WriteFile {
			a.note(Write, "writes", path)
		}
		a.usesSudo = f.Sudo
		if f.Sudo && (access == WriteFile || !f.SudoReads) {
			a.note(Privileged, effectPhrases[Privileged], "")
		}
		// The tool opens the path in a process of its own, so /dev/fd/3 or
		// /proc/self/fd/3 would be one of that process's files.
		if dependsOnProcess(path) {
			a.note(Forbidden, "names a file of termgate's own process:", path)
		}
		a.judgeEntry(role, entry, path, false)
	}
	a := newAnalysis(&f, answers)
	walk(a)
	return a.decideWalk(walk), entry, nil
}

// JudgeInput decides on text typed into a running command, whose own decision
// is into. The text may be anything, a password too, so it adds only the grave
// effects that it would have as shell, and never a syntax error.
func JudgeInput(text string, into Decision, f Facts, look Lookup) Decision {
	if into.ReadOnly && (!into.Interactive || onlyPages(text)) {
		return newAnalysis(&f, &lookups{}).decide()
	}
	if len(text) > maxLine {
		return tooLong.decision()
	}
	// A terminal turns Enter into a newline, and a shell runs each line even if
	// another is wrong.
	text = strings.ReplaceAll(text, "\r", "\n")
	var scripts []*parsed
	if s, err := parse(text, true); err == nil {
		scripts = append(scripts, s)
	} else {
		for line := range strings.Lines(text) {
			if s, err := parse(line, true); err == nil {
				scripts = append(scripts, s)
			}
		}
	}
	a, err := analyse(&f, look, func(a *analysis) {
		a.note(Execute, "Typed input can make the running program do anything", "")
		if into.ReadOnly && into.UsesSudo {
			a.note(Privileged, "The running program has the privileges of another account", "")
		}
		if into.takesSQL {
			a.checkSQL(text, strings.Contains(text, ";"))
		}
		a.skipMildEffects = true
		for _, s := range scripts {
			a.script(s, stream{})
		}
	})
	if err != nil {
		return limit("The paths in the typed text could not be checked on the target; try again.").decision()
	}
	d := a.decide()
	d.Defines = nil
	return d
}

// onlyPages reports whether text does no more than turn a pager's pages and quit
// it. Other keys differ by program: k scrolls in less, and kills in top. Enter
// alone could accept what such a key has proposed.
func onlyPages(text string) bool {
	keys := strings.TrimRight(text, "\r\n")
	return strings.Trim(keys, " q") == "" && (keys == text || strings.HasSuffix(keys, "q"))
}

// Private reports whether a real path is a secret or one of termgate's own
// files, which searches must skip.
func Private(realPath string, f Facts) bool {
	return isSecret(realPath) || f.protects(realPath)
}
