package shell

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// unattended keeps programs from waiting for a person.
var unattended = map[string]string{
	"PAGER": "cat", "GIT_PAGER": "cat", "MANPAGER": "cat", "SYSTEMD_PAGER": "cat",
	"EDITOR": "false", "VISUAL": "false", "GIT_EDITOR": "false",
}

// A login is what a new session takes from the account's start-up files.
type login struct {
	// State has the variables, umask and exported functions to add to the shell's own.
	State
	unreadRC string // the rc file, if there is one that was not read in full
	notice   string
}

// readLogin has a new shell run the login shell, as far as the host and readRC
// ask for that, and returns what it found. After an error the shell is unusable.
func (h *Host) readLogin(ctx context.Context, l *link, readRC bool) (login, error) {
	timeout := max(h.profileTimeout, l.process.ConnectTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("did not end within %v", timeout))
	defer cancel()
	x := newExchange(nil, nil)
	if err := l.call(ctx, x, sessionScripts()+loginScript()+h.loginRequest(x.end, readRC)); err != nil {
		return login{}, err
	}

	var found login
	found.apply(x.frames)
	if ownPath, ok := find(x.frames, kindOwnPath); ok && found.Vars != nil {
		found.Vars["PATH"] = extendPath(found.Vars["PATH"], ownPath)
	}
	_, rcFailed := find(x.frames, kindRCFailed)
	switch {
	case h.login && found.Vars == nil:
		found.notice = skippedProfile("exited before its end")
	case rcFailed:
		found.notice = "shell_rc is set, but the interactive shell exited or was replaced in its rc file, so this session lacks what that file sets"
	}
	if !readRC {
		found.unreadRC, _ = find(x.frames, kindRC)
	}
	return found, nil
}

// loginRequest returns the shell code that reports a login under tag.
func (h *Host) loginRequest(tag string, readRC bool) string {
	report := quote(framesScript() + fmt.Sprintf(
		`unset -f command; [ -z "${BASH_VERSION-}" ] || __tg_emit %s G "$(declare -fx)"; __tg_emit_exports %[1]s "$(umask)"`, tag))
	read := ":"
	if h.login {
		read = `__tg_login "$__tg_report"`
	}
	if readRC {
		read = fmt.Sprintf(`__tg_login_interactive "$__tg_report" || { __tg_emit %s Q ''; %s; }`, tag, read)
	}
	script := "__tg_inherit_functions\n"
	if h.login || readRC {
		script += fmt.Sprintf("__tg_emit %s C \"$PATH\"; __tg_report=%s; %s; unset __tg_report\n", tag, report, read)
	}
	return script + fmt.Sprintf("__tg_emit_rc %s; __tg_end 0 %[1]s\n", tag)
}

// skippedProfile is the notice for a session whose profile failed in that way.
func skippedProfile(how string) string {
	return "the login's profile " + how + ", so this session goes without it, and may lack variables and PATH entries: " +
		"the user should check ~/.profile and its like for a command that exits, blocks or needs a terminal"
}

// setup returns the code that gives a shell the login's environment.
func (l login) setup() string {
	vars := map[string]string{}
	maps.Copy(vars, l.Vars)
	maps.Copy(vars, unattended)
	l.Vars = vars
	return l.export()
}

// notFoundHint is the notice for a command that was not found.
func (l login) notFoundHint() string {
	if l.unreadRC == "" {
		return ""
	}
	return "sessions do not read what " + l.unreadRC + " keeps for interactive shells, where version managers often add to PATH: " +
		"if the program is installed that way, give its full path, or have the operator set shell_rc: true"
}

// extendPath adds to a login's PATH what it lacks of another. /etc/profile drops
// the directories that .bashrc gives to a command that ssh runs.
func extendPath(login, other string) string {
	dirs := filepath.SplitList(login)
	for _, dir := range filepath.SplitList(other) {
		if filepath.IsAbs(dir) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return strings.Join(dirs, ":")
}
