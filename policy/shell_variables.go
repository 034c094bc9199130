package policy

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/word"
)

// behaviourVariables matches the variables that change which code a program or
// the shell loads, which files it uses, or how it reads its arguments.
const behaviourVariables = "" +
	// the loader and the C library
	"LD_*|DYLD_*|GLIBC_*|MALLOC_*|*PATH|TMPDIR|TMP|TEMP|TZDIR|TERMINFO*|TERMCAP|HOSTALIASES|RES_OPTIONS|LOCALDOMAIN|POSIXLY_CORRECT|_POSIX*|" +
	// the shell; assigning to one of its numbers evaluates the value
	"BASH*|ENV|IFS|HOME|PWD|OLDPWD|SHELL*|PS0|PS1|PS2|PS3|PS4|PROMPT_*|GLOB*|EXECIGNORE|FUNC*|HIST*|TMOUT|MAIL*|OPTIND|" +
	"RANDOM|SRANDOM|SECONDS|LINENO|UID|EUID|PPID|GROUPS|EPOCH*|DIRSTACK|PIPESTATUS|TEXTDOMAIN*|FCEDIT|ZDOTDIR|_|" +
	// what programs have in common
	"*PAGER*|*EDITOR|VISUAL|BROWSER|*ASKPASS|*_OPTIONS|*_OPTS|*OPT|*FLAGS|*_ARGS|*CONFIG*|*_CONF|*RC|*_HOME|*_COMMAND|*_PROGRAM|*_PROXY|XDG_*|" +
	// particular programs
	"GIT_*|LESS*|MORE|MAN*|GROFF*|GREP*|RIPGREP*|BAT_*|AWK*|GAWK*|MAWK*|JQ_*|TAPE|TAR_*|RSH|GZIP|BZIP*|XZ_*|ZSTD*|UNZIP*|ZIP*|MAGIC|DIFF|CMP|" +
	"SYSTEMD_*|SYSTEMCTL_*|DBUS_*|DOCKER_*|COMPOSE_*|CONTAINER*|KUBE*|HELM_*|SSH_*|SSL*|OPENSSL*|GNUPG*|CURL*|WGET*|DPKG_*|APT_*|RPM_*|LIB*_*|BLKID_*|" +
	"PS_*|CMD_ENV|I_WANT_A_BROKEN_PS|PYTHON*|PIP_*|PERL*|RUBY*|GEM_*|NODE_*|NPM_*|JAVA*|JDK_*|LUA*|PHP*|CARGO*|RUST*|GOROOT|GOENV|GOTOOL*|GOPROXY|GO*CACHE*|GOTMPDIR|GOSUMDB|GONO*|GOINSECURE|GOAUTH|GOWORK|CC|CXX|" +
	// operators' programs, many of which are scripts that load what a variable names
	"APACHE_*|HTTPD|WG_*|XTABLES_*|LVM_*|ZPOOL_*|CEPH_DEV|CEPH_LIB|PM2_*|SVDIR|HADOOP_*|HDFS_*|CASSANDRA_*|ZOO*|ZK_SERVER_*|RABBITMQ_*|ERL_*|ELIXIR_*|PGBACKREST_*|WALG_*|RCLONE_*|" +
	"PGOPTIONS|PG*FILE|PGSYSCONFDIR|AWS_*_FILE|AWS_CLI_*|AWS_ENDPOINT_*|AWS_CONTAINER_*|CLOUDSDK_*|AZURE_*_DIR|AZURE_EXTENSION_*|GOOGLE_*_EXECUTABLES|GH_DEBUG|TF_CLI_*|TF_DATA_DIR|TF_LOG*|VAULT_*_FILE"

var changesBehaviour = word.Compile(behaviourVariables)

// checkVariable judges giving a variable a value.
func (a *analysis) checkVariable(name string, v word.Value) {
	a.checkSessionName(name)
	switch {
	case slices.Contains(a.facts.Attributed, name):
		a.unproven("sets a variable that was declared so that bash evaluates or changes its values:", name, "use another name")
	case strings.HasSuffix(name, "PAGER") && (v.Is("cat") || v.Is("")), name == "GIT_OPTIONAL_LOCKS" && v.Is("0"):
	case word.Like("NODE_ENV|SRC|CLOUDSDK_CORE_PROJECT|CLOUDSDK_COMPUTE_*|SYSTEMD_COLORS|GIT_TERMINAL_PROMPT", name):
	case !syntax.ValidName(name), changesBehaviour(name), word.Like("*_proxy|npm_config_*|histchars", name):
		a.unproven("sets a variable that can change what programs do:", name, "leave it out, or use a lower-case name")
	case word.Like("TZ|LANG*|LC_*|TERM", name) && (v.Kind != word.Literal || word.Like("/*|:/*|*..*", v.Text)):
		a.unproven("may make programs load a file through", name, "give it a plain name")
	case word.Like("*[*$(*|*[*`*", v.Text):
		// An earlier `declare -i` has bash evaluate it, subscripts and all.
		a.unproven("gives a value that bash may run as a command to", name, "")
	}
}

