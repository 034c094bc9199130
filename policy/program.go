package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// programName returns the name under which the table knows a program, and
// whether the spelling means the system's program of that name.
func programName(spelling string) (name string, system bool) {
	dir, name := path.Split(spelling)
	return name, dir == "" || word.Like(programDirs, dir) && !strings.Contains(dir, "..")
}

// programDirs are where packages put programs.
const programDirs = "/bin/|/sbin/|/usr/bin/|/usr/sbin/|/usr/local/bin/|/usr/local/sbin/|/opt/homebrew/bin/|/snap/bin/|" +
	"/usr/lib/postgresql/*/bin/|/usr/pgsql-*/bin/|/usr/local/nginx/sbin/|/opt/kafka/bin/"

// program judges a command that runs in a process of its own.
func (a *analysis) program(args []word.Value, in stream) (output stream) {
	if !a.charge(len(args)) {
		return stream{}
	}
	a.subshell(func() {
		a.allowedByRule = a.applyRules(args) || a.allowedByRule
		output = a.judgeProgram(args, in)
	})
	return output
}

// wrapped judges the command that a wrapper such as env or xargs runs.
func (a *analysis) wrapped(args []word.Value) {
	if len(args) > 0 {
		a.nested(func() { a.program(args, stream{}) })
	}
}

func (a *analysis) judgeProgram(args []word.Value, in stream) stream {
	first := args[0]
	a.leading = nil
	if first.Kind != word.Literal {
		a.unproven("runs a program whose name is not known beforehand", "", "write the name out")
		a.usePathLikeArguments(args[1:])
		return stream{}
	}
	a.programWord = first
	name, system := programName(first.Text)
	if first.Text == "/etc/init.d/"+name && len(args) > 1 {
		a.leading = args[:2]
		return a.call(table.Match("service", append([]word.Value{word.Text(name)}, args[1:]...), a.input), in)
	}
	if !system && a.isOwnProgram(first) {
		name = "termgate"
	}
	call := table.Match(family(name), args[1:], a.input)
	if !isInterpreter(name) {
		a.leading = leadingWords(args, call)
	}
	if !system {
		a.note(Execute, "runs the program", first.Text)
	}
	switch name {
	case "find":
		return a.find(args[1:])
	case "sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish":
		a.shell(name, args[1:], in)
		return stream{}
	case "[[": // bash's parser takes it for syntax
		a.unproven("is bash syntax, which a POSIX sh does not know", "", "use [ … ]")
		return stream{}
	case "test", "[", "printf":
		return builtinNamed(name)(a, invocation{name, args[1:], in}).output
	}
	if word.Like("python*|php", name) {
		a.wrapped(scriptCommand(args[1:])) // the interpreter itself stays an execute
	}
	if call == nil {
		if system {
			a.note(Execute, "runs a program that the policy does not know to be a read:", name)
		}
		a.usePathLikeArguments(args[1:])
		return stream{}
	}
	if words := strings.Fields(call.Name); len(words) > 1 && len(a.facts.Rules) > 0 {
		// "git -C src push" must not slip past a rule on "git push".
		var canonical []word.Value
		for _, w := range words {
			canonical = append(canonical, word.Text(w))
		}
		a.applyRules(append(canonical, call.Rest...))
	}
	return a.call(call, in)
}

// family returns the table's name for programs that come in many versions.
func family(name string) string {
	if base, _, ok := strings.Cut(name, "."); ok && word.Like("mkfs|fsck|python3|python2|pip3", base) {
		return base
	}
	if strings.HasPrefix(name, "php-fpm") {
		return "php-fpm"
	}
	name, _, _ = strings.Cut(name, "@") // as in npx prisma@5
	return name
}

// call judges a command that the table has sorted out.
func (a *analysis) call(c *table.Call, in stream) stream {
	secrets, exclusions := a.counts.secrets, len(a.exclusions)
	if c.Traits&table.Fetch != 0 {
		a.judgeLoopbackFetch(c)
	}
	a.judgeWords(c)
	a.excludeByOptions(c)
	a.judgeCommandOf(c, in)
	// "Changes files" adds nothing to a finding that names one.
	namesFile := func(f finding) bool {
		return f.effect == Write && f.part == a.part && f.allowedByRule == a.allowedByRule
	}
	if !slices.ContainsFunc(a.findings, namesFile) {
		a.recordTableEffect(c, Write)
	}
	// Whoever approves a command that asks for a secret means it to be shown.
	if a.counts.secrets > secrets {
		a.dropExclusions(exclusions, func(e exclusion) bool { return e.refusal.part == a.part })
	}
	return a.output(c, in)
}

