package sessions

import (
	"time"

	"termgate/gateway/reason"
	"termgate/receipt/ledger"
)

// A session that ends unasked takes its directory and variables with it, and
// its caller may still count on them. So the next call there is told, once. In
// one process that is a reset in memory. For the process that follows this one,
// each session that has such state is noted in the ledger.

// maxResets bounds the resets that are remembered for one caller.
const maxResets = 4096

type reset struct {
	cause       string
	lastRun     string
	untilChange bool // a read does not use it up
}

// addReset remembers why a session is ending. m.mu is held.
func (m *Manager) addReset(key Key, r reset) {
	resets := m.resets[key.Caller]
	if resets == nil {
		resets = map[Key]reset{}
		m.resets[key.Caller] = resets
	}
	for other := range resets {
		if len(resets) < maxResets {
			break
		}
		delete(resets, other)
	}
	resets[key] = r
}

// Reset says, once, how the session before this one ended, if its caller did not
// end it. A change must be refused with that, and a read must pass it on. Any
// other error than [reason.SessionReset] means that it is not known.
func (l *Lease) Reset(change bool) error {
	m, s := l.m, l.session
	if err := m.inheritReset(s); err != nil {
		return err
	}
	m.mu.Lock()
	earlier, found := m.resets[s.key.Caller][s.key]
	used := change || !earlier.untilChange
	if used {
		delete(m.resets[s.key.Caller], s.key)
	}
	m.mu.Unlock()
	if !found {
		return nil
	}
	if used {
		m.forget(s.key)
	}
	return reason.SessionReset.Errorf("%s: this is a new one in %s, without its directory and variables", earlier.cause, l.Shell.State().Dir)
}

// inheritReset asks the ledger, once, what an earlier process has left of a session.
func (m *Manager) inheritReset(s *session) error {
	m.mu.Lock()
	checked := s.checked
	m.mu.Unlock()
	if checked {
		return nil
	}
	abandoned, runID, err := m.abandoned(s.key)
	m.mu.Lock()
	defer m.mu.Unlock()
	_, known := m.resets[s.key.Caller][s.key]
	switch {
	case err != nil:
		return err
	case s.checked:
	case runID != "":
		m.addReset(s.key, resetByAdoption(runID))
	case abandoned && !known:
		m.addReset(s.key, reset{cause: "termgate was restarted, which ended the earlier session"})
	}
	s.checked = true
	return nil
}

func (m *Manager) ledgerKey(key Key) ledger.Session {
	return ledger.Session{Scope: m.options.Scope, Caller: key.Caller, Host: key.Host, User: key.User, Name: key.Name}
}

// abandoned reports whether an earlier process left state in a session, or a run.
func (m *Manager) abandoned(key Key) (abandoned bool, runID string, err error) {
	if m.options.Scope == "" {
		return false, "", nil
	}
	abandoned, runID, err = m.options.Ledger.AbandonedSession(m.ledgerKey(key))
	if err != nil {
		err = reason.LedgerUnavailable.Errorf("nothing was run, because the ledger cannot be read: %w", err)
	}
	return abandoned, runID, err
}

// note keeps the ledger's note of a session fresh, if it has state to lose.
func (m *Manager) note(s *session) {
	m.mu.Lock()
	s.hasState = s.hasState || s.shell != nil && s.shell.State().Dir != s.firstDir
	due := s.hasState && time.Since(s.notedAt) >= m.noteSlack()
	m.mu.Unlock()
	now := time.Now()
	if due && m.noteKey(s.key) {
		m.mu.Lock()
		defer m.mu.Unlock()
		s.notedAt = now
	}
}

// noteSlack is how stale a note may get, which spares most calls the write.
func (m *Manager) noteSlack() time.Duration { return m.options.Inventory().Limits.SessionIdle / 100 }

func (m *Manager) noteKey(key Key) (noted bool) {
	if m.options.Scope == "" {
		return true
	}
	err := m.options.Ledger.NoteSession(m.ledgerKey(key), time.Now().Add(m.options.Inventory().Limits.SessionIdle+m.noteSlack()))
	if err != nil {
		m.options.Log.Warn("noting a session", "error", err)
	}
	return err == nil
}

func (m *Manager) forget(key Key) {
	if m.options.Scope == "" {
		return
	}
	if err := m.options.Ledger.ForgetSession(m.ledgerKey(key)); err != nil {
		m.options.Log.Warn("forgetting a session", "error", err) // which costs one needless refusal
	}
}
