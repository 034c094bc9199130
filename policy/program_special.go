package policy

import (
	"path"
	"slices"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// This file has the programs whose operands the table cannot describe.

// dd takes its files as if=FILE and of=FILE.
func (a *analysis) dd(operands []word.Value) {
	for _, v := range operands {
		switch key, _, found := strings.Cut(v.Text, "="); {
		case !found || v.Many:
			a.unproven("has an operand that is not known beforehand", "", "write it out")
		case key == "if":
			a.usePath(table.Read, fileNamed(v.From(len("if="))))
		case key == "of":
			a.usePath(table.Write, fileNamed(v.From(len("of="))))
		}
	}
}

// fileNamed is for places where "-" is a file like any other.
func fileNamed(v word.Value) word.Value {
	if v.Is("-") {
		return word.Text("./-")
	}
	return v
}

// placeLinkTarget moves the relative target of "ln -s TARGET LINK" to the link's
// directory, which is where it will be resolved.
func placeLinkTarget(c *table.Call) {
	if len(c.Operands) != 2 || !c.Has("-s", "--symbolic") || !c.Only("-sfnvT", "--symbolic", "--force") {
		return
	}
	target, link := c.Operands[0], c.Operands[1]
	if target.Kind != word.Literal || link.Kind != word.Literal || path.IsAbs(target.Text) {
		return
	}
	dir, _ := path.Split(link.Text)
	if i := slices.Index(c.Uses, table.Use{Role: table.Maybe, Value: target}); i >= 0 {
		c.Uses[i].Value = word.Text(dir + target.Text)
	}
}

// ps changes nothing, but shows the environments of processes with BSD's "e"
// and macOS's -E. procps reads a word such as -auxe as BSD's too.
func (a *analysis) ps(args []word.Value) {
	isValue := false
	for _, v := range args {
		letters, dashed := strings.CutPrefix(v.Text, "-")
		switch {
		case v.Kind != word.Literal:
			if v.Kind != word.Plain && !isValue || v.Kind == word.Unknown && v.Many {
				a.unproven("has a word of unknown value, which could be an option", "", "quote it after -p or -u")
			}
			isValue = false
		case isValue:
			isValue = false
			if strings.Contains(v.Text, "environ") {
				a.note(Secret, "shows the environments of processes, because of", v.Text)
			}
		case strings.HasPrefix(letters, "-"):
			isValue = word.Like("-sort|-format|-pid|-ppid|-user|-User|-group|-Group|-tty|-sid|-cols|-columns|-width", letters)
		default:
			valued := "oOkpqtU"
			if dashed {
				valued = "oOpqtUuCgGs"
			}
			if n := strings.IndexAny(letters, valued); n >= 0 && !strings.HasPrefix(letters[n:], "ux") {
				isValue, letters = n == len(letters)-1, letters[:n]
			}
			if strings.Contains(letters, "e") && (!dashed || strings.Contains(letters, "x")) || strings.Contains(letters, "E") || strings.Contains(v.Text, "environ") {
				a.note(Secret, "shows the environments of processes, because of", v.Text)
			}
		}
	}
}

// kill takes its signal from the first word alone: after that, -0 is a group of
// processes and -1 is every process of the account.
func (a *analysis) kill(c *table.Call) {
	args := c.Rest
	if len(c.Effects) == 0 && !strings.HasPrefix(args[0].Text, "-") {
		a.unproven("sends a signal to the processes before its option", "", "put the option first")
	}
	if len(args) > 1 && word.Index(args[1:], "-1") >= 0 {
		a.note(Destructive, "signals every process of the account", "")
	}
	// The number comes from elsewhere on the line, as in kill $(pidof sshd).
	isComputed := func(v word.Value) bool { return v.Kind != word.Literal }
	if len(c.Effects) > 0 && slices.ContainsFunc(c.Operands, isComputed) && word.Like("*sshd*|*dropbear*|*NetworkManager*|*systemd-networkd*|*tailscaled*", a.line) {
		a.note(Destructive, "may end what keeps the host within reach", "")
	}
	if len(c.Effects) > 0 && word.Index(c.Operands, "1") >= 0 {
		a.note(Destructive, "signals the process on which all others depend", "")
	}
}

// scriptCommand returns the command that an interpreter's arguments amount to, if
// the table knows its script or module, as in "python -m pip" or "php artisan".
func scriptCommand(args []word.Value) []word.Value {
	i := slices.IndexFunc(args, func(v word.Value) bool { return !strings.HasPrefix(v.Text, "-") || word.Like("-mpip|-*mpip", v.Text) })
	if i < 0 {
		return nil
	}
	name := path.Base(args[i].Text)
	if strings.HasPrefix(name, "-") {
		name = "pip"
	}
	if !word.Like("pip|manage.py|django|alembic|flask|artisan|console", name) {
		return nil
	}
	return append([]word.Value{word.Text(name)}, args[i+1:]...)
}

// checkImports looks for a module in the directory, which could stand in for one of Python's own.
func (a *analysis) checkImports() {
	for _, dir := range a.state.dirs {
		for _, pattern := range []string{"*.py", "*.pyc", "*.so", "*/__init__.*"} {
			var matches []Entry
			known := dir.Kind == word.Literal && !a.sudoRead // root may see more than the lookup
			if known {
				matches, known = a.lookups.glob(join(dir, word.Value{Kind: word.Matched, Text: pattern, Pattern: pattern}).Pattern)
			}
			if !known || len(matches) > 0 {
				a.unproven("may load a Python module from its directory", "", "use jq")
			}
		}
	}
}

// flock takes -c and shell code in place of a command, after its file.
func (a *analysis) flock(command []word.Value) {
	if len(command) == 2 && (command[0].Is("-c") || command[0].Is("--command")) {
		a.childShell(command[1], false, nil)
	} else {
		a.wrapped(command)
	}
}

// lineOrWords hands a command of one word to the shell, as tmux and git do.
func (a *analysis) lineOrWords(command []word.Value) {
	if len(command) == 1 {
		a.childShell(command[0], false, nil)
	} else {
		a.wrapped(command)
	}
}

// fd runs the words after -x on what it finds, which goes last unless a word has
// a marker such as {} or {/}.
func (a *analysis) fd(args []word.Value) {
	i := slices.IndexFunc(args, func(v word.Value) bool { return word.Like("-x|-X|--exec|--exec-batch", v.Text) })
	if i < 0 {
		return
	}
	command := slices.Clone(args[i+1:])
	if end := word.Index(command, ";"); end >= 0 {
		command = command[:end]
	}
	if !slices.ContainsFunc(command, func(v word.Value) bool { return strings.Contains(v.Text, "{") }) {
		command = append(command, word.Text("{"))
	}
	replace(command, "{", word.Value{})
	a.wrapped(command)
}

// yq takes its first operand for a file, and no filter, if there is such a file.
func (a *analysis) yq(operands []word.Value) {
	if len(operands) == 0 {
		return
	}
	for _, dir := range a.dirsFor(operands[0]) {
		if entry, _ := a.lookAt(join(dir, operands[0]), ""); entry.Exists && !entry.Dir {
			a.usePath(table.Read, operands[0])
		}
	}
}

// transfer judges the operands of rsync and scp, which may be on other hosts.
func (a *analysis) transfer(c *table.Call) {
	for i, v := range c.Operands {
		host, _, remote := strings.Cut(v.Text, ":")
		switch {
		case remote && !strings.Contains(host, "/"):
			a.note(Network, "reaches the host", host)
		case i < len(c.Operands)-1 && c.Has("--remove-source-files"):
			a.usePath(table.Move, v)
		case i < len(c.Operands)-1 || i == 0:
			a.usePath(table.Search, v)
		case c.Has("--delete", "--del", "--delete-before", "--delete-during", "--delete-after", "--delete-excluded"):
			a.usePath(table.Purge, word.Value{Kind: word.Found, Tree: &word.Tree{Roots: []word.Value{v}}})
		default:
			a.usePath(table.Write, v)
		}
	}
}
