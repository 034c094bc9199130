package shell

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// commandScript returns the shell code that runs c as the exchange x.
func (s *Session) commandScript(c Command, stdin input, x *exchange) string {
	prelude, line := s.literal("__tg_line", c.Line)
	script := s.evalCommand(c, stdin.path != "") + line
	if code := s.State().code; code != 0 {
		script = fmt.Sprintf("{ __tg_status %d && :; %s; }", code, script)
	}
	if c.Dir == s.enteredDir {
		script = "__tg_enter && " + script
	} else {
		script = "__tg_enter " + quote(c.Dir) + " && " + script
	}
	s.enteredDir = ""
	if c.pathPrefix != "" {
		script = "{ __tg_prefix_path " + quote(c.pathPrefix) + "; " + script + "; }"
	}
	if len(c.Env) > 0 {
		script = "__tg_writable " + strings.Join(slices.Sorted(maps.Keys(c.Env)), " ") + " && " + script
	}
	if path := quote(stdin.path); stdin.path != "" {
		script = fmt.Sprintf("{ command -p rm -f -- %s; %s; } %s", path, script, s.redirections("0<"+path))
	}
	if stdin.escaped != "" {
		setData, data := s.literal("__tg_value", stdin.escaped)
		prelude += setData
		script = fmt.Sprintf("__tg_store %s %s %s && %s", quote(stdin.path), quote(s.State().umask), data, script)
	}
	if h := c.Handle; h != nil {
		script = fmt.Sprintf("__tg_claim %s %s %d %.0f && { %s; } %s", quote(h.Dir), h.Tags[0], h.Number, (h.timeout + watchdogGrace).Seconds(),
			script, s.redirections("1>"+quote(h.Dir+"/1.pipe"), "7>"+quote(h.Dir+"/2.pipe")))
	}

	// Until a run may have left a process behind, all output and every process is
	// the next run's, and the shell need not mark where that begins.
	l := s.currentLeader()
	switch {
	case c.Handle != nil: // its claim does that
	case l.mayHaveJobs.Load():
		script = beginOutput(x) + "; " + script
	default:
		x.beginNow()
	}
	if !c.Foreground {
		l.mayHaveJobs.Store(true)
	}
	script = prelude + script

	// The end has its own line, because some errors make bash drop the rest of one.
	if c.Inert {
		return script + "\n__tg_end $? " + x.end + "\n"
	}
	return script + "\n" + s.stopTracing() + `; __tg_finish "$__tg_code" ` + x.end + "\n" + exitIfUnfinished
}

// exitIfUnfinished ends a shell that the command has left unable to report, as
// FUNCNEST=1 does. Its leader then reports the command's status.
const exitIfUnfinished = `case $? in 0) ;; *) exit "$__tg_code" ;; esac` + "\n"

// literal returns a word that stands for text, and the lines that must come before
// it. bash reads its commands a byte at a time, but a counted variable in one go.
func (s *Session) literal(variable, text string) (prelude, word string) {
	const worthIt = 512
	unplain := func(r rune) bool { return (r < ' ' || r > '~') && r != '\n' && r != '\t' } // the count is of characters
	if !s.readsCounted || len(text) < worthIt || strings.ContainsFunc(text, unplain) {
		return "", quote(text)
	}
	return fmt.Sprintf("command read -rN %d %s || exit\n%s", len(text), variable, text), `"$` + variable + `"`
}

// evalCommand returns the simple command that runs the line of c, up to that line.
func (s *Session) evalCommand(c Command, hasStdin bool) string {
	streams := []string{"2>&7"}
	if !c.Inert {
		// The shell puts back what is redirected, whatever `exec` did to it.
		streams = append(streams, "7>&1", "1>&7")
	}
	if !hasStdin {
		streams = append(streams, "0</dev/null")
	}
	// `command` keeps a syntax error from being fatal.
	script := assignments(c.Env, "", " ") + s.redirections(streams...) + " 7>&- command eval "
	if s.Bash {
		script += "${-:0:LINENO=1,0} " // expands to nothing, and has errors count lines from 1
	}
	return script
}

// redirections joins redirections that each begin with their descriptor.
//
// A shell saves what it redirects at descriptor 10 and up, where busybox lets
// `exec 12>file` overwrite it. But busybox saves above the descriptor that it
// copies from, so there each redirection goes by way of a high one.
func (s *Session) redirections(list ...string) string {
	if s.highFD == "" {
		return strings.Join(list, " ")
	}
	var b strings.Builder
	for _, r := range list {
		fd, direction := r[:1], r[1:2]
		b.WriteString(s.highFD + r[1:] + " " + fd + direction + "&" + s.highFD + " ")
	}
	return b.String() + s.highFD + ">&-"
}

// beginOutput returns the code that marks where the output of x begins. The tag is
// not its last word, which bash would hand to the command as $_.
func beginOutput(x *exchange) string { return "__tg_begin " + x.begin + " _" }

// stopTracing returns the code that follows a command: it saves the status in
// $__tg_code, and turns off what would fire on our own code. It cannot be a
// function, on whose return bash puts a DEBUG trap back.
func (s *Session) stopTracing() string {
	reset := `\set +evx; \command trap - ERR` // which busybox has, and dash does not
	if s.Bash {
		reset = `\trap - DEBUG ERR RETURN; \set +evx`
	}
	return "{ __tg_code=$?; " + reset + "; } >/dev/null 2>&1"
}
