package shell

import (
	"context"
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

	Stdout, Stderr io.Writer
}

// Start sends a command to the shell. After an error, nothing has run.
func (s *Session) Start(ctx context.Context, c Command) (*Run, error) {
	switch {
	case closed(s.link.gone):
		return nil, ErrLost
	case c.Terminal:
		return s.startTerminal(ctx, c)
	case c.Unconfined && s.Confinement != "":
		return s.startApart(ctx, c)
	}
	if s.link.hasExited() {
		if err := s.revive(ctx); err != nil {
			return nil, err
		}
	}
	if err := s.watch.renew(ctx); err != nil {
		return nil, err
	}
	var stdin string
	if c.Stdin != "" {
		var err error
		if stdin, err = s.host.upload(ctx, s.confine, c.Stdin); err != nil {
			return nil, err
		}
	}

	x := newExchange(c.Stdout, c.Stderr)
	if err := s.link.send(x, s.frame(c, stdin, x)); err != nil {
		return nil, err
	}
	return &Run{
		Confinement: s.Confinement, host: s.host, link: s.link, x: x, leader: s.watch.leader, shell: s.shell,
		finish: func(outcome *Outcome) { s.absorb(c, x, outcome) },
	}, nil
}

// absorb takes over the state that a run left.
func (s *Session) absorb(c Command, x *exchange, outcome *Outcome) {
	_, outcome.NewShell = find(x.frames, kindExit)
	s.crowded = s.crowded || outcome.NewShell
	if s.entered = ""; outcome.Err != nil {
		return
	}
	if _, left := find(x.frames, kindDir); !left {
		s.entered = c.Dir
	}
	s.update(func(state *State) {
		if state.Dir, state.code = c.Dir, outcome.Code; !c.Inert || outcome.NewShell {
			state.Version++
		}
		if outcome.NewShell {
			state.Functions, state.Attributed = nil, nil
			return
		}
		state.apply(x.frames)
		if !s.Bash && len(c.Defines) > 0 {
			state.Functions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(state.Functions, c.Defines))))
		}
	})
}

// moved notes that a run in a shell of its own got as far as its directory.
func (s *Session) moved(dir string, outcome *Outcome) {
	if outcome.Err == nil {
		s.update(func(state *State) { state.Dir = dir })
	}
}

func (s *Session) startApart(ctx context.Context, c Command) (*Run, error) {
	apart, err := s.host.open(ctx, Options{}, new(s.State()))
	if err != nil {
		return nil, err
	}
	run, err := apart.Start(ctx, c)
	if err != nil {
		apart.Close()
		return nil, err
	}
	run.finish = func(outcome *Outcome) {
		apart.Close()
		s.moved(c.Dir, outcome)
	}
	return run, nil
}
