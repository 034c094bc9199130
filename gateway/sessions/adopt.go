package sessions

import (
	"context"
	"fmt"
	"time"

	"termgate/receipt"
	"termgate/targets/shell"
)

// Adopt returns a lease for a run that an earlier process of scope started in the
// session key, and that has timeLeft. It keeps that session busy, and has no shell:
// see [Lease.Host].
func (m *Manager) Adopt(r Request, scope string, key Key, dir string, timeLeft time.Duration) *Lease {
	if scope != "" {
		noted, until := m.ledgerKey(key), time.Now().Add(max(timeLeft, 0)+m.options.Inventory().Limits.SessionIdle)
		noted.Scope = scope
		if err := m.options.Ledger.NoteAdoption(noted, r.Turn, until); err != nil {
			m.options.Log.Warn("noting a session", "error", err)
		}
	}
	if scope != m.options.Scope { // this process's session of that name is another project's
		key.Name = "adopted-" + r.Turn
	}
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
	defer m.mu.Unlock()
	if _, adopted := m.adopted[l]; adopted {
		delete(m.adopted, l)
		m.addReset(l.Key, resetByAdoption(l.Turn))
	}
}

func resetByAdoption(runID string) reset {
	cause := fmt.Sprintf("run %s outlived a restart of termgate, so read how it went before you repeat it; its session did not", runID)
	return reset{cause: cause, lastRun: runID, untilChange: true}
}
