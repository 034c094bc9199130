package ledger

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"termgate/receipt"
)

// An Offer is a grant that an approver may give with their yes.
type Offer struct {
	Scope  string `json:"scope"`
	Covers string `json:"covers"` // in words, for a person
	// Matches are what later plans are compared with. The scope says what they mean.
	Matches []string `json:"matches,omitempty"`
}

// An Account is a user on a host.
type Account struct {
	Host string `json:"host"`
	User string `json:"user"`
}

// A Grant is a yes that also answers a caller's later questions.
type Grant struct {
	ID string `json:"id"`
	Asker
	Offer
	Accounts  []Account `json:"targets"`
	Effects   []string  `json:"effects"` // of the plan that it was given for
	By        Approver  `json:"by"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Hosts returns the hosts on which the grant holds.
func (g Grant) Hosts() []string {
	hosts := make([]string, len(g.Accounts))
	for i, account := range g.Accounts {
		hosts[i] = account.Host
	}
	return hosts
}

// addGrant stores a grant that was given for a request of the process owner.
func (t *tx) addGrant(g *Grant, owner string) error {
	body, err := encode(g)
	if err != nil {
		return err
	}
	if err := t.exec(`DELETE FROM grants WHERE expires_at <= ?`, time.Now().UnixMicro()); err != nil {
		return err
	}
	if g.Served {
		owner = ""
	}
	return t.exec(`INSERT INTO grants (id, caller, owner, expires_at, body) VALUES (?, ?, ?, ?, ?)`, g.ID, g.Caller, owner, g.ExpiresAt.UnixMicro(), body)
}

// Grants returns the grants that hold now in any process, oldest first.
func (l *Ledger) Grants() ([]Grant, error) { return l.grants("TRUE") }

// OwnGrants returns those that end with this process.
func (l *Ledger) OwnGrants() ([]Grant, error) { return l.grants("owner = ?", l.owner.name) }

// GrantsOf returns the grants that hold now for a caller of this process.
func (l *Ledger) GrantsOf(caller string) ([]Grant, error) {
	return l.grants("caller = ? AND owner IN ('', ?)", caller, l.owner.name)
}

func (l *Ledger) grants(condition string, args ...any) ([]Grant, error) {
	grants, alive := []Grant{}, l.liveness()
	query := `SELECT owner, body FROM grants WHERE ` + condition + ` AND expires_at > ? ORDER BY id`
	err := l.each(query, append(args, time.Now().UnixMicro()), func(row scanner) error {
		var owner string
		var body []byte
		if err := row.Scan(&owner, &body); err != nil {
			return err
		}
		if owner != "" && !alive(owner) {
			return nil
		}
		var g Grant
		if err := json.Unmarshal(body, &g); err != nil {
			return l.unreadable("a grant")
		}
		grants = append(grants, g)
		return nil
	})
	return grants, err
}

// Revoke ends a grant. Revoking one that has ended does nothing.
func (l *Ledger) Revoke(id string) error {
	return l.write(true, func(t *tx) error { return t.exec(`DELETE FROM grants WHERE id = ?`, id) })
}

// BeginGranted is a synced [Ledger.Begin] for a run that a grant answers for. It
// sets the Approval of the draft. The same transaction checks that the grant
// holds; if not, the error wraps [ErrLapsed].
func (l *Ledger) BeginGranted(g Grant, start Start) error {
	granted := *start.Draft
	granted.Approval = &receipt.Approval{Who: g.By.Who, How: "grant", When: g.CreatedAt.UTC(), Grant: g.ID}
	err := l.write(true, func(t *tx) error {
		var holds bool
		err := t.row(`SELECT EXISTS (SELECT 1 FROM grants WHERE id = ? AND expires_at > ?)`, g.ID, time.Now().UnixMicro()).Scan(&holds)
		if err != nil {
			return err
		}
		if !holds {
			return fmt.Errorf("grant %s has %w", g.ID, ErrLapsed)
		}
		return l.begin(t, &openRun{draft: granted, handle: start.Handle})
	})
	if err == nil {
		*start.Draft = granted
	}
	return err
}
