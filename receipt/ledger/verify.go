package ledger

import (
	"bufio"
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"sync"

	"termgate/receipt"
)

// BrokenError names the first place at which a chain is not as it was signed.
type BrokenError struct {
	Path    string
	Seq     int64
	Problem string
}

func (e *BrokenError) Error() string {
	return fmt.Sprintf("%s: receipt %d %s", e.Path, e.Seq, e.Problem)
}

func (l *Ledger) broken(seq int64, format string, args ...any) error {
	return &BrokenError{Path: l.path, Seq: seq, Problem: fmt.Sprintf(format, args...)}
}

// Report is the outcome of a verification that found nothing wrong.
type Report struct {
	Count int64  `json:"count"`
	Head  string `json:"head"` // signed, one line; to be saved somewhere else
}

// Verify checks every signature and link of the chain, and the file that holds
// it. With a head from an earlier report, it also checks that the chain still
// leads through that head, which reveals a cut tail. A fault in the chain is a
// [*BrokenError]. progress may be nil.
func (l *Ledger) Verify(savedHead string, progress func(done, total int64)) (Report, error) {
	var saved, head receipt.Head
	total, err := l.lastSeq()
	if err == nil && savedHead != "" {
		saved, err = l.Keys().OpenHead(savedHead)
	}
	if err != nil {
		return Report{}, err
	}
	err = l.walk(total, func(s receipt.Signed) error {
		if s.Seq != head.Seq+1 {
			return l.broken(head.Seq+1, "is missing: the next one present is %d", s.Seq)
		}
		if s.Prev != head.Hash {
			return l.broken(s.Seq, "(id %q) does not follow the receipt before it: one of the two is from another history", s.ID)
		}
		head = receipt.Head{Seq: s.Seq, Hash: s.Hash()}
		if head.Seq == saved.Seq && head != saved {
			return l.broken(s.Seq, "(id %q) is not the one in the saved head: the chain was cut and written anew", s.ID)
		}
		if progress != nil && (s.Seq%pageRows == 0 || s.Seq == total) {
			progress(s.Seq, total)
		}
		return nil
	})
	if err != nil {
		return Report{}, err
	}
	if head.Seq < saved.Seq {
		return Report{}, l.broken(head.Seq+1, "is missing: the chain ends at %d, but the saved head is at %d", head.Seq, saved.Seq)
	}
	if err := errors.Join(l.checkBlocks(total), checkPages(l.path, l.row(`PRAGMA integrity_check(1)`))); err != nil {
		return Report{}, err
	}
	if err := l.flush(); err != nil {
		return Report{}, err
	}
	return Report{Count: head.Seq, Head: l.Keys().SignHead(head)}, nil
}

// checkBlocks finds a receipt that an edit to the blocks table hides from List.
func (l *Ledger) checkBlocks(total int64) error {
	var seq int64
	err := l.row(`SELECT seq FROM receipts r WHERE seq <= ?1 / ?2 * ?2 AND NOT EXISTS (
		SELECT 1 FROM blocks b
		WHERE (b.last_seq, b.host, b.caller, b.status) = ((r.seq + ?2 - 1) / ?2 * ?2, r.host, r.caller, r.status)
		AND r.started_at BETWEEN b.earliest AND b.latest) LIMIT 1`, total, blockSize).Scan(&seq)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil
	case err != nil:
		return err
	default:
		return l.broken(seq, "is hidden from searches: the blocks table was edited")
	}
}

// flush syncs the log, so that no power cut takes back a receipt that a signed
// head vouches for.
func (l *Ledger) flush() error {
	return l.read(func(*sql.DB) error {
		if l.db.readOnly() {
			return nil
		}
		return l.db.log.Sync()
	})
}

// Export writes every receipt to w as JSON Lines, oldest first. It stops with a
// [*BrokenError] at one that was edited.
func (l *Ledger) Export(w io.Writer) error {
	total, err := l.lastSeq()
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	err = l.walk(total, func(s receipt.Signed) error {
		_, err := out.Write(append(s.JSON, '\n'))
		return err
	})
	return cmp.Or(err, out.Flush())
}

// A page ends at whichever of these it reaches first.
const (
	pageRows  = 256
	pageBytes = 1 << 20
)

// walk checks the receipts up to last and visits them in order. It reads a page
// at a time, so that memory stays flat and a slow visitor holds no snapshot,
// which would keep the log of every other process growing.
func (l *Ledger) walk(last int64, visit func(receipt.Signed) error) error {
	for from := int64(math.MinInt64); ; {
		page, err := l.readPage(from, last)
		if err != nil || len(page) == 0 {
			return err
		}
		opened, errs := l.openAll(page)
		for i, s := range opened {
			if errs[i] != nil {
				return errs[i]
			}
			if err := visit(s); err != nil {
				return err
			}
		}
		from = page[len(page)-1].seq + 1
	}
}

var errPageFull = errors.New("the page is full")

func (l *Ledger) readPage(from, last int64) (page []entry, err error) {
	size := 0
	err = l.each(selectEntries+`seq BETWEEN ? AND ? ORDER BY seq`, []any{from, last}, func(row scanner) error {
		e, err := scanEntry(row)
		page, size = append(page, e), size+len(e.body)
		if err == nil && (len(page) == pageRows || size >= pageBytes) {
			return errPageFull
		}
		return err
	})
	if errors.Is(err, errPageFull) {
		return page, nil
	}
	return page, err
}

// openAll opens a page on all processors: Ed25519 is most of a walk's cost.
func (l *Ledger) openAll(page []entry) ([]receipt.Signed, []error) {
	opened, errs := make([]receipt.Signed, len(page)), make([]error, len(page))
	workers := min(runtime.GOMAXPROCS(0), len(page))
	var wg sync.WaitGroup
	for first := range workers {
		wg.Go(func() {
			for i := first; i < len(page); i += workers {
				opened[i], errs[i] = l.open(page[i])
			}
		})
	}
	wg.Wait()
	return opened, errs
}
