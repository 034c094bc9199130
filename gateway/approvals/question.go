package approvals

import (
	"context"
	"errors"
	"sync"
	"time"

	"termgate/gateway/inventory"
	"termgate/gateway/notify"
	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

// A State is where a question stands.
//
//	Waiting ──► Approved ──► Used
//	   ├──► Denied  │
//	   └──► Lapsed ◄┘
type State string

// The states. An approval that is not used in time lapses too.
const (
	Waiting  State = "waiting"
	Approved State = "approved"
	Used     State = "used"
	Denied   State = "denied"
	Lapsed   State = "lapsed"
)

// idlePoll is how often the ledger is read for a question that no call waits for.
const idlePoll = 500 * time.Millisecond

// A Question is one request for approval, which may cover several runs. It is
// safe for concurrent use.
type Question struct {
	approvals  *Approvals
	caller     inventory.Caller
	matter     matter
	message    notify.Message
	id, digest string
	weight     int
	lifetime   time.Duration
	// The ledger has only the wall clock, which can step back. deadline also has
	// the monotonic one, and whichever runs out first ends the approval.
	deadline time.Time

	answered chan struct{}   // closed when it stops waiting
	ctx      context.Context // ends when it can start no more runs; the cause says why
	end      context.CancelCauseFunc
	watching sync.WaitGroup

	mu        sync.Mutex
	decision  *receipt.Approval
	used      bool
	prompting bool
	dismissed bool
}

// Answered is closed once the question no longer waits for a person.
func (q *Question) Answered() <-chan struct{} { return q.answered }

// Done is closed once it is denied, has lapsed or is closed.
func (q *Question) Done() <-chan struct{} { return q.ctx.Done() }

// Err says why Done is closed, and is nil before.
func (q *Question) Err() error { return context.Cause(q.ctx) }

// State returns where it stands, and who decided if anyone did.
func (q *Question) State() (State, *receipt.Approval) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.state(), q.decision
}

func (q *Question) state() State {
	switch {
	case reason.Of(q.Err()) == reason.PersonDenied:
		return Denied
	case q.Err() != nil:
		return Lapsed
	case q.used:
		return Used
	case q.decision != nil:
		return Approved
	}
	return Waiting
}

func (q *Question) watch() {
	tick := time.NewTicker(idlePoll)
	defer tick.Stop()
	for {
		select {
		case <-q.ctx.Done():
			return
		case <-tick.C:
			q.Refresh()
		}
	}
}

// Refresh reads the ledger, where any process may have put the answer.
func (q *Question) Refresh() {
	q.mu.Lock()
	defer q.mu.Unlock()
	before := q.state()
	if before != Waiting && before != Approved {
		return
	}
	answer, by, err := q.approvals.Ledger.Answer(q.id)
	switch {
	case answer == ledger.Refused:
		q.decision = by.Approval()
		q.end(denial(by))
	case answer == ledger.Lapsed, errors.Is(err, ledger.ErrNotFound), time.Now().After(q.deadline):
		q.end(q.lapse())
	case answer == ledger.Approved:
		q.decision = by.Approval()
		if err := q.approvals.stillHolds(by.Approver, q.matter); err != nil {
			q.end(reason.Lapsed.Errorf("its approval is void, since %w; send it again", err))
		}
	case err != nil:
		q.approvals.Log.Warn("reading the answer to a request for approval", "id", q.id, "error", err)
	}
	if before == Waiting && q.state() != Waiting {
		if by != nil {
			q.approvals.Notifier.Send(q.message.Decided(by))
		}
		close(q.answered)
	}
}

func denial(by *ledger.Decision) error {
	if by.Reason != "" {
		return reason.PersonDenied.Errorf("%s denied it: %s", by.Who, by.Reason)
	}
	if Channel(by.How) == Elicitation {
		return reason.PersonDenied.Errorf("the client declined its approval prompt; if no one saw a prompt, " +
			"the operator can set `elicitation: false` and approve in the console or with `termgate approve`")
	}
	return reason.PersonDenied.Errorf("%s denied it: ask them what to do instead", by.Who)
}

func (q *Question) lapse() error {
	if time.Now().Round(0).Before(q.deadline) && time.Now().Before(q.deadline) { // by neither clock
		return reason.Lapsed.Errorf("the ledger was replaced while it waited, which voids every request and approval: send it again")
	}
	return reason.Lapsed.Errorf("it was not approved and executed within %v: send it again", q.lifetime)
}

// Use records the start of one run, in the transaction that uses the approval
// up. The question's other runs can follow the first at any time.
func (q *Question) Use(start ledger.Start) error {
	q.Refresh()
	if err := q.Err(); err != nil {
		return err
	}
	err := q.approvals.Ledger.Claim(q.id, q.digest, start)
	switch {
	case errors.Is(err, ledger.ErrLapsed), errors.Is(err, ledger.ErrNotFound):
		return q.lapse()
	case err != nil:
		return reason.LedgerUnavailable.Errorf("nothing was run, because the approval could not be used: %w", err)
	}
	q.approvals.remove(q)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.used = true
	return nil
}

// ErrDismissed is what a [Prompt] returns if the client closed it without an
// answer, as one that no person attends does. It is not prompted for that plan again.
var ErrDismissed = errors.New("the prompt was dismissed")

// A Prompt puts a plan to a person. An error is no answer, and the plan waits on.
type Prompt func(ctx context.Context, plan ledger.Request) (Answer, error)

// Prompt puts the question to its caller's client, and sends how that ended. It
// returns nil if the client may not answer, or has or has dismissed the question.
// The prompt outlives ctx, so that a slow yes still counts.
func (q *Question) Prompt(ctx context.Context, prompt Prompt) <-chan error {
	q.mu.Lock()
	defer q.mu.Unlock()
	caller, _ := q.approvals.Inventory().Current(q.caller)
	if prompt == nil || !caller.Elicitation || q.prompting || q.dismissed || q.state() != Waiting {
		return nil
	}
	q.prompting = true
	result := make(chan error, 1)
	go func() {
		err := q.relay(context.WithoutCancel(ctx), prompt)
		q.mu.Lock()
		q.prompting, q.dismissed = false, errors.Is(err, ErrDismissed)
		q.mu.Unlock()
		result <- err
	}()
	return result
}

func (q *Question) relay(ctx context.Context, prompt Prompt) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-q.answered:
			cancel()
		case <-ctx.Done():
		}
	}()
	request, err := q.approvals.Ledger.Request(q.id)
	if err != nil {
		return err
	}
	answer, err := prompt(ctx, request)
	if err != nil {
		return err
	}
	_, err = q.approvals.Decide(Principal{q.caller, Elicitation}, q.id, answer)
	return err
}

// Close withdraws the question, once none of its runs waits for it.
func (q *Question) Close() {
	q.mu.Lock()
	if q.state() == Waiting {
		close(q.answered)
	}
	q.end(reason.Cancelled.Errorf("the request was withdrawn"))
	q.mu.Unlock()
	q.watching.Wait()
	q.approvals.remove(q)
	if err := q.approvals.Ledger.Withdraw(q.id); err != nil {
		q.approvals.Log.Warn("withdrawing a request for approval", "id", q.id, "error", err)
	}
}
