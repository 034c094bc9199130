package policy

import (
	"cmp"
	"path"
	"strings"

	"termgate/policy/internal/script"
	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// use judges a value in its role.
func (a *analysis) use(role table.Role, v word.Value) {
	switch role {
	case table.Chdir:
	case table.Run:
		a.note(Execute, "runs another program, or takes orders from a file:", v.Text)
		a.usePath(table.Maybe, v)
	case table.Config, table.Kubeconfig:
		a.configuration(role, v)
	case table.Shell:
		a.childShell(v, false, nil)
	case table.Names:
		a.checkNames(v)
	case table.Rev:
		a.revision(v)
	case table.URL:
		a.url(v)
	case table.Host:
		a.host(v)
	case table.SQL:
		a.sql(v)
	case table.Sed:
		a.embedded("a sed script", script.Sed, v)
	case table.Awk:
		a.embedded("an awk program", script.Awk, v)
	case table.Jq:
		a.embedded("a filter", script.Jq, v)
	default:
		a.usePath(role, v)
	}
}

// configuration judges a file that can make its program run others. One that lies
// beside the program's default is trusted as that is.
func (a *analysis) configuration(role table.Role, v word.Value) {
	var entry Entry
	if v.Kind == word.Literal && v.Pattern == "" && path.IsAbs(v.Text) {
		entry, _ = a.lookups.path(v.Text)
	}
	trusted := within(entry.Real, "/etc")
	if role == table.Kubeconfig {
		trusted = word.Like("/etc/kubernetes/*|/etc/rancher/*", entry.Real) || !a.sudoRead && within(entry.Real, a.facts.Home+"/.kube")
	}
	if !trusted {
		a.use(table.Run, v)
	} else if role == table.Config {
		a.usePath(table.Read, v) // its errors quote the file
	}
}

// sql judges commands for a database. They are never proved to be a read, since
// even a SELECT can call a function that changes something.
func (a *analysis) sql(v word.Value) {
	a.record(finding{effect: Execute, what: "gives commands to a database, which are never proved to be a read"})
	if a.charge(len(v.Text)) {
		a.checkSQL(v.Text, v.Kind == word.Literal)
	}
}

func (a *analysis) checkSQL(text string, whole bool) {
	if words := script.DestructiveSQL(text, whole); words != "" {
		a.note(Destructive, "destroys data in a database, with", words)
	}
}

// embedded judges a script in the language of sed, awk or jq.
func (a *analysis) embedded(kind string, examine func(string) script.Report, v word.Value) {
	if v.Kind != word.Literal && v.Sample == "" {
		a.unproven("has "+kind+" that is not known beforehand", "", "put it in single quotes, and pass values as variables")
		return
	}
	report := examine(cmp.Or(v.Sample, v.Text))
	if v.Sample != "" {
		// The numbers may also be missing, and must not be part of a file's name.
		if bare := examine(v.Text); len(bare.Reads)+len(bare.Writes)+len(report.Reads)+len(report.Writes) > 0 || strings.Contains(bare.Unproven, "command") {
			report.Unproven = "varies, and reaches other files"
		}
	}
	if report.Unproven != "" {
		a.unproven("has "+kind+" that "+report.Unproven, "", "")
	}
	for _, name := range report.Reads {
		a.usePath(table.Read, word.Text(name))
	}
	for _, name := range report.Writes {
		if name == "-" {
			name = "./-"
		}
		a.usePath(table.Write, word.Text(name))
	}
}

// url judges an address given to curl or its kin, which speak many protocols.
func (a *analysis) url(v word.Value) {
	scheme, rest, found := strings.Cut(v.Text, ":")
	scheme = strings.ToLower(scheme)
	switch {
	case found && (scheme == "http" || scheme == "https"):
	case scheme == "file":
		a.usePath(table.Read, word.Text(strings.TrimPrefix(strings.TrimPrefix(rest, "//"), "localhost")))
		fallthrough
	case v.Kind != word.Literal, strings.HasPrefix(rest, "/"), strings.ContainsAny(scheme, "{["), word.Like("dict.*|ftp.*|ldap.*|imap.*|smtp.*|pop3.*", scheme):
		a.unproven("has an address that is not plainly http or https", "", "start it with https://")
	}
}

// usePathLikeArguments judges the arguments of an unknown program that look like paths.
func (a *analysis) usePathLikeArguments(args []word.Value) {
	for _, v := range args {
		a.usePath(table.Maybe, v)
	}
}