// checkSessionName keeps a line away from the names with which the session
// frames output and reports its state.
func (a *analysis) checkSessionName(name string) {
	if strings.HasPrefix(name, "__tg_") {
		a.note(Forbidden, "changes the session's own", name)
	}
}

// checkName judges a word that a builtin takes as a variable's name.
func (a *analysis) checkName(v word.Value) bool {
	if v.Kind == word.Literal && syntax.ValidName(v.Text) {
		return true
	}
	a.unproven("takes a variable's name that is unknown or has a subscript, which can run a command", "", "")
	return false
}

// assign judges and records an assignment in the shell itself.
func (a *analysis) assign(name string, v word.Value) {
	a.checkVariable(name, v)
	if v.Many {
		v = word.Value{}
	}
	v.At = word.Position{}
	a.charge(len(a.state.vars) / 8)
	a.state = a.state.with(name, v)
	a.markShellChanged()
}

// assigned walks the right side of an assignment, and returns the new value.
func (a *analysis) assigned(x *syntax.Assign) word.Value {
	a.arithmetic(x.Index)
	if x.Array != nil {
		for _, element := range x.Array.Elems {
			a.arithmetic(element.Index)
			if element.Value != nil {
				a.fields([]*syntax.Word{element.Value})
			}
		}
		return word.Value{}
	}
	v := a.single(x.Value)
	if x.Append || x.Index != nil || x.Value != nil && strings.Contains(literalText(x.Value.Parts), ":~") {
		return word.Value{}
	}
	return v
}

// declaration walks export, local and their kin, as bash parses them.
func (a *analysis) declaration(c *syntax.DeclClause) {
	a.part = a.spelling(c)
	args := []word.Value{word.Text(c.Variant.Value)}
	for _, x := range c.Args {
		switch {
		case x.Name == nil:
			args = append(args, a.fields([]*syntax.Word{x.Value})...)
		case x.Naked && x.Index == nil:
			args = append(args, word.Text(x.Name.Value))
		default:
			if x.Value != nil && strings.Contains(literalText(x.Value.Parts), "{") {
				a.unproven("has braces in a value that it assigns", "", "quote them")
			}
			v := a.assigned(x)
			if v.Kind != word.Literal || v.Pattern != "" {
				v = word.Value{}
			}
			v.Text = x.Name.Value + "=" + v.Text
			args = append(args, v)
		}
	}
	a.run(args, stream{})
}

// declare judges the arguments of export, local and their kin. Only export is
// ever a read: the others evaluate a value as an array or a number if the name
// was once declared so.
func (a *analysis) declare(c invocation) outcome {
	name, args := c.name, c.args
	if !slices.ContainsFunc(args, func(v word.Value) bool { return !v.Is("-p") && !v.Is("-f") && !v.Is("-F") }) {
		return a.done()
	}
	printing := args[0].Is("-p") && name != "export" && name != "readonly"
	if name != "export" && !printing {
		a.unproven("gives variables attributes that change how they are evaluated", "", "use a plain assignment")
	}
	for _, arg := range args {
		variable, _, valued := strings.Cut(arg.Text, "=")
		switch {
		case arg.Is("-p"), arg.Is("--"):
		case valued && !arg.Many && (arg.Kind == word.Literal || arg.Kind == word.Unknown):
			if a.checkName(word.Text(variable)) {
				a.assign(variable, arg.From(len(variable)+1))
			}
		case a.checkName(arg) && !printing:
			a.assign(variable, a.variable(a.state, variable))
		}
	}
	return a.done()
}

// arguments returns the words of "$@".
func (a *analysis) arguments() []word.Value {
	if len(a.state.arguments) == 0 {
		return []word.Value{{Many: true}}
	}
	return a.state.arguments[1:]
}

// argument returns $0, $1 and so on.
func (s state) argument(name string) word.Value {
	n, err := strconv.Atoi(name)
	if err != nil || n >= len(s.arguments) || slices.ContainsFunc(s.arguments[:n+1], func(v word.Value) bool { return v.Many }) {
		return word.Value{}
	}
	return s.arguments[n]
}
