package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"termgate/targets"
)

// unattended keeps programs from waiting for a person.
var unattended = map[string]string{
	"PAGER": "cat", "GIT_PAGER": "cat", "MANPAGER": "cat", "SYSTEMD_PAGER": "cat",
	"EDITOR": "false", "VISUAL": "false", "GIT_EDITOR": "false",
}

// Options say how to open a session.
type Options struct {
	// Workspace is where it starts; a relative path, or one under ~, is taken
	// from the home directory, which is also the default.
	Workspace string
	Confine   *targets.Confinement
}

// Info is what holds for the whole life of a session. Paths are real.
type Info struct {
	Bash        bool
	Home        string
	Workspace   string // empty if none was asked for
	TempDirs    []string
	Confinement string
}

// State is what carries over from one run to the next. It is never changed in
// place, so it may be kept.
type State struct {
	Dir       string
	Vars      map[string]string // the exported ones
	Functions []string
}

// A Session is one living shell. Its runs must be started one at a time; all
// else is safe for concurrent use.
type Session struct {
	Info
	host    *Host
	confine *targets.Confinement
	link    *link
	watch   *watch
	shell   int // process id; changes when the shell is replaced

	mu    sync.Mutex
	state State
}

// Open starts a session.
func (h *Host) Open(ctx context.Context, options Options) (*Session, error) {
	return h.open(ctx, options, nil)
}

// open starts a session with the given variables, or if nil with the target's.
func (h *Host) open(ctx context.Context, options Options, vars map[string]string) (*Session, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 3*patience, errImpatient)
	defer cancel()
	s := &Session{host: h, confine: options.Confine}

	var keeper errgroup.Group
	if h.keeper.current() == nil {
		keeper.Go(func() error { _, _, err := h.keeper.ask(ctx, ":"); return err })
	}
	l, leader, frames, err := lead(ctx, h.target, options.Confine, h.login && vars == nil)
	keeperErr := keeper.Wait()
	if err != nil {
		return nil, err
	}
	s.link, s.watch, s.Confinement = l, &watch{host: h, leader: leader}, l.process.Confinement
	if keeperErr != nil {
		s.Close()
		return nil, keeperErr
	}

	setup := exports(vars)
	if vars == nil {
		vars = variables(frames)
		maps.Copy(vars, unattended)
		setup = assignments(vars, "command export ", "\n")
	}
	keeper.Go(func() error { return s.watch.renew(ctx) })
	if err := errors.Join(s.settleIn(ctx, setup, options.Workspace), keeper.Wait()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// settleIn prepares the first shell, and learns the lie of the land.
func (s *Session) settleIn(ctx context.Context, setup, workspace string) error {
	frames, err := s.prepare(ctx, "", func(tag string) string {
		script := setup + fmt.Sprintf(`__tg_locate %s T /tmp; __tg_locate %[1]s T "${TMPDIR-}"; cd /; __tg_locate %[1]s H "${HOME-}"`, tag)
		if workspace == "~" || strings.HasPrefix(workspace, "~/") {
			workspace = "." + workspace[1:]
		}
		return script + fmt.Sprintf("; __tg_locate %s W %s\nunset OLDPWD\n", tag, quote(workspace))
	})
	if err != nil {
		return err
	}
	shell, _ := find(frames, kindShell)
	s.Bash = !strings.HasSuffix(shell, " ")
	s.Home, _ = find(frames, kindHome)
	s.Workspace, _ = find(frames, kindWorkspace)
	for _, f := range frames {
		if f.kind == kindTemp {
			s.TempDirs = append(s.TempDirs, f.text)
		}
	}
	if workspace != "" && s.Workspace == "" {
		return fmt.Errorf("the workspace %s is not a directory that the account can enter: create it, or correct the setting", workspace)
	}
	return nil
}

// prepare gives a new shell our functions, runs setup in it, and reads its state.
func (s *Session) prepare(ctx context.Context, prelude string, setup func(tag string) string) ([]frame, error) {
	x := newExchange(nil, nil)
	script := prelude + framesScript() + sessionScript() + setup(x.end) +
		fmt.Sprintf("__tg_emit %s S \"$$ ${BASH_VERSION-}\"; __tg_settle 0 %[1]s\n", x.end)
	if err := s.link.call(ctx, x, script); err != nil {
		return nil, fmt.Errorf("starting a shell: %w", err)
	}
	shell, _ := find(x.frames, kindShell)
	pid, _, _ := strings.Cut(shell, " ")
	var err error
	s.shell, err = parsePID(pid)
	s.update(func(state *State) { state.Functions = nil; state.apply(x.frames) })
	return x.frames, err
}

// revive replaces a shell that has exited, and gives the new one the exported
// variables. Each run enters its directory itself, or does not start.
func (s *Session) revive(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), patience, errImpatient)
	defer cancel()
	state := s.State()
	_, err := s.prepare(ctx, s.link.revive(), func(string) string {
		return exports(state.Vars) + "command export PWD; __tg_dir=${PWD-}\n"
	})
	return err
}

