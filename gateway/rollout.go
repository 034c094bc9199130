package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"termgate/gateway/reason"
	"termgate/receipt"
)

// Rollout has the hosts of a request go in order, some at a time. Users call those
// a batch; here they are a wave, since a [batch] is the whole request.
type Rollout struct {
	BatchSize   *int // nil for all at once
	MaxFailures int
}

func (ro Rollout) check(hosts []string) error {
	switch {
	case ro.BatchSize != nil && *ro.BatchSize < 1:
		return reason.InvalidRequest.Errorf("batch_size is %d: make it 1 or more, or leave it out for all hosts at once", *ro.BatchSize)
	case ro.MaxFailures < 0:
		return reason.InvalidRequest.Errorf("max_failures is %d: make it 0 or more", ro.MaxFailures)
	case len(hosts) == 0 && (ro.BatchSize != nil || ro.MaxFailures > 0):
		return reason.InvalidRequest.Errorf("batch_size and max_failures need hosts: name the hosts or @groups to go through, or leave both out")
	}
	return nil
}

// A rollout lets the waves of a batch go, one after another.
type rollout struct {
	waves       [][]*run
	gates       []chan struct{} // each is closed when its wave may go
	maxFailures int
	reserve     func() error

	// Guarded by batch.mu.
	current, failures int
	stopped           bool
}

// newRollout returns nil if all runs go at once.
func (b *batch) newRollout(asked Rollout) *rollout {
	if asked.BatchSize == nil || *asked.BatchSize >= len(b.runs) {
		return nil
	}
	ro := &rollout{waves: slices.Collect(slices.Chunk(b.runs, *asked.BatchSize)), maxFailures: asked.MaxFailures, reserve: sync.OnceValue(b.reserve)}
	for i, wave := range ro.waves {
		ro.gates = append(ro.gates, make(chan struct{}))
		for _, r := range wave {
			r.wave = i
		}
	}
	close(ro.gates[0])
	return ro
}

// reserve records the runs before the first starts, so that each has a receipt
// even if termgate dies before its turn.
func (b *batch) reserve() error {
	var drafts []receipt.Receipt
	for _, r := range b.runs {
		draft := abridged(r.look().record)
		draft.Status, draft.ReasonCode, draft.Reason = receipt.Skipped, string(reason.Skipped), "termgate ended before this host's batch; nothing ran"
		drafts = append(drafts, draft)
	}
	return reason.Unrecorded(b.g.ledger.Reserve(drafts))
}

// awaitWave waits until the hosts ahead of the run are done, if it is in a rollout.
func (r *run) awaitWave() error {
	b, ro := r.batch, r.batch.rollout
	if ro == nil {
		return nil
	}
	if err := ro.reserve(); err != nil {
		return err
	}
	r.setState(queued)
	keepOpen := time.Tick(b.g.Inventory().Limits.SessionIdle / 2)
	for r.ctx.Err() == nil {
		select {
		case <-ro.gates[r.wave]:
			r.setState(judging)
			return nil
		case <-keepOpen:
			b.g.sessions.Touch(r.key)
		case <-r.ctx.Done():
		}
	}
	return context.Cause(r.ctx)
}

// skipIfCalledOff turns the end of a rollout into the reason of a host that it had not reached.
func (r *run) skipIfCalledOff(err error) error {
	code := reason.Of(err)
	if r.batch.rollout == nil || r.started || r.look().state.parked() || code != reason.Cancelled && code != reason.Shutdown {
		return err
	}
	return reason.Skipped.Errorf("its batch had not started: %w", err)
}

// advance lets the next wave go once the present one is over, or else skips the
// rest. b.mu is held.
func (b *batch) advance() {
	ro := b.rollout
	for ro != nil && !ro.stopped && b.executed && ro.current < len(ro.waves)-1 && all(ro.waves[ro.current], is(over))() {
		for _, r := range ro.waves[ro.current] {
			if r.record.ReasonCode == string(reason.PersonDenied) {
				return // and so are all
			} else if r.record.Status != receipt.Succeeded {
				ro.failures++
			}
		}
		if ro.failures > ro.maxFailures {
			b.cancel(reason.Skipped.Errorf("after batch %d of %d, %d of the hosts had not succeeded, and max_failures is %d", ro.current+1, len(ro.waves), ro.failures, ro.maxFailures))
			ro.stopped = true
			return
		}
		ro.current++
		close(ro.gates[ro.current])
	}
}

// describeRollout adds to the sum of a rollout's results how far it is.
func (b *batch) describeRollout(sum *Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	ro := b.rollout
	sum.Batch, sum.Batches = ro.current+1, len(ro.waves)
	if sum.Status == receipt.Planned && !slices.ContainsFunc(b.runs, is(planned)) {
		sum.Status = receipt.Running // between two waves
	}
	if sum.Status == receipt.Running {
		sum.AddNotice(b.doneSoFar())
	}
	for _, r := range b.runs {
		if r.started && r.state == over {
			sum.DurationMS = max(sum.DurationMS, r.record.FinishedAt.Sub(b.runs[0].record.StartedAt).Milliseconds())
		}
	}
}

// batchNumber is the run's wave as users count it, or 0 outside a rollout.
func (r *run) batchNumber() (number, of int) {
	if ro := r.batch.rollout; ro != nil {
		return r.wave + 1, len(ro.waves)
	}
	return 0, 0
}
