// Package approvals puts plans before people, and decides who may answer. The
// questions are in the ledger, so that any process can answer them.
package approvals

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

// What the waiting plans of one caller may come to.
const (
	maxWaiting      = 1000
	maxWaitingBytes = 64 << 20
)

// A Channel is how a person answers: a receipt's approval.how.
type Channel string

// The channels.
const (
	CommandLine Channel = "cli"
	Console     Channel = "console"
	Elicitation Channel = "elicitation" // the client's own prompt
)

// A Principal is someone who answers. On the command line, having the ledger's
// files is their credential.
type Principal struct {
	inventory.Caller
	Channel Channel
}

// ErrForbidden is wrapped by the error for a principal who may not answer.
var ErrForbidden = errors.New("may not approve or deny")

// Approvals holds this process's open questions. It is safe for concurrent use.
type Approvals struct {
	ledger *ledger.Ledger
	log    *slog.Logger

	mu   sync.Mutex
	open map[string]*Question
}

// New returns the approvals of a ledger.
func New(book *ledger.Ledger, log *slog.Logger) *Approvals {
	return &Approvals{ledger: book, log: log, open: map[string]*Question{}}
}

// Decide records an answer, if p may give one. The first is final. Its other
// errors are those of [ledger.Ledger.Decide].
func (a *Approvals) Decide(p Principal, id string, approve bool) error {
	a.mu.Lock()
	own := a.open[id]
	a.mu.Unlock()
	who := p.Name
	switch {
	case p.Channel == CommandLine, p.Channel == Console && p.Operator:
	case p.Channel == Elicitation && p.Elicitation && own != nil && own.caller.Name == p.Name:
		who += "'s client"
	default:
		return fmt.Errorf("%s %w this plan: that takes the operator", p.Name, ErrForbidden)
	}
	if err := a.ledger.Decide(id, approve, who, string(p.Channel)); err != nil {
		return err
	}
	if own != nil {
		own.Refresh()
	}
	return nil
}

// Ask publishes a request, and records the runs that wait for it. weight is the
// memory that they hold meanwhile. The question must be closed.
func (a *Approvals) Ask(caller inventory.Caller, request ledger.Request, weight int, drafts []*receipt.Receipt) (*Question, error) {
	q := &Question{
		approvals: a, caller: caller, id: request.ID, digest: request.Digest, weight: weight + len(request.Diff),
		lifetime: request.ExpiresAt.Sub(request.CreatedAt), deadline: request.ExpiresAt, answered: make(chan struct{}),
	}
	q.ctx, q.end = context.WithCancelCause(context.Background())
	if err := a.admit(q); err != nil {
		return nil, err
	}
	if err := a.ledger.Ask(request, drafts...); err != nil {
		a.remove(q)
		return nil, reason.LedgerUnavailable.Errorf("approval could not be asked for: %w", err)
	}
	q.watching.Go(q.watch)
	return q, nil
}

func (a *Approvals) admit(q *Question) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	count, weight := 0, q.weight
	for _, other := range a.open {
		if other.caller.Name == q.caller.Name {
			count++
			weight += other.weight
		}
	}
	if count >= maxWaiting || count > 0 && weight > maxWaitingBytes {
		return reason.LimitReached.Errorf("%d plans wait for approval already: have them decided, or cancel some with terminal_control", count)
	}
	a.open[q.id] = q
	return nil
}

func (a *Approvals) remove(q *Question) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.open, q.id)
}

// PollEvery is how often a call that waits for an answer should call
// [Question.Refresh].
const PollEvery = 50 * time.Millisecond