// State returns the session's state after its last run.
func (s *Session) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *Session) update(change func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
}

func (state *State) apply(frames []frame) {
	if dir, _ := find(frames, kindDir); strings.HasPrefix(dir, "/") {
		state.Dir = dir
	}
	if _, changed := find(frames, kindExports); changed {
		state.Vars = variables(frames)
	}
	if names, changed := find(frames, kindFunctions); changed {
		state.Functions = slices.DeleteFunc(strings.Fields(names), func(name string) bool { return strings.HasPrefix(name, "__tg_") })
	}
}

// variables collects the reported variables, less those that a shell keeps up
// by itself and that would be stale by the next command.
func variables(frames []frame) map[string]string {
	vars := map[string]string{}
	for _, f := range frames {
		name, value, _ := strings.Cut(f.text, "=")
		if f.kind == kindVariable && variableName().MatchString(name) && !slices.Contains([]string{"_", "PWD", "OLDPWD", "SHLVL"}, name) {
			vars[name] = value
		}
	}
	return vars
}

// Lost is closed when the session has ended, by Close or otherwise.
func (s *Session) Lost() <-chan struct{} { return s.link.gone }

// Close ends the session and its processes, except those under nohup or setsid.
func (s *Session) Close() {
	s.watch.release()
	s.link.close()
}

// A Command is a command line and how to run it.
type Command struct {
	Line  string
	Dir   string            // absolute; the session moves there first
	Env   map[string]string // for this run alone; see [CheckEnv]
	Stdin string

	// Inert promises that Line changes no variable, function or option.
	Inert bool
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

	x := newExchange(c.Stdout, c.Stderr)
	// Redirecting all three streams makes the shell put them back afterwards,
	// whatever `exec` did to them. `command` keeps a syntax error from being fatal.
	line := "__tg_begin " + x.begin + " " + quote(c.Dir) + " && " + assignments(c.Env, "", " ") +
		"command eval " + quote(c.Line) + " 2>&7 7>&1 >&7 7>&-"
	if c.Stdin == "" {
		line += " </dev/null"
	} else {
		file, err := s.host.upload(ctx, s.confine, c.Stdin)
		if err != nil {
			return nil, err
		}
		line = fmt.Sprintf("{ command -p rm -f -- %s; %s; } <%[1]s", quote(file), line)
	}
	end := "__tg_settle"
	if c.Inert {
		end = "__tg_end"
	}
	// The end has its own line, because some errors make bash drop the rest of one.
	if err := s.link.send(x, line+"\n"+end+" $? "+x.end+" || exit\n"); err != nil {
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
	if outcome.Err != nil {
		return
	}
	s.update(func(state *State) {
		state.Dir = c.Dir
		if outcome.NewShell {
			state.Functions = nil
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
	apart, err := s.host.open(ctx, Options{}, s.State().Vars)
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
