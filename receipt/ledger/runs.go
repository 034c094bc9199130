package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"termgate/receipt"
)

// Begin records that the run in draft is about to start; if it fails, the run
// must not. The record survives the death of the process, and with sync also
// that of the machine.
func (l *Ledger) Begin(draft *receipt.Receipt, sync bool) error {
	text, err := encode(draft)
	if err != nil {
		return err
	}
	return l.writeSingle(sync, func(t *tx) error { return l.addRun(t, draft.ID, text, sql.NullString{}) })
}

func (l *Ledger) addRun(t *tx, id, draft string, awaits sql.NullString) error {
	if id == "" {
		return errors.New("a run needs an id")
	}
	added, err := t.changes(`INSERT OR IGNORE INTO runs (id, owner, awaits, draft)
		SELECT ?1, ?2, ?3, ?4 WHERE NOT EXISTS (SELECT 1 FROM receipts WHERE id = ?1)`, id, l.owner.name, awaits, draft)
	if err == nil && !added {
		return fmt.Errorf("run %s is %w", id, ErrRecorded)
	}
	return err
}

// Finish signs r and appends it to the chain, whether or not Begin or Ask has
// seen it. It sets the version, seq, prev and signature, and any time that is
// zero. A second call for one id fails with [ErrRecorded]. After any other
// error r is unchanged and the call may be repeated.
func (l *Ledger) Finish(r *receipt.Receipt) error {
	if r.ID == "" || !r.Status.Final() {
		return fmt.Errorf("a receipt needs an id and a final status, not %q and %q", r.ID, r.Status)
	}
	var signed receipt.Signed
	err := l.writeSingle(false, func(t *tx) (err error) {
		signed, err = l.append(t, *r)
		return err
	})
	if err == nil {
		*r = signed.Receipt
	}
	return err
}

// append makes r the next receipt of the chain, which closes its run.
//
// Without the lock, it counts on this process having written the last receipt.
// If another has done so since, the seq is taken and nothing is inserted.
func (l *Ledger) append(t *tx, r receipt.Receipt) (receipt.Signed, error) {
	if t.locked {
		if err := t.refreshHead(); err != nil {
			return receipt.Signed{}, err
		}
	}
	endsBlock := (t.head.Seq+1)%blockSize == 0
	if !t.locked && (t.head.Seq == 0 || endsBlock) {
		return receipt.Signed{}, errUnlocked
	}
	r.Seq, r.Prev = t.head.Seq+1, t.head.Hash
	if r.FinishedAt.IsZero() {
		r.FinishedAt = time.Now()
	}
	if r.StartedAt.IsZero() {
		r.StartedAt = r.FinishedAt
	}
	r.Host, r.Caller = asJSON(r.Host), asJSON(r.Caller)
	s, err := l.keys.Sign(r)
	if err != nil {
		return s, err
	}
	added, err := t.changes(`INSERT OR IGNORE INTO receipts (seq, id, host, caller, status, started_at, body) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		s.Seq, s.ID, s.Host, s.Caller, string(s.Status), s.StartedAt.UnixMicro(), string(s.JSON))
	switch {
	case err != nil:
		return s, err
	case !added && !t.locked:
		return s, errUnlocked
	case !added:
		return s, fmt.Errorf("the receipt of run %s is %w", s.ID, ErrRecorded)
	}
	t.head = receipt.Head{Seq: s.Seq, Hash: s.Hash()}
	if endsBlock {
		err = t.summariseBlock(s.Seq)
	}
	return s, err
}

// refreshHead catches up with other processes. The last receipt is only read
// and hashed if it is not the one that this process appended.
func (t *tx) refreshHead() error {
	var seq int64
	var body []byte
	err := t.row(`SELECT seq, CASE WHEN seq <> ? THEN body END FROM receipts ORDER BY seq DESC LIMIT 1`, t.head.Seq).Scan(&seq, &body)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		t.head = receipt.Head{}
	case err != nil:
		return err
	case seq != t.head.Seq:
		t.head = receipt.Head{Seq: seq, Hash: receipt.Hash(body)}
	}
	return nil
}

// asJSON returns s as it reads back from a receipt, where each byte that is not
// UTF-8 has become U+FFFD, so that a column agrees with the body beside it.
func asJSON(s string) string { return string([]rune(s)) }

func encode(v any) (string, error) {
	data, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true), json.OmitZeroStructFields(true))
	return string(data), err
}
