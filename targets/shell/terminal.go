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
	host     *Host
	device   string
	keyboard io.Writer
	typing   chan struct{}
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
	state := s.State()
	state.Vars = maps.Clone(state.Vars)
	state.Vars["TERM"] = targets.TerminalType
	maps.Copy(state.Vars, c.Env)
	ctx, cancel := context.WithTimeoutCause(ctx, 3*patience, errImpatient)
	defer cancel()
	l, frames, err := greet(ctx, s.host.target, func(tag, _ string) (targets.Launch, string, error) {
		// The shell waits for a line before it begins, so that the keeper can be told
		// of it first. That line is echoed outside the frames.
		file, err := s.host.upload(ctx, confine, terminalScript()+framesScript()+sessionScript()+state.restore()+fmt.Sprintf(
			"__tg_emit %s P \"$(command -p tty)\"; __tg_emit %[1]s . $$; read -r __tg_go || exit\n"+
				"{ __tg_enter %s && %s; } 2>/dev/null && (exec 7>&-; eval %s; { __tg_linger $?; } 2>/dev/null)\n__tg_end $? %s\n",
			tag, quote(c.Dir), beginning(x), quote(c.Line), x.end))
		return targets.Launch{Script: file, Terminal: &terminalSize, Confine: confine}, "", err
	})
	if err != nil {
		return nil, err
	}
	process := l.process
	pid, _ := find(frames, kindEnd)
	device, _ := find(frames, kindTerminal)
	w := &watch{keeper: &s.host.keeper}
	if w.leader, err = parsePID(strings.TrimSpace(pid)); err == nil {
		err = w.renew(ctx)
	}
	if err != nil {
		l.close()
		return nil, err
	}

	t := &Terminal{
		Screen: screen.New(terminalSize, c.Stdout, process.Stdin),
		host:   s.host, device: strings.TrimSpace(device), keyboard: process.Stdin, typing: make(chan struct{}, 1),
	}
	x.sinks[0] = t
	run := &Run{
		Confinement: process.Confinement, Terminal: t, host: s.host, link: l, x: x, leader: w.leader,
		finish: func(outcome *Outcome) {
			w.release()
			l.close()
			t.Close()
			s.moved(c.Dir, outcome)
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

// Type types text. It fails if the program has not read what was typed before.
func (t *Terminal) Type(ctx context.Context, text string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	select {
	case t.typing <- struct{}{}:
	case <-ctx.Done():
		return errors.New("the program has not read what was typed before: wait for it, or cancel the run")
	}
	written := make(chan error, 1)
	go func() {
		defer func() { <-t.typing }()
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
	// The subshell leads no session, so opening the device cannot adopt it.
	out, _, err := t.host.keeper.ask(ctx, "(stty -a <"+quote(t.device)+")")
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
