package gateway

import (
	"context"
	"slices"
	"time"

	"termgate/gateway/action"
	"termgate/gateway/approvals"
	"termgate/gateway/reason"
	"termgate/policy"
)

// judgeDeadline is how long a batch goes on waiting after the last of its hosts
// has answered, if the others would hold up an approval or a read.
const judgeDeadline = 3 * time.Second

var (
	errLate = reason.Unreachable.Errorf("it had not answered by the time the other hosts went ahead: send the command to it again")
	// errDiscarded ends a plan that no one can execute any more.
	errDiscarded = reason.Lapsed.Errorf("the plan has lapsed: plan it again")
)

// A permit is what the runs of a batch wait for. No run starts before all are
// judged, since one question covers them all, and a no stops them all.
type permit struct {
	lapses    time.Time
	concluded chan struct{} // closed once it is known whether a person must agree

	// Set before concluded is closed.
	question   *approvals.Question
	err        error // why no run can go on
	generation int   // of the ledger

	// Guarded by batch.mu, until concluding is set.
	summary    action.Summary
	rulings    map[*run]action.Ruling // of the runs that the policy lets go on
	reported   map[*run]bool
	asks       bool
	changes    bool
	timer      *time.Timer
	concluding bool
}

func newPermit(summary action.Summary, runs int, lifetime time.Duration) permit {
	return permit{
		lapses: time.Now().Add(lifetime), concluded: make(chan struct{}),
		summary: summary, rulings: make(map[*run]action.Ruling, runs), reported: make(map[*run]bool, runs),
	}
}

// report tells the batch how a run was judged, and reports whether the run is
// held: whether it must let go of its session and await the permit.
func (b *batch) report(r *run, ruling action.Ruling, refusal error) (held bool) {
	r.notePlan(ruling, refusal)
	r.publish(EventPlan, nil)
	if b.addRuling(r, ruling, refusal) {
		b.conclude()
	}
	if refusal != nil && b.purpose == executing {
		return false
	}
	select {
	case <-b.concluded:
	case <-r.ctx.Done():
		if b.withdraw(r) {
			return true // and awaitPermit says why it ends
		}
		<-b.concluded
	}
	return b.purpose != executing || b.question != nil || b.rollout != nil || b.err != nil || r.ctx.Err() != nil
}

// addRuling reports whether r was the last run to be judged.
func (b *batch) addRuling(r *run, ruling action.Ruling, refusal error) (last bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	asks := refusal == nil && ruling.Verdict == policy.Ask && r.grant == nil
	if b.concluding {
		if asks || refusal == nil && !ruling.ReadOnly {
			r.cancel(errLate)
		}
		return false
	}
	b.reported[r] = true
	if refusal == nil {
		b.rulings[r] = ruling
		b.asks = b.asks || asks
		b.changes = b.changes || !ruling.ReadOnly
	}
	if b.timer != nil {
		b.timer.Stop()
	}
	last = len(b.reported) == len(b.runs)
	onlyReads := b.purpose == executing && len(b.rulings) > 0 && !b.changes
	if !last && (b.asks || onlyReads) {
		b.timer = time.AfterFunc(judgeDeadline, b.conclude)
	}
	return last
}

// withdraw takes a cancelled run out of the question, unless that is being asked.
func (b *batch) withdraw(r *run) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.concluding {
		delete(b.rulings, r)
	}
	return !b.concluding
}

// conclude ends the judging, and asks a person if any run needs one.
func (b *batch) conclude() {
	b.mu.Lock()
	again := b.concluding
	b.concluding = true
	for _, r := range b.runs {
		if !again && b.asks && !b.reported[r] {
			r.cancel(errLate)
		}
	}
	b.mu.Unlock()
	if again {
		return
	}
	defer close(b.concluded)
	summary, rulings := b.summary, b.rulings
	b.summary, b.rulings = action.Summary{}, nil // they may be large
	asks := b.asks && len(rulings) > 0
	if b.purpose == previewing || b.purpose == executing && !asks {
		return
	}
	b.generation, b.err = b.g.ledger.Generation()
	switch {
	case b.err != nil:
		b.err = reason.LedgerUnavailable.Wrap(b.err)
	case asks:
		b.question, b.err = b.ask(summary, rulings)
	default:
		b.g.batches.shelvePlan(b)
	}
}

// awaitPermit waits until the run is approved, if need be, and then executed. So
// an approved plan runs only while someone asks for it.
func (r *run) awaitPermit() error {
	b := r.batch
	if err := context.Cause(r.ctx); err != nil {
		return err
	}
	if b.err != nil {
		return b.err
	}
	var closed <-chan struct{}
	switch q := b.question; {
	case q != nil:
		if err := r.awaitAnswer(q); err != nil {
			return err
		}
		closed = q.Done()
	case b.purpose == executing:
		return nil // it is held only for its wave
	}
	var lapsed <-chan time.Time
	if b.question == nil || r.setback != nil { // a question that other hosts have used does not lapse
		lapsed = time.After(time.Until(b.lapses))
	}
	r.setState(planned)
	select {
	case <-r.proceed:
		return b.checkLedger()
	case <-lapsed:
		return errDiscarded
	case <-closed:
		return b.question.Err()
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}

func (r *run) awaitAnswer(q *approvals.Question) error {
	if r.record.Approval != nil {
		return nil // its plan was kept
	}
	r.setState(asking)
	r.publishApproval(approvals.Waiting)
	select {
	case <-q.Answered():
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
	answer, by := q.State()
	if answer == approvals.Used { // by a run that was quicker
		answer = approvals.Approved
	}
	if answer != approvals.Lapsed {
		r.batch.update(func() { r.record.Approval = by })
		r.publishApproval(answer)
	}
	return q.Err()
}

// checkLedger voids a plan that was made under another ledger than is there now.
func (b *batch) checkLedger() error {
	generation, err := b.g.ledger.Generation()
	if err == nil && generation != b.generation {
		return reason.Lapsed.Errorf("the ledger was replaced since this was planned, which voids every plan: plan it again")
	}
	return reason.LedgerUnavailable.Wrap(err)
}

// execute lets the runs go on whose plans wait for nothing else, and reports
// whether there were any.
func (b *batch) execute() (some bool) {
	b.update(func() {
		some = slices.ContainsFunc(b.runs, is(planned))
		b.executed = b.executed || some
		for _, r := range b.runs {
			if r.state == planned {
				r.state, r.setback = judging, nil
				r.proceed <- struct{}{}
			}
		}
		b.advance()
	})
	return some
}

// closeQuestion is called once all runs have ended.
func (b *batch) closeQuestion() {
	<-b.concluded
	if b.question != nil {
		b.question.Close()
	}
}
