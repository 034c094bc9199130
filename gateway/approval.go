package gateway

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/receipt/redact"
)

// ErrPromptLater is what a [Wait.Prompt] returns if the question goes out with
// the reply, and the answer comes with a later call. The call returns at once.
var ErrPromptLater = errors.New("the prompt is answered in a later call")

const (
	// answerPoll is how often a waiting call asks the ledger, where any process
	// may have put the answer.
	answerPoll = 50 * time.Millisecond
	// What the waiting plans of one caller may come to.
	maxWaiting      = 1000
	maxWaitingBytes = 64 << 20

	elicitation = "elicitation"
)

// An approval is a job's question to a person.
type approval struct {
	// Set before the job's judged is closed.
	runs    []*run // none if the job needs no approval
	digest  string
	weight  int   // of the request
	failure error // why it could not be asked

	mu        sync.Mutex // orders the reading of the answer and its claim
	state     ledger.State
	claimed   bool
	prompting bool

	endMu sync.Mutex
	open  map[*run]bool
	over  context.Context // ends when there is nothing left to answer
	end   context.CancelFunc
}

// ask publishes one request for the runs that need approval, and puts them back.
func (j *job) ask(runs []*run) {
	a, g := &j.approval, j.g
	request := j.request(runs)
	a.weight, runs[0].ruling.diff = j.weight+len(request.Diff), ""
	drafts := convert(runs, (*run).draft)
	if a.failure = g.admitQuestion(j); a.failure == nil {
		a.failure = g.options.Ledger.Ask(request, drafts...)
	}
	if a.failure != nil {
		g.dropQuestion(j)
		for _, r := range runs {
			r.finish(r.failure(fmt.Errorf("approval could not be asked for: %w", a.failure)))
		}
		return
	}
	a.mu.Lock()
	a.endMu.Lock()
	a.digest, a.runs, a.open = request.Digest, runs, map[*run]bool{}
	a.over, a.end = context.WithCancel(g.ctx)
	for _, r := range runs {
		a.open[r] = true
		r.update(func() {
			r.record.Status, r.record.Reason = receipt.AwaitingApproval, r.maskPlan(r.ruling.Reason)
		})
	}
	a.endMu.Unlock()
	for _, r := range runs {
		r.publish(EventApproval)
		r.putBack()
	}
	a.mu.Unlock()
}

// request says all that an approver must see.
func (j *job) request(runs []*run) ledger.Request {
	first, now := runs[0], time.Now()
	o := first.action.outline()
	request := ledger.Request{
		ID: j.id, Caller: j.caller.Name, Action: o.kind, CreatedAt: now, ExpiresAt: now.Add(j.g.options.Limits.Approval),
		Stdin: first.maskPlan(o.stdin), Diff: first.ruling.diff, Env: redact.Env(o.env),
	}
	for name, value := range request.Env {
		request.Env[name] = first.maskPlan(value)
	}
	digest := hmac.New(sha256.New, []byte(j.g.digestKey))
	fmt.Fprintf(digest, "%q %q %q %q %q", j.id, o.kind, o.text, o.stdin, o.env)
	for _, r := range runs {
		d := r.draft()
		target := ledger.Target{Host: d.Host, User: d.User, Session: d.Session, Cwd: d.Cwd}
		request.Command, request.Targets = d.Command, append(request.Targets, target)
		request.Risk, request.Effects = higherRisk(request.Risk, d.Risk), union(request.Effects, d.Effects)
		request.Reasons = union(request.Reasons, convert(r.ruling.Reasons, r.maskPlan))
		fmt.Fprintf(digest, " %q %q", target, r.ruling.premise)
	}
	if slices.ContainsFunc([]string{request.Command, request.Stdin, request.Diff}, redact.HasMark) {
		request.Reasons = append(request.Reasons, "Part of it is masked as a secret. The agent can have any word masked, so approve only if you know what stands there.")
	}
	request.Digest = hex.EncodeToString(digest.Sum(nil))
	return request
}

func (g *Gateway) admitQuestion(j *job) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	count, weight := 0, j.approval.weight
	for other := range g.asking {
		if other.caller.Name == j.caller.Name {
			count, weight = count+1, weight+other.approval.weight
		}
	}
	if count >= maxWaiting || count > 0 && weight > maxWaitingBytes {
		return fmt.Errorf("%d plans wait for approval already: have them decided, or cancel some with terminal_control", count)
	}
	g.asking[j] = struct{}{}
	return nil
}

func (g *Gateway) dropQuestion(j *job) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.asking, j)
}

