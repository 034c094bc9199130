package policy

import (
	"maps"
	"slices"
	"strings"

	"termgate/policy/internal/word"
)

// A state is what is known of the shell at one point of the line. States are
// copied freely and never changed in place.
type state struct {
	// dirs holds each directory that the shell may be in: absolute, or unknown.
	dirs []word.Value
	// previous and pushed are where "cd -" and popd would go, if known.
	previous, pushed []word.Value
	// vars holds the variables that the line has set.
	vars map[string]word.Value
	// arguments holds $0, $1 and so on, if they are known.
	arguments []word.Value
	// passed names those of vars that a child process is sure to get.
	passed []string
	// exportsUnknown reports that variables outside vars are unknown, even exported ones.
	exportsUnknown bool
	// unreachable marks the state after an exit, or after a failure that cannot
	// happen. A merge ignores it.
	unreachable bool
}

var unknownDir = []word.Value{{}}

// with returns the state after an assignment.
func (s state) with(name string, v word.Value) state {
	if len(s.vars) >= maxVariables {
		s.vars, s.exportsUnknown = nil, true
	}
	vars := make(map[string]word.Value, len(s.vars)+1)
	maps.Copy(vars, s.vars)
	vars[name], s.vars = v, vars
	return s
}

// inChild returns the state in which a child shell starts. The line's variables
// may or may not be exported, so their values are lost.
func (s state) inChild() state {
	vars := make(map[string]word.Value, len(s.vars))
	for name, v := range s.vars {
		if !slices.Contains(s.passed, name) {
			v = word.Value{}
		}
		vars[name] = v
	}
	return state{dirs: s.dirs, vars: vars, exportsUnknown: s.exportsUnknown}
}

// variable returns what is known of a variable in a state.
func (a *analysis) variable(s state, name string) word.Value {
	if v, ok := s.vars[name]; ok {
		return v
	}
	if word.Digits(name) {
		return s.argument(name)
	}
	switch name {
	case "?", "$", "#", "RANDOM", "SECONDS", "LINENO", "PPID":
		return word.Number()
	case "UID", "EUID", "BASHPID":
		if a.facts.Bash {
			return word.Number()
		}
	case "PWD":
		if len(s.dirs) == 1 || !a.lookups.answered {
			return s.dirs[0]
		}
		return word.Value{Text: "/"}
	case "_", "OLDPWD", "SHLVL":
		return word.Value{}
	}
	if s.exportsUnknown || strings.HasPrefix(name, "BASH") {
		return word.Value{}
	}
	if text, ok := a.facts.Vars[name]; ok {
		return word.Text(text)
	}
	if name == "HOME" && a.facts.Home != "" {
		return word.Text(a.facts.Home)
	}
	return word.Value{}
}

// exported returns a variable that a program may get, be it set on the line or earlier.
func (a *analysis) exported(name string) (word.Value, bool) {
	_, onLine := a.state.vars[name]
	_, earlier := a.facts.Vars[name]
	return a.variable(a.state, name), onLine || earlier && !a.state.exportsUnknown
}

// merge returns what is known if the shell is in either of two states.
func (a *analysis) merge(x, y state) state {
	if y.unreachable {
		return x
	} else if x.unreachable {
		return y
	}
	m := x
	m.dirs, m.exportsUnknown = a.eitherDir(x.dirs, y.dirs), x.exportsUnknown || y.exportsUnknown
	m.previous, m.pushed = a.eitherDir(x.previous, y.previous), a.eitherDir(x.pushed, y.pushed)
	if !slices.Equal(x.arguments, y.arguments) {
		m.arguments = nil
	}
	a.charge((len(x.vars) + len(x.arguments)) / 8)
	if !maps.Equal(x.vars, y.vars) {
		m.vars = make(map[string]word.Value, len(x.vars))
		for _, vars := range []map[string]word.Value{x.vars, y.vars} {
			for name := range vars {
				m.vars[name] = either(a.variable(x, name), a.variable(y, name))
			}
		}
	}
	return m
}

func either(x, y word.Value) word.Value {
	switch {
	case x == y:
		return x
	case x.Numeric() && y.Numeric() && x.Text != "" && y.Text != "":
		return word.Number()
	}
	return word.Value{}
}

func (a *analysis) eitherDir(x, y []word.Value) []word.Value {
	if x == nil || y == nil {
		return nil
	}
	for _, dir := range y {
		if !slices.Contains(x, dir) {
			x = append(slices.Clip(x), dir)
		}
	}
	switch {
	case len(x) <= maxDirs:
		return x
	case a.lookups.answered:
		return unknownDir
	}
	// The first walk only gathers questions, and the likeliest come first.
	return x[:maxDirs]
}

func (s state) equal(t state) bool {
	return s.exportsUnknown == t.exportsUnknown && slices.Equal(s.dirs, t.dirs) && maps.Equal(s.vars, t.vars) &&
		slices.Equal(s.previous, t.previous) && slices.Equal(s.pushed, t.pushed) && slices.Equal(s.arguments, t.arguments)
}

// asUnreachable returns the state of an outcome that cannot happen.
func (s state) asUnreachable() state {
	s.unreachable = true
	return s
}
