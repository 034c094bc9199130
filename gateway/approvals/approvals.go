// Package approvals puts plans before people, and decides who may answer. Questions
// and grants are in the ledger, so that any process can answer them.
package approvals

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"termgate/gateway/inventory"
	"termgate/gateway/notify"
	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

// What the waiting plans of one caller may come to.
const (
	maxWaiting      = 1000
	maxWaitingBytes = 64 << 20
)

// Options configure [Approvals].
type Options struct {
	Ledger *ledger.Ledger
	Log    *slog.Logger
	// Inventory returns the one in force.
	Inventory func() *inventory.Inventory
	// Serves means that the callers, and so their grants, outlive this process.
	Serves bool
	// Notifier, if set, hears of each question and its answer.
	Notifier *notify.Notifier
}

// Approvals holds this process's open questions. It is safe for concurrent use.
type Approvals struct {
	Options

	mu   sync.Mutex
	open map[string]*Question
}

// New returns the approvals of a ledger.
func New(o Options) *Approvals { return &Approvals{Options: o, open: map[string]*Question{}} }

// NewForCommandLine returns approvals that only answer, and need no settings. What
// they cannot check is checked by the process that asked, before it uses the answer.
func NewForCommandLine(book *ledger.Ledger) *Approvals {
	return New(Options{Ledger: book, Log: slog.Default(), Inventory: func() *inventory.Inventory { return &inventory.Inventory{} }})
}

// Ask publishes a request, and records the runs that wait for it. weight is the
// memory that they hold meanwhile. The question must be closed.
func (a *Approvals) Ask(caller inventory.Caller, request ledger.Request, weight int, drafts []*receipt.Receipt) (*Question, error) {
	inv := a.Inventory()
	caller, _ = inv.Current(caller)
	request.Asker = ledger.Asker{Caller: caller.Name, Owner: caller.Person, Entry: caller.Entry, Served: a.Serves}
	request.PeerApproval = inv.NeedsPeer(request.Hosts()...)
	if len(request.Offers) > 0 {
		request.GrantSeconds = inv.Limits.Grant.Seconds()
	}
	q := &Question{
		approvals: a, caller: caller, matter: matterOf(request), message: notify.OfRequest(request), id: request.ID, digest: request.Digest, weight: weight + len(request.Diff),
		lifetime: request.ExpiresAt.Sub(request.CreatedAt), deadline: request.ExpiresAt, answered: make(chan struct{}),
	}
	q.ctx, q.end = context.WithCancelCause(context.Background())
	if err := a.admit(q); err != nil {
		return nil, err
	}
	if err := a.Ledger.Ask(request, drafts...); err != nil {
		a.remove(q)
		return nil, reason.LedgerUnavailable.Errorf("approval could not be asked for: %w", err)
	}
	a.Notifier.Send(q.message)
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

func (a *Approvals) question(id string) *Question {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.open[id]
}

func (a *Approvals) questions() []*Question {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.open))
}

func (a *Approvals) remove(q *Question) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.open, q.id)
}

// PollEvery is how often a call that waits for an answer should call
// [Question.Refresh].
const PollEvery = 50 * time.Millisecond
