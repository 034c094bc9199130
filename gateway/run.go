package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"termgate/gateway/action"
	"termgate/gateway/approvals"
	"termgate/gateway/inventory"
	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/gateway/sessions"
	"termgate/policy"
	"termgate/receipt/ledger"
)

const leastJudgingTime = 4 * time.Second

var errJudgingTimedOut = reason.TimedOut.Errorf("its timeout passed first, as it does on a mount that has hung; nothing was run")

// A run is one action on one target, from its plan to its receipt.
type run struct {
	batch  *batch
	id     string
	output *output.Output
	wave   int            // of its rollout
	cursor *output.Cursor // how much of the output its caller has had

	destination inventory.Destination
	handover    *handover // set if it is protected; for its goroutine alone
	invalid     error     // what is wrong with it, if that is known without its target

	// If the policy asks: why, and the grant that answers, if there is one.
	need  approvals.Need
	grant *ledger.Grant

	// Others reach the run's goroutine only through these.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	proceed  chan struct{} // its plan is executed
	controls chan control

	snapshot // guarded by batch.mu
}

// perform is the path of every action.
func (r *run) perform(a action.Action) action.Outcome {
	ruling, refusal := r.acquireAndJudge(a, nil)
	r.seekGrant(a, ruling, refusal)
	held := r.batch.report(r, ruling, refusal)
	ruling.Diff = "" // the question has it, and it may be large
	for held {
		r.release()
		if err := cmp.Or(r.awaitPermit(), refusal); err != nil {
			return action.Outcome{Err: err}
		}
		if err := r.awaitWave(); err != nil {
			return action.Outcome{Err: err}
		}
		r.enqueue()
		later, err := r.acquireAndJudge(a, &ruling)
		held = r.keepPlan(err)
		if !held {
			ruling, refusal = later, err
		}
	}
	if refusal != nil {
		return action.Outcome{Err: refusal}
	}
	if err := r.protect(a, &ruling); err != nil {
		return action.Outcome{Err: err}
	}
	if err := r.recordStart(ruling); err != nil {
		return action.Outcome{Err: err}
	}
	started, err := a.Start(r.ctx, r.site(), ruling)
	if err != nil {
		return action.Outcome{Err: err}
	}
	if r.handover != nil && r.handover.Handle != *ruling.Handle {
		r.amendHandover(func(h *handover) { h.Handle = *ruling.Handle })
	}
	r.notify(started.Notice)
	return r.supervise(started)
}

// acquireAndJudge brings the run into its session, and judges it on the state
// that it finds there. A denial is an error.
func (r *run) acquireAndJudge(a action.Action, earlier *action.Ruling) (action.Ruling, error) {
	b, lease := r.batch, r.lease
	if err := r.acquire(); err != nil {
		return action.Ruling{}, err
	}
	ruling, err := r.judge(a, earlier)
	linkDied := reason.Of(err) == reason.Unreachable || lease.Shell.Lost() // while it was idle, and unnoticed until now
	if linkDied && lease.Relink(r.ctx) == nil {
		ruling, err = r.judge(a, earlier)
	}
	if err != nil {
		return action.Ruling{}, err
	}
	r.noteRuling(ruling)
	if ruling.Verdict == policy.Deny {
		return ruling, reason.PolicyDenied.Errorf("%s", ruling.Reason)
	}
	if b.purpose == previewing {
		return ruling, nil
	}
	change := !ruling.ReadOnly
	switch reset := lease.Reset(change); {
	case reset == nil:
	case reason.Of(reset) != reason.SessionReset:
		return ruling, reset
	case change:
		return ruling, fmt.Errorf("%w; nothing was run, in case it counted on them: set up what it needs, and send it again", reset)
	default:
		r.notify(reset.Error())
	}
	r.notify(lease.Notices()...)
	if earlier != nil {
		return ruling, earlier.Covers(ruling)
	}
	if ruling.Verdict == policy.Ask {
		return ruling, b.masks.CheckShown(shownTexts(a.Summary(), ruling)...)
	}
	return ruling, nil
}

