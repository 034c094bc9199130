package ledger

import (
	"strings"
	"time"
)

// Session names a session in a way that holds from one process to the next.
// Scope keeps apart the processes that do not stand in for each other.
type Session struct{ Scope, Caller, Host, User, Name string }

const matchesSession = `(scope, caller, host, "user", name) = (?, ?, ?, ?, ?)`

func (s Session) args(more ...any) []any {
	return append([]any{s.Scope, s.Caller, s.Host, s.User, s.Name}, more...)
}

// NoteSession records that s holds state, such as a directory, that its caller
// may count on until the given time.
func (l *Ledger) NoteSession(s Session, until time.Time) error {
	return l.noteSession(s, l.owner.name, until)
}

// runOwner and a run's id stand in a note for an owner that is never alive.
const runOwner = "run-"

// NoteAdoption records that s was abandoned while a run went on in it. That holds
// at once for all processes of its scope, whichever has adopted the run.
func (l *Ledger) NoteAdoption(s Session, runID string, until time.Time) error {
	return l.noteSession(s, runOwner+runID, until)
}

func (l *Ledger) noteSession(s Session, owner string, until time.Time) error {
	return l.write(false, func(t *tx) error {
		return t.exec(`INSERT INTO sessions (scope, caller, host, "user", name, owner, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?)
			ON CONFLICT (scope, caller, host, "user", name, owner) DO UPDATE SET expires_at = excluded.expires_at`,
			s.args(owner, until.UnixMicro())...)
	})
}

// ForgetSession removes what this process and dead ones have noted about s.
func (l *Ledger) ForgetSession(s Session) error {
	owners, err := l.column(`SELECT owner FROM sessions WHERE `+matchesSession, s.args()...)
	if err != nil {
		return err
	}
	for _, owner := range owners {
		if owner != l.owner.name && l.store.alive(owner) {
			continue
		}
		err := l.write(false, func(t *tx) error {
			return t.exec(`DELETE FROM sessions WHERE `+matchesSession+` AND owner = ?`, s.args(owner)...)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// AbandonedSession reports whether a process that has since ended noted s, for
// a time that has not passed. runID names the run that went on in it, if one did.
func (l *Ledger) AbandonedSession(s Session) (abandoned bool, runID string, err error) {
	owners, err := l.column(`SELECT owner FROM sessions WHERE `+matchesSession+` AND expires_at > ?`, s.args(time.Now().UnixMicro())...)
	for _, owner := range owners {
		if id, adopted := strings.CutPrefix(owner, runOwner); adopted {
			runID = max(runID, id)
		}
		abandoned = abandoned || !l.store.alive(owner)
	}
	return abandoned, runID, err
}

// sweepSessions removes the notes whose time has passed. It looks first, so that
// it takes the write lock only if there are any.
func (l *Ledger) sweepSessions() error {
	now := time.Now().UnixMicro()
	expired, err := l.column(`SELECT owner FROM sessions WHERE expires_at <= ? LIMIT 1`, now)
	if err != nil || len(expired) == 0 {
		return err
	}
	return l.write(false, func(t *tx) error { return t.exec(`DELETE FROM sessions WHERE expires_at <= ?`, now) })
}
