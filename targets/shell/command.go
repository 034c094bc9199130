package shell

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
)

// A Command is a command line and how to run it.
type Command struct {
	Line  string
	Dir   string            // absolute; the session moves there first
	Env   map[string]string // for this run alone; see [CheckEnv]
	Stdin string

	// Inert promises that Line changes no variable, function or option.
	Inert bool
	// Foreground promises that Line leaves no process behind.
	Foreground bool
	// Defines names the functions that Line defines, since only bash can list them.
	Defines []string
	// Terminal runs Line on a pty, in a shell of its own that has the session's
	// directory and exported variables. Stdout gets what a person would see.
	Terminal bool
	// Unconfined runs Line in such a shell of its own if the session is confined.
	Unconfined bool
	// Sudo, if set, serves the sudo that Line names, and lets Kill end root's processes.
	Sudo *Sudo
	// Handle, if set, is from [Session.Protect].
	Handle *Handle

	Stdout, Stderr io.Writer

	pathPrefix string // a directory that is first on PATH for this run
}

// Start sends a command to the shell. After an error, nothing has run.
func (s *Session) Start(ctx context.Context, c Command) (*Run, error) {
	switch {
	case s.Lost():
		return nil, ErrLost
	case c.Sudo != nil:
		return s.startWithSudo(ctx, c)
	case c.Terminal:
		return s.startTerminal(ctx, c)
	case s.leavesConfinement(c):
		return s.startUnconfined(ctx, c)
	}
	err := s.makeReady(ctx)
	if err != nil {
		return nil, err
	}
	stdin, err := s.stageInput(ctx, c.Stdin)
	if err != nil {
		return nil, err
	}
	if c.Handle != nil {
		return s.startChange(ctx, c, stdin)
	}
	return s.send(c, stdin)
}

func (s *Session) send(c Command, stdin input) (*Run, error) {
	l, x := s.currentLeader(), newExchange(c.Stdout, c.Stderr)
	if c.Handle != nil {
		x.end = c.Handle.Tags[1]
		x.ignoreStderr()
	}
	if err := l.link.send(x, s.commandScript(c, stdin, x)); err != nil {
		return nil, err
	}
	c.Stdin = "" // which the run would otherwise keep in memory
	return &Run{
		Confinement: s.Confinement, host: s.host, link: l.link, x: x, output: x, leader: l.watch.leader, shell: s.shell,
		finish: func(outcome *Outcome) {
			s.takeState(c, x, outcome)
			outcome.Notice, s.notice = cmp.Or(s.notice, s.hint(outcome)), ""
		},
	}, nil
}

// takeState takes over the state that a run left.
func (s *Session) takeState(c Command, x *exchange, outcome *Outcome) {
	_, exited := find(x.frames, kindExit)
	outcome.NewShell = outcome.NewShell || exited
	if outcome.NewShell {
		s.currentLeader().mayHaveJobs.Store(true)
	}
	if errors.Is(outcome.Err, ErrNoInput) {
		s.inputDir = ""
	}
	if !c.Inert {
		s.highFD, _ = find(x.frames, kindHighFD)
	}
	if outcome.Err != nil {
		return
	}
	s.enteredDir = c.Dir
	s.update(func(state *State) {
		state.Dir, state.code = c.Dir, outcome.Code
		if outcome.NewShell {
			state.loseShell()
			return
		}
		if !c.Inert {
			state.Version++
		}
		state.apply(x.frames)
		if !s.Bash && len(c.Defines) > 0 {
			state.Functions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(state.Functions, c.Defines))))
		}
	})
}

// hint explains an outcome that may be of termgate's doing.
func (s *Session) hint(outcome *Outcome) string {
	const notFound = 127
	if outcome.Code == notFound {
		return s.notFoundHint
	}
	return ""
}

// finishInOwnShell ends a run that had a shell of its own, of which only the
// directory that it started in carries over.
func (s *Session) finishInOwnShell(c Command, outcome *Outcome) {
	if outcome.Err == nil {
		s.update(func(state *State) { state.Dir = c.Dir })
	}
	outcome.Notice = s.hint(outcome)
}

func (s *Session) leavesConfinement(c Command) bool { return c.Unconfined && s.Confinement != "" }

// ownSession opens the unconfined session of the next run, in place of any that was not used.
func (s *Session) ownSession(ctx context.Context) (*Session, error) {
	own, err := s.host.openLike(ctx, s.State())
	if unused := s.own.Swap(own); unused != nil {
		unused.Close()
	}
	return own, err
}

func (s *Session) startUnconfined(ctx context.Context, c Command) (*Run, error) {
	if c.Handle == nil {
		if _, err := s.ownSession(ctx); err != nil {
			return nil, err
		}
	}
	unconfined := s.own.Swap(nil)
	if unconfined == nil {
		return nil, ErrLost // the session has just been closed
	}
	run, err := unconfined.Start(ctx, c)
	if err != nil {
		unconfined.Close()
		return nil, err
	}
	run.finish = func(outcome *Outcome) {
		if run.Protected() {
			run.change.release = unconfined.Close // which removes the journal
		} else {
			unconfined.Close()
		}
		s.finishInOwnShell(c, outcome)
	}
	return run, nil
}
