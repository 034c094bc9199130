package gateway

import (
	"context"
	"errors"
	"time"

	"termgate/gateway/approvals"
)

// judgingTime is how long a call waits to learn whether it may run, even if it
// asked for less: "running" is a poor answer for what will be refused.
const judgingTime = 2 * time.Second

// answer follows a batch, and replies with all of its output.
func (b *batch) answer(ctx context.Context, caller Caller, wait Wait) Result {
	if caller.Name != b.caller.Name {
		wait.Prompt = nil // only the client that asked may be prompted
	}
	b.update(func() { b.waitingCalls++ })
	b.follow(ctx, wait)
	b.stopWaiting(b.cancelIfCancelled(ctx))
	if ctx.Err() != nil {
		caller = Caller{} // no one will see this reply, so it must not count as one
	}
	return b.reply(caller, b.runs, wholeOutput)
}

// follow executes a batch, and waits until it is over or it is time to answer.
func (b *batch) follow(ctx context.Context, wait Wait) {
	defer b.reportProgress(wait.Progress)()
	waiting, stop := context.WithTimeout(ctx, wait.For)
	defer stop()
	judged := all(b.runs, func(r *run) bool {
		calledOff := r.state.parked() && r.ctx.Err() != nil // and about to say so
		return r.state != judging && !calledOff
	})
	if !b.awaitFor(ctx, max(wait.For, judgingTime), judged) || !b.awaitApproval(ctx, waiting, wait) {
		return
	}
	if b.execute() {
		b.awaitFor(ctx, judgingTime, judged)
	}
	b.awaitEnd(waiting)
}

// awaitApproval reports whether no run waits for a person any more.
func (b *batch) awaitApproval(ctx, waiting context.Context, wait Wait) bool {
	answered := all(b.runs, not(asking))
	if b.awaitFor(ctx, 0, answered) {
		return ctx.Err() == nil
	}
	q := b.question
	prompted := q.Prompt(ctx, wait.Prompt)
	var deadline <-chan struct{} // unset at first: even a call that will not wait takes an answer that is at hand
	for {
		q.Refresh()
		if state, _ := q.State(); state != approvals.Waiting {
			return b.await(ctx, answered) && ctx.Err() == nil
		}
		if prompted == nil && !wait.ForApproval {
			return false
		}
		select {
		case err := <-prompted:
			if errors.Is(err, ErrPromptLater) {
				return false
			}
			prompted = nil
		case <-q.Answered():
		case <-time.After(approvals.PollEvery):
		case <-deadline:
			return false
		}
		deadline = waiting.Done()
	}
}

// awaitEnd waits for the runs to end. It gives up early when a single run's
// terminal has stood for a second at what looks like a prompt.
func (b *batch) awaitEnd(ctx context.Context) {
	seen := int64(-1)
	for !b.awaitFor(ctx, time.Second, all(b.runs, is(over, planned))) && ctx.Err() == nil {
		keyboard := b.runs[0].look().keyboard
		if keyboard == nil || b.many() {
			continue
		}
		printed, prompting := keyboard.Prompting()
		if prompting && printed == seen {
			return
		}
		seen = printed
	}
}

// stopWaiting ends a call's waiting. After the last call's, nothing may queue
// behind the batch's runs, nor they behind others, unless they are about to end.
func (b *batch) stopWaiting(ending bool) {
	var refused []*run
	b.update(func() {
		b.waitingCalls--
		for _, r := range b.runs {
			if b.waitingCalls == 0 && !ending && r.lease != nil && r.lease.Detach() {
				refused = append(refused, r)
			}
		}
	})
	b.awaitFor(context.Background(), judgingTime, all(refused, not(judging)))
}
