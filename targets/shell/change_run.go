package shell

import (
	"context"
	"errors"
	"fmt"
)

// Protected reports whether the run goes on without its link and without
// termgate. The other methods in this file are only for one that does.
func (r *Run) Protected() bool { return r.change != nil }

// LinkChanged gets a value when the answer of [Run.LinkDown] may have changed.
func (r *Run) LinkChanged() <-chan struct{} { return r.change.linkChanged }

// LinkDown returns why the run cannot be reached, or nil if it can.
func (r *Run) LinkDown() error {
	r.change.mu.Lock()
	defer r.change.mu.Unlock()
	return r.change.down
}

// Abandon stops following the run, and does nothing to it. Done is closed when it
// returns, and unless the run had just ended, its outcome is [ErrAbandoned].
func (r *Run) Abandon() {
	r.change.abandon(ErrAbandoned)
	<-r.change.done
}

// killChange is [Run.Kill] for a protected run.
func (r *Run) killChange(ctx context.Context) (signal string, err error) {
	c := r.change
	if closed(c.ended) {
		return "", ErrEnded
	}
	if _, err := c.reach(); err != nil {
		return "", err
	}
	signal, err = r.kill(ctx)
	if err != nil && !errors.Is(err, errStillRuns) {
		c.reconnect()
		return signal, fmt.Errorf("%w: %w", ErrLinkDown, err)
	}
	if !waitAtMost(2*termGrace, c.ended) {
		r.Abandon()
		c.killed = true
	}
	return signal, err
}

// finish hands the session back, or what is left of it.
func (c *change) finish() {
	c.abandon(nil)
	if l := c.leader; l != nil && (c.killed || c.collected == nil || !errors.Is(c.collected.Err, ErrAbandoned)) {
		l.changing.Store(false)
		if c.collected != nil {
			go l.watch.endProcesses()
		}
	}
}

// Release comes after Finish, and before the session's next run. stored is closed
// once the outcome is stored. If it is by now, Release removes what the target has
// kept of the run. Until it is, nothing does: another process may have to collect it.
func (r *Run) Release(stored <-chan struct{}) {
	c := r.change
	if c.release != nil {
		defer c.release()
	}
	switch {
	case !closed(stored) && c.collected == nil:
		if j := c.leader.journal.Load(); j != nil {
			j.stored.Store(&stored)
		}
	case !closed(stored):
	case c.collected == nil:
		c.host.clearJournal(c.leader)
	case c.record.over(), c.record.vanished():
		c.host.sweepJournal(c.handle.Dir)
	}
}
