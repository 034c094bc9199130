package shell

import (
	"fmt"
	"strconv"
)

// openingAlias stands for the code that comes before a command. bash reads a
// pipe one byte, and one system call, at a time, and that code is several times
// as long as most commands.
const openingAlias = "__tg_do"

// frame returns the shell code that runs c as the exchange x. stdin names the
// file that holds its input, if it has any.
func (s *Session) frame(c Command, stdin string, x *exchange) string {
	// Until a run may have left a process behind, all output and every process is
	// the next run's, and the shell need not mark where that begins.
	var begin string
	if s.crowded {
		begin = beginning(x) + "; "
	} else {
		x.beginNow()
	}
	s.crowded = s.crowded || !c.Foreground

	opening, closing := s.surround(c, stdin)
	// The end has its own line, because some errors make bash drop the rest of one.
	if !c.Inert {
		s.alias = "" // settling drops all aliases
		return begin + opening + quote(c.Line) + closing + "\n__tg_settle $? " + x.end + " || exit\n"
	}
	// Later commands can list an alias, so it must not hold what is for this one alone.
	if s.Bash && len(c.Env) == 0 && stdin == "" {
		if s.alias != opening {
			s.alias = opening
			begin = "command alias " + quote(openingAlias+"="+opening) + "\n" + begin
		}
		opening = openingAlias + " "
	}
	return begin + opening + quote(c.Line) + closing + "\n__tg_end $? " + x.end + "\n"
}

// beginning returns the code that marks where the output of x begins. The tag is
// not its last word, which bash would hand to the command as $_.
func beginning(x *exchange) string { return "__tg_begin " + x.begin + " _" }

// surround returns the code that goes before and after the quoted line of c.
func (s *Session) surround(c Command, stdin string) (opening, closing string) {
	streams := "2>&7 7>&- "
	if !c.Inert {
		streams = "2>&7 7>&1 >&7 7>&- " // the shell puts back what is redirected, whatever `exec` did
	}
	switch {
	case stdin != "":
	case s.Bash:
		streams = "<&2 " + streams // its own standard error is /dev/null, and open already
	default:
		streams += "</dev/null "
	}
	// `command` keeps a syntax error from being fatal.
	opening = assignments(c.Env, "", " ") + streams + "command eval "
	if s.Bash {
		opening += "${-:0:LINENO=1,0} " // expands to nothing, and has errors count lines from 1
	}
	if code := s.State().code; code != 0 {
		opening, closing = "{ __tg_status "+strconv.Itoa(code)+" && :; "+opening, "; }"
	}
	opening = s.enter(c.Dir) + " && " + opening
	if stdin != "" {
		opening, closing = fmt.Sprintf("{ command -p rm -f -- %s; %s", quote(stdin), opening), closing+"; } <"+quote(stdin)
	}
	return opening, closing
}

// enter returns the code that goes to dir. A shell that is there already must
// still look, since the name may be another directory's by now.
func (s *Session) enter(dir string) string {
	switch {
	case dir != s.entered:
		return "__tg_enter " + quote(dir)
	case s.Bash:
		return `[[ . -ef $__tg_dir ]] || __tg_move`
	}
	return `[ . -ef "$__tg_dir" ] || __tg_move`
}
