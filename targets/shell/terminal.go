package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"termgate/targets"
	"termgate/targets/screen"
)

var terminalSize = targets.Size{Columns: 160, Rows: 48}

// A Terminal is the pty of a run.
type Terminal struct {
	*screen.Screen
	session  *Session
	device   string
	keyboard io.Writer
	typing   semaphore
	received atomic.Int64
}

// Write takes what the program prints.
func (t *Terminal) Write(p []byte) (int, error) {
	t.received.Add(int64(len(p)))
	return t.Screen.Write(p)
}

// Received returns how many bytes the program has printed, escape codes included.
func (t *Terminal) Received() int64 { return t.received.Load() }

func (s *Session) startTerminal(ctx context.Context, c Command) (*Run, error) {
	confine := s.confine
	if c.Unconfined {
		confine = nil
	}
	x := newExchange(nil, nil)
	l, frames, err := startProcess(ctx, s.host.target, func(tag, _ string) (targets.Launch, string, error) {
		file, err := s.host.upload(ctx, confine, s.terminalRunScript(c, tag, x))
		return targets.Launch{Script: file, Terminal: &terminalSize, Confine: confine}, "", err
	})
	if err != nil {
		return nil, err
	}
	text, _ := find(frames, kindEnd)
	pid, err := parsePID(strings.TrimSpace(text))
	if err != nil {
		abort(l)
		return nil, err
	}
	own := &leader{link: l, watch: s.host.reaper.watch(pid, "")}
	if err := own.watch.confirm(ctx); err != nil {
		s.host.closeLeader(own)
		return nil, err
	}

	device, _ := find(frames, kindTerminal)
	t := &Terminal{
		Screen:  screen.New(terminalSize, c.Stdout, l.process.Stdin),
		session: s, device: strings.TrimSpace(device), keyboard: l.process.Stdin, typing: make(semaphore, 1),
	}
	x.sinks[0] = t
	run := &Run{
		Confinement: l.process.Confinement, Terminal: t, host: s.host, link: l, x: x, output: x, leader: pid,
		finish: func(outcome *Outcome) {
			l.close() // the hang-up that the shell waits for
			s.host.closeLeader(own)
			t.Close()
			s.finishInOwnShell(c, outcome)
		},
	}
	if err := l.send(x, "\n"); err != nil {
		run.finish(&Outcome{Err: err})
		return nil, err
	}
	if c.Stdin != "" && run.awaitBegin(ctx) == nil {
		_ = t.Type(ctx, c.Stdin) // what is not read at once stays queued
	}
	return run, nil
}

// terminalRunScript returns the script of a shell that reports under tag, and then
// runs c as the exchange x. In between it waits for a line, so that the reaper can
// be told of it first. That line is echoed outside the frames.
func (s *Session) terminalRunScript(c Command, tag string, x *exchange) string {
	state := s.State()
	state.Vars = maps.Clone(state.Vars)
	state.Vars["TERM"] = targets.TerminalType
	maps.Copy(state.Vars, c.Env)
	return terminalScript() + sessionScripts() + state.restore() +
		fmt.Sprintf("__tg_emit %s P \"$(command -p tty)\"; __tg_emit %[1]s . $$; read -r __tg_go || exit\n", tag) +
		fmt.Sprintf("{ __tg_enter %s && %s; } 2>/dev/null && ", quote(c.Dir), beginOutput(x)) +
		fmt.Sprintf("(exec 7>&-; eval %s; %s; __tg_exit_after_jobs \"$__tg_code\")\n", quote(c.Line), s.stopTracing()) +
		"__tg_end $? " + x.end + "; __tg_await_hangup\n"
}

// Type types text. It fails if the program has not read what was typed before.
func (t *Terminal) Type(ctx context.Context, text string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if t.typing.acquire(ctx) != nil {
		return errors.New("the program has not read what was typed before: wait for it, or cancel the run")
	}
	written := make(chan error, 1)
	go func() {
		defer t.typing.release()
		_, err := io.WriteString(t.keyboard, text)
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return nil
	}
}

// Echo says what a terminal does with what is typed.
type Echo int

const (
	// EchoOff is how a password is asked for: whole lines, not shown.
	EchoOff Echo = iota
	// EchoByProgram is a raw terminal: a line editor, or a full-screen program.
	EchoByProgram
	// EchoOn shows what is typed.
	EchoOn
)

// Echo reports the terminal's present setting, or EchoOff if it cannot be read.
func (t *Terminal) Echo(ctx context.Context) Echo {
	// A resolver does this, since the reaper must not fork.
	// The subshell leads no session, so opening the device cannot adopt it.
	out, err := t.session.host.resolvers.ask(ctx, t.session.lookups, "(stty -a <"+quote(t.device)+")")
	settings := strings.Fields(string(out))
	switch {
	case err != nil:
		return EchoOff
	case slices.Contains(settings, "echo"):
		return EchoOn
	case slices.Contains(settings, "-icanon"):
		return EchoByProgram
	}
	return EchoOff
}
