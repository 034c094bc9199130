package policy

import (
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// sudo judges sudo and doas. Where the operator has set SudoReads, a plain sudo
// adds nothing to a command that is a proven read.
func (a *analysis) sudo(c *table.Call) {
	a.usesSudo = a.usesSudo || c.Name == "sudo" && !a.remote
	command := c.Command
	for len(command) > 0 && (command[0].Is("LC_ALL=C") || command[0].Is("ETCDCTL_API=3")) {
		command = command[1:]
	}
	plain := c.Only("-nHu", "--non-interactive", "--set-home", "--user") && len(command) > 0 && !strings.Contains(command[0].Text, "=")
	a.sudoRead = a.facts.SudoReads && c.Name == "sudo" && plain
	before := a.counts.changes
	a.environment(c)
	if !a.sudoRead || a.counts.changes > before {
		a.note(Privileged, effectPhrases[Privileged], "")
	}
}

// checkVisible guards a sudo read against a lookup that sees less than root does.
// Below a directory that it cannot enter, any name could be a link to a secret.
func (a *analysis) checkVisible(name string, entry Entry, shown string) {
	if entry.Exists || !a.charge(len(name)*strings.Count(name, "/")) {
		return
	}
	for end := strings.LastIndexByte(name, '/'); end > 0; end = strings.LastIndexByte(name[:end], '/') {
		dir, _ := a.lookups.path(name[:end])
		inside, _ := a.lookups.path(name[:end] + "/.")
		if dir.Dir && !inside.Dir {
			a.unresolved(table.Read, word.Text(shown))
		}
	}
}
