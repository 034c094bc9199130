package ledger

import (
	"database/sql"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
)

// settleTime is how long a ledger that has replaced the open one must lie still
// before a [Listener] opens it. Whoever is restoring it may not have finished.
const settleTime = 500 * time.Millisecond

// A ReloadReport says how reading the settings again went in one process.
type ReloadReport struct {
	Problem string   `json:"problem,omitempty"` // why nothing was changed
	Restart []string `json:"restart,omitempty"` // the settings that were not changed
}

// A Reload is where one process stands with the requests to reload.
type Reload struct {
	Name     string
	Answered bool
	ReloadReport
}

// RequestReload asks every process that runs now to read its settings again.
func (l *Ledger) RequestReload() error {
	owners := l.owner.others()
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
		if err := row.Scan(&owner, &r.Name, &r.Answered, &report); err != nil || !l.owner.alive(owner) {
			return err
		}
		if err := json.Unmarshal(report, &r.ReloadReport); err != nil {
			return damaged(l.path, "the report of a reload is unreadable")
		}
		if r.Name == "" {
			r.Name = "the process that holds " + l.owner.pathOf(owner)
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

	main       fileState // as last seen, and since when
	stillSince time.Time
}

// Listen returns a listener. name tells a person which process this is.
func (l *Ledger) Listen(name string) *Listener { return &Listener{ledger: l, name: name} }

// Poll calls reload if that has been asked for since it last did.
func (listener *Listener) Poll(reload func() ReloadReport) error {
	if !listener.settled() {
		return nil
	}
	l := listener.ledger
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
			if l.owner.alive(owner) {
				continue
			}
			if err := t.exec(`DELETE FROM reloads WHERE owner = ?`, owner); err != nil {
				return err
			}
		}
		return t.exec(`INSERT INTO reloads (owner, name) VALUES (?, ?) ON CONFLICT (owner) DO UPDATE SET name = excluded.name`, l.owner.name, listener.name)
	})
}

// settled reports whether the ledger can be used without getting in the way of a
// restore. An idle process must not make a ledger where one was just removed.
func (listener *Listener) settled() bool {
	l := listener.ledger
	if main := stat(l.path); main != listener.main {
		listener.main, listener.stillSince = main, time.Now()
	}
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	unchanged := !l.closed && l.incident == nil && l.db.checkFiles() == nil
	return unchanged || listener.main.Size > 0 && time.Since(listener.stillSince) >= settleTime
}
