package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"termgate/policy"
	"termgate/receipt"
	"termgate/targets"
	"termgate/targets/shell"
)

const (
	defaultSession = "default"
	maxSessionName = 128
	maxOpening     = 32
	maxFarewells   = 4096
)

var errNoWorkspace = errors.New("termgate was started in / or the home directory, which is too wide to be the workspace by accident: " +
	"set WORKSPACE_ROOT, or workspace in the configuration file, to the project's directory; SSH hosts work without it")

type sessionKey struct{ caller, host, user, name string }

// A session is a caller's named shell on one target.
type session struct {
	sessionKey
	id         string
	connection *connection

	ready chan struct{} // closed once shell or err is set
	shell *shell.Session
	err   error

	turn    turn
	greeted sync.Once
	upsets  atomic.Int64 // commands that may have changed the shell, and are no reads

	// Guarded by Gateway.mu.
	users    []*run // nil stands for a caller that only opens it
	lastUsed time.Time
	last     *run // the latest command
}

// A farewell is what the next call must be told of a session that ended unasked.
type farewell struct {
	reason string
	last   *run
}

// locate returns the key of a place, and its connection, to be given to disconnect.
func (g *Gateway) locate(ctx context.Context, caller Caller, d destination, name string) (sessionKey, *connection, error) {
	if len(name) > maxSessionName || strings.ContainsFunc(name, unicode.IsControl) {
		return sessionKey{}, nil, fmt.Errorf("a session's name is at most %d bytes, without control characters", maxSessionName)
	}
	c, err := g.connect(ctx, d)
	if err != nil {
		return sessionKey{}, nil, err
	}
	return sessionKey{caller.Name, d.name, c.user, cmp.Or(name, defaultSession)}, c, nil
}

// acquire returns an open session, which is not idle until release is called.
func (g *Gateway) acquire(ctx context.Context, caller Caller, d destination, name string, user *run) (*session, error) {
	if d.local() && d.workspace == "" {
		return nil, errNoWorkspace
	}
	key, c, err := g.locate(ctx, caller, d, name)
	if err != nil {
		return nil, err
	}
	s, isNew, err := g.join(key, c, user)
	if isNew {
		g.spawn(func() { g.open(s, d) })
	} else {
		g.disconnect(c)
	}
	if err != nil {
		return nil, err
	}
	select {
	case <-s.ready:
		err = s.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		g.release(s, user)
		return nil, err
	}
	return s, nil
}

// join adds a user to the session with that key. A new session takes over c.
func (g *Gateway) join(key sessionKey, c *connection, user *run) (s *session, isNew bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return nil, false, errShutdown
	}
	if s = g.sessions[key]; s != nil && s.lost() {
		g.dismiss(s, "the connection to the earlier session was lost")
		s = nil
	}
	if isNew = s == nil; isNew {
		if limit := g.options.Limits.Sessions; len(g.sessions) >= limit {
			return nil, false, fmt.Errorf("%d sessions are open, which is the limit: end one with close_session, or use one that list_targets shows", limit)
		}
		s = &session{sessionKey: key, id: receipt.NewID(), connection: c, ready: make(chan struct{}), lastUsed: time.Now()}
		g.sessions[key] = s
	}
	s.users = append(s.users, user)
	return s, isNew, nil
}

func (g *Gateway) release(s *session, user *run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(s.users, user)
	s.users, s.lastUsed = slices.Delete(s.users, i, i+1), time.Now()
}

func (g *Gateway) open(s *session, d destination) {
	// A host that is slow to answer gives up its place, so that it delays no other.
	g.opening <- struct{}{}
	makeWay := sync.OnceFunc(func() { <-g.opening })
	timer := time.AfterFunc(time.Second, makeWay)

	options := shell.Options{Workspace: d.workspace}
	if d.mode == policy.Inspect {
		options.Confine = &targets.Confinement{Workspace: d.workspace, Network: d.network}
	}
	s.shell, s.err = s.connection.Open(g.ctx, options)
	timer.Stop()
	makeWay()

	listed := false
	if s.err == nil {
		g.secretsOf(Caller{Name: s.caller}).learn(s.shell.State().Vars)
	} else {
		g.mu.Lock()
		if listed = g.sessions[s.sessionKey] == s; listed {
			delete(g.sessions, s.sessionKey)
		}
		g.mu.Unlock()
	}
	close(s.ready)
	if listed {
		g.disconnect(s.connection)
	}
}

func (s *session) isOpen() bool { return isClosed(s.ready) && s.err == nil }
func (s *session) lost() bool   { return s.isOpen() && isClosed(s.shell.Lost()) }

func (g *Gateway) expireSessions() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, s := range g.sessions {
		switch idle := g.options.SessionIdle; {
		case len(s.users) > 0 || g.ctx.Err() != nil:
		case s.lost():
			g.dismiss(s, "the connection to the earlier session was lost")
		case time.Since(s.lastUsed) >= idle:
			g.dismiss(s, fmt.Sprintf("the earlier session expired after %v idle", idle))
		}
	}
}