// judge gives up at the run's timeout, unless that is too short for a slow host.
func (r *run) judge(a action.Action, earlier *action.Ruling) (action.Ruling, error) {
	ctx, cancel := context.WithTimeoutCause(r.ctx, max(r.batch.timeout, leastJudgingTime), errJudgingTimedOut)
	defer cancel()
	return a.Judge(ctx, r.site(), earlier)
}

// acquire waits for the run's session. The settings may be reloaded before or meanwhile.
func (r *run) acquire() error {
	if err := cmp.Or(r.invalid, r.batch.g.peers.Agreed()); err != nil {
		return err
	}
	if err := r.relocate(); err != nil {
		return err
	}
	if err := r.lease.Acquire(r.ctx, r.claimSession); err != nil {
		return err
	}
	return r.relocate()
}

// claimSession notes the run's session, unless another of its batch has that.
func (r *run) claimSession(key sessions.Key) (err error) {
	b := r.batch
	b.update(func() {
		if other := b.sessions[key]; other != nil && other != r {
			err = reason.InvalidRequest.Errorf("hosts names this host and user twice, and it runs once: see the other result")
			return
		}
		b.sessions[key] = r
		r.key, r.sessionID = key, r.lease.SessionID
		r.record.Host, r.record.User, r.record.Session, r.record.Mode = key.Host, key.User, key.Name, string(r.lease.Destination.Mode)
	})
	return err
}

func (r *run) site() action.Site {
	g := r.batch.g
	return action.Site{Lease: r.lease, Inventory: g.Inventory(), Sessions: g.sessions, Output: r.output, Masks: r.batch.masks, Passwords: g.passwords}
}

// enqueue gives a run whose plan is executed a new lease, with a turn if it needs one.
func (r *run) enqueue() {
	b, request := r.batch, r.lease.Request
	if b.needsTurn {
		request.Turn = r.id
	}
	lease := b.g.sessions.Enqueue(request)[0]
	b.update(func() {
		r.lease = lease
		if b.waitingCalls == 0 {
			lease.Detach()
		}
	})
}

func (r *run) release() {
	if r.lease != nil {
		r.lease.Release()
	}
}

// keepPlan reports whether err only says that the session cannot be had now.
// Then the plan and its approval are kept, for the caller to execute again.
func (r *run) keepPlan(err error) bool {
	code := reason.Of(err)
	if r.ctx.Err() != nil || r.batch.rollout != nil || code != reason.SessionBusy && code != reason.Unreachable && code != reason.LimitReached {
		return false
	}
	r.batch.update(func() { r.setback = fmt.Errorf("%w; this plan is kept, and can be executed afterwards", err) })
	return true
}

// finish is the end of every run. It stores the receipt, and only then lets the
// session and the caller go on.
func (r *run) finish(outcome action.Outcome) {
	b := r.batch
	if cause := context.Cause(r.ctx); cause != nil && errors.Is(outcome.Err, context.Canceled) {
		outcome.Err = cause // which not every library passes on
	}
	outcome.Err = r.skipIfCalledOff(outcome.Err)
	r.output.Close()
	final := r.seal(outcome)
	recorded, stored := r.needsReceipt(outcome.Err), make(chan struct{})
	if recorded {
		r.archiveOutput(&final)
		if err := b.g.recorder.store(owed{final, r.started, stored}); err != nil {
			r.notify(err.Error())
		}
	}
	if outcome.Release != nil {
		outcome.Release(stored)
	}
	r.release()
	r.cancel(nil)
	r.notify(outcome.Notices...)
	if recorded {
		r.publishFinish(final)
	}
	b.leave(func() {
		r.state, r.record, r.dir = over, final, b.masks.Place().String(outcome.Dir)
		r.lease, r.keyboard, r.setback, r.linkDown = nil, nil, nil, nil
		r.unrecorded, r.screen = !recorded, ""
	})
}
