package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"termgate/receipt"
)

// openRun is a run of this process that has no receipt yet. It is kept in memory
// too, so that it can be recorded again if the ledger is replaced.
type openRun struct {
	draft  receipt.Receipt
	awaits string // the request that it waits for; empty once it has started
	handle *Handle
}

// A Start is a run that is about to start.
type Start struct {
	Draft  *receipt.Receipt
	Handle *Handle // nil unless the run can outlive this process
}

// Begin records a start; if it fails, the run must not start. The record survives
// the death of the process, and with sync also that of the machine.
func (l *Ledger) Begin(s Start, sync bool) error {
	return l.write(sync, func(t *tx) error { return l.begin(t, &openRun{draft: *s.Draft, handle: s.Handle}) })
}

// begin records the start of a run that waits for no request. It may be reserved.
func (l *Ledger) begin(t *tx, run *openRun) error {
	if l.awaits(run.draft.ID) == itsTurn {
		if err := t.exec(`DELETE FROM runs WHERE id = ?`, run.draft.ID); err != nil {
			return err
		}
	}
	return l.insertRun(t, run)
}

// awaits returns what a run of this process waits for, if anything.
func (l *Ledger) awaits(id string) string {
	if run := l.running[id]; run != nil {
		return run.awaits
	}
	return ""
}

// itsTurn is what a reserved run awaits if it needs no approval.
const itsTurn = "its turn"

// Reserve records runs that will start later, by Begin or Claim, or end without.
// If this process dies first, each draft becomes a receipt as it is. Those that
// have a receipt by now are left out.
func (l *Ledger) Reserve(drafts []receipt.Receipt) error {
	return l.write(false, func(t *tx) error {
		for _, draft := range drafts {
			if err := t.exec(`DELETE FROM runs WHERE id = ?`, draft.ID); err != nil {
				return err
			}
			if err := l.restoreRun(t, &openRun{draft: draft, awaits: cmp.Or(l.awaits(draft.ID), itsTurn)}); err != nil {
				return err
			}
		}
		return nil
	})
}

// restoreRun is insertRun for a run that may be recorded already, and is then left so.
func (l *Ledger) restoreRun(t *tx, run *openRun) error {
	var recorded bool
	err := t.row(`SELECT EXISTS (SELECT 1 FROM receipts WHERE id = ?1) OR EXISTS (SELECT 1 FROM runs WHERE id = ?1)`, run.draft.ID).Scan(&recorded)
	if err != nil || recorded {
		return err
	}
	return l.insertRun(t, run)
}

func (l *Ledger) insertRun(t *tx, run *openRun) error {
	id := run.draft.ID
	if id == "" {
		return errors.New("a run needs an id")
	}
	if l.owner.isGuest() {
		return errGuest
	}
	run.draft.Gateway = cmp.Or(run.draft.Gateway, machineName())
	text, err := encode(&run.draft)
	if err != nil {
		return err
	}
	var awaits any // NULL once it has started
	if run.awaits != "" {
		awaits = run.awaits
	}
	err = t.mustChange(fmt.Errorf("run %s is %w", id, ErrRecorded), `INSERT INTO runs (id, owner, awaits, draft)
		SELECT ?1, ?2, ?3, ?4 WHERE NOT EXISTS (SELECT 1 FROM receipts WHERE id = ?1) ON CONFLICT DO NOTHING`, id, l.owner.name, awaits, text)
	if err != nil {
		return err
	}
	t.afterCommit = append(t.afterCommit, func() { l.running[id] = run })
	if run.handle == nil {
		return nil
	}
	return t.storeHandle(id, run.handle)
}

// machineName is the gateway of a receipt that names none.
var machineName = sync.OnceValue(func() string {
	name, _ := os.Hostname() // The field is optional.
	return name
})

// Finish signs r and appends it to the chain, whether or not Begin or Ask has
// seen it. It sets the version, seq, prev and signature, and any time or gateway
// that is missing. A second call for one id fails with [ErrRecorded]. After any
// other error r is unchanged and the call may be repeated.
func (l *Ledger) Finish(r *receipt.Receipt) error {
	if r.ID == "" || !r.Status.Final() {
		return fmt.Errorf("a receipt needs an id and a final status, not %q and %q", r.ID, r.Status)
	}
	var signed receipt.Signed
	err := l.write(false, func(t *tx) (err error) {
		signed, err = l.append(t, *r)
		return err
	})
	if err == nil {
		*r = signed.Receipt
	}
	return err
}

// append makes r the next receipt of the chain, which closes its run.
func (l *Ledger) append(t *tx, r receipt.Receipt) (receipt.Signed, error) {
	r.Gateway = cmp.Or(r.Gateway, machineName())
	r.Seq, r.Prev = t.head.Seq+1, t.head.Hash
	if r.FinishedAt.IsZero() {
		r.FinishedAt = time.Now()
	}
	if r.StartedAt.IsZero() {
		r.StartedAt = r.FinishedAt
	}
	r.Host, r.Caller = asJSON(r.Host), asJSON(r.Caller)
	s, err := l.Keys().Sign(r)
	if err != nil {
		return s, err
	}
	err = t.mustChange(fmt.Errorf("the receipt of run %s is %w", s.ID, ErrRecorded),
		`INSERT INTO receipts (seq, id, host, caller, status, started_at, body) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		s.Seq, s.ID, s.Host, s.Caller, string(s.Status), s.StartedAt.UnixMicro(), string(s.JSON))
	if err != nil {
		return s, err
	}
	t.head = receipt.Head{Seq: s.Seq, Hash: s.Hash()}
	t.afterCommit = append(t.afterCommit, func() { delete(l.running, r.ID) })
	if s.Seq%blockSize == 0 {
		err = t.summariseBlock(s.Seq)
	}
	return s, err
}

// asJSON returns s as it reads back from a receipt, where each byte that is not
// UTF-8 has become U+FFFD, so that a column agrees with the body beside it.
func asJSON(s string) string { return string([]rune(s)) }

func encode(v any) (string, error) {
	data, err := json.Marshal(v, jsontext.AllowInvalidUTF8(true), json.OmitZeroStructFields(true))
	return string(data), err
}
