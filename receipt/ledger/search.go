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
	// DefaultLimit is how many receipts List returns when the filter sets none.
	DefaultLimit = 50

	// blockSize is how many receipts the blocks table sums up at a time. It is
	// part of the schema.
	blockSize = 1024
)

// Filter selects receipts. A zero field selects all.
type Filter struct {
	Host, Caller string
	// Text is looked for in the command, directory, reason and output,
	// whatever the case of its ASCII letters.
	Text   string
	Status receipt.Status
	// Since and Until bound the start of the run; both ends count.
	Since, Until time.Time
	// Before selects lower values of seq: pass the last one of a page to get
	// the next page.
	Before int64
	Limit  int
}

// Get returns the receipt of a run, or [ErrNotFound].
func (l *Ledger) Get(id string) (receipt.Signed, error) {
	e, err := scanEntry(l.row(selectEntries+`id = ?`, id))
	if errors.Is(err, sql.ErrNoRows) {
		return receipt.Signed{}, fmt.Errorf("receipt %q %w; a run has one only once it is over, and a call on many hosts has one for each host, under an id of its own", id, ErrNotFound)
	}
	if err != nil {
		return receipt.Signed{}, err
	}
	return l.open(e)
}

// List returns the receipts that f selects, newest first.
func (l *Ledger) List(f Filter) ([]receipt.Signed, error) {
	if f.Limit <= 0 {
		f.Limit = DefaultLimit
	}
	top, err := l.lastSeq()
	if err != nil {
		return nil, err
	}
	if f.Before > 0 {
		top = min(top, f.Before-1)
	}
	// Search the block that top lies in, then each earlier one that may match.
	found := []receipt.Signed{}
	for top > 0 {
		bottom := (top - 1) / blockSize * blockSize
		if found, err = l.searchBlock(found, f, bottom, top); err != nil || len(found) == f.Limit {
			break
		}
		err = l.row(`SELECT coalesce(max(last_seq), 0) FROM blocks
			WHERE last_seq <= :bottom AND latest >= :since AND earliest <= :until AND `+matchesNames,
			f.args(sql.Named("bottom", bottom))...).Scan(&top)
		if err != nil {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return found, nil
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

// searchBlock appends to found the matches above bottom, from top down.
func (l *Ledger) searchBlock(found []receipt.Signed, f Filter, bottom, top int64) ([]receipt.Signed, error) {
	const query = selectEntries + `seq > :bottom AND seq <= :top AND started_at BETWEEN :since AND :until AND ` + matchesNames + `
		AND (:text = '' OR body LIKE :sieve AND instr(lower(concat_ws(char(10),
			body ->> 'command', body ->> 'cwd', body ->> 'reason', body ->> 'stdout', body ->> 'stderr')), lower(:text)))
		ORDER BY seq DESC LIMIT :limit`
	args := f.args(sql.Named("bottom", bottom), sql.Named("top", top),
		sql.Named("text", f.Text), sql.Named("sieve", sieve(f.Text)), sql.Named("limit", f.Limit-len(found)))
	err := l.each(query, args, func(row scanner) error {
		e, err := scanEntry(row)
		if err != nil {
			return err
		}
		s, err := l.open(e)
		found = append(found, s)
		return err
	})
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

func (l *Ledger) lastSeq() (seq int64, err error) {
	err = l.row(`SELECT coalesce(max(seq), 0) FROM receipts`).Scan(&seq)
	return seq, err
}

// entry is a row of the receipts table that has not been checked yet.
type entry struct {
	seq, startedAt           int64
	id, host, caller, status string
	body                     []byte
}

const selectEntries = `SELECT seq, id, host, caller, status, CAST(started_at AS INTEGER), body FROM receipts WHERE `

func scanEntry(row scanner) (e entry, err error) {
	err = row.Scan(&e.seq, &e.id, &e.host, &e.caller, &e.status, &e.startedAt, &e.body)
	return e, err
}

// open is the only way from a row to a receipt. It checks the signature, and
// that the row is where and what its receipt says.
func (l *Ledger) open(e entry) (receipt.Signed, error) {
	s, err := l.Keys().Open(e.body)
	switch {
	case err != nil:
		err = l.broken(e.seq, "(id %.40q) was edited: %v", e.id, err)
	case s.Seq != e.seq:
		err = l.broken(min(e.seq, s.Seq), "is out of order: the one stored as %d was signed as %d", e.seq, s.Seq)
	case s.SharingRedacted:
		err = l.broken(e.seq, "(id %.40q) was replaced by its redacted copy", e.id)
	case s.ID != e.id || s.Host != e.host || s.Caller != e.caller || string(s.Status) != e.status || s.StartedAt.UnixMicro() != e.startedAt:
		err = l.broken(e.seq, "(id %q) was edited: the columns beside it differ from what was signed", s.ID)
	}
	if err != nil {
		return receipt.Signed{}, err
	}
	return s, nil
}
