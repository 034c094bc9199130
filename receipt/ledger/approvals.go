package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"termgate/receipt"
)

var (
	// ErrNotWaiting is wrapped by the error for a request that is known, but can
	// no longer be decided.
	ErrNotWaiting = errors.New("no longer waiting")
	// ErrLapsed is wrapped by the error for a claim that comes too late.
	ErrLapsed = errors.New("lapsed")
)

// State is the answer to a request, so far.
type State int

// The states of a request. An approval that is not claimed in time lapses too.
const (
	Pending State = iota
	Approved
	Refused
	Lapsed
)

// An Approver is who gave an answer, and by what right.
type Approver struct {
	Who    string `json:"who"`
	How    string `json:"how"`
	Entry  string `json:"entry,omitempty"` // of the configuration
	Person string `json:"person,omitempty"`
}

// A Decision is a person's answer to a request.
type Decision struct {
	Approver
	Approved bool
	Reason   string    // for a no
	When     time.Time // set by the ledger
}

// Approval returns what a receipt says of d.
func (d *Decision) Approval() *receipt.Approval {
	return &receipt.Approval{Who: d.Who, How: d.How, When: d.When}
}

// The values of requests.state.
const (
	pending  = "pending"
	approved = "approved"
	refused  = "refused"
	used     = "used"
	void     = "void" // open when the ledger was replaced
)

// closeRequests, with a condition appended, withdraws open requests.
const closeRequests = `UPDATE requests SET body = NULL, state = CASE WHEN state IN ('refused', 'used') THEN state ELSE 'withdrawn' END WHERE body IS NOT NULL AND `

// standing is a request without its body, which may be large.
type standing struct {
	id, owner, digest, state string
	expires                  time.Time
	decision                 *Decision
	open                     bool // not withdrawn, and some of its runs may still wait
}

const selectStanding = `SELECT owner, digest, state, expires_at, who, how, entry, person, reason, decided_at, body IS NOT NULL FROM requests WHERE id = ?`

func scanStanding(id string, row scanner) (standing, error) {
	s := standing{id: id}
	var expires, decided int64
	var d Decision
	err := row.Scan(&s.owner, &s.digest, &s.state, &expires, &d.Who, &d.How, &d.Entry, &d.Person, &d.Reason, &decided, &s.open)
	if errors.Is(err, sql.ErrNoRows) {
		return s, fmt.Errorf("request %q %w; `termgate approvals` lists those that wait", id, ErrNotFound)
	}
	s.expires = time.UnixMicro(expires)
	if decided != 0 {
		d.Approved, d.When = s.state != refused, time.UnixMicro(decided).UTC()
		s.decision = &d
	}
	return s, err
}

// ownStanding is scanStanding for a request that this process made. A ledger that
// replaced the one in which it was made may not have it.
func (l *Ledger) ownStanding(id string, row scanner) (standing, error) {
	s, err := scanStanding(id, row)
	if errors.Is(err, ErrNotFound) && l.generation.Load() > 0 {
		return standing{id: id, state: void}, nil
	}
	return s, err
}

func (s standing) answer() State {
	inTime := time.Now().Before(s.expires)
	switch {
	case s.state == refused:
		return Refused
	case s.state == used, s.state == approved && inTime:
		return Approved
	case s.state == pending && inTime:
		return Pending
	default:
		return Lapsed
	}
}

// String completes the sentence "The request ...".
func (s standing) String() string {
	switch answer := s.answer(); {
	case s.state == used:
		return fmt.Sprintf("was approved by %q, and that approval is used up", s.decision.Who)
	case answer == Approved:
		return fmt.Sprintf("was already approved by %q", s.decision.Who)
	case answer == Refused:
		return fmt.Sprintf("was already refused by %q", s.decision.Who)
	case answer == Pending:
		return "has not been decided"
	case s.state == void:
		return "was voided when the ledger was replaced, and the agent must ask again"
	case time.Now().Before(s.expires):
		return "was withdrawn"
	default:
		return "has lapsed, and the agent must ask again"
	}
}

// decidable returns nil if a person can still decide s, or else why not.
func (l *Ledger) decidable(s standing) error {
	if s.answer() != Pending {
		return fmt.Errorf("request %s is %w: it %v", s.id, ErrNotWaiting, s)
	}
	if !l.store.alive(s.owner) {
		return fmt.Errorf("request %s is %w: the termgate that asked has ended", s.id, ErrNotWaiting)
	}
	return nil
}

