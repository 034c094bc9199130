// Package sessions keeps each caller's named shells, and the connections that
// they run on. A run uses one through a [Lease].
package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/receipt/ledger"
	"termgate/targets"
)

// DefaultName is the session of a call that names none.
const DefaultName = "default"

const (
	maxName    = 128
	maxOpening = 32
	// closeWait bounds the wait for a session to end: a change whose link is down ends later.
	closeWait   = 8 * time.Second
	expireEvery = 500 * time.Millisecond
)

var (
	errNoWorkspace = reason.InvalidRequest.Errorf("termgate was started in / or the home directory, which is too wide to be the workspace by accident: " +
		"set WORKSPACE_ROOT, or workspace in the configuration file, to the project's directory; SSH hosts work without it")
	errClosed = reason.SessionClosed.Errorf("its session was closed")
)

// ErrStillClosing means that a session is no longer listed, and that its run has yet to end.
var ErrStillClosing = errors.New("the session is closing, but its run cannot be reached now, and is ended as soon as it can be: read_terminal_output follows it")

// Options configure a [Manager].
type Options struct {
	Local  targets.Target
	Dialer Dialer
	Ledger *ledger.Ledger
	Log    *slog.Logger
	// Inventory returns the one in force.
	Inventory func() *inventory.Inventory
	// Scope names the processes that take each other's place for their callers. If
	// it is empty, none takes this one's.
	Scope string
	// Withheld names the variables that local commands do not inherit.
	Withheld []string
	// OnOpen is called with the variables of a new shell, before it is used.
	OnOpen func(caller string, vars map[string]string)
	// OnClose is called when a session has ended.
	OnClose func(caller, sessionID string)
}

// A Key names a session. All spellings of a host and its account give one key.
type Key struct{ Caller, Host, User, Name string }

// A Manager holds the sessions of all callers. It is safe for concurrent use.
type Manager struct {
	options      Options
	queue        *queue
	openingSlots chan struct{}

	ctx  context.Context
	stop context.CancelCauseFunc // called under mu, so that no work starts after it
	work sync.WaitGroup

	mu          sync.Mutex
	connections map[targets.Address]*connection
	sessions    map[Key]*session
	adopted     map[*Lease]Info
	counts      map[string]int           // of sessions, by caller
	resets      map[string]map[Key]reset // by caller
}

// New returns a manager, which owns the local target from now on.
func New(options Options) *Manager {
	local := newConnection(options.Local, targets.Address{})
	local.refs++ // it stays until Close
	m := &Manager{
		options:      options,
		queue:        newQueue(),
		adopted:      map[*Lease]Info{},
		openingSlots: make(chan struct{}, maxOpening),
		connections:  map[targets.Address]*connection{local.address: local},
		sessions:     map[Key]*session{},
		counts:       map[string]int{},
		resets:       map[string]map[Key]reset{},
	}
	m.ctx, m.stop = context.WithCancelCause(context.Background())
	m.work.Go(m.expireLoop)
	return m
}

// CheckName reports a name that no session can have.
func CheckName(name string) error {
	if len(name) > maxName || strings.ContainsFunc(name, unicode.IsControl) {
		return reason.InvalidRequest.Errorf("a session's name is at most %d bytes, without control characters", maxName)
	}
	return nil
}

// locate returns the key of a session, and its connection, to be given to disconnect.
func (m *Manager) locate(ctx context.Context, r Request) (Key, *connection, error) {
	if err := CheckName(r.Name); err != nil {
		return Key{}, nil, err
	}
	c, err := m.connect(ctx, r.Destination)
	if err != nil {
		return Key{}, nil, err
	}
	return Key{r.Caller.Name, r.Destination.Name, c.user, cmp.Or(r.Name, DefaultName)}, c, nil
}

// KeyOf returns the key of a session without opening it.
func (m *Manager) KeyOf(ctx context.Context, r Request) (Key, error) {
	key, c, err := m.locate(ctx, r)
	if err == nil {
		m.disconnect(c)
	}
	return key, err
}

// LatestRun returns the id of a session's latest command, if it has had one.
func (m *Manager) LatestRun(key Key) string {
	// One that was reported as running may still be connecting.
	holder := m.queue.detachedHolder(place{key.Caller, key.Host, key.Name}, key.User)
	m.mu.Lock()
	defer m.mu.Unlock()
	var last string
	if s := m.sessions[key]; s != nil {
		last = s.lastRun
	}
	return cmp.Or(holder, last, m.resets[key.Caller][key].lastRun)
}

// Touch keeps a session whose output is being read from counting as idle.
func (m *Manager) Touch(key Key) {
	m.mu.Lock()
	s := m.sessions[key]
	if s != nil {
		s.lastUsed = time.Now()
	}
	m.mu.Unlock()
	if s != nil {
		m.note(s)
	}
}

