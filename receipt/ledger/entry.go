package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"termgate/receipt"
)

// BrokenError names a place at which a chain is not as it was signed.
type BrokenError struct {
	Path    string `json:"-"`
	Seq     int64  `json:"seq"`
	Problem string `json:"problem"`
}

func (e *BrokenError) Error() string {
	return fmt.Sprintf("%s: receipt %d %s", e.Path, e.Seq, e.Problem)
}

func (l *Ledger) broken(seq int64, format string, args ...any) *BrokenError {
	return &BrokenError{Path: l.name, Seq: seq, Problem: fmt.Sprintf(format, args...)}
}

func (l *Ledger) unreadable(what string) error {
	return fmt.Errorf("the ledger %s is %w (%s is unreadable); restore it from a backup", l.name, ErrDamaged, what)
}

// entry is a row of the receipts table that has not been checked yet.
type entry struct {
	seq, startedAt           int64
	id, host, caller, status string
	body                     []byte
}

const selectEntries = `SELECT seq, id, host, caller, status, CAST(started_at AS BIGINT), body FROM receipts WHERE `

func scanEntry(row scanner) (e entry, err error) {
	err = row.Scan(&e.seq, &e.id, &e.host, &e.caller, &e.status, &e.startedAt, &e.body)
	return e, err
}

// open is the only way from a row to a receipt. It checks the signature, and
// that the row is where and what its receipt says.
func (l *Ledger) open(e entry) (receipt.Signed, *BrokenError) {
	s, err := l.Keys().Open(e.body)
	var broken *BrokenError
	switch {
	case err != nil:
		broken = l.broken(e.seq, "(id %.40q) was edited: %v", e.id, err)
	case s.Seq != e.seq:
		broken = l.broken(min(e.seq, s.Seq), "is out of order: the one stored as %d was signed as %d", e.seq, s.Seq)
	case s.SharingRedacted:
		broken = l.broken(e.seq, "(id %.40q) was replaced by its redacted copy", e.id)
	case s.ID != e.id || s.Host != e.host || s.Caller != e.caller || string(s.Status) != e.status || s.StartedAt.UnixMicro() != e.startedAt:
		broken = l.broken(e.seq, "(id %q) was edited: the columns beside it differ from what was signed", s.ID)
	default:
		return s, nil
	}
	return receipt.Signed{}, broken
}

// Get returns the receipt of a run, or [ErrNotFound].
func (l *Ledger) Get(id string) (receipt.Signed, error) {
	s, err := l.openRow(l.row(selectEntries+`id = ?`, id))
	if errors.Is(err, sql.ErrNoRows) {
		return s, fmt.Errorf("receipt %q %w; a run has one only once it is over, and a call on many hosts has one for each host, under an id of its own", id, ErrNotFound)
	}
	return s, err
}

// at returns the receipt at a place in the chain.
func (l *Ledger) at(seq int64) (receipt.Signed, error) {
	s, err := l.openRow(l.row(selectEntries+`seq = ?`, seq))
	if errors.Is(err, sql.ErrNoRows) {
		return s, l.broken(seq, "is missing")
	}
	return s, err
}

func (l *Ledger) openRow(row scanner) (receipt.Signed, error) {
	e, err := scanEntry(row)
	if err != nil {
		return receipt.Signed{}, err
	}
	s, broken := l.open(e)
	if broken != nil {
		return s, broken
	}
	return s, nil
}

// A page ends at whichever of these it reaches first.
const (
	pageRows  = 256
	pageBytes = 1 << 20
)

// walk checks the receipts of a span and visits them in order, each as a receipt
// or as a fault. It reads a page at a time, so that memory stays flat and a slow
// visitor holds no snapshot, which would keep the log of every process growing.
func (l *Ledger) walk(span Span, visit func(receipt.Signed, *BrokenError) error) error {
	for {
		page, err := l.readPage(span.First, span.Last)
		if err != nil || len(page) == 0 {
			return err
		}
		opened, faults := l.openAll(page)
		for i, s := range opened {
			if err := visit(s, faults[i]); err != nil {
				return err
			}
		}
		last := page[len(page)-1].seq
		if last == span.Last {
			return nil
		}
		span.First = last + 1
	}
}

func (l *Ledger) readPage(from, last int64) (page []entry, err error) {
	size := 0
	err = l.each(selectEntries+`seq BETWEEN ? AND ? ORDER BY seq LIMIT ?`, []any{from, last, pageRows}, func(row scanner) error {
		e, err := scanEntry(row)
		page, size = append(page, e), size+len(e.body)
		if err == nil && size >= pageBytes {
			return errEnough
		}
		return err
	})
	return page, err
}

// openAll opens a page on all processors: Ed25519 is most of a walk's cost.
func (l *Ledger) openAll(page []entry) ([]receipt.Signed, []*BrokenError) {
	opened, faults := make([]receipt.Signed, len(page)), make([]*BrokenError, len(page))
	workers := min(runtime.GOMAXPROCS(0), len(page))
	var wg sync.WaitGroup
	for first := range workers {
		wg.Go(func() {
			for i := first; i < len(page); i += workers {
				opened[i], faults[i] = l.open(page[i])
			}
		})
	}
	wg.Wait()
	return opened, faults
}
