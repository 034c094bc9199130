package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
)

// A Person is an account at a sign-on provider.
type Person struct {
	Issuer  string   `json:"issuer"`
	Subject string   `json:"subject"`
	Email   string   `json:"email"`
	Name    string   `json:"name"`
	Groups  []string `json:"groups"`
}

// Recognise returns p with its name, and the address that it first came with. The
// name is that address, and a number too if another account had it before. So a
// change of address at the provider makes no one a new person, or someone else.
func (l *Ledger) Recognise(p Person) (Person, error) {
	const find = `SELECT email, name FROM people WHERE issuer = ? AND subject = ?`
	err := l.row(find, p.Issuer, p.Subject).Scan(&p.Email, &p.Name)
	if !errors.Is(err, sql.ErrNoRows) {
		return p, err
	}
	err = l.write(true, func(t *tx) error {
		var earlier int
		if err := t.row(`SELECT count(*) FROM people WHERE issuer = ? AND email = ?`, p.Issuer, p.Email).Scan(&earlier); err != nil {
			return err
		}
		name := p.Email
		if earlier > 0 {
			name = fmt.Sprintf("%s#%d", p.Email, earlier+1)
		}
		err := t.exec(`INSERT INTO people (issuer, subject, email, name) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`, p.Issuer, p.Subject, p.Email, name)
		if err != nil {
			return err
		}
		return t.row(find, p.Issuer, p.Subject).Scan(&p.Email, &p.Name)
	})
	return p, err
}

// SignIn records that the token with this hash stands for p, until a time.
func (l *Ledger) SignIn(tokenSHA256 string, p Person, until time.Time) error {
	body, err := encode(&p)
	if err != nil {
		return err
	}
	return l.write(false, func(t *tx) error {
		if err := t.exec(`DELETE FROM sign_ins WHERE expires_at <= ?`, time.Now().UnixMicro()); err != nil {
			return err
		}
		return t.exec(`INSERT INTO sign_ins (token_sha256, expires_at, body) VALUES (?, ?, ?)`, tokenSHA256, until.UnixMicro(), body)
	})
}

// SignedIn returns whom a token stands for now, or [ErrNotFound].
func (l *Ledger) SignedIn(tokenSHA256 string) (p Person, err error) {
	var body []byte
	err = l.row(`SELECT body FROM sign_ins WHERE token_sha256 = ? AND expires_at > ?`, tokenSHA256, time.Now().UnixMicro()).Scan(&body)
	if errors.Is(err, sql.ErrNoRows) {
		return p, ErrNotFound
	}
	if err == nil && json.Unmarshal(body, &p) != nil {
		err = l.unreadable("a sign-in")
	}
	return p, err
}

// SignOut ends a sign-in, if there is one.
func (l *Ledger) SignOut(tokenSHA256 string) error {
	return l.write(true, func(t *tx) error { return t.exec(`DELETE FROM sign_ins WHERE token_sha256 = ?`, tokenSHA256) })
}