func (m *Manager) expireLoop() {
	tick := time.NewTicker(expireEvery)
	defer tick.Stop()
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-tick.C:
		}
		for _, s := range m.expire() {
			m.note(s)
		}
	}
}

// expire ends the sessions that have been idle for too long, and returns those in use.
func (m *Manager) expire() (inUse []*session) {
	idle := m.options.Inventory().Limits.SessionIdle
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.sessions {
		if len(s.leases) > 0 {
			inUse = append(inUse, s)
		} else if s.shell != nil && time.Since(s.lastUsed) >= idle {
			m.addReset(s.key, reset{cause: fmt.Sprintf("the earlier session expired after %v idle", idle), lastRun: s.lastRun})
			m.end(s, nil)
		}
	}
	return inUse
}

// An Info describes a session.
type Info struct {
	ID       string    `json:"id"`
	Caller   string    `json:"caller"`
	Host     string    `json:"host"`
	User     string    `json:"user"`
	Name     string    `json:"name"`
	Cwd      string    `json:"cwd"`
	LastUsed time.Time `json:"last_used"`
	// LinkDown means that its connection is lost. The next call makes it again.
	LinkDown bool   `json:"link_down,omitempty"`
	LastRun  string `json:"-"`
}

// List describes the sessions that shows accepts.
func (m *Manager) List(shows func(Key) bool) []Info {
	var infos []Info
	m.mu.Lock()
	for key, s := range m.sessions {
		if shows(key) && s.shell != nil {
			infos = append(infos, Info{s.id, key.Caller, key.Host, key.User, key.Name, s.shell.State().Dir, s.lastUsed, !s.linked(), s.lastRun})
		}
	}
	for l, info := range m.adopted {
		if shows(l.Key) {
			infos = append(infos, info)
		}
	}
	m.mu.Unlock()
	slices.SortFunc(infos, func(a, b Info) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), cmp.Compare(a.Caller, b.Caller), cmp.Compare(a.Name, b.Name), cmp.Compare(a.User, b.User))
	})
	return infos
}

// CloseSession cancels what runs in a session, and ends it and its processes. If
// that is not its own caller's doing, the next call there is told.
func (m *Manager) CloseSession(by inventory.Caller, key Key) error {
	own := by.Name == key.Caller
	var ending []<-chan struct{}
	m.mu.Lock()
	_, wasReset := m.resets[key.Caller][key]
	if s := m.sessions[key]; s != nil {
		if !own {
			m.addReset(key, reset{cause: "the operator closed the earlier session", lastRun: s.lastRun})
		}
		ending = append(ending, m.end(s, errClosed))
	}
	for l := range m.adopted {
		if l.Key == key {
			l.Cancel(errClosed)
			ending = append(ending, l.released)
		}
	}
	m.mu.Unlock()

	if len(ending) == 0 && !wasReset {
		if abandoned, _, err := m.abandoned(key); err != nil {
			return err
		} else if !abandoned {
			return reason.NotFound.Errorf("there is no session %q on %s: list_targets shows the open ones", key.Name, key.Host)
		}
	}
	ctx, cancel := context.WithTimeout(m.ctx, closeWait)
	defer cancel()
	var err error
	for _, ended := range ending {
		select {
		case <-ended:
		case <-ctx.Done():
			err = ErrStillClosing
		}
	}
	if own {
		m.mu.Lock()
		delete(m.resets[key.Caller], key)
		m.mu.Unlock()
		m.forget(key)
	}
	return err
}

// EndAll begins to end the sessions of some callers, and what runs in them.
func (m *Manager) EndAll(of func(inventory.Caller) bool, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.sessions {
		if of(s.openedBy.Caller) {
			m.addReset(s.key, reset{cause: "its caller was removed from the configuration, which ended the earlier session", lastRun: s.lastRun})
			m.end(s, cause)
		}
	}
	for l := range m.adopted {
		if of(l.Caller) {
			l.Cancel(cause)
		}
	}
}

// Close ends all sessions, once every lease has been released. If their callers
// end with this process, the next one is told nothing of them.
func (m *Manager) Close(cause error, callersEnd bool) error {
	m.mu.Lock()
	m.stop(cause)
	m.mu.Unlock()
	m.work.Wait()

	m.mu.Lock()
	sessions, connections := m.sessions, slices.Collect(maps.Values(m.connections))
	m.sessions, m.connections = map[Key]*session{}, map[targets.Address]*connection{}
	m.mu.Unlock()
	failures := make([]error, len(connections))
	var closing sync.WaitGroup
	for i, c := range connections {
		closing.Go(func() { failures[i] = c.Close() })
	}
	closing.Wait()
	for key, s := range sessions {
		if s.shell != nil {
			s.shell.Close()
		}
		if callersEnd && s.hasState {
			m.forget(key)
		}
	}
	return errors.Join(failures...)
}
