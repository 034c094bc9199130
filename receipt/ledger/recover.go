package ledger

import (
	"database/sql"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"termgate/receipt"
)

// Recover writes the receipts that dead processes owe: lost for a run that had
// started, cancelled for a plan that was still waiting. It leaves the runs of
// live processes alone, and those that can be adopted, and writes nothing if there is nothing to do.
func (l *Ledger) Recover() error {
	now := time.Now().UnixMicro()
	owners, err := l.column(`SELECT owner FROM runs WHERE NOT (`+adoptable+`) UNION SELECT owner FROM requests WHERE body IS NOT NULL`, now)
	if err != nil {
		return err
	}
	for _, name := range owners {
		if l.store.alive(name) {
			continue
		}
		if err := l.write(false, func(t *tx) error { return l.writeOff(t, name, now) }); err != nil {
			return err
		}
	}
	return l.sweepSessions()
}

// writeOff ends all that a dead owner left open. It reads the runs under the
// write lock, because another process may be recovering them too.
func (l *Ledger) writeOff(t *tx, owner string, now int64) error {
	if err := t.exec(closeRequests+`owner = ?`, owner); err != nil {
		return err
	}
	for {
		var id string
		var started bool
		var draft []byte
		err := t.row(`SELECT id, awaits IS NULL, draft FROM runs WHERE owner = ? AND NOT (`+adoptable+`) ORDER BY id LIMIT 1`, owner, now).Scan(&id, &started, &draft)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		if _, err := l.append(t, orphan(id, started, draft)); err != nil {
			return err
		}
	}
}

// orphan returns the receipt of a run whose process died.
func orphan(id string, started bool, draft []byte) receipt.Receipt {
	var r receipt.Receipt
	readable := json.Unmarshal(draft, &r) == nil
	r.ID = id
	if started {
		r.Status, r.ReasonCode, r.Reason = receipt.Lost, "gateway_lost", "termgate ended during this run, so its outcome is unknown; check its effects before running it again"
	} else if r.Status != receipt.Skipped {
		r.Status, r.ReasonCode, r.Reason = receipt.Cancelled, "shutdown", "termgate ended while this plan waited for approval; nothing ran"
	}
	if !readable {
		r.Reason += " (its record in the ledger was damaged, so details are missing)"
	}
	return r
}
