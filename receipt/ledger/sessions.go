package ledger

import "time"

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
	return l.write(false, func(t *tx) error {
		return t.exec(`INSERT INTO sessions (scope, caller, host, "user", name, owner, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?)
			ON CONFLICT (scope, caller, host, "user", name, owner) DO UPDATE SET expires_at = excluded.expires_at`,
			s.args(l.owner.name, until.UnixMicro())...)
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
// a time that has not passed.
func (l *Ledger) AbandonedSession(s Session) (bool, error) {
	owners, err := l.column(`SELECT owner FROM sessions WHERE `+matchesSession+` AND expires_at > ?`, s.args(time.Now().UnixMicro())...)
	if err != nil {
		return false, err
	}
	for _, owner := range owners {
		if !l.store.alive(owner) {
			return true, nil
		}
	}
	return false, nil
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
