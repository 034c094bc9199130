package sessions

import (
	"cmp"
	"context"
	"slices"
	"time"

	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/targets/shell"
)

// A Request asks for the use of a session.
type Request struct {
	Caller      inventory.Caller
	Destination inventory.Destination
	Name        string // empty for the default session
	// Turn, if set, names the run that needs the shell to itself. Without it the
	// session is shared, as for a plan or a file tool.
	Turn string
	// Cancel, if set, is called if the session is closed under the lease, which
	// must then be released.
	Cancel func(cause error)
}

// A Lease is the use of a session, which does not expire meanwhile. Only Detach
// may be called from a second goroutine.
type Lease struct {
	Request
	// These are set by Acquire.
	Key       Key
	SessionID string
	Shell     *shell.Session

	m          *Manager
	ticket     *ticket // nil if the session is shared
	session    *session
	connection *connection // of an adopted run, which has no session
	released   chan struct{}
}

// Enqueue returns a lease for each request, to be acquired and released. Those
// that need a turn have their position from now on.
func (m *Manager) Enqueue(requests ...Request) []*Lease {
	var leases []*Lease
	var tickets []*ticket
	for _, r := range requests {
		r.Name = cmp.Or(r.Name, DefaultName)
		l := &Lease{Request: r, m: m, released: make(chan struct{})}
		if r.Turn != "" {
			l.ticket = newTicket(place{r.Caller.Name, r.Destination.Name, r.Name}, r.Turn)
			tickets = append(tickets, l.ticket)
		}
		leases = append(leases, l)
	}
	m.queue.add(tickets...)
	return leases
}

// Acquire returns a lease that it has acquired.
func (m *Manager) Acquire(ctx context.Context, r Request) (*Lease, error) {
	l := m.Enqueue(r)[0]
	if err := l.Acquire(ctx, nil); err != nil {
		l.Release()
		return nil, err
	}
	return l, nil
}

// Acquire finds the session, waits for the turn, and opens the shell if need be.
// accept, if set, may refuse the session once its key is known.
func (l *Lease) Acquire(ctx context.Context, accept func(Key) error) error {
	if l.Destination.Local() && l.Destination.Workspace == "" {
		return errNoWorkspace
	}
	if err := l.m.join(ctx, l); err != nil {
		return err
	}
	if accept != nil {
		if err := accept(l.Key); err != nil {
			return err
		}
	}
	if err := l.awaitTurn(ctx); err != nil {
		return err
	}
	return l.Relink(ctx)
}

// Relink gives an acquired lease a new shell, if the link to its own is lost.
func (l *Lease) Relink(ctx context.Context) error {
	opening := l.m.open(l.session, l.Destination)
	select {
	case <-opening.done:
		l.Shell = opening.shell
		return reason.Unreachable.Wrap(opening.err)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *Lease) awaitTurn(ctx context.Context) error {
	if l.ticket == nil {
		return nil
	}
	l.m.queue.resolve(l.ticket, l.Key.User)
	select {
	case err := <-l.ticket.turn:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Detach notes that no caller waits for the lease's run any more. If the run has
// its turn, those behind it are refused. If it waits for one it is refused
// itself, and Detach reports that.
func (l *Lease) Detach() (refused bool) {
	return l.ticket != nil && l.m.queue.detach(l.ticket)
}

// Release ends the lease, acquired or not. It may be called again.
func (l *Lease) Release() {
	if isClosed(l.released) {
		return
	}
	defer close(l.released)
	m, s := l.m, l.session
	if l.ticket != nil {
		defer m.queue.remove(l.ticket)
	}
	if s == nil {
		m.releaseAdopted(l)
		return
	}
	m.note(s)
	m.mu.Lock()
	defer m.mu.Unlock()
	s.leases = slices.DeleteFunc(s.leases, func(other *Lease) bool { return other == l })
	s.lastUsed = time.Now()
	m.dropIfUnopened(s)
}

// Starting tells the session of the command that is about to run in it. assigns
// means that it may set variables, and mutates that it is no read either.
func (l *Lease) Starting(assigns, mutates bool) {
	l.m.mu.Lock()
	defer l.m.mu.Unlock()
	s := l.session
	s.lastRun = l.Turn
	s.hasState = s.hasState || assigns
	if mutates {
		s.mutations++
	}
}

// Mutations counts the commands that may have changed the shell, and were no reads.
func (l *Lease) Mutations() int {
	l.m.mu.Lock()
	defer l.m.mu.Unlock()
	return l.session.mutations
}

// Notices returns, once, what the caller cannot know of a new shell.
func (l *Lease) Notices() []string {
	l.m.mu.Lock()
	defer l.m.mu.Unlock()
	notices := l.session.notices
	l.session.notices = nil
	return notices
}

// LockFile keeps two edits of one file from undoing each other.
func (l *Lease) LockFile(ctx context.Context, path string) (unlock func(), err error) {
	return l.session.connection.lockFile(ctx, path)
}
