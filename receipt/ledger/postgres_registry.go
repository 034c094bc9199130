package ledger

import (
	"database/sql"
	"errors"
	"time"
)

// A Registry is how the gateways on one database know of each other.
type Registry struct{ store *postgresStore }

// Registry returns nil for a ledger in a file.
func (l *Ledger) Registry() *Registry {
	if s, shared := l.store.(*postgresStore); shared {
		return &Registry{s}
	}
	return nil
}

// Machine tells this process's machine and account from the others that share the
// ledger. It is empty for a file, which has only one.
func (l *Ledger) Machine() string {
	if l.Registry() == nil {
		return ""
	}
	return machineName() + ":" + l.owner.stateDir
}

// A Member is a living gateway.
type Member struct {
	Name        string // no other process has had it
	URL         string // where the others reach it
	Certificate string // the SHA-256 of the one that it serves, if any
	Settings    string // a digest of what all gateways must share
}

// Self returns this process's name.
func (r *Registry) Self() string { return r.store.ledger.owner.name }

// Lease returns how long a silent process is taken to be alive.
func (r *Registry) Lease() time.Duration { return r.store.lease.term }

// Enrol lists this process as a gateway, or changes its entry.
func (r *Registry) Enrol(m Member) error {
	return r.store.ledger.write(true, func(t *tx) error {
		return t.exec(`UPDATE owners SET url = ?1, certificate = ?2, settings = ?3,
			settings_since = CASE WHEN settings = ?3 THEN settings_since ELSE clock_timestamp() END WHERE name = ?4`, m.URL, m.Certificate, m.Settings, r.Self())
	})
}

// Members returns the gateways, starting with the one that has had its settings longest.
func (r *Registry) Members() (members []Member, err error) {
	err = r.store.each(`SELECT name, url, certificate, settings FROM owners WHERE url <> '' ORDER BY settings_since, name`, nil, func(row scanner) error {
		var m Member
		err := row.Scan(&m.Name, &m.URL, &m.Certificate, &m.Settings)
		members = append(members, m)
		return err
	})
	return members, err
}

// A Home says which gateway has something. That changes only when the gateway has died.
type Home struct {
	Gateway string
	Note    string // what the next gateway needs to know of it
}

// Settle returns the home of a key. If that has died, or if there is none and
// create is set, it is this gateway from now on. A new home gets the note.
func (r *Registry) Settle(key string, create bool, note string) (Home, error) {
	const find = `SELECT owner, note, EXISTS (SELECT 1 FROM owners WHERE name = owner) FROM homes WHERE key = ?`
	var home Home
	var alive bool
	l := r.store.ledger
	err := l.row(find, key).Scan(&home.Gateway, &home.Note, &alive)
	switch missing := errors.Is(err, sql.ErrNoRows); {
	case missing && !create:
		return home, ErrNotFound
	case !missing && (err != nil || alive):
		return home, err
	}
	err = l.write(true, func(t *tx) error {
		err := t.exec(`INSERT INTO homes (key, owner, note) VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE SET owner = excluded.owner, left_at = NULL
			WHERE NOT EXISTS (SELECT 1 FROM owners WHERE name = homes.owner)`, key, r.Self(), note)
		if err != nil {
			return err
		}
		return t.row(find, key).Scan(&home.Gateway, &home.Note, &alive)
	})
	return home, err
}

// Vacate forgets a key whose home is this gateway.
func (r *Registry) Vacate(key string) error {
	return r.store.execute(`DELETE FROM homes WHERE key = ? AND owner = ?`, key, r.Self())
}