// runEnded withdraws the request if r was the last of its runs.
func (a *approval) runEnded(j *job, r *run) (last bool) {
	a.endMu.Lock()
	last = len(a.open) == 1 && a.open[r]
	delete(a.open, r)
	a.endMu.Unlock()
	if !last {
		return false
	}
	a.end()
	j.g.dropQuestion(j)
	if err := j.g.options.Ledger.Withdraw(j.id); err != nil {
		j.g.options.Log.Warn("withdrawing a request for approval", "id", j.id, "error", err)
	}
	return true
}

// checkAnswer reads the answer, and ends the runs if it is no or came too late.
func (j *job) checkAnswer() ledger.State {
	a := &j.approval
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.runs == nil || a.claimed || a.over.Err() != nil {
		return a.state
	}
	state, by, err := j.g.options.Ledger.Answer(j.id)
	if err != nil {
		j.g.options.Log.Warn("reading the answer to a request for approval", "id", j.id, "error", err)
	}
	if err != nil || state == a.state {
		return a.state
	}
	a.state = state
	var reason string
	switch {
	case state == ledger.Approved:
	case state == ledger.Lapsed:
		reason = fmt.Sprintf("it was not approved and executed within %v: send it again", j.g.options.Limits.Approval)
	case by.How == elicitation:
		reason = "the client declined its approval prompt; if no one saw a prompt, the operator can set `elicitation: false` and approve in the console or with `termgate approve`"
	default:
		reason = by.Who + " denied it: ask them what to do instead"
	}
	for _, r := range a.runs {
		if state == ledger.Approved {
			r.update(func() {
				if r.record.Status == receipt.AwaitingApproval {
					r.record.Approval, r.record.Reason = by, "approved by "+by.Who
				}
			})
			r.publish(EventApproval)
		} else if r.take() {
			r.update(func() { r.record.Approval = by })
			r.finish(ending{status: receipt.Denied, reason: reason})
		}
	}
	return state
}

// awaitApproval starts the runs that wait for approval, if it comes in time.
// It returns false if the call should not go on to wait for other runs.
func (j *job) awaitApproval(ctx context.Context, wait Wait) bool {
	a := &j.approval
	if a.runs == nil {
		return true
	}
	var prompted <-chan error
	for first := true; ; first = false {
		switch j.checkAnswer() {
		case ledger.Approved:
			j.claim()
			return true
		case ledger.Pending:
		default:
			return true
		}
		if first && wait.Prompt != nil && j.caller.Elicitation {
			prompted = j.prompt(ctx, wait.Prompt)
		}
		if prompted == nil && !wait.ForApproval {
			return true
		}
		deadline := ctx.Done()
		if first {
			deadline = nil // even a call that will not wait takes an answer that is at hand
		}
		select {
		case err := <-prompted:
			if prompted = nil; errors.Is(err, ErrPromptLater) {
				return false
			}
		case <-time.After(answerPoll):
		case <-a.over.Done():
			return true
		case <-deadline:
			return false
		}
	}
}

// prompt puts the request to the caller's client, unless it has it already. The
// prompt outlives the call, so that a slow yes still counts.
func (j *job) prompt(ctx context.Context, prompt func(context.Context, ledger.Request) (bool, error)) <-chan error {
	a := &j.approval
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.prompting {
		return nil
	}
	a.prompting = true
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(a.over, cancel)
	result := make(chan error, 1)
	go func() {
		defer cancel()
		defer stop()
		var approved bool
		request, err := j.g.options.Ledger.Request(j.id)
		if err == nil {
			approved, err = prompt(ctx, request)
		}
		if err == nil {
			err = j.g.options.Ledger.Decide(j.id, approved, j.caller.Name+"'s client", elicitation)
		}
		a.mu.Lock()
		a.prompting = false
		a.mu.Unlock()
		result <- err
	}()
	return result
}

// claim uses the approval up, once, and starts the runs whose plans still hold.
func (j *job) claim() {
	a := &j.approval
	a.mu.Lock()
	var runs []*run
	for _, r := range a.runs {
		if !a.claimed && r.take() {
			r.update(func() { r.record.Status, r.record.Reason = receipt.Running, "" })
			runs = append(runs, r)
		}
	}
	a.claimed = true
	a.mu.Unlock()
	if len(runs) == 0 {
		return
	}
	j.g.dropQuestion(j)
	drafts := convert(runs, (*run).draft)
	var err error
	for _, draft := range drafts {
		err = errors.Join(err, j.g.options.Ledger.Claim(j.id, a.digest, draft))
	}
	a.end()
	for i, r := range runs {
		if r.update(func() { r.record.Approval = drafts[i].Approval }); err != nil {
			r.problem = fmt.Errorf("nothing was run, because the approval could not be used: %w", err)
		}
		r.resume(r.perform)
	}
}
