package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// A control is a pause or a resume, on its way to the run's supervisor.
type control struct {
	action Control
	result chan error
}

// Control pauses, resumes or cancels a run, or all the runs of a call on many
// hosts. It answers once that has taken effect.
func (g *Gateway) Control(ctx context.Context, caller Caller, id string, action Control) Result {
	if action != Pause && action != Resume && action != Cancel {
		return errorResult(fmt.Errorf("action %q is not known: use pause, resume or cancel", abridge(string(action))))
	}
	j, runs := g.find(caller, id)
	if j == nil {
		return g.recall(caller, id, false)
	}
	failures := make([]error, len(runs))
	var all sync.WaitGroup
	for i, r := range runs {
		all.Go(func() { failures[i] = r.control(ctx, caller, action) })
	}
	all.Wait()
	if len(runs) == 1 && failures[0] != nil {
		return errorResult(fmt.Errorf("run %s is %s, and %s failed: %w", id, runs[0].status(), action, failures[0]))
	}
	for i, err := range failures {
		if err != nil {
			runs[i].notify(fmt.Sprintf("%s failed: %v", action, err))
		}
	}
	return j.reply(caller, runs, true)
}

func (r *run) control(ctx context.Context, caller Caller, action Control) error {
	if isClosed(r.done) {
		r.notify("it had ended already")
		return nil
	}
	var controls chan<- control
	if action == Cancel {
		r.abort(fmt.Errorf("the caller %q cancelled it", caller.Name))
	} else if controls = r.controls; !r.taken.Load() || r.kind != commandKind || r.slowToLaunch(ctx) {
		return errors.New("only a command that has started can be paused or resumed")
	}
	c := control{action, make(chan error, 1)}
	select {
	case controls <- c:
		return <-c.result
	case <-r.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// slowToLaunch reports whether a run is still connecting, or waiting for its
// turn, after a moment. The latter can take as long as the run ahead.
func (r *run) slowToLaunch(ctx context.Context) bool {
	select {
	case <-time.After(judgingTime):
		return true
	case <-r.launched:
	case <-r.done:
	case <-ctx.Done():
	}
	return false
}
