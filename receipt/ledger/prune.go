package ledger

import (
	"fmt"
	"time"

	"termgate/receipt"
)

// Span is the receipts from First to Last. It is empty if Last is lower.
type Span struct{ First, Last int64 }

// Count returns how many receipts s has.
func (s Span) Count() int64 { return max(0, s.Last-s.First+1) }

// Span returns the part of the chain that the ledger holds.
func (l *Ledger) Span() (s Span, err error) {
	err = l.row(`SELECT coalesce((SELECT min(seq) FROM receipts), 1), coalesce((SELECT max(seq) FROM receipts), 0)`).Scan(&s.First, &s.Last)
	return s, err
}

// EndedBefore returns the longest start of the chain whose runs had all ended
// before t. Only a start can be pruned, since each receipt vouches for the one
// before.
func (l *Ledger) EndedBefore(t time.Time) (Span, error) {
	s, err := l.Span()
	if err != nil {
		return s, err
	}
	err = l.row(`SELECT coalesce((SELECT seq - 1 FROM receipts WHERE started_at >= ?1 AND seq <= ?2 ORDER BY seq LIMIT 1), ?2)`,
		t.UnixMicro(), s.Last).Scan(&s.Last)
	if err != nil {
		return s, err
	}
	// Receipts are appended as runs end, so those that ended later come last.
	for ; s.Count() > 0; s.Last-- {
		last, err := l.at(s.Last)
		if err != nil || last.FinishedAt.Before(t) {
			return s, err
		}
	}
	return s, nil
}

// Prune removes the receipts up to last, once it has appended one that says so
// and holds their head as its checkpoint. It lets other writers in as it goes,
// and the chain is whole wherever it is interrupted. progress may be nil.
func (l *Ledger) Prune(last int64, by receipt.Approval, progress func(left int64)) error {
	boundary, err := l.at(last)
	if err != nil {
		return err
	}
	err = l.write(true, func(t *tx) error {
		_, err := l.append(t, receipt.Receipt{
			ID: receipt.NewID(), Action: receipt.LedgerAction, Command: fmt.Sprint("prune up to receipt ", last),
			Status: receipt.Succeeded, Approval: &by, Checkpoint: receipt.Head{Seq: last, Hash: boundary.Hash()},
		})
		return err
	})
	if err != nil {
		return err
	}
	for {
		var left int64
		start := time.Now()
		err := l.write(false, func(t *tx) (err error) {
			left, err = t.deleteSome(last)
			return err
		})
		if err != nil {
			return err
		}
		if left == 0 {
			break
		}
		if progress != nil {
			progress(left)
		}
		// SQLite has no queue for its lock: those who wait try again now and then.
		time.Sleep(time.Since(start))
	}
	return l.write(true, func(t *tx) error {
		if err := t.exec(`DELETE FROM blocks WHERE last_seq <= ?`, last); err != nil {
			return err
		}
		return t.exec(`DELETE FROM requests WHERE body IS NULL AND expires_at < ?`, boundary.FinishedAt.UnixMicro())
	})
}

// deleteSome deletes the oldest receipts up to last for a moment, and returns how
// many of those are left.
func (t *tx) deleteSome(last int64) (left int64, err error) {
	const (
		moment = 20 * time.Millisecond
		step   = 64
	)
	// Otherwise their text would stay in the file's free pages.
	if err := t.eraseDeleted(); err != nil {
		return 0, err
	}
	for start := time.Now(); ; {
		if err := t.exec(`DELETE FROM receipts WHERE seq <= ? AND seq <= (SELECT min(seq) FROM receipts) + ?`, last, step); err != nil {
			return 0, err
		}
		var first int64
		err := t.row(`SELECT min(seq) FROM receipts`).Scan(&first)
		left = Span{first, last}.Count()
		if err != nil || left == 0 || time.Since(start) > moment {
			return left, err
		}
	}
}
