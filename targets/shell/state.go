package shell

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// State is what carries over from one run to the next. It is never changed in
// place, so it may be kept.
type State struct {
	Dir       string
	Vars      map[string]string // the exported ones
	Functions []string
	// Attributed names the variables whose values bash evaluates or changes.
	Attributed []string
	// Version changes whenever anything but Dir may have, seen or unseen.
	Version int

	umask string
	code  int // of the last command, for $?
}

// restore returns the lines that give a new shell what it can have of the state.
func (state State) restore() string {
	return "__tg_forget\n" + assignments(state.Vars, "command export ", "\n") + "command export PWD; command umask " + quote(state.umask) + "\n"
}

func (state *State) apply(frames []frame) {
	if dir, _ := find(frames, kindDir); strings.HasPrefix(dir, "/") {
		state.Dir = dir
	}
	if _, changed := find(frames, kindExports); changed {
		state.Vars = variables(frames)
		state.umask, _ = find(frames, kindExports)
	}
	if text, changed := find(frames, kindFunctions); changed {
		names, _, _ := strings.Cut(text, "declare -")
		state.Functions = slices.DeleteFunc(strings.Fields(names), func(name string) bool { return strings.HasPrefix(name, "__tg_") })
		state.Attributed = nil
		for _, match := range declaration().FindAllStringSubmatch(text, -1) {
			state.Attributed = append(state.Attributed, match[1])
		}
	}
}

var declaration = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^declare -\w+ (\w+)`) })

// variables collects the reported variables, less those that a shell keeps up
// by itself and that would be stale by the next command.
func variables(frames []frame) map[string]string {
	vars := map[string]string{}
	for _, f := range frames {
		name, value, _ := strings.Cut(f.text, "=")
		if f.kind == kindVariable && variableName().MatchString(name) && !slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL"}, name) {
			vars[name] = value
		}
	}
	return vars
}

// extendPath adds to a login's PATH what it lacks of another. /etc/profile drops
// the directories that .bashrc gives to a command that ssh runs.
func extendPath(login, other string) string {
	dirs := filepath.SplitList(login)
	for _, dir := range filepath.SplitList(other) {
		if filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, ":")
}
