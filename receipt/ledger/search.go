package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"termgate/receipt"
)

const (
	// DefaultLimit is how many receipts a search returns when the filter sets none.
	DefaultLimit = 50

	// blockSize is how many receipts the blocks table sums up at a time. It is
	// part of the schema.
	blockSize = 1024

	// A search looks at the clock after each step, and stops once searchTime is up.
	searchStep = blockSize / 8
	searchTime = time.Second

	// searchBytes ends a page of large receipts, whose checking and sending take time too.
	searchBytes = 16 << 20
)

// Filter selects receipts. A zero field selects all.
type Filter struct {
	Host, Caller string
	// Text is looked for in the command, directory, intent, input, diff, reason,
	// output, id and parent's id, whatever the case of its ASCII letters.
	Text   string
	Status receipt.Status
	// Since and Until bound the start of the run; both ends count.
	Since, Until time.Time
	// Before selects lower values of seq: see [Page.Next].
	Before int64
	Limit  int
	// Shows, if set, narrows the search further.
	Shows func(caller, host string) bool
}

// Page is what a search found, newest first.
type Page struct {
	Receipts []receipt.Signed `json:"receipts"`
	// Flagged are the rows that the filter selects, but that fail their check.
	Flagged []*BrokenError `json:"flagged,omitempty"`
	// Next is the Before that goes on with the search, or 0 at the end.
	Next int64 `json:"next,omitempty"`
}

// Search returns the receipts that f selects, until the page is full or it has
// looked for a second.
func (l *Ledger) Search(f Filter) (Page, error) {
	return l.search(f, time.Now().Add(searchTime), searchBytes)
}

func (l *Ledger) search(f Filter, deadline time.Time, room int) (Page, error) {
	if f.Limit <= 0 {
		f.Limit = DefaultLimit
	}
	page := Page{Receipts: []receipt.Signed{}}
	span, err := l.Span()
	if err != nil {
		return page, err
	}
	span.First = max(span.First, 1)
	if f.Before > 0 {
		span.Last = min(span.Last, f.Before-1)
	}
	for span.Count() > 0 {
		step := Span{(span.Last-1)/searchStep*searchStep + 1, span.Last}
		found, err := l.matches(f, step, f.Limit-page.size(), room)
		if err != nil {
			return page, err
		}
		opened, faults := l.openAll(found)
		for i, s := range opened {
			room -= len(found[i].body)
			if faults[i] != nil {
				page.Flagged = append(page.Flagged, faults[i])
			} else {
				page.Receipts = append(page.Receipts, s)
			}
		}
		if page.size() == f.Limit || room <= 0 {
			span.Last = found[len(found)-1].seq - 1
			break
		}
		span.Last, err = l.skipBlocks(f, step.First-1)
		if err != nil {
			return page, err
		}
		if time.Now().After(deadline) {
			break
		}
	}
	if span.Count() > 0 {
		page.Next = span.Last + 1
	}
	return page, nil
}

func (p Page) size() int { return len(p.Receipts) + len(p.Flagged) }

// skipBlocks returns seq or, if that ends a block, the last place up to it that
// may hold a match. Rows beyond the last full block always may.
func (l *Ledger) skipBlocks(f Filter, seq int64) (int64, error) {
	if seq%blockSize != 0 {
		return seq, nil
	}
	err := l.row(`SELECT coalesce(
		(SELECT max(seq) FROM receipts WHERE seq <= :seq AND seq > (SELECT coalesce(max(last_seq), 0) FROM blocks)),
		(SELECT max(last_seq) FROM blocks WHERE last_seq <= :seq AND latest >= :since AND earliest <= :until AND `+matchesNames+`), 0)`,
		f.args(sql.Named("seq", seq))...).Scan(&seq)
	return seq, err
}

const matchesNames = `(:host = '' OR host = :host) AND (:caller = '' OR caller = :caller) AND (:status = '' OR status = :status)`

func (f Filter) args(more ...any) []any {
	since, until := int64(math.MinInt64), int64(math.MaxInt64)
	if !f.Since.IsZero() {
		since = f.Since.UnixMicro()
	}
	if !f.Until.IsZero() {
		until = f.Until.UnixMicro()
	}
	return append(more, sql.Named("host", f.Host), sql.Named("caller", f.Caller), sql.Named("status", string(f.Status)),
		sql.Named("since", since), sql.Named("until", until))
}

// matches returns at most limit rows of span that f selects, from the last down,
// and stops once they fill room. A body that is no longer JSON counts as a match, so that it gets flagged.
func (l *Ledger) matches(f Filter, span Span, limit, room int) ([]entry, error) {
	const query = selectEntries + `seq BETWEEN :first AND :last AND CAST(started_at AS INTEGER) BETWEEN :since AND :until AND ` + matchesNames + `
		AND (:text = '' OR body LIKE :sieve AND iif(json_valid(body), instr(lower(concat_ws(char(10),
			body ->> 'id', body ->> 'parent_id', body ->> 'command', body ->> 'cwd', body ->> 'intent', body ->> 'stdin', body ->> 'diff',
			body ->> 'reason', body ->> 'stdout', body ->> 'stderr')), lower(:text)), TRUE))
		ORDER BY seq DESC`
	args := f.args(sql.Named("first", span.First), sql.Named("last", span.Last),
		sql.Named("text", f.Text), sql.Named("sieve", sieve(f.Text)))
	var found []entry
	err := l.each(query, args, func(row scanner) error {
		e, err := scanEntry(row)
		if err == nil && f.Shows != nil && !f.Shows(e.caller, e.host) {
			return nil
		}
		found, room = append(found, e), room-len(e.body)
		if err == nil && (room <= 0 || len(found) == limit) {
			return errPageFull
		}
		return err
	})
	if errors.Is(err, errPageFull) {
		return found, nil
	}
	return found, err
}

// sieve returns a LIKE pattern for every body that may hold text, which spares
// parsing the others: the longest piece of text that JSON spells as it is.
func sieve(text string) string {
	longest := ""
	for piece := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < ' ' || strings.ContainsRune(`"\%`, r) }) {
		if len(piece) > len(longest) {
			longest = piece
		}
	}
	return fmt.Sprintf("%%%.64s%%", longest)
}

// summariseBlock fills the blocks table for the block that ends at lastSeq.
func (t *tx) summariseBlock(lastSeq int64) error {
	return t.exec(`INSERT OR REPLACE INTO blocks
		SELECT ?1, host, caller, status, min(started_at), max(started_at) FROM receipts
		WHERE seq > ?2 AND seq <= ?1 GROUP BY host, caller, status`, lastSeq, lastSeq-blockSize)
}
