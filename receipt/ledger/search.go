package ledger

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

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
	names, args := f.names(seq)
	err := l.row(`SELECT coalesce(
		(SELECT max(seq) FROM receipts WHERE seq <= ?3 AND seq > (SELECT coalesce(max(last_seq), 0) FROM blocks)),
		(SELECT max(last_seq) FROM blocks WHERE last_seq <= ?3 AND latest >= ?1 AND earliest <= ?2`+names+`), 0)`, args...).Scan(&seq)
	return seq, err
}

// names returns the conditions on the host, caller and status. The arguments are
// the two ends of f's time, then more, then those of the conditions.
func (f Filter) names(more ...any) (conditions string, args []any) {
	since, until := int64(math.MinInt64), int64(math.MaxInt64)
	if !f.Since.IsZero() {
		since = f.Since.UnixMicro()
	}
	if !f.Until.IsZero() {
		until = f.Until.UnixMicro()
	}
	args = append([]any{since, until}, more...)
	for _, name := range [][2]string{{"host", f.Host}, {"caller", f.Caller}, {"status", string(f.Status)}} {
		if name[1] != "" {
			args = append(args, name[1])
			conditions += fmt.Sprintf(` AND %s = ?%d`, name[0], len(args))
		}
	}
	return conditions, args
}

// matches returns at most limit rows of span that f selects, from the last down,
// and stops once they fill room.
func (l *Ledger) matches(f Filter, span Span, limit, room int) ([]entry, error) {
	conditions, args := f.names(span.First, span.Last)
	if f.Text != "" {
		args = append(args, sieve(f.Text))
		conditions += ` AND ` + l.store.like("body", fmt.Sprint("?", len(args)))
	}
	query := selectEntries + `seq BETWEEN ?3 AND ?4 AND CAST(started_at AS BIGINT) BETWEEN ?1 AND ?2` + conditions + ` ORDER BY seq DESC`
	var found []entry
	err := l.each(query, args, func(row scanner) error {
		e, err := scanEntry(row)
		if err != nil || f.Shows != nil && !f.Shows(e.caller, e.host) || f.Text != "" && !mentions(e.body, f.Text) {
			return err
		}
		found, room = append(found, e), room-len(e.body)
		if room <= 0 || len(found) == limit {
			return errEnough
		}
		return nil
	})
	return found, err
}

// mentions reports whether a receipt has text where [Filter.Text] looks. A body
// that is no longer JSON counts as a match, so that it gets flagged.
func mentions(body []byte, text string) bool {
	var r receipt.Receipt
	if json.Unmarshal(body, &r) != nil {
		return true
	}
	searched := strings.Join([]string{r.ID, r.ParentID, r.Command, r.Cwd, r.Intent, r.Stdin, r.Diff, r.Reason, r.Stdout, r.Stderr}, "\n")
	return strings.Contains(strings.ToLower(searched), strings.ToLower(text))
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
	if err := t.exec(`DELETE FROM blocks WHERE last_seq = ?`, lastSeq); err != nil { // the chain may have been cut
		return err
	}
	return t.exec(`INSERT INTO blocks
		SELECT ?1, host, caller, status, min(started_at), max(started_at) FROM receipts
		WHERE seq > ?2 AND seq <= ?1 GROUP BY host, caller, status`, lastSeq, lastSeq-blockSize)
}
