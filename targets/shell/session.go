package shell

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"termgate/targets"
)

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
	host         *Host
	confine      *targets.Confinement
	notFoundHint string
	readsCounted bool // see [Session.literal]
	lookups      *share
	ended        atomic.Bool // by Close

	// These belong to whoever starts the runs.
	shell      int    // process id; changes when the shell is replaced
	highFD     string // see [Session.redirections]
	enteredDir string // where the shell has started its last run
	inputDir   string // where stdin was last stored, with a final slash
	notice     string // for the next run's outcome

	staleJournal *journal // for Reopen to remove, once it gets through

	own atomic.Pointer[Session] // unconfined, for the next run

	mu     sync.Mutex
	leader *leader // replaced only between runs
	state  State
}

// A leader is a process session that the reaper watches.
type leader struct {
	link  *link
	watch *watch

	mayHaveJobs atomic.Bool // a run may have left a process behind

	journal  atomic.Pointer[journal] // nil until its first change
	changes  int                     // how many it has been sent
	changing atomic.Bool             // one of them may be running
}

// closeLeader ends a leader and its processes. One that is running a change is
// left to its watchdog.
func (h *Host) closeLeader(l *leader) {
	if !l.changing.Load() {
		l.watch.endProcesses()
		_ = h.removeJournal(l) // what stays is removed by a later session
	}
	h.closeLinks(l)
}

func (h *Host) closeLinks(l *leader) {
	h.leaders.Delete(l)
	l.link.close()
	if j := l.journal.Swap(nil); j != nil {
		j.link.close()
	}
}

func (l *leader) lost() bool {
	j := l.journal.Load()
	return closed(l.link.gone) || j != nil && closed(j.link.gone)
}

// setLeader makes l the session's leader, whose loss is the session's.
func (s *Session) setLeader(l *leader) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leader = l
}

func (s *Session) currentLeader() *leader {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leader
}

// prepare runs setup in a new shell of l, which must give it [sessionScripts] if it
// lacks them, and reads the shell's state.
func (s *Session) prepare(ctx context.Context, l *leader, setup func(tag string) string) ([]frame, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, stepTimeout, errStepTimeout)
	defer cancel()
	x := newExchange(nil, nil)
	script := setup(x.end) + fmt.Sprintf("__tg_emit %s S \"$$ ${BASH_VERSION-}\"; __tg_finish 0 %[1]s\n", x.end)
	if err := l.link.call(ctx, x, script); err != nil {
		return nil, fmt.Errorf("starting a shell: %w", err)
	}
	shell, _ := find(x.frames, kindShell)
	pid, _, _ := strings.Cut(shell, " ")
	var err error
	s.shell, err = parsePID(pid)
	s.highFD, _ = find(x.frames, kindHighFD)
	s.enteredDir = ""
	s.update(func(state *State) {
		state.Functions = nil
		state.apply(x.frames)
	})
	return x.frames, err
}

// restoreShell gives a new shell of l what the session has exported. Each run
// enters its directory itself, or does not start.
func (s *Session) restoreShell(ctx context.Context, l *leader, prelude string) error {
	state := s.State()
	_, err := s.prepare(ctx, l, func(string) string {
		return prelude + sessionScripts() + state.restore() + "__tg_dir=${PWD:-.}\n"
	})
	return err
}

// makeReady sees to it that the session has a living shell, which the reaper
// watches.
func (s *Session) makeReady(ctx context.Context) (err error) {
	l := s.currentLeader()
	switch outdated := l.link.process.Outdated; {
	case s.Lost():
		err = ErrLost
	case outdated != nil && outdated(ctx):
		s.notice = "the user's tools or their settings changed, so a new confined shell took over, with the same directory and exported variables; " +
			"functions, other variables and background jobs ended with the old one"
		err = s.replaceLeader(ctx)
	case l.link.hasExited():
		// Giving up half way would cost the session.
		err = s.restoreShell(context.WithoutCancel(ctx), l, l.link.restartShell())
	}
	if err != nil {
		return err
	}
	return s.currentLeader().watch.confirm(ctx)
}

// replaceLeader moves the session to a new leader, which is confined anew.
func (s *Session) replaceLeader(ctx context.Context) error {
	old := s.currentLeader()
	fresh, err := s.host.startWatchedLeader(ctx, s.confine)
	if err != nil {
		return err
	}
	if err := s.restoreShell(ctx, fresh, ""); err != nil {
		s.host.closeLeader(fresh)
		return err
	}
	s.update((*State).loseShell)
	s.setLeader(fresh)
	s.host.closeLeader(old)
	if s.ended.Load() { // Close came first, and saw only the old one
		s.host.closeLeader(fresh)
		return ErrLost
	}
	return nil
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

// Lost reports whether the session has ended, by Close or otherwise.
func (s *Session) Lost() bool { return s.ended.Load() || s.currentLeader().lost() }

// Close ends the session and its processes, except those under nohup or setsid.
// It returns within seconds, whatever has hung.
func (s *Session) Close() {
	s.ended.Store(true)
	if own := s.own.Swap(nil); own != nil {
		own.Close()
	}
	s.host.closeLeader(s.currentLeader())
}