// dismiss ends a session that its caller has not closed. g.mu is held, and the
// gateway is not closing.
func (g *Gateway) dismiss(s *session, reason string) {
	delete(g.sessions, s.sessionKey)
	for key := range g.farewells {
		if len(g.farewells) < maxFarewells {
			break
		}
		delete(g.farewells, key)
	}
	g.farewells[s.sessionKey] = farewell{reason, s.last}
	users := slices.Clone(s.users)
	g.work.Go(func() { g.end(s, users) })
}

// takeFarewell returns, once, why the session before s ended.
func (g *Gateway) takeFarewell(s *session) (reason string, ok bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f, ok := g.farewells[s.sessionKey]
	delete(g.farewells, s.sessionKey)
	return f.reason, ok
}

// end closes a session that is no longer listed, once its users have left.
func (g *Gateway) end(s *session, users []*run) {
	for _, r := range users {
		if r != nil {
			r.awaitLeaving()
		}
	}
	if <-s.ready; s.shell != nil {
		s.shell.Close()
	}
	g.mu.Lock()
	for j := range g.spooled.all() {
		for _, r := range j.runs {
			if r.sessionID == s.id {
				r.output.Release()
			}
		}
	}
	g.mu.Unlock()
	g.disconnect(s.connection)
}

// OpenSession opens a session, unless it is open already.
func (g *Gateway) OpenSession(ctx context.Context, caller Caller, place Place) (SessionInfo, error) {
	d, err := g.destination(caller, place.Host, place.User)
	if err != nil {
		return SessionInfo{}, err
	}
	s, err := g.acquire(ctx, caller, d, place.Session, nil)
	if err != nil {
		return SessionInfo{}, err
	}
	g.release(s, nil)
	return g.describe(s), nil
}

// keyOf returns the key of a session without opening it.
func (g *Gateway) keyOf(ctx context.Context, caller Caller, place Place) (sessionKey, error) {
	d, err := g.destination(caller, place.Host, place.User)
	if err != nil {
		return sessionKey{}, err
	}
	key, c, err := g.locate(ctx, caller, d, place.Session)
	if err == nil {
		g.disconnect(c)
	}
	return key, err
}

// CloseSession cancels what runs in a session, and ends it and its processes.
func (g *Gateway) CloseSession(ctx context.Context, caller Caller, place Place) error {
	key, err := g.keyOf(ctx, caller, place)
	if err != nil {
		return err
	}
	g.mu.Lock()
	_, expired := g.farewells[key]
	delete(g.farewells, key)
	g.mu.Unlock()
	if !g.closeSession(func(s *session) bool { return s.sessionKey == key }) && !expired {
		return fmt.Errorf("session %q on %s: %w; list_targets shows the open ones", key.name, key.host, ErrNotFound)
	}
	return nil
}

// CloseSessionID is CloseSession by [SessionInfo.ID].
func (g *Gateway) CloseSessionID(caller Caller, id string) error {
	if !g.closeSession(func(s *session) bool {
		if s.id == id && caller.Operator && caller.Name != s.caller {
			g.farewells[s.sessionKey] = farewell{"the operator closed the earlier session", s.last}
		}
		return s.id == id && caller.owns(s.caller)
	}) {
		return fmt.Errorf("session %q: %w", id, ErrNotFound)
	}
	return nil
}

// closeSession closes the session that match, called under g.mu, selects.
func (g *Gateway) closeSession(match func(*session) bool) (found bool) {
	g.mu.Lock()
	var s *session
	for _, candidate := range g.sessions {
		if g.ctx.Err() == nil && match(candidate) {
			s = candidate
		}
	}
	if s == nil {
		g.mu.Unlock()
		return false
	}
	delete(g.sessions, s.sessionKey)
	users := slices.Clone(s.users)
	g.work.Add(1)
	defer g.work.Done()
	g.mu.Unlock()

	for _, r := range users {
		if r != nil {
			r.cancel(errors.New("its session was closed"))
		}
	}
	g.end(s, users)
	return true
}

// Sessions describes the open sessions that a caller may see.
func (g *Gateway) Sessions(caller Caller) []SessionInfo {
	g.mu.Lock()
	var open []*session
	for _, s := range g.sessions {
		if caller.owns(s.caller) && s.isOpen() && !s.lost() {
			open = append(open, s)
		}
	}
	g.mu.Unlock()
	infos := make([]SessionInfo, len(open))
	for i, s := range open {
		infos[i] = g.describe(s)
	}
	slices.SortFunc(infos, func(a, b SessionInfo) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Caller, b.Caller), cmp.Compare(a.Name, b.Name), cmp.Compare(a.User, b.User))
	})
	return infos
}

func (g *Gateway) describe(s *session) SessionInfo {
	g.mu.Lock()
	info := SessionInfo{ID: s.id, Caller: s.caller, Host: s.host, User: s.user, Name: s.name, Cwd: s.shell.State().Dir, LastUsed: s.lastUsed}
	r := s.last
	g.mu.Unlock()
	if r != nil && !isClosed(r.done) {
		r.mu.Lock()
		defer r.mu.Unlock()
		info.Run = &RunInfo{ID: r.id, Command: abridge(r.record.Command), Status: r.record.Status, TTY: r.terminal != nil, StartedAt: r.record.StartedAt}
	}
	return info
}