// judgeWords judges a call's effects, its options and operands, and its variables.
func (a *analysis) judgeWords(c *table.Call) {
	for _, effect := range effectOrder {
		if effect != Write {
			a.recordTableEffect(c, effect)
		}
	}
	if !slices.ContainsFunc(c.Effects, func(e table.Effect) bool { return Effect(e.Name) == Execute }) {
		for _, d := range c.Unproven {
			a.unprovenWord(d, c)
		}
	}
	a.interactive = a.interactive || c.Traits&(table.Interactive|table.Pager) != 0
	if c.Traits&table.Interactive != 0 && a.suppliedInput {
		a.unproven("may take the call's stdin for commands", "", "use cat")
	}
	switch c.Name {
	case "ln":
		placeLinkTarget(c)
	case "git log":
		allowSecretNames(c)
	}
	for _, d := range c.Unproven { // an unlisted option may name a secret, as in --env-file=.env
		if _, value, _ := strings.Cut(d.Word.Text, "="); d.Option && d.Word.Kind == word.Literal && isSecret(value) {
			a.usePath(table.Maybe, word.Text(value))
		}
	}
	for _, use := range c.Uses {
		if use.Role == table.Chdir {
			a.enter(use.Value)
		}
	}
	for _, use := range c.Uses {
		a.use(use.Role, use.Value)
	}
	if len(c.Effects)+len(c.Operands) == 0 && c.Options == nil && len(c.Rest) > 0 {
		return // only asked for its version
	}
	for _, variable := range c.Variables {
		if v, set := a.exported(variable.Name); set && !v.Is("") {
			a.use(variable.Role, v)
		}
	}
}

// judgeCommandOf judges what a call runs in turn, and the operands that the table cannot describe.
func (a *analysis) judgeCommandOf(c *table.Call, in stream) {
	a.remoteCommand(c.Remote)
	if c.Traits&table.Database != 0 {
		a.takesSQL = true
		a.charge(len(a.input.Text))
		a.checkSQL(a.input.Text, a.input.Kind == word.Literal)
	}
	if c.Traits&table.RunsGit != 0 {
		a.repository(c)
	}
	if c.Traits&table.Imports != 0 && c.Has("-m") && len(c.Effects) == 0 {
		a.checkImports()
	}
	program, _, _ := strings.Cut(c.Name, " ")
	switch program {
	case "env":
		a.environment(c)
	case "sudo", "doas":
		a.sudo(c)
	case "busybox", "toybox":
		a.inBusybox = true
		a.wrapped(c.Command)
	case "xargs":
		a.xargs(c, in)
	case "watch":
		a.watch(c)
	case "flock":
		a.flock(c.Command)
	case "tmux":
		a.lineOrWords(c.Command)
	case "at", "batch":
		a.inputShell(in, false)
	case "fd", "fdfind":
		a.fd(c.Rest)
	case "git":
		a.repository(c)
		a.lineOrWords(c.Command)
	case "dd":
		a.dd(c.Operands)
	case "kill":
		a.kill(c)
	case "yq":
		a.yq(c.Operands)
	case "ps":
		a.ps(c.Operands)
	case "rsync", "scp":
		a.transfer(c)
	default:
		a.wrapped(c.Command)
	}
}

// recordTableEffect records an effect if the table gives it to the call: once, and with
// the first word that brings it about.
func (a *analysis) recordTableEffect(c *table.Call, effect Effect) {
	has, cause := false, ""
	for _, e := range c.Effects {
		if Effect(e.Name) == effect {
			has, cause = true, cmp.Or(cause, e.Cause)
		}
	}
	if !has {
		return
	}
	f := finding{effect: effect, what: effectPhrases[effect], object: cause, hint: c.Hint}
	if cause != "" {
		f.what += ", because of"
	}
	a.record(f)
}

var effectPhrases = map[Effect]string{
	Write:       "changes files",
	Execute:     "runs code or changes the system",
	Network:     "uses the network",
	Outside:     "reaches beyond the workspace",
	Secret:      "can show secrets",
	Privileged:  "acts with the privileges of another account or of the system",
	Destructive: "can do damage that cannot be undone",
	Forbidden:   "is one of termgate's operator commands",
}

func (a *analysis) unprovenWord(d table.Unproven, c *table.Call) {
	switch {
	case d.Word.Kind == word.Found:
		a.unproven("takes file names that could be read as options", "", "use find -exec … {} +, or -print0 with xargs -0")
	case d.Word.Kind != word.Literal && d.Option:
		a.unproven("has a word of unknown value, which could be an option", "", "write the value out, or quote it after --")
	case d.Word.Kind != word.Literal:
		a.unproven("has a word of unknown value where the value matters", "", "write the value out")
	case d.Option:
		a.unproven("has an option that is not known to be a read:", d.Word.Text, cmp.Or(c.Hint, "leave it out, or spell it in full"))
	default:
		a.unproven("has an argument that is not known to be a read:", d.Word.Text, c.Hint)
	}
}
