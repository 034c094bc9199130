package sessions

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets"
	"termgate/targets/shell"
)

// A session is a caller's named shell on one target. If the link to that shell
// is lost, another takes its place.
type session struct {
	key        Key
	id         string
	connection *connection
	openedBy   Request

	// Guarded by Manager.mu.
	shell     *shell.Session // nil until the first has opened
	opening   *opening       // the attempt that is under way, if any
	leases    []*Lease
	notices   []string
	lastUsed  time.Time
	lastRun   string
	mutations int

	// What a restart would lose; see reset.go. Also guarded by Manager.mu.
	firstDir string
	hasState bool
	notedAt  time.Time
	checked  bool // the ledger has been asked about an earlier process's
}

// An opening is one attempt to give a session a shell.
type opening struct {
	done  chan struct{} // closed once shell or err is set
	shell *shell.Session
	err   error
}

// join adds a lease to its session, which it makes if there is none.
func (m *Manager) join(ctx context.Context, l *Lease) error {
	key, c, err := m.locate(ctx, l.Request)
	if err != nil {
		return err
	}
	defer m.disconnect(c)
	m.mu.Lock()
	defer m.mu.Unlock()
	if cause := context.Cause(m.ctx); cause != nil {
		return cause
	}
	if err := m.endIfOutdated(m.sessions[key], l.Destination); err != nil {
		return err
	}
	s := m.sessions[key]
	if s == nil {
		if err := m.checkRoom(l.Caller); err != nil {
			return err
		}
		s = &session{key: key, id: receipt.NewID(), connection: c, openedBy: Request{Caller: l.Caller, Destination: l.Destination}, lastUsed: time.Now()}
		c.refs++
		m.sessions[key] = s
		m.counts[key.Caller]++
	}
	s.leases = append(s.leases, l)
	l.session, l.Key, l.SessionID = s, key, s.id
	return nil
}

// endIfOutdated ends a session that a reload has left in the wrong place, or
// confined more than its mode is. A stricter mode needs no new shell. m.mu is held.
func (m *Manager) endIfOutdated(s *session, d inventory.Destination) error {
	if s == nil {
		return nil
	}
	was := s.openedBy.Destination
	moved := d.Address.Host != was.Address.Host || d.Address.Port != was.Address.Port || d.Workspace != was.Workspace
	loosened := d.Local() && was.Mode == policy.Inspect && (d.Mode != policy.Inspect || d.AllowNetwork && !was.AllowNetwork)
	switch {
	case !moved && !loosened:
	case len(s.leases) == 0:
		if s.hasState {
			m.addReset(s.key, reset{cause: "a change of the configuration ended the earlier session", lastRun: s.lastRun})
		}
		m.end(s, nil)
	case moved:
		return reason.SessionBusy.Errorf("the settings of %s have changed while run %s uses this session: wait for that run or cancel it, or name another session", d.Name, s.lastRun)
	}
	return nil
}

// checkRoom refuses a session past the limits. The operator is held only to a
// caller's own, so that no one else can keep them out. m.mu is held.
func (m *Manager) checkRoom(caller inventory.Caller) error {
	limits := m.options.Inventory().Limits
	switch {
	case m.counts[caller.Name] >= limits.SessionsPerCaller:
		return reason.LimitReached.Errorf("you have %d sessions open, which is the limit: end one with close_session, or use one that list_targets shows", m.counts[caller.Name])
	case len(m.sessions) >= limits.Sessions && !caller.Operator:
		return reason.LimitReached.Errorf("%d sessions are open, which is the limit for all callers together: end one with close_session, or use one that list_targets shows", len(m.sessions))
	}
	return nil
}

// open returns the session's shell, or the attempt to give it one.
func (m *Manager) open(s *session, d inventory.Destination) *opening {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.opening != nil {
		return s.opening
	}
	o := &opening{done: make(chan struct{}), shell: s.shell, err: context.Cause(m.ctx)}
	if o.err != nil || s.linked() {
		close(o.done)
		return o
	}
	s.opening = o
	lost := s.shell
	m.work.Go(func() {
		defer close(o.done)
		o.shell, o.err = m.openShell(s.connection, d, lost)
		if o.err == nil {
			m.options.OnOpen(s.key.Caller, o.shell.State().Vars)
		}
		m.opened(s, o)
	})
	return o
}

// openShell starts a shell: the session's first, or one in place of lost.
func (m *Manager) openShell(c *connection, d inventory.Destination, lost *shell.Session) (*shell.Session, error) {
	// A host that is slow to answer gives up its slot, so that it delays no other.
	m.openingSlots <- struct{}{}
	freeSlot := sync.OnceFunc(func() { <-m.openingSlots })
	defer freeSlot()
	defer time.AfterFunc(time.Second, freeSlot).Stop()

	if lost != nil {
		return lost.Reopen(m.ctx)
	}
	options := shell.Options{Workspace: d.Workspace, ReadRC: d.ShellRC}
	if d.Mode == policy.Inspect {
		options.Confine = &targets.Confinement{Workspace: d.Workspace, Network: d.AllowNetwork}
	}
	return c.Open(m.ctx, options)
}

func (m *Manager) opened(s *session, o *opening) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s.opening = nil
	switch {
	case o.err != nil:
		m.dropIfUnopened(s)
		return
	case s.shell != nil:
		s.notices = []string{"the connection was lost and has been made again: the session has its directory and exported variables, but no functions or other variables"}
	default:
		s.firstDir, s.notices = o.shell.State().Dir, slices.Clone(o.shell.Notices)
		if withheld := m.options.Withheld; s.key.Host == inventory.LocalHost && len(withheld) > 0 {
			s.notices = append(s.notices, "commands do not inherit "+strings.Join(withheld, ", ")+"; the operator can list them under pass_env")
		}
	}
	s.shell = o.shell
}

// linked reports whether the session has a shell that can be reached.
func (s *session) linked() bool { return s.shell != nil && !s.shell.Lost() }

// dropIfUnopened ends a session that never had a shell, once no one wants it.
// m.mu is held.
func (m *Manager) dropIfUnopened(s *session) {
	if s.shell == nil && s.opening == nil && len(s.leases) == 0 {
		m.end(s, nil)
	}
}

// end unlists a session, cancels what uses it, and closes it once that has
// ended. The channel is closed after that. m.mu is held.
func (m *Manager) end(s *session, cause error) <-chan struct{} {
	ended := make(chan struct{})
	if m.sessions[s.key] != s || m.ctx.Err() != nil {
		close(ended) // by someone else, or by Close
		return ended
	}
	delete(m.sessions, s.key)
	m.counts[s.key.Caller]--
	leases := slices.Clone(s.leases)
	m.work.Go(func() {
		defer close(ended)
		for _, l := range leases {
			if l.Cancel != nil {
				l.Cancel(cause)
			}
		}
		for _, l := range leases {
			<-l.released
		}
		m.closeShell(s)
	})
	return ended
}

// closeShell ends a session that has no leases left.
func (m *Manager) closeShell(s *session) {
	m.mu.Lock()
	if o := s.opening; o != nil {
		m.mu.Unlock()
		m.work.Go(func() { // a host that does not answer must not hold up the caller
			<-o.done
			m.closeShell(s)
		})
		return
	}
	m.mu.Unlock()
	if s.shell != nil {
		s.shell.Close()
		m.options.OnClose(s.key.Caller, s.id)
	}
	m.disconnect(s.connection)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
