package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/creack/pty"

	"termgate/receipt"
)

// A terminal is termgate as a person runs it.
type terminal struct {
	transcript
	t        testing.TB
	cmd      *exec.Cmd
	keyboard *os.File
	drained  chan struct{}
}

func (a *account) onTerminal(args ...string) *terminal {
	term := &terminal{t: a.t, cmd: a.command(args...), drained: make(chan struct{})}
	var err error
	term.keyboard, err = pty.StartWithSize(term.cmd, &pty.Winsize{Cols: 120, Rows: 24})
	must(a.t, err)
	go func() {
		defer close(term.drained)
		_, _ = io.Copy(term, term.keyboard) // a pty ends in an error
	}()
	return term
}

func (term *terminal) answer(question, keys string) *terminal {
	term.await(term.t, question)
	_, err := term.keyboard.WriteString(keys)
	must(term.t, err)
	return term
}

// end checks the exit code, and returns all that was shown.
func (term *terminal) end(want int) string {
	term.t.Helper()
	code := exitCodeOf(term.t, term.cmd)
	<-term.drained
	term.keyboard.Close()
	if code != want {
		term.t.Errorf("%v: the exit code is %d, after %q", term.cmd.Args, code, term.String())
	}
	return term.String()
}

func TestOnlyAPipeGetsACommandsEscapeCodes(t *testing.T) {
	a := newAccount(t, "NO_COLOR=1")
	const text = "\x1b]0;title\a\u009b2J\u202e€"
	line := "printf '" + text + "\\377'"
	piped, err := a.command("run", "--", line).Output()
	if err != nil || string(piped) != text+"\xff" {
		t.Fatalf("a pipe got %q, %v", piped, err)
	}
	piped, err = a.command("run", "--on", "local,local", "--", line).Output()
	if err != nil || !strings.Contains(string(piped), text) {
		t.Errorf("from many hosts, a pipe got %q, %v", piped, err)
	}
	id := a.receipts()[0].ID
	for _, args := range [][]string{
		{"run", "--", line}, {"run", "--", line + " >&2"}, {"run", "--json", "--", line}, {"run", "--on", "local,local", "--", line},
		{"plan", "--json", "--", line},
		{"receipt", "show", id}, {"receipt", "show", "--json", id}, {"receipt", "list"}, {"receipt", "export"},
	} {
		shown := strings.ReplaceAll(a.onTerminal(args...).end(0), "\r\x1b[K", "")
		if strings.ContainsAny(shown, "\x1b\a\u009b\u202e") || !strings.Contains(shown, "title") {
			t.Errorf("%q showed %q", args, shown)
		}
	}
}

func TestRunAsksThePersonAtTheTerminal(t *testing.T) {
	a := newAccount(t, "APPROVAL_MODE=confirm")
	a.onTerminal("run", "--", "touch unwanted").answer("[y/N]", "\n").end(1)
	a.onTerminal("run", "--", "touch interrupted").answer("[y/N]", "\x03").end(1)
	shown := a.onTerminal("run", "--", "touch wanted").answer("[y/N]", "y\n").end(0)
	if !strings.Contains(shown, "touch wanted") || !strings.Contains(shown, "\x1b[1m") {
		t.Errorf("want the plan, and a question in bold: %q", shown)
	}
	all := a.receipts()
	if a.has("unwanted") || a.has("interrupted") || !a.has("wanted") ||
		all[0].Status != receipt.Denied || all[1].Status != receipt.Cancelled || all[2].Approval.How != "cli" {
		t.Errorf("got %+v", all)
	}
}

func TestApproveShowsThePlanAndAsks(t *testing.T) {
	a := newAccount(t, "APPROVAL_MODE=confirm")
	var notice transcript
	run := a.command("run", "--", "touch made")
	run.Stderr = &notice
	must(t, run.Start())
	notice.await(t, "`\n")
	words := strings.Fields(notice.String())
	id := strings.TrimSuffix(words[len(words)-1], "`")

	a.onTerminal("approve", id).answer("[y/N]", "n\n").end(1)
	if shown := a.onTerminal("approve", id).answer("[y/N]", "yes\n").end(0); !strings.Contains(shown, "touch made") {
		t.Errorf("the plan was not shown: %q", shown)
	}
	if code := exitCodeOf(t, run); code != 0 || !a.has("made") {
		t.Errorf("the run ended with %d", code)
	}
}

func TestStdioOnATerminalPointsToHelp(t *testing.T) {
	newAccount(t).onTerminal().answer("termgate --help", "\x04").end(0)
}

func TestManyHostsShowProgress(t *testing.T) {
	a := newAccount(t)
	term := a.onTerminal("run", "--on", "local,local", "--", "until test -e seen; do sleep 0.1; done")
	term.await(t, "0 of 1 hosts done")
	must(t, os.WriteFile(a.workspace+"/seen", nil, 0o600))
	term.end(0)
}
