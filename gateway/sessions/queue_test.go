package sessions

import (
	"testing"

	"termgate/gateway/reason"
)

// answer says what a ticket has been told since it was last asked.
func (t *ticket) answer() string {
	select {
	case err := <-t.turn:
		if err == nil {
			return "turn"
		}
		return string(reason.Of(err))
	default:
		return "waits"
	}
}

func TestTheQueue(t *testing.T) {
	const turn, waits, busy = "turn", "waits", string(reason.SessionBusy)
	here := place{"agent", "box", "default"}
	for name, test := range map[string]struct {
		steps func(q *queue, a, b, c *ticket)
		want  [3]string
	}{
		"the first to arrive goes first, whichever account is known first": {func(q *queue, a, b, c *ticket) {
			resolveAll(q, c, b, a)
		}, [3]string{turn, waits, waits}},
		"no one passes a ticket whose account is unknown": {func(q *queue, _, b, c *ticket) {
			resolveAll(q, b, c)
		}, [3]string{waits, waits, waits}},
		"a turn passes to the next alone": {func(q *queue, a, b, c *ticket) {
			resolveAll(q, a, b, c)
			q.remove(a)
		}, [3]string{turn, turn, waits}},
		"another account is another session": {func(q *queue, a, b, c *ticket) {
			q.resolve(b, "root")
			resolveAll(q, a, c)
		}, [3]string{turn, turn, waits}},
		"nothing waits behind a run whose caller has gone": {func(q *queue, a, b, c *ticket) {
			resolveAll(q, a, b, c)
			q.detach(a)
		}, [3]string{turn, busy, busy}},
		"a ticket whose caller has gone never gets a later turn": {func(q *queue, a, b, c *ticket) {
			resolveAll(q, a, b, c)
			q.detach(b)
			q.remove(a)
		}, [3]string{turn, busy, turn}},
		"but it takes one that is free": {func(q *queue, a, b, c *ticket) {
			q.detach(a)
			resolveAll(q, a, b, c)
		}, [3]string{turn, busy, busy}},
		"an adopted run is ahead of all": {func(q *queue, a, b, c *ticket) {
			adopted := newTicket(here, "adopted")
			q.occupy(adopted, "deploy")
			resolveAll(q, a)
			q.remove(adopted)
			resolveAll(q, b, c)
		}, [3]string{busy, turn, waits}},
	} {
		t.Run(name, func(t *testing.T) {
			q, a, b, c := newQueue(), newTicket(here, "a"), newTicket(here, "b"), newTicket(here, "c")
			q.add(a, b, c)
			test.steps(q, a, b, c)
			if got := [3]string{a.answer(), b.answer(), c.answer()}; got != test.want {
				t.Errorf("got %v, want %v", got, test.want)
			}
			for _, each := range []*ticket{a, b, c} {
				q.remove(each)
			}
			if len(q.waiting) > 0 {
				t.Errorf("%v is left", q.waiting)
			}
		})
	}
}

func resolveAll(q *queue, tickets ...*ticket) {
	for _, t := range tickets {
		q.resolve(t, "deploy")
	}
}
