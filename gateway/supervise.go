package gateway

import (
	"context"
	"time"

	"termgate/gateway/action"
	"termgate/gateway/reason"
)

// outputEventEvery is how long a run's new output waits to be published.
const outputEventEvery = 100 * time.Millisecond

// supervise watches over an action until it is over. All that is done to its
// processes is done here, one thing at a time.
func (r *run) supervise(p action.Started) action.Outcome {
	r.batch.update(func() { r.state, r.keyboard, r.record.Confinement = running, p.Keyboard, p.Confinement })
	clock := newRunClock(r.batch.timeout)
	defer clock.pause()
	tick := time.NewTicker(outputEventEvery)
	defer tick.Stop()
	var published [2]int64
	for {
		select {
		case <-p.Done():
			outcome := p.Finish()
			r.output.Close()
			r.publishOutput(&published)
			return outcome
		case <-tick.C:
			r.publishOutput(&published)
		case c := <-r.controls:
			c.result <- r.obey(c.action, p, clock)
		case <-clock.timer.C:
			if !clock.endedInTime(p.Done()) {
				p.Kill(reason.TimedOut.Errorf("it ran past its timeout of %v", r.batch.timeout))
			}
		case <-r.ctx.Done():
			p.Kill(context.Cause(r.ctx))
		}
	}
}

func (r *run) obey(control Control, p action.Process, clock *runClock) error {
	if control == Pause {
		if err := p.Pause(); err != nil {
			return err
		}
		clock.pause()
		r.setState(paused)
	} else {
		if err := p.Resume(); err != nil {
			return err
		}
		clock.resume()
		r.setState(running)
	}
	r.publish(EventStart, nil)
	return nil
}

// A runClock is a timeout that does not count paused time.
type runClock struct {
	timer *time.Timer
	left  time.Duration
	since time.Time // zero while paused
}

func newRunClock(timeout time.Duration) *runClock {
	return &runClock{time.NewTimer(timeout), timeout, time.Now()}
}

func (c *runClock) pause() {
	if !c.since.IsZero() {
		c.timer.Stop()
		c.left, c.since = c.left-time.Since(c.since), time.Time{}
	}
}

func (c *runClock) resume() {
	if c.since.IsZero() {
		c.timer.Reset(c.left)
		c.since = time.Now()
	}
}

// endedInTime is called when the time is up. If termgate was itself stopped or
// starved, the news of the run's end may be waiting to be read, so the later it
// has noticed, the longer it waits for that.
func (c *runClock) endedInTime(done <-chan struct{}) bool {
	const least, most = 50 * time.Millisecond, 2 * time.Second
	late := time.Since(c.since) - c.left
	select {
	case <-done:
		return true
	case <-time.After(min(least+4*late, most)):
		return false
	}
}
