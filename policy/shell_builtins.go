package policy

import (
	"slices"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// An invocation is a command's name, its arguments and its input.
type invocation struct {
	name  string
	args  []word.Value
	input stream
}

type handler func(*analysis, invocation) outcome

// builtinNamed returns the handler of a builtin that changes the shell or
// evaluates its arguments, or nil. The others, such as echo, are in the table.
func builtinNamed(name string) handler {
	switch name {
	case "cd", "pushd":
		return (*analysis).cd
	case "popd":
		return (*analysis).popd
	case "read", "mapfile", "readarray":
		return (*analysis).read
	case "set":
		return (*analysis).set
	case "shift":
		return (*analysis).shift
	case "unset":
		return (*analysis).unset
	case "export", "declare", "typeset", "local", "readonly", "nameref":
		return (*analysis).declare
	case "printf":
		return (*analysis).printf
	case "test", "[":
		return (*analysis).bracket
	case "command", "builtin":
		return (*analysis).skipFunctions
	case "exec":
		return (*analysis).exec
	case "eval":
		return (*analysis).eval
	case "trap":
		return (*analysis).trap
	case "alias":
		return (*analysis).alias
	case ":", "exit", "return", "break", "continue":
		return (*analysis).controlFlow
	case ".", "source", "shopt", "hash", "enable", "unalias", "getopts", "let", "ulimit", "umask", "wait",
		"jobs", "history", "fc", "bind", "complete", "compgen", "compopt", "disown", "chdir", "setvar":
		return (*analysis).shellSetting
	}
	return nil
}

// shellSetting judges by the table a builtin that may change the shell.
func (a *analysis) shellSetting(c invocation) outcome {
	call := table.Match(c.name, c.args, a.input)
	if len(call.Effects)+len(call.Unproven) > 0 {
		a.markShellChanged()
	}
	a.call(call, stream{})
	return a.done()
}

func (a *analysis) read(c invocation) outcome {
	call := table.Match(c.name, c.args, a.input)
	a.call(call, stream{})
	names := append(call.Values("-a"), call.Operands...)
	if len(names) == 0 {
		names = []word.Value{word.Text("REPLY"), word.Text("MAPFILE")}
	}
	var line word.Value
	untilNul := slices.ContainsFunc(call.Values("-d"), func(v word.Value) bool { return v.Is("") })
	if each := c.input.each; c.name == "read" && len(names) == 1 && call.Only("-rd") && untilNul == call.Has("-d") && untilNul == c.input.nul && each.Kind != word.Literal {
		line = each
	}
	failed := a.state
	for _, name := range names {
		if a.checkName(name) {
			a.assign(name.Text, line)
			failed = failed.with(name.Text, word.Value{})
		}
	}
	return outcome{failed: failed}
}

// set permits the options that only make a shell stricter or more verbose.
func (a *analysis) set(c invocation) outcome {
	args := c.args
	if len(args) > 0 {
		a.markShellChanged()
	}
	for len(args) > 0 && args[0].Kind == word.Literal && word.Like("-*|+*", args[0].Text) && !args[0].Is("--") {
		letters, named := strings.CutSuffix(args[0].Text[1:], "o")
		harmless := strings.Trim(letters, "euvx") == "" && len(args[0].Text) > 1
		if args[0].Text[0] == '-' && (strings.Contains(letters, "n") || named && len(args) > 1 && args[1].Is("noexec")) {
			a.forbidNoexec()
		}
		args = args[1:]
		if named && len(args) > 0 {
			harmless = harmless && args[0].Kind == word.Literal && word.Like("errexit|nounset|pipefail|verbose|xtrace", args[0].Text)
			args = args[1:]
		}
		if !harmless {
			a.unproven("changes how the shell reads later commands", "", "keep to -e, -u, -x and -o pipefail")
		}
	}
	if len(args) > 0 {
		a.state.arguments = nil
		if args[0].MayHideOption() {
			a.unproven("has a word of unknown value, which could be an option", "", "put -- before it")
		}
	}
	return a.done()
}

// forbidNoexec judges "set -n". After it a shell runs nothing, not even "set +n". A
// function's body counts, since the session's shell may call it.
func (a *analysis) forbidNoexec() {
	if !a.forked || a.function != "" {
		a.record(finding{effect: Forbidden, what: "would stop the session's shell from running any further command", hint: "check a script's syntax with sh -n FILE"})
	}
}

func (a *analysis) shift(invocation) outcome {
	a.state.arguments = nil
	a.markShellChanged()
	return a.done()
}

func (a *analysis) unset(c invocation) outcome {
	for _, name := range c.args {
		if !name.Is("-v") && a.checkName(name) {
			a.assign(name.Text, word.Value{})
		}
	}
	return a.done()
}

// printf assigns with -v, and with %n in its format.
func (a *analysis) printf(c invocation) outcome {
	args := c.args
	if len(args) > 1 && args[0].Is("-v") {
		if a.checkName(args[1]) {
			a.assign(args[1].Text, word.Value{})
		}
		args = args[2:]
	}
	ended := len(args) > 0 && args[0].Is("--")
	if ended {
		args = args[1:]
	}
	if len(args) == 0 {
		return a.done()
	}
	format := args[0]
	if !ended && strings.HasPrefix(format.Text, "-v") || format.Kind != word.Literal && (len(args) > 1 || format.Many) || hasCountVerb(format.Text) {
		a.unproven("has a format that could assign a variable", "", "use a fixed format such as '%s\\n'")
	}
	return a.done()
}

// hasCountVerb reports whether a format has a %n.
func hasCountVerb(format string) bool {
	for _, verb := range strings.Split(strings.ReplaceAll(format, "%%", "%s"), "%")[1:] {
		if strings.HasPrefix(strings.TrimLeft(verb, "#'-+ .*0123456789hjlLtz"), "n") {
			return true
		}
	}
	return false
}

func (a *analysis) bracket(c invocation) outcome {
	a.test(c.args)
	return a.done()
}

// skipFunctions judges "command" and "builtin", which skip functions.
func (a *analysis) skipFunctions(c invocation) (o outcome) {
	call := table.Match(c.name, c.args, a.input)
	command := call.Command
	call.Command = nil
	a.call(call, stream{})
	o = a.done()
	if len(command) > 0 {
		if command[0].Kind != word.Literal {
			a.markShellChanged()
		}
		before := a.state
		a.nested(func() { o = a.runBuiltin(command, c.input) })
		// "builtin ls" and "command exit" may do nothing at all.
		o.failed, o.output = a.merge(o.failed, before), stream{}
	}
	return o
}

func (a *analysis) exec(c invocation) outcome {
	if !a.forked || len(c.args) == 0 {
		a.unproven("replaces the session's shell or its descriptors", "", "leave out exec")
	}
	a.call(table.Match(c.name, c.args, a.input), c.input)
	return a.done()
}

func (a *analysis) eval(c invocation) outcome {
	a.markShellChanged()
	if len(c.args) > 0 && c.args[0].Is("--") {
		c.args = c.args[1:]
	}
	a.evaluate(joined(c.args), a.facts.Bash && a.bash)
	return a.done()
}

// trap and alias keep code for later, which is judged now.
func (a *analysis) trap(c invocation) outcome {
	if len(c.args) > 0 && !c.args[0].Is("-p") && !c.args[0].Is("-l") {
		a.unproven("makes the shell run code later", "", "")
		if c.args[0].Is("--") && len(c.args) > 1 {
			c.args = c.args[1:]
		}
		a.subshell(func() { a.evaluate(c.args[0], a.bash) })
	}
	return a.done()
}

func (a *analysis) alias(c invocation) outcome {
	for _, v := range c.args {
		if name, _, defines := strings.Cut(v.Text, "="); defines || v.Kind != word.Literal {
			a.unproven("defines an alias, which can stand in for any program", "", "run the command directly")
			if defines {
				a.subshell(func() { a.evaluate(v.From(len(name)+1), a.bash) })
			}
		}
	}
	return a.done()
}

// controlFlow judges the builtins that only change which command runs next.
func (a *analysis) controlFlow(c invocation) outcome {
	switch {
	case c.name == "exit" && (len(c.args) == 0 || len(c.args) == 1 && c.args[0].Kind == word.Literal && word.Digits(c.args[0].Text)):
		a.state = a.state.asUnreachable()
	case c.name != ":" && a.exits != nil:
		*a.exits = append(*a.exits, a.state)
	}
	return a.done()
}

// joined returns words as one, with blanks between them.
func joined(args []word.Value) word.Value {
	if len(args) == 1 && args[0].Kind == word.Literal && args[0].Pattern == "" {
		return args[0]
	}
	texts := make([]string, len(args))
	for i, v := range args {
		texts[i] = v.Text
		if v.Kind != word.Literal {
			return word.Value{}
		}
	}
	return word.Text(strings.Join(texts, " "))
}
