package ledger

import (
	"database/sql"
	"errors"

	"github.com/go-json-experiment/json"
)

// A ReloadReport says how reading the settings again went in one process.
type ReloadReport struct {
	Problem string   `json:"problem,omitempty"` // why nothing was changed
	Restart []string `json:"restart,omitempty"` // the settings that were not changed
	Differs string   `json:"differs,omitempty"` // why it starts nothing, now that it differs from other gateways
}

// A Reload is where one process stands with the requests to reload.
type Reload struct {
	Name     string
	Answered bool
	ReloadReport
}

// RequestReload asks every process that runs now to read its settings again.
func (l *Ledger) RequestReload() error {
	owners, err := l.store.others()
	if err != nil {
		return err
	}
	return l.write(false, func(t *tx) error {
		for _, owner := range owners { // one may have just started, or not yet noticed that the ledger was replaced
			if err := t.exec(`INSERT INTO reloads (owner, name) VALUES (?, '') ON CONFLICT DO NOTHING`, owner); err != nil {
				return err
			}
		}
		return t.exec(`UPDATE reloads SET asked = asked + 1`)
	})
}

// Reloads returns the living processes that have been asked to reload.
func (l *Ledger) Reloads() ([]Reload, error) {
	var reloads []Reload
	err := l.each(`SELECT owner, name, answered = asked, report FROM reloads WHERE asked > 0 ORDER BY name`, nil, func(row scanner) error {
		var r Reload
		var owner string
		var report []byte
		if err := row.Scan(&owner, &r.Name, &r.Answered, &report); err != nil || !l.store.alive(owner) {
			return err
		}
		if err := json.Unmarshal(report, &r.ReloadReport); err != nil {
			return l.unreadable("the report of a reload")
		}
		if r.Name == "" {
			r.Name = l.store.whereIs(owner)
		}
		reloads = append(reloads, r)
		return nil
	})
	return reloads, err
}

// A Listener answers requests to reload for this process. It is for one goroutine.
type Listener struct {
	ledger *Ledger
	name   string
}

// Listen returns a listener. name tells a person which process this is.
func (l *Ledger) Listen(name string) *Listener { return &Listener{ledger: l, name: name} }

// Poll calls reload if that has been asked for since it last did.
func (listener *Listener) Poll(reload func() ReloadReport) error {
	l := listener.ledger
	if !l.store.settled() {
		return nil
	}
	var name string
	var asked, answered int64
	err := l.row(`SELECT name, asked, answered FROM reloads WHERE owner = ?`, l.owner.name).Scan(&name, &asked, &answered)
	if errors.Is(err, sql.ErrNoRows) || err == nil && name == "" {
		err = listener.introduce()
	}
	if err != nil || asked == answered {
		return err
	}
	report, err := encode(reload())
	if err != nil {
		return err
	}
	return l.write(false, func(t *tx) error {
		return t.exec(`UPDATE reloads SET answered = ?, report = ? WHERE owner = ?`, asked, report, l.owner.name)
	})
}

// introduce records this process's name, and forgets the processes that have ended.
func (listener *Listener) introduce() error {
	l := listener.ledger
	owners, err := l.column(`SELECT owner FROM reloads`)
	if err != nil {
		return err
	}
	return l.write(false, func(t *tx) error {
		for _, owner := range owners {
			if l.store.alive(owner) {
				continue
			}
			if err := t.exec(`DELETE FROM reloads WHERE owner = ?`, owner); err != nil {
				return err
			}
		}
		return t.exec(`INSERT INTO reloads (owner, name) VALUES (?, ?) ON CONFLICT (owner) DO UPDATE SET name = excluded.name`, l.owner.name, listener.name)
	})
}
