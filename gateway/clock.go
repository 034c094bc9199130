package gateway

import "time"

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
