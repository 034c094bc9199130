package ledger

import (
	"errors"
	"fmt"
	"time"
)

// refresh makes sure that the open ledger is the one that is there now. The
// caller has the turn.
func (s *sqliteStore) refresh() error {
	return s.onCurrent(func() error {
		if s.db.readOnly() {
			return nil
		}
		return s.db.checkContents()
	})
}

// onCurrent calls use once the files are those that are open. If use finds that
// the ledger was replaced after all, it is called again on the new one.
func (s *sqliteStore) onCurrent(use func() error) error {
	if s.ledger.closed {
		return errClosed
	}
	const attempts = 3
	for range attempts {
		err := s.reopenIfDue()
		if err == nil {
			err = s.db.checkFiles()
		}
		if err == nil {
			s.owner.renew()
			err = use()
		}
		cause, replaced := errors.AsType[replacedError](err)
		if !replaced {
			return err
		}
		if s.owner.isGuest() {
			return fmt.Errorf("%w while this command had %s open; run it again", cause, s.path)
		}
		if s.incident == nil {
			s.incident = &incident{cause, s.db.keys.SignHead(s.db.tx.head)}
		}
	}
	return fmt.Errorf("the ledger %s keeps being replaced; try again when the restore is over", s.path)
}

// reopenIfDue opens what is there after an incident, and records the incident in
// it. Until that has succeeded, nothing else is written.
func (s *sqliteStore) reopenIfDue() error {
	if s.incident == nil {
		return nil
	}
	if err := s.reconnect(); err != nil {
		return err
	}
	if err := s.owner.publish(s.db.seen); err != nil {
		return err
	}
	reconcile := func(t *tx) error { return s.ledger.reconcile(t, *s.incident) }
	if err := s.db.commit([]*job{{change: reconcile, sync: true}}); err != nil {
		return err
	}
	s.incident = nil
	s.ledger.generation.Add(1)
	return nil
}

func (s *sqliteStore) reconnect() error {
	s.swap.Lock()
	defer s.swap.Unlock()
	old := s.db
	if s.unusable == nil {
		old.rescueLog()
		// Once the index is closed, another file may get its number.
		old.seen.Files.Index = fileID{}
		s.owner.describe(old.seen)
		_ = old.abandon() // Its files may be in any state.
	}
	db, err := s.connect(old)
	s.unusable = s.explain(err)
	if err != nil {
		return s.unusable
	}
	old.log.Close()
	s.db = db
	s.ledger.keys.Store(db.keys)
	return nil
}

// rescueLog folds a log that has lost its name into the file, if that is as it
// was, so that the newest receipts are not lost.
func (d *database) rescueLog() {
	if !exists(d.path+logSuffix) && stat(d.path) == d.seen.Main {
		_ = d.tx.exec(`PRAGMA wal_checkpoint(FULL)`) // The incident's receipt tells what is missing.
	}
}

// settleTime is how long a ledger that has replaced the open one must lie still
// before a [Listener] opens it. Whoever is restoring it may not have finished.
const settleTime = 500 * time.Millisecond

// settled keeps an idle process from making a ledger where one was just removed.
func (s *sqliteStore) settled() bool {
	s.ledger.turn <- struct{}{}
	defer func() { <-s.ledger.turn }()
	if main := stat(s.path); main != s.main {
		s.main, s.stillSince = main, time.Now()
	}
	unchanged := !s.ledger.closed && s.incident == nil && s.db.checkFiles() == nil
	return unchanged || s.main.Size > 0 && time.Since(s.stillSince) >= settleTime
}