// Ask publishes req to every process that shares the ledger, and records the
// runs that wait for it. One approval may cover several runs.
func (l *Ledger) Ask(req Request, drafts ...*receipt.Receipt) error {
	if req.ID == "" || req.Digest == "" || req.ExpiresAt.IsZero() {
		return errors.New("a request needs an id, a digest and a time to lapse")
	}
	if req.CreatedAt.IsZero() {
		req.CreatedAt = time.Now()
	}
	body, err := encode(&req)
	if err != nil {
		return err
	}
	return l.write(false, func(t *tx) error {
		err := t.mustChange(fmt.Errorf("request %s is %w", req.ID, ErrRecorded),
			`INSERT INTO requests (id, owner, digest, created_at, expires_at, body, edition) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
			req.ID, l.owner.name, req.Digest, req.CreatedAt.UnixMicro(), req.ExpiresAt.UnixMicro(), body, l.store.edition())
		if err != nil {
			return err
		}
		for _, draft := range drafts {
			if err := l.insertRun(t, &openRun{draft: *draft, awaits: req.ID}); err != nil {
				return err
			}
		}
		return nil
	})
}

// Waiting returns the requests that can be decided now, oldest first.
func (l *Ledger) Waiting() ([]Request, error) { return l.openRequests("state = 'pending'") }

// Approved returns the requests that have a yes which no run has used yet, oldest first.
func (l *Ledger) Approved() ([]Request, error) { return l.openRequests("state = 'approved'") }

func (l *Ledger) openRequests(condition string, args ...any) ([]Request, error) {
	requests, alive := []Request{}, l.liveness()
	query := `SELECT owner, body FROM requests
		WHERE ` + condition + ` AND body IS NOT NULL AND expires_at > ? ORDER BY created_at`
	err := l.each(query, append(args, time.Now().UnixMicro()), func(row scanner) error {
		var owner string
		var body []byte
		if err := row.Scan(&owner, &body); err != nil {
			return err
		}
		if !alive(owner) {
			return nil
		}
		var req Request
		if err := json.Unmarshal(body, &req); err != nil {
			return l.unreadable("a request for approval")
		}
		requests = append(requests, req)
		return nil
	})
	return requests, err
}

// Request returns a request that can be decided now. Otherwise the error says
// why not, and wraps [ErrNotFound] or [ErrNotWaiting].
func (l *Ledger) Request(id string) (Request, error) {
	found, err := l.openRequests("state = 'pending' AND id = ?", id)
	if err != nil {
		return Request{}, err
	}
	if len(found) > 0 {
		return found[0], nil
	}
	s, err := scanStanding(id, l.row(selectStanding, id))
	if err == nil {
		err = l.decidable(s)
	}
	if err == nil { // It was published between the two queries.
		err = fmt.Errorf("request %q %w", id, ErrNotFound)
	}
	return Request{}, err
}

// Decide records a person's answer to a waiting request, with the grant that it
// gives, if any. The first is final; later ones fail as [Ledger.Request] does.
func (l *Ledger) Decide(id string, d Decision, grant *Grant) error {
	state := refused
	if d.Approved {
		state = approved
	}
	return l.write(true, func(t *tx) error {
		s, err := scanStanding(id, t.row(selectStanding, id))
		if err != nil {
			return err
		}
		if err := l.decidable(s); err != nil {
			return err
		}
		err = t.exec(`UPDATE requests SET state = ?, who = ?, how = ?, entry = ?, person = ?, reason = ?, decided_at = ? WHERE id = ?`,
			state, d.Who, d.How, d.Entry, d.Person, d.Reason, time.Now().UnixMicro(), id)
		if err != nil || grant == nil {
			return err
		}
		return t.addGrant(grant, s.owner)
	})
}

// Answer returns where a request stands and, if it is approved or refused, who
// decided. It takes no lock, and is cheap enough to poll.
func (l *Ledger) Answer(id string) (State, *Decision, error) {
	s, err := l.ownStanding(id, l.row(selectStanding, id))
	if err != nil {
		return Pending, nil, err
	}
	answer := s.answer()
	if answer == Lapsed {
		return Lapsed, nil, nil
	}
	return answer, s.decision, nil
}

// Claim records the start of one of the runs that wait for a request, and sets
// the Approval of its draft. The first claim must come before the request
// lapses, and uses the approval up in the same synced transaction, so that no
// crash leaves an approval to be used twice or a run without a record. Each of
// the other runs can then be claimed once, however late, until
// [Ledger.Withdraw].
//
// It fails unless this process asked, for a plan with this digest and for this
// run. The error for a request that has lapsed, was voided or was withdrawn
// unused wraps [ErrLapsed].
func (l *Ledger) Claim(id, digest string, start Start) error {
	var s standing
	err := l.write(true, func(t *tx) (err error) {
		s, err = l.ownStanding(id, t.row(selectStanding, id))
		switch {
		case err != nil:
			return err
		case s.answer() == Lapsed:
			return fmt.Errorf("the approval has %w: request %s %v", ErrLapsed, id, s)
		case s.answer() != Approved || !s.open:
			return fmt.Errorf("request %s %v", id, s)
		case s.owner != l.owner.name:
			return fmt.Errorf("request %s belongs to another termgate process", id)
		case s.digest != digest:
			return fmt.Errorf("the plan has changed since request %s was approved; ask again", id)
		}
		if err := l.start(t, start, s); err != nil {
			return err
		}
		if err := t.exec(`UPDATE requests SET body = NULL WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE awaits = ?1)`, id); err != nil {
			return err
		}
		return t.exec(`UPDATE requests SET state = 'used' WHERE id = ? AND state = 'approved'`, id)
	})
	if err != nil {
		return err
	}
	start.Draft.Approval = s.decision.Approval()
	return nil
}

// start turns a run that waited for request into one that has begun.
func (l *Ledger) start(t *tx, start Start, request standing) error {
	draft := *start.Draft
	found, err := t.changes(`DELETE FROM runs WHERE id = ? AND awaits = ?`, draft.ID, request.id)
	if err != nil {
		return err
	}
	if !found {
		return fmt.Errorf("run %s is not waiting for request %s", draft.ID, request.id)
	}
	draft.Approval = request.decision.Approval()
	return l.insertRun(t, &openRun{draft: draft, handle: start.Handle})
}

// Withdraw closes a request, so that it can be neither decided nor claimed. The
// caller finishes the runs that still wait for it.
// Withdrawing a request that is not open does nothing.
func (l *Ledger) Withdraw(id string) error {
	return l.write(false, func(t *tx) error { return t.exec(closeRequests+`id = ?`, id) })
}
