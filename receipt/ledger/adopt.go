package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"termgate/receipt"
)

// adoptable selects the runs that have started and can still be found. Its one
// parameter is the time.
const adoptable = `awaits IS NULL AND id IN (SELECT id FROM handles WHERE expires_at > ?)`

// A Handle is what another process needs to take a run over. Should the run's own
// process die, it waits for one of Scope to adopt it, until the given time.
type Handle struct {
	Scope string
	Until time.Time
	Body  []byte
}

// Amend replaces the handle of a run that this process has started or adopted.
func (l *Ledger) Amend(id string, h *Handle) error {
	return l.write(false, func(t *tx) error {
		run := l.running[id]
		if run == nil {
			return fmt.Errorf("run %s %w among those of this process", id, ErrNotFound)
		}
		t.afterCommit = append(t.afterCommit, func() { run.handle = h })
		return t.storeHandle(id, h)
	})
}

func (t *tx) storeHandle(id string, h *Handle) error {
	return t.exec(`INSERT INTO handles (id, scope, expires_at, body) VALUES (?, ?, ?, ?)
		ON CONFLICT (id) DO UPDATE SET scope = excluded.scope, expires_at = excluded.expires_at, body = excluded.body`,
		id, h.Scope, h.Until.UnixMicro(), string(h.Body))
}

// An Orphan is a protected run whose process has ended.
type Orphan struct {
	Draft  receipt.Receipt
	Handle Handle
	owner  string
}

// Adopt makes this process the owner of the orphans of a scope, and returns
// them. Each goes to one process only, which owes its receipt from then on.
// serves, if set, says whose runs this process wants.
func (l *Ledger) Adopt(scope string, serves func(caller string) bool) ([]Orphan, error) {
	l.adopting.Lock()
	defer l.adopting.Unlock()
	found, err := l.orphans(scope)
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(o Orphan) bool { return serves != nil && !serves(o.Draft.Caller) })
	for _, o := range l.unsure[scope] {
		if !slices.ContainsFunc(found, func(other Orphan) bool { return other.Draft.ID == o.Draft.ID }) {
			found = append(found, o)
		}
	}
	if len(found) == 0 {
		return nil, nil
	}
	var taken []Orphan
	err = l.write(true, func(t *tx) error {
		taken = nil
		for _, o := range found {
			won, err := t.changes(`UPDATE runs SET owner = ?1 WHERE id = ?2 AND owner IN (?1, ?3)`, l.owner.name, o.Draft.ID, o.owner)
			if err != nil {
				return err
			}
			if won {
				taken = append(taken, o)
				t.afterCommit = append(t.afterCommit, func() { l.running[o.Draft.ID] = &openRun{draft: o.Draft, handle: &o.Handle} })
			}
		}
		return nil
	})
	if err != nil {
		l.unsure[scope] = found
		return nil, err
	}
	delete(l.unsure, scope)
	return taken, nil
}

func (l *Ledger) orphans(scope string) (found []Orphan, err error) {
	const inScope = ` FROM runs JOIN handles USING (id) WHERE awaits IS NULL AND expires_at > ? AND scope = ?`
	now := time.Now().UnixMicro()
	owners, err := l.column(`SELECT DISTINCT owner`+inScope, now, scope)
	if err != nil {
		return nil, err
	}
	for _, owner := range slices.DeleteFunc(owners, l.store.alive) {
		err := l.each(`SELECT id, draft, body, expires_at`+inScope+` AND owner = ? ORDER BY id`, []any{now, scope, owner}, func(row scanner) error {
			var id string
			var draft []byte
			var until int64
			o := Orphan{owner: owner}
			err := row.Scan(&id, &draft, &o.Handle.Body, &until)
			o.Handle.Scope, o.Handle.Until = scope, time.UnixMicro(until)
			_ = json.Unmarshal(draft, &o.Draft) // a damaged one still gets its receipt
			o.Draft.ID = id
			found = append(found, o)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Running returns the draft of a run that has an id, or that as its parent's. It
// is one that has started or waits for its turn, in another process, and has no receipt yet.
func (l *Ledger) Running(id string) (receipt.Receipt, error) {
	drafts, err := l.column(`SELECT draft FROM runs WHERE owner <> ? AND (awaits IS NULL OR awaits = ?)`, l.owner.name, itsTurn)
	for _, text := range drafts {
		var draft receipt.Receipt
		if strings.Contains(text, id) && json.Unmarshal([]byte(text), &draft) == nil && id != "" && (draft.ID == id || draft.ParentID == id) {
			return draft, nil
		}
	}
	return receipt.Receipt{}, cmp.Or(err, ErrNotFound)
}
