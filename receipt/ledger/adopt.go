package ledger

import (
	"database/sql"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"termgate/receipt"
)

// adoptable selects the runs that have started and can still be found. Its one
// parameter is the time.
const adoptable = `awaits IS NULL AND id IN (SELECT id FROM handles WHERE expires_at > ?)`

// Protect stores, or replaces, what another process needs to take a run over. It
// comes before the run's start, whose commit takes it to the disk. Should this
// process die, the run waits for one of scope to adopt it, until the given time.
func (l *Ledger) Protect(id, scope string, until time.Time, handle []byte) error {
	return l.write(false, func(t *tx) error {
		return t.exec(`INSERT OR REPLACE INTO handles (id, scope, expires_at, body) VALUES (?, ?, ?, ?)`, id, scope, until.UnixMicro(), string(handle))
	})
}

// An Orphan is a protected run whose process has ended.
type Orphan struct {
	Draft  receipt.Receipt
	Handle []byte
}

// Adopt makes this process the owner of the orphans of a scope, and returns
// them. Each goes to one process only, which owes its receipt from then on.
func (l *Ledger) Adopt(scope string) ([]Orphan, error) {
	const inScope = adoptable + ` AND id IN (SELECT id FROM handles WHERE scope = ?)`
	now := time.Now().UnixMicro()
	owners, err := l.column(`SELECT DISTINCT owner FROM runs WHERE `+inScope, now, scope)
	if err != nil {
		return nil, err
	}
	var orphans []Orphan
	for _, owner := range owners {
		if l.owner.alive(owner) {
			continue
		}
		var taken []Orphan
		err := l.write(false, func(t *tx) error {
			for taken = nil; ; {
				orphan, err := l.takeOver(t, `owner = ? AND `+inScope, owner, now, scope)
				if errors.Is(err, sql.ErrNoRows) {
					return nil
				} else if err != nil {
					return err
				}
				taken = append(taken, orphan)
			}
		})
		if err != nil {
			return orphans, err
		}
		orphans = append(orphans, taken...)
	}
	return orphans, nil
}

func (l *Ledger) takeOver(t *tx, where string, args ...any) (Orphan, error) {
	var o Orphan
	var id string
	var draft []byte
	err := t.row(`SELECT id, draft, (SELECT body FROM handles WHERE id = runs.id) FROM runs WHERE `+where+` ORDER BY id LIMIT 1`, args...).Scan(&id, &draft, &o.Handle)
	if err != nil {
		return o, err
	}
	_ = json.Unmarshal(draft, &o.Draft) // a damaged one still gets its receipt
	o.Draft.ID = id
	t.afterCommit = append(t.afterCommit, func() { l.running[id] = openRun{draft: o.Draft} })
	return o, t.exec(`UPDATE runs SET owner = ? WHERE id = ?`, l.owner.name, id)
}

// Running returns the draft of a run that has started, in any process, and has
// no receipt yet.
func (l *Ledger) Running(id string) (receipt.Receipt, error) {
	var draft receipt.Receipt
	drafts, err := l.column(`SELECT draft FROM runs WHERE id = ? AND awaits IS NULL`, id)
	if err != nil {
		return draft, err
	}
	if len(drafts) == 0 {
		return draft, ErrNotFound
	}
	return draft, json.Unmarshal([]byte(drafts[0]), &draft)
}
