package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"termgate/receipt"
)

// incident is something that happened to the ledger under this process.
type incident struct {
	cause replacedError
	head  string // the last one known before, signed
}

// refresh makes sure that the open ledger is the one that is there now. The
// caller has the turn.
func (l *Ledger) refresh() error {
	return l.onCurrent(func() error {
		if l.db.readOnly() {
			return nil
		}
		return l.db.checkContents()
	})
}

// onCurrent calls use once the files are those that are open. If use finds that
// the ledger was replaced after all, it is called again on the new one.
func (l *Ledger) onCurrent(use func() error) error {
	if l.closed {
		return errClosed
	}
	const attempts = 3
	for range attempts {
		err := l.reopenIfDue()
		if err == nil {
			err = l.db.checkFiles()
		}
		if err == nil {
			l.owner.renew()
			err = use()
		}
		cause, replaced := errors.AsType[replacedError](err)
		if !replaced {
			return err
		}
		if l.owner.isGuest() {
			return fmt.Errorf("%w while this command had %s open; run it again", cause, l.path)
		}
		if l.incident == nil {
			l.incident = &incident{cause, l.db.keys.SignHead(l.db.tx.head)}
		}
	}
	return fmt.Errorf("the ledger %s keeps being replaced; try again when the restore is over", l.path)
}

// reopenIfDue opens what is there after an incident, and records the incident in
// it. Until that has succeeded, nothing else is written.
func (l *Ledger) reopenIfDue() error {
	if l.incident == nil {
		return nil
	}
	if err := l.reconnect(); err != nil {
		return err
	}
	if err := l.owner.publish(l.db.seen); err != nil {
		return err
	}
	if err := l.db.commit([]*job{{change: l.reconcile, sync: true}}); err != nil {
		return err
	}
	l.incident = nil
	l.generation.Add(1)
	return nil
}

func (l *Ledger) reconnect() error {
	l.swap.Lock()
	defer l.swap.Unlock()
	old := l.db
	if l.unusable == nil {
		old.rescueLog()
		// Once the index is closed, another file may get its number.
		old.seen.Files.Index = fileID{}
		l.owner.describe(old.seen)
		_ = old.abandon() // Its files may be in any state.
	}
	db, err := l.connect(old)
	l.unusable = l.explain(err)
	if err != nil {
		return l.unusable
	}
	old.log.Close()
	l.db = db
	l.keys.Store(db.keys)
	return nil
}

// rescueLog folds a log that has lost its name into the file, if that is as it
// was, so that the newest receipts are not lost.
func (d *database) rescueLog() {
	if !exists(d.path+logSuffix) && stat(d.path) == d.seen.Main {
		_ = d.tx.exec(`PRAGMA wal_checkpoint(FULL)`) // The incident's receipt tells what is missing.
	}
}

// reconcile makes a ledger from elsewhere agree with what this process knows.
func (l *Ledger) reconcile(t *tx) error {
	// Requests that others have made since they noticed are spared.
	err := t.exec(`UPDATE requests SET body = NULL, state = iif(state = 'refused', state, 'void')
		WHERE body IS NOT NULL AND (owner = ? OR edition <> ?)`, l.owner.name, l.db.edition())
	if err != nil {
		return err
	}
	// A backup may hold those that have been ended since.
	if err := cmp.Or(t.exec(`DELETE FROM grants`), t.exec(`DELETE FROM sign_ins`)); err != nil {
		return err
	}
	// A backup may list as open the runs that have ended since.
	var listed string
	if err := t.row(`SELECT coalesce(group_concat(id, ' '), '') FROM runs WHERE owner = ?`, l.owner.name).Scan(&listed); err != nil {
		return err
	}
	var ended []string
	for id := range strings.FieldsSeq(listed) {
		if _, open := l.running[id]; !open {
			ended = append(ended, id)
		}
	}
	if err := t.exec(`DELETE FROM runs WHERE owner = ?`, l.owner.name); err != nil {
		return err
	}
	for _, run := range l.running {
		if err := l.insertRun(t, run); err != nil && !errors.Is(err, ErrRecorded) {
			return err
		}
	}
	reason := fmt.Sprintf("%s while termgate was running, so waiting plans, approvals and grants were voided; the last head that it knew is %s", l.incident.cause, l.incident.head)
	if len(ended) > 0 {
		reason += fmt.Sprintf(" (these runs had ended, and their receipts are missing: %.2000s)", strings.Join(ended, " "))
	}
	_, err = l.append(t, receipt.Receipt{
		ID: receipt.NewID(), Action: receipt.LedgerAction, Command: "reopen",
		Status: receipt.Error, ReasonCode: "ledger_replaced", Reason: reason,
	})
	return err
}
