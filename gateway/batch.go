package gateway

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"termgate/gateway/action"
	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/gateway/sessions"
	"termgate/receipt"
)

// A purpose is what the call that made a batch asked for.
type purpose int

const (
	executing  purpose = iota
	planning           // its runs wait to be executed
	previewing         // nothing is asked, kept or published
)

// A batch is one request: a run, or one for each of many hosts. It says when
// each of them may go on; see permit.go.
type batch struct {
	g          *Gateway
	id         string // the run's, unless there are many hosts
	caller     Caller
	purpose    purpose
	runs       []*run
	rollout    *rollout // nil if its runs go at once
	masks      *output.Masks
	stdin      recordedInput
	typedInto  *run
	adopted    bool // from an earlier process
	needsTurn  bool
	weight     int // the memory that its action holds
	replyBytes int
	timeout    time.Duration
	firstWait  time.Duration

	permit

	mu           sync.Mutex // also guards the snapshots of the runs
	waiters      map[*waiter]bool
	sessions     map[sessions.Key]*run
	executed     bool
	waitingCalls int
	unfinished   int
}

func (g *Gateway) emptyBatch(caller Caller, summary action.Summary, p purpose) *batch {
	limits := g.Inventory().Limits
	return &batch{
		g: g, caller: caller, purpose: p, executed: p == executing,
		masks:     g.secrets.Of(caller.Name).For(summary.Text, summary.Env, limits.CommandBytes),
		needsTurn: summary.NeedsTurn, weight: summary.Weight, firstWait: limits.Wait,
		replyBytes: limits.ReplyBytes, timeout: cmp.Or(summary.Timeout, limits.Timeout),
		sessions: map[sessions.Key]*run{}, waiters: map[*waiter]bool{},
	}
}

func (b *batch) addRun(id string) *run {
	r := &run{batch: b, id: id, output: b.g.spool.New(b.caller.Name), proceed: make(chan struct{}, 1), controls: make(chan control)}
	r.cursor = r.output.Cursor()
	r.ctx, r.cancel = context.WithCancelCause(b.g.ctx)
	b.runs = append(b.runs, r)
	b.unfinished++
	return r
}

func (g *Gateway) newBatch(caller Caller, request Request, p purpose) *batch {
	summary := request.Action.Summary()
	b := g.emptyBatch(caller, summary, p)
	b.typedInto, b.replyBytes = request.typedInto, min(b.replyBytes, cmp.Or(request.ReplyBytes, b.replyBytes))
	hosts, invalid := g.hostsOf(caller, request)
	many := len(hosts) > 0
	if !many {
		hosts = []string{request.Host}
	}
	record := b.newRecord(summary, invalid == nil)
	record.ParentID = request.ParentID
	if many {
		b.id = receipt.NewID()
		record.ParentID = b.id
	}
	record.Intent = b.showIntent(request.Intent)
	for _, host := range hosts {
		r := b.addRun(receipt.NewID())
		r.openRecord(record, Place{host, request.User, request.Session})
		d, err := g.Inventory().Find(caller, host, request.User)
		r.destination, r.invalid = d, cmp.Or(invalid, err, sessions.CheckName(request.Session))
	}
	b.id = cmp.Or(b.id, b.runs[0].id)
	if invalid == nil {
		b.rollout = b.newRollout(request.Rollout)
	}
	b.permit = newPermit(summary, len(b.runs), g.Inventory().Limits.Approval)
	return b
}

// hostsOf checks a request, and returns its hosts if it is for many.
func (g *Gateway) hostsOf(caller Caller, request Request) ([]string, error) {
	if err := request.Action.Check(g.Inventory().Limits); err != nil {
		return nil, err
	}
	if err := request.check(request.Hosts); err != nil {
		return nil, err
	}
	if len(request.Hosts) > 0 && request.Host != "" {
		return nil, reason.InvalidRequest.Errorf("both host and hosts are given: use one of them")
	}
	return g.Inventory().Expand(caller, request.Hosts)
}

func (b *batch) many() bool { return b.id != b.runs[0].id }

// submit gives each run its position in its session, and its goroutine.
func (b *batch) submit(request Request) error {
	g := b.g
	g.admit.RLock()
	defer g.admit.RUnlock()
	if err := context.Cause(g.ctx); err != nil {
		return err
	}
	var valid []*run
	var requests []sessions.Request
	for _, r := range b.runs {
		if r.invalid != nil {
			continue
		}
		wanted := sessions.Request{Caller: b.caller, Destination: r.destination, Name: request.Session, Cancel: r.cancel}
		if b.needsTurn && b.purpose == executing {
			wanted.Turn = r.id
		}
		valid, requests = append(valid, r), append(requests, wanted)
	}
	for i, lease := range g.sessions.Enqueue(requests...) {
		valid[i].lease = lease
	}
	if b.purpose != previewing {
		g.batches.add(b)
	}
	for _, r := range b.runs {
		g.runs.Go(func() { r.finish(r.perform(request.Action)) })
	}
	return nil
}

func (b *batch) cancel(cause error) {
	for _, r := range b.runs {
		r.cancel(cause)
	}
}

// cancelIfCancelled cancels the runs if the client has cancelled the call.
func (b *batch) cancelIfCancelled(ctx context.Context) bool {
	cancelled := errors.Is(context.Cause(ctx), ErrCancelled)
	if cancelled {
		b.cancel(ErrCancelled)
	}
	return cancelled
}

// leave makes the last change to a run. The last run to leave clears up.
func (b *batch) leave(change func()) {
	b.mu.Lock()
	b.unfinished--
	last := b.unfinished == 0
	b.mu.Unlock()
	if last {
		b.closeQuestion()
		defer b.g.batches.shelveFinished(b)
	}
	b.update(func() {
		change()
		b.advance()
	})
}

// A waiter waits for a condition on the snapshots.
type waiter struct {
	holds func() bool
	met   chan struct{}
}

// update changes the batch or its runs, and wakes those whose condition holds now.
func (b *batch) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	for w := range b.waiters {
		if w.holds() {
			delete(b.waiters, w)
			close(w.met)
		}
	}
}

// await waits until a condition holds, and reports whether it has.
func (b *batch) await(ctx context.Context, holds func() bool) bool {
	w := &waiter{holds, make(chan struct{})}
	b.update(func() { b.waiters[w] = true })
	select {
	case <-w.met:
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	unmet := b.waiters[w]
	delete(b.waiters, w)
	return !unmet
}

func (b *batch) awaitFor(ctx context.Context, limit time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return b.await(ctx, holds)
}
