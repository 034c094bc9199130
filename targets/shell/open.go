package shell

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"termgate/targets"
)

// Options say how to open a session.
type Options struct {
	// Workspace is where it starts; a relative path, or one under ~, is taken
	// from the home directory, which is also the default.
	Workspace string
	Confine   *targets.Confinement
	// ReadRC adds the environment of an interactive shell, which has read its rc file.
	ReadRC bool
}

// Open starts a session. Each step has a timeout of its own, so ctx needs none.
// After an error no process is left on the target, as far as it can be ended.
func (h *Host) Open(ctx context.Context, options Options) (*Session, error) {
	if options.ReadRC && options.Confine != nil && !h.login {
		return h.openConfinedWithRC(ctx, options)
	}
	l, err := h.startWatchedLeader(ctx, options.Confine)
	if err != nil {
		return nil, err
	}
	found, err := h.readLogin(ctx, l.link, options.ReadRC)
	if err == nil {
		return h.newSession(ctx, l, options, found, found.setup())
	}

	// Ending the leader is what ends all that the profile has started.
	h.closeLeader(l)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if !h.login && !options.ReadRC {
		return nil, fmt.Errorf("starting a shell: %w", err)
	}
	found = login{notice: skippedProfile("failed (" + err.Error() + ")")}
	l, err = h.startWatchedLeader(ctx, options.Confine)
	if err != nil {
		return nil, err
	}
	return h.newSession(ctx, l, options, found, sessionScripts()+loginScript()+"__tg_inherit_functions\n"+found.setup())
}

// openConfinedWithRC reads the rc file in a session of its own, since a confined
// shell may not read the home.
func (h *Host) openConfinedWithRC(ctx context.Context, options Options) (*Session, error) {
	unconfined, err := h.Open(ctx, Options{ReadRC: true})
	if err != nil {
		return nil, err
	}
	unconfined.Close()
	found := login{State: unconfined.State(), notice: strings.Join(unconfined.Notices, "; ")}
	delete(found.Vars, "TMPDIR") // a confined shell has its own
	confine := *options.Confine
	confine.Path = found.Vars["PATH"]
	options.Confine = &confine
	l, err := h.startWatchedLeader(ctx, options.Confine)
	if err != nil {
		return nil, err
	}
	return h.newSession(ctx, l, options, found, sessionScripts()+found.setup())
}

// openLike starts an unconfined session with what state has exported.
func (h *Host) openLike(ctx context.Context, state State) (*Session, error) {
	l, err := h.startWatchedLeader(ctx, nil)
	if err != nil {
		return nil, err
	}
	return h.newSession(ctx, l, Options{}, login{}, sessionScripts()+state.restore())
}

// Reopen ends a session that is lost, and starts one in its place. That has its
// directory and what it had exported, as the next shell has after exit.
func (s *Session) Reopen(ctx context.Context) (*Session, error) {
	if lost := s.currentLeader(); !lost.changing.Load() {
		s.staleJournal = cmp.Or(lost.journal.Load(), s.staleJournal)
	}
	s.Close()
	l, err := s.host.startWatchedLeader(ctx, s.confine)
	if err != nil {
		return nil, err
	}
	if s.staleJournal != nil && !s.staleJournal.owed() {
		s.host.sweepJournal(s.staleJournal.dir)
	}
	old := s.State()
	fresh, err := s.host.newSession(ctx, l, Options{Confine: s.confine}, login{}, sessionScripts()+old.restore())
	if err != nil {
		return nil, err
	}
	fresh.Workspace, fresh.notFoundHint = s.Workspace, s.notFoundHint
	fresh.update(func(state *State) {
		state.Dir, state.Version = old.Dir, old.Version
		state.loseShell()
	})
	return fresh, nil
}

// startWatchedLeader does not wait for the reaper: the caller confirms the watch
// before it sends a command.
func (h *Host) startWatchedLeader(ctx context.Context, confine *targets.Confinement) (*leader, error) {
	h.reaper.startEarly()
	journalName := journalPrefix + newTag()
	l, pid, err := startLeader(ctx, h.target, confine, journalName)
	if err != nil {
		return nil, err
	}
	started := &leader{link: l, watch: h.reaper.watch(pid, journalName)}
	h.leaders.Store(started, nil)
	return started, nil
}

// newSession makes a session of l, whose shell is sent setup. It closes l if it fails.
func (h *Host) newSession(ctx context.Context, l *leader, options Options, found login, setup string) (*Session, error) {
	s := &Session{
		host: h, confine: options.Confine, notFoundHint: found.notFoundHint(),
		lookups: newShare(),
	}
	s.Confinement = l.link.process.Confinement
	if found.notice != "" {
		s.Notices = []string{found.notice}
	}
	s.setLeader(l)
	err := s.readInfo(ctx, l, setup, options.Workspace)
	if err == nil {
		err = l.watch.confirm(ctx)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// readInfo prepares the first shell, moves it to the workspace, and fills in s.Info.
func (s *Session) readInfo(ctx context.Context, l *leader, setup, workspace string) error {
	if workspace == "~" || strings.HasPrefix(workspace, "~/") {
		workspace = "." + workspace[1:]
	}
	frames, err := s.prepare(ctx, l, func(tag string) string {
		return setup + fmt.Sprintf(`__tg_locate %s T /tmp; __tg_locate %[1]s T "${TMPDIR-}"; command cd /; __tg_locate %[1]s H "${HOME-}"; `+
			"__tg_locate %[1]s W %s\nunset OLDPWD\n", tag, quote(workspace))
	})
	if err != nil {
		return err
	}
	shell, _ := find(frames, kindShell)
	s.Bash = !strings.HasSuffix(shell, " ")
	_, version, _ := strings.Cut(shell, " ")
	major, _, _ := strings.Cut(version, ".")
	s.readsCounted = number(major) >= 5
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
