package gateway

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// A turn lets one command at a time into a session, in order of arrival. A
// command waits only for as long as its caller does, and only behind one whose
// own caller still waits: nothing runs long after it was given up on.
type turn struct {
	mu     sync.Mutex
	holder *run
	queue  []waiter
}

type waiter struct {
	run     *run
	verdict chan error
}

func busy(holder *run) error {
	return fmt.Errorf("the session is busy with run %s, and this command was not run: "+
		"follow that run with read_terminal_output, cancel it with terminal_control, or name another session", holder.id)
}

// take waits for r's turn, behind the commands that were submitted before it.
func (t *turn) take(r *run) error {
	verdict := make(chan error, 1)
	r.ticket.use(func() { t.ask(waiter{r, verdict}) })
	select {
	case err := <-verdict:
		return err
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}

func (t *turn) ask(w waiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.holder == nil:
		t.holder = w.run
		w.verdict <- nil
	case t.holder.handedBack.Load() || w.run.handedBack.Load():
		w.verdict <- busy(t.holder)
	default:
		t.queue = append(t.queue, w)
	}
}

// leave ends r's turn, or its wait for one.
func (t *turn) leave(r *run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue = slices.DeleteFunc(t.queue, func(w waiter) bool { return w.run == r })
	if t.holder != r {
		return
	}
	if t.holder = nil; len(t.queue) > 0 {
		t.holder = t.queue[0].run
		t.queue[0].verdict <- nil
		t.queue = slices.Delete(t.queue, 0, 1)
	}
}

// stopWaiting is called when r's caller stops waiting for it. It turns away
// those behind r, or r itself if it has not had its turn, and reports the latter.
func (t *turn) stopWaiting(r *run) (turnedAway bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue = slices.DeleteFunc(t.queue, func(w waiter) bool {
		if t.holder != r && w.run != r {
			return false
		}
		turnedAway = turnedAway || w.run == r
		w.verdict <- busy(t.holder)
		return true
	})
	return turnedAway
}

// holderAhead returns the run that would have a planned command turned away, if
// it were executed now.
func (g *Gateway) holderAhead(planned *run) *run {
	key := planned.sessionKey()
	g.mu.Lock()
	s := g.sessions[key]
	g.mu.Unlock()
	if s == nil || planned.kind != commandKind || planned.taken.Load() {
		return nil
	}
	s.turn.mu.Lock()
	defer s.turn.mu.Unlock()
	if holder := s.turn.holder; holder != nil && holder != planned && holder.handedBack.Load() {
		return holder
	}
	return nil
}
