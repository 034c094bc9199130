package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"termgate/gateway/action"
	"termgate/gateway/reason"
)

const (
	// outputEventEvery is how long a run's new output waits to be published.
	outputEventEvery = 100 * time.Millisecond
	// linkGrace is how long a change is waited for past its timeout, or at shutdown.
	linkGrace = 5 * time.Second
)

// A supervisor is what a run's goroutine knows while its action is under way.
type supervisor struct {
	*run
	action.Started
	clock  *runClock
	ending error // why it is to end, once that is so
	lost   bool  // another gateway has taken it over
}

// supervise watches over an action until it is over. All that is done to its
// processes is done here, one thing at a time.
func (r *run) supervise(p action.Started) action.Outcome {
	s := r.newSupervisor(p)
	defer s.clock.pause()
	tick := time.NewTicker(outputEventEvery)
	defer tick.Stop()
	var linkChanged, shutdown <-chan struct{}
	var overdue <-chan time.Time
	if p.Change != nil {
		linkChanged, shutdown = p.Change.LinkChanged(), r.batch.g.ctx.Done()
	}
	grace := linkGrace
	if r.batch.adopted {
		grace = leastTimeLeft
		<-linkChanged // so that a pause or a cancel finds the link, if that is quick to come
		s.followLink()
	}
	for cancelled := r.ctx.Done(); ; {
		select {
		case <-p.Done():
			outcome := s.outcome()
			r.output.Close()
			r.batch.update(func() { r.printed = true })
			r.publishOutput()
			return outcome
		case <-tick.C:
			r.publishOutput()
			r.publishScreen()
		case c := <-r.controls:
			c.result <- s.obey(c.action)
		case <-s.clock.timer.C:
			overdue = time.Tick(grace)
			if !s.clock.endedInTime(p.Done()) {
				s.end(reason.TimedOut.Errorf("it ran past its timeout of %v", r.batch.timeout))
			}
		case <-cancelled:
			cancelled = nil
			s.end(context.Cause(r.ctx))
		case <-linkChanged:
			s.followLink()
		case <-overdue:
			if p.Change != nil && p.Change.LinkDown() != nil {
				p.Change.Abandon()
			}
		case <-shutdown:
			s.handOver()
		}
	}
}

func (r *run) newSupervisor(p action.Started) *supervisor {
	s := &supervisor{run: r, Started: p, clock: newRunClock(r.batch.timeout)}
	state := running
	if r.batch.adopted {
		s.clock = newRunClock(r.handover.timeLeft())
		if !r.handover.PausedAt.IsZero() {
			s.clock.pause()
			state = paused
		}
	}
	r.batch.update(func() { r.state, r.keyboard, r.record.Confinement = state, p.Keyboard, p.Confinement })
	return s
}

// end ends the action. A change whose link is down is ended once that is back.
func (s *supervisor) end(cause error) {
	outlivesProcess := s.Change != nil && (s.batch.g.role == Server || s.batch.adopted)
	if s.ending != nil || outlivesProcess && errors.Is(cause, errShutdown) {
		return
	}
	s.ending = cause
	s.clock.resume() // so that a host that stays away is given up
	lost := s.amendHandover(func(h *handover) { h.EndCode, h.EndReason = reason.Of(cause), s.explain(cause) })
	if lost && s.Change != nil {
		s.lost = true
		s.Change.Abandon()
		return
	}
	s.Kill(cause)
	s.batch.update(func() { s.endSent = true })
}

func (s *supervisor) followLink() {
	down := s.Change.LinkDown()
	s.noteLink(down)
	if down == nil && s.ending != nil && !s.lost {
		s.Kill(s.ending)
	}
}

const (
	linkIsDown = "the link is down; the command goes on, and termgate is reconnecting"
	linkIsBack = "the link was down, and is back"
)

// noteLink tells the run's caller and watchers when its link goes down or comes back.
func (r *run) noteLink(down error) {
	wasDown := r.linkDown != nil
	r.batch.update(func() { r.linkDown = down })
	switch {
	case down != nil && !wasDown:
		r.publish(EventLink, func(e *Event) { e.Link, e.Reason = "down", linkIsDown })
	case down == nil && wasDown:
		r.notify(linkIsBack)
		r.publish(EventLink, func(e *Event) { e.Link, e.Reason = "up", linkIsBack })
	}
}

// handOver leaves a change to the next process, unless it ends with this one.
func (s *supervisor) handOver() {
	s.amendHandover(func(*handover) {}) // it may have been paused for longer than its handle lasts
	s.end(cmp.Or(context.Cause(s.ctx), errShutdown))
	if s.ending != nil && s.Change.LinkDown() == nil {
		select {
		case <-s.Done():
		case <-time.After(linkGrace):
		}
	}
	s.Change.Abandon()
}

func (s *supervisor) outcome() action.Outcome {
	outcome := s.Finish()
	switch {
	case !outcome.Abandoned:
	case s.lost, s.batch.g.ctx.Err() != nil:
		outcome.Err = errHandedOver
	default:
		outcome.Err = unreachableTooLong(cmp.Or(s.linkDown, s.Change.LinkDown()))
	}
	return outcome
}

func unreachableTooLong(cause error) error {
	return reason.LinkLost.Errorf("its host stayed out of reach past its timeout, so its outcome is unknown: check what it did before you send it again (%s)", cause.Error())
}

func (s *supervisor) obey(control Control) error {
	if control == Pause {
		if err := s.Pause(); err != nil {
			return err
		}
		s.clock.pause()
		s.amendHandover(func(h *handover) { h.PausedAt, h.Deadline = time.Now(), time.Now().Add(s.clock.left) })
		s.setState(paused)
	} else {
		if err := s.Resume(); err != nil {
			return err
		}
		s.clock.resume()
		s.amendHandover(func(h *handover) { h.PausedAt, h.Deadline = time.Time{}, s.clock.since.Add(s.clock.left) })
		s.setState(running)
	}
	s.publish(EventStart, nil)
	return nil
}
