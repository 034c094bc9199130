package action

import (
	"context"
	"time"

	"termgate/gateway/reason"
)

// abandonAfter is how long work has to notice that it was killed. A write takes
// most of that to find out what became of it.
const abandonAfter = 2 * time.Second

var errNotPausable = reason.InvalidRequest.Errorf("only a command can be paused or resumed")

// A task is a [Process] that is a function of termgate's own.
type task struct {
	ended   context.Context // ends with the work, or when that is abandoned
	end     func()
	cancel  context.CancelCauseFunc
	outcome chan Outcome
	// abandoned is the outcome if the work has given none.
	abandoned Outcome
	changes   bool
	cleanUp   func()
}

// startTask runs work, which may outlive its run and so must release no lease.
// cleanUp, if set, is called as the run finishes.
func startTask(ruling Ruling, cleanUp func(), work func(context.Context) Outcome) Started {
	t := &task{outcome: make(chan Outcome, 1), changes: !ruling.ReadOnly, cleanUp: cleanUp}
	t.ended, t.end = context.WithCancel(context.Background())
	ctx, cancel := context.WithCancelCause(t.ended)
	t.cancel = cancel
	go func() {
		t.outcome <- work(ctx)
		t.end()
	}()
	return Started{Process: t}
}

func (t *task) Done() <-chan struct{} { return t.ended.Done() }
func (t *task) Pause() error          { return errNotPausable }
func (t *task) Resume() error         { return errNotPausable }

func (t *task) Kill(cause error) {
	t.abandoned = Outcome{Err: cause}
	if t.changes {
		t.abandoned.Err = reason.NotEnded.Errorf("%w; but the target does not answer, so it may yet be done: check before you send it again", cause)
	}
	t.cancel(cause)
	defer time.AfterFunc(abandonAfter, t.end).Stop()
	<-t.Done()
}

func (t *task) Finish() Outcome {
	if t.cleanUp != nil {
		t.cleanUp()
	}
	select {
	case outcome := <-t.outcome:
		return outcome
	default:
		return t.abandoned
	}
}
