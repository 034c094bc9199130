package shell

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
	// Notices are what the agent should be told once about the new session.
	Notices []string
}

// A Session is one living shell. Its runs must be started one at a time; all
// else is safe for concurrent use.
type Session struct {
	Info
	host    *Host
	confine *targets.Confinement
	link    *link
	watch   *watch
	shell   int    // process id; changes when the shell is replaced
	crowded bool   // a run may have left a process behind
	entered string // the directory that the last run entered, if the shell is still there
	alias   string // what the shell has as [openingAlias], if anything

	mu    sync.Mutex
	state State
}

// Open starts a session.
func (h *Host) Open(ctx context.Context, options Options) (*Session, error) {
	return h.open(ctx, options, nil)
}

// open starts a session that takes after like, or if that is nil after the target.
func (h *Host) open(ctx context.Context, options Options, like *State) (*Session, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 3*patience, errImpatient)
	defer cancel()
	s := &Session{host: h, confine: options.Confine}

	var keeper errgroup.Group
	if h.keeper.current() == nil {
		keeper.Go(func() error { _, _, err := h.keeper.ask(ctx, ":"); return err })
	}
	l, leader, frames, err := lead(ctx, h.target, options.Confine, h.login && like == nil)
	keeperErr := keeper.Wait()
	if err != nil {
		return nil, err
	}
	s.link, s.watch, s.Confinement = l, &watch{keeper: &h.keeper, leader: leader}, l.process.Confinement
	if keeperErr != nil {
		s.Close()
		return nil, keeperErr
	}

	vars := variables(frames)
	maps.Copy(vars, unattended)
	if path, ok := find(frames, kindSSHPath); ok {
		vars["PATH"] = extendPath(vars["PATH"], path)
	}
	setup := assignments(vars, "command export ", "\n")
	if like != nil {
		setup = like.restore()
	} else if umask, ok := find(frames, kindExports); ok {
		setup += "command umask " + quote(umask) + "\n"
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
	s.entered, s.alias = "", ""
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
		return state.restore() + "__tg_dir=${PWD:-.}\n"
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

// Lost is closed when the session has ended, by Close or otherwise.
func (s *Session) Lost() <-chan struct{} { return s.link.gone }

// Close ends the session and its processes, except those under nohup or setsid.
func (s *Session) Close() {
	s.watch.release()
	s.link.close()
}
