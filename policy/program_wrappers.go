package policy

import (
	"errors"
	"slices"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// evaluate walks shell code that is itself a value.
func (a *analysis) evaluate(code word.Value, bash bool) {
	if code.Kind != word.Literal {
		a.unproven("runs shell code that is not known beforehand", "", "write it out, and pass values as arguments")
		return
	}
	if !a.charge(len(code.Text)) {
		return
	}
	s, err := parse(code.Text, bash)
	if exceeded, ok := errors.AsType[limitError](err); ok {
		a.exceed(exceeded.limit)
		return
	}
	if err != nil {
		a.unproven("runs shell code with a "+err.Error(), "", "")
		// The lines before the fault would run, and sh may know bash's syntax.
		s, err = parse(code.Text, true)
		if err != nil {
			first, _, _ := strings.Cut(code.Text, "\n")
			s, err = parse(first, true)
		}
	}
	if err == nil {
		outer := a.frame
		a.origin, a.spelt = a.originOf(code)
		a.inShellCode = true
		a.nested(func() { a.script(s, stream{}) })
		a.frame = outer
	}
}

// originOf returns where code starts in the line, if it stands there as it is,
// between one pair of quotes.
func (a *analysis) originOf(code word.Value) (word.Position, bool) {
	at := code.At
	if at.Start == 0 {
		return at, false
	}
	spelling := a.line[at.Start:at.End]
	at.Start++
	at.InSingleQuotes = at.InSingleQuotes || spelling[0] == '\''
	return at, spelling == "'"+code.Text+"'" || spelling == `"`+code.Text+`"`
}

// remoteCommand looks for damage in a command that runs on another machine. One
// with blanks in its first word is a line for the shell there.
func (a *analysis) remoteCommand(command []word.Value) {
	if len(command) > 0 && command[0].Is("--") {
		command = command[1:]
	}
	if len(command) == 0 {
		return
	}
	a.subshell(func() {
		a.remote, a.state = true, state{dirs: unknownDir, exportsUnknown: true}
		if strings.Contains(command[0].Text, " ") {
			a.evaluate(joined(command), true)
		} else {
			a.wrapped(command)
		}
	})
}

// childShell walks code that a new shell runs, with arguments from $0 on.
func (a *analysis) childShell(code word.Value, bash bool, arguments []word.Value) {
	a.subshell(func() {
		a.state = a.state.inChild()
		a.state.arguments = arguments
		a.evaluate(code, bash)
	})
}

// shell judges sh and its kin. Only "sh -c CODE" can be a read.
func (a *analysis) shell(name string, args []word.Value, in stream) {
	if len(args) == 1 && args[0].Is("--version") {
		return
	}
	if !word.Like("sh|bash|dash|ash", name) {
		a.unproven("runs a shell whose syntax the policy does not know", "", "use sh or bash")
	}
	var letters []byte
	for len(args) > 0 && args[0].Kind == word.Literal && word.Like("-*|+*", args[0].Text) {
		option := args[0].Text
		args = args[1:]
		if option == "--" || option == "-" {
			break
		}
		if option == "--norc" || option == "--noprofile" {
			continue
		}
		harmless := strings.Trim(option[1:], "ceuvxno") == "" && option[0] == '-'
		if option[1:min(2, len(option))] != "-" {
			letters = append(letters, option...)
			for range min(strings.Count(strings.ToLower(option), "o"), len(args)) {
				harmless = harmless && args[0].Kind == word.Literal && word.Like("errexit|nounset|pipefail|xtrace", args[0].Text)
				args = args[1:]
			}
		}
		if !harmless {
			a.unproven("has an option that makes the shell run or read other code:", option, "use a plain -c")
		}
	}
	bash := !word.Like("sh|dash|ash", name)
	switch {
	case slices.Contains(letters, 'c') && len(args) > 0:
		a.childShell(args[0], bash, args[1:])
	case slices.Contains(letters, 'n') && len(args) == 1 && !args[0].MayHideOption():
		a.usePath(table.Read, args[0]) // only checks the syntax
	case len(args) > 0 && !slices.Contains(letters, 's'):
		a.note(Execute, "runs the script", args[0].Text)
		a.usePathLikeArguments(args)
	default:
		a.note(Execute, "runs its input as shell code", "")
		a.inputShell(in, bash)
	}
}

// inputShell walks the code that a new shell reads from its input, if that is known.
func (a *analysis) inputShell(in stream, bash bool) {
	if in.each.Kind == word.Literal {
		a.childShell(in.each, bash, nil)
	}
}

// environment judges env and sudo, whose command may follow assignments.
func (a *analysis) environment(c *table.Call) {
	command := c.Command
	if len(command) > 0 && command[0].Is("-") {
		command, a.envCleared = command[1:], true
	}
	for _, name := range c.Values("--unset", "-u") {
		if c.Name == "env" && a.checkName(name) {
			a.checkVariable(name.Text, word.Value{})
			a.pass(name.Text, word.Value{})
		}
	}
	a.envCleared = a.envCleared || c.Name != "env" || c.Has("-i", "--ignore-environment")
	if a.envCleared {
		a.state.vars, a.state.exportsUnknown = nil, c.Name == "env" || a.sudoRead
	}
	for len(command) > 0 && !command[0].Many && (command[0].Kind == word.Literal || command[0].Kind == word.Unknown) {
		name, _, assigns := strings.Cut(command[0].Text, "=")
		if !assigns {
			break
		}
		v := command[0].From(len(name) + 1)
		a.checkVariable(name, v)
		a.pass(name, v)
		command = command[1:]
	}
	for _, text := range c.Values("-S", "--split-string") {
		if c.Name == "env" {
			a.childShell(joined(append([]word.Value{text}, command...)), false, nil)
			return
		}
	}
	a.wrapped(command)
}

// xargs adds words from its input to a command.
func (a *analysis) xargs(c *table.Call, in stream) {
	item := word.Value{Loose: true}
	in.each.At = word.Position{}
	knownDelimiter := !c.Has("-d", "--delimiter") || joined(c.Values("-d", "--delimiter")).Is(`\n`)
	if knownDelimiter && !c.Has("-a", "--arg-file") {
		each, nul := in.each, c.Has("-0", "--null")
		switch {
		case each.Kind == word.Found && nul == in.nul:
			item = each
		case each.Kind == word.Plain && !nul && each.Text == "":
			item = each
		}
	}
	command := slices.Clone(c.Command)
	if len(command) == 0 {
		return
	}
	if !c.Has("-I", "-i", "--replace", "-J") {
		item.Many, item.Loose = true, item.Loose || !in.nul
		a.wrapped(append(command, item))
		// Known text proves no read, since xargs has quoting of its own, but it may show worse.
		if in.each.Kind == word.Literal {
			for text := range strings.FieldsSeq(in.each.Text) {
				command = append(command, word.Text(text))
			}
			a.wrapped(command)
		}
		return
	}
	markers := c.Values("-I", "-i", "--replace", "-J")
	if len(markers) == 0 {
		markers = []word.Value{word.Text("{}")}
	}
	if len(markers) > 1 || markers[0].Kind != word.Literal || markers[0].Text == "" {
		a.unproven("has a marker that is not known beforehand", "", "use -I{}")
	}
	replace(command, markers[0].Text, item)
	defer a.refuseExclusionsWith(markers[0].Text, len(a.exclusions))
	// GNU xargs drops -I if -n or -L follows, and then appends.
	if c.Has("-n", "--max-args", "-L", "-l", "--max-lines", "-J") {
		item.Many, item.Loose = true, true
		a.wrapped(append(slices.Clone(c.Command), item))
	}
	a.wrapped(command)
}

// replace puts a value wherever a command has the marker, as find and xargs do.
func replace(command []word.Value, marker string, item word.Value) {
	for i, v := range command {
		switch before, _, found := strings.Cut(v.Text, marker); {
		case v.Is(marker):
			command[i] = item
			if !item.Many {
				command[i].At = v.At
			}
		case v.Kind == word.Unknown && !found:
		case found && before == "" && item.Kind == word.Found && !item.Loose:
			command[i] = word.Value{Text: ".", Many: v.Many} // some path, and no option
		case found:
			command[i] = word.Value{Text: before, Many: v.Many}
		}
	}
}

// watch hands its words to sh, unless it has -x.
func (a *analysis) watch(c *table.Call) {
	if c.Has("-x", "--exec") {
		a.wrapped(c.Command)
	} else {
		a.childShell(joined(c.Command), false, nil)
	}
}
