package sessions

import (
	"context"
	"fmt"
	"time"

	"termgate/receipt"
	"termgate/targets/shell"
)

// Adopt returns a lease for a run that an earlier process started in the session
// key. It keeps that session busy, and has no shell: see [Lease.Host].
func (m *Manager) Adopt(r Request, key Key, dir string) *Lease {
	l := &Lease{Request: r, Key: key, SessionID: receipt.NewID(), m: m, released: make(chan struct{})}
	l.ticket = newTicket(place{key.Caller, key.Host, key.Name}, r.Turn)
	m.queue.occupy(l.ticket, key.User)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.adopted[l] = Info{ID: l.SessionID, Caller: key.Caller, Host: key.Host, User: key.User, Name: key.Name, Cwd: dir, LastUsed: time.Now(), LastRun: r.Turn}
	return l
}

// Host returns the host of an adopted run. That is at the lease's destination,
// wherever the session's name leads by now.
func (l *Lease) Host(ctx context.Context) (*shell.Host, error) {
	c, err := l.m.connect(ctx, l.Destination)
	if err != nil {
		return nil, err
	}
	l.connection = c
	return c.Host, nil
}

// releaseAdopted leaves word for the next change, which may be this one again.
func (m *Manager) releaseAdopted(l *Lease) {
	if l.connection != nil {
		m.disconnect(l.connection)
	}
	m.mu.Lock()
	_, adopted := m.adopted[l]
	delete(m.adopted, l)
	if adopted {
		cause := fmt.Sprintf("run %s went on while termgate was restarted, so read how it ended before you repeat it; its session is over", l.Turn)
		m.addReset(l.Key, reset{cause: cause, lastRun: l.Turn, untilChange: true})
	}
	m.mu.Unlock()
	if adopted {
		m.noteKey(l.Key)
	}
}
