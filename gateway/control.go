package gateway

import (
	"context"
	"fmt"
	"sync"

	"termgate/gateway/reason"
)

// A Control is something done to a run from outside.
type Control string

// The controls.
const (
	Pause  Control = "pause"
	Resume Control = "resume"
	Cancel Control = "cancel"
)

// A control is a pause or a resume, on its way to the run's goroutine.
type control struct {
	action Control
	result chan error
}

// Control pauses, resumes or cancels a run, or all the runs of a call on many
// hosts. It answers once that has taken effect.
func (g *Gateway) Control(ctx context.Context, caller Caller, id string, action Control) Result {
	if action != Pause && action != Resume && action != Cancel {
		return errorResult(reason.InvalidRequest.Errorf("action %.100q is not known: use pause, resume or cancel", action))
	}
	if err := g.Inventory().MayAct(caller); err != nil {
		return errorResult(err)
	}
	b, runs := g.find(ctx, caller, id, 0)
	if b == nil {
		result := g.recall(caller, id, false)
		if result.Elsewhere {
			return errorResult(reason.ActionFailed.Errorf("run %s goes on: %s", id, result.Reason))
		}
		return result
	}
	if len(runs) == 1 && runs[0].look().state == over {
		runs[0].notify("it had ended already")
	}
	if action == Cancel { // all at once, or the end of one could let another start
		b.update(func() {
			for _, r := range runs {
				r.cancel(reason.Cancelled.Errorf("the caller %q cancelled it", caller.Name))
			}
		})
	}
	failures := make([]error, len(runs))
	var controls sync.WaitGroup
	for i, r := range runs {
		controls.Go(func() { failures[i] = r.control(ctx, action) })
	}
	controls.Wait()
	if len(runs) == 1 && failures[0] != nil {
		return errorResult(fmt.Errorf("run %s is %s, and %s failed: %w", id, runs[0].look().status(), action, failures[0]))
	}
	for i, err := range failures {
		if err != nil {
			runs[i].notify(fmt.Sprintf("%s failed: %v", action, err))
		}
	}
	return b.reply(caller, runs, newOutput)
}

func (r *run) control(ctx context.Context, action Control) error {
	b, self := r.batch, []*run{r}
	if action == Cancel {
		if !b.await(ctx, func() bool { return r.state == over || r.endSent && r.linkDown != nil }) {
			return context.Cause(ctx)
		}
		return nil
	}
	// Waiting for its turn can take as long as the run ahead.
	b.awaitFor(ctx, judgingTime, all(self, not(judging, starting)))
	switch r.look().state {
	case over:
		return nil
	case running, paused:
	case queued:
		return nil // it waits for those ahead, whatever they do
	default:
		return reason.InvalidRequest.Errorf("only a command that has started can be paused or resumed")
	}
	c := control{action, make(chan error, 1)}
	select {
	case r.controls <- c:
		return <-c.result
	case <-r.ctx.Done():
		b.awaitFor(ctx, linkGrace, all(self, is(over)))
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
