package shell

import (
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

	umask             string
	exportedFunctions []string
	definitions       string // of the exported functions, as bash prints them
	code              int    // of the last command, for $?
}

// restore returns the lines that give a new shell what it can have of the state.
func (state State) restore() string {
	return "__tg_forget\n" + state.export() + "command export PWD\n"
}

// export returns the lines that add the state's exports and umask to a shell's own.
func (state State) export() string {
	script := assignments(state.Vars, "command export ", "\n")
	if state.umask != "" {
		script += "command umask " + quote(state.umask) + "\n"
	}
	if state.definitions != "" {
		script += "command eval " + quote(state.definitions) + "\n"
	}
	return script
}

// loseShell drops what a new shell will not be given.
func (state *State) loseShell() {
	state.Functions = state.exportedFunctions
	if state.Version > 0 { // else nothing has been set that could be lost
		state.Version++
	}
}

func (state *State) apply(frames []frame) {
	if dir, _ := find(frames, kindDir); strings.HasPrefix(dir, "/") {
		state.Dir = dir
	}
	if umask, changed := find(frames, kindExports); changed {
		state.Vars, state.umask = variables(frames), umask
	}
	if text, changed := find(frames, kindDeclarations); changed {
		state.applyDeclarations(text)
	}
	if text, changed := find(frames, kindDefinitions); changed {
		state.definitions = text
	}
}

var declaration = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^declare -(?:f(\w*) (.+)|\w+ (\w+))`) })

// applyDeclarations reads what bash's declare lists.
func (state *State) applyDeclarations(text string) {
	state.Functions, state.exportedFunctions, state.Attributed = nil, nil, nil
	for _, match := range declaration().FindAllStringSubmatch(text, -1) {
		flags, function, variable := match[1], match[2], match[3]
		switch {
		case variable != "":
			state.Attributed = append(state.Attributed, variable)
		case !strings.HasPrefix(function, "__tg_"):
			state.Functions = append(state.Functions, function)
			if strings.Contains(flags, "x") {
				state.exportedFunctions = append(state.exportedFunctions, function)
			}
		}
	}
}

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
