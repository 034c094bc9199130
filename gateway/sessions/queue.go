package sessions

import (
	"slices"
	"sync"

	"termgate/gateway/reason"
)

// A queue lets one command at a time into each session, in order of arrival. A
// command waits only for as long as its caller does, and only behind one whose
// own caller still waits: nothing runs long after it was given up on.
type queue struct {
	mu      sync.Mutex
	waiting map[place][]*ticket
}

func newQueue() *queue { return &queue{waiting: map[place][]*ticket{}} }

// A place is a session's key without the account. That may come from the ssh
// config, which takes a while to read, and a command has its position at once.
type place struct{ caller, host, name string }

// A ticket is a command's position at a place.
type ticket struct {
	place place
	runID string
	turn  chan error // gets nil when the turn has come, or why it never will

	// Guarded by queue.mu.
	user     string // empty until it is known
	detached bool   // its caller has stopped waiting
	state    ticketState
}

type ticketState int

const (
	waiting ticketState = iota
	holding
	refused
)

func newTicket(p place, runID string) *ticket {
	return &ticket{place: p, runID: runID, turn: make(chan error, 1)}
}

// add appends tickets in one step. Two calls on the same hosts thus stand in the
// same order everywhere, and cannot each hold a session that the other waits for.
func (q *queue) add(tickets ...*ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range tickets {
		q.waiting[t.place] = append(q.waiting[t.place], t)
	}
}

// occupy gives the turn to a run that is under way already, and that no one waits for.
func (q *queue) occupy(t *ticket, user string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.user, t.state, t.detached = user, holding, true
	q.waiting[t.place] = slices.Insert(q.waiting[t.place], 0, t)
	q.advance(t.place)
}

// resolve says which account's session t waits for.
func (q *queue) resolve(t *ticket, user string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.user = user
	q.advance(t.place)
}

// detach notes that t's caller has stopped waiting, and reports whether t is refused.
func (q *queue) detach(t *ticket) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	t.detached = true
	q.advance(t.place)
	return t.state == refused
}

// remove ends t's turn, or its wait for one.
func (q *queue) remove(t *ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	rest := slices.DeleteFunc(q.waiting[t.place], func(other *ticket) bool { return other == t })
	if len(rest) == 0 {
		delete(q.waiting, t.place)
		return
	}
	q.waiting[t.place] = rest
	q.advance(t.place)
}

// detachedHolder returns the run that holds a session while no one waits for it.
func (q *queue) detachedHolder(p place, user string) (runID string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, t := range q.waiting[p] {
		if t.state == holding && t.detached && t.user == user {
			return t.runID
		}
	}
	return ""
}

// advance answers every ticket of a place that can be answered now.
func (q *queue) advance(p place) {
	holders := map[string]*ticket{}
	for _, t := range q.waiting[p] {
		holder := holders[t.user]
		switch {
		case t.user == "":
			return // it may be ahead of any that follow
		case t.state == refused:
		case t.state == holding:
			holders[t.user] = t
		case holder == nil:
			holders[t.user] = t
			t.state = holding
			t.turn <- nil
		case holder.detached || t.detached:
			t.state = refused
			t.turn <- reason.SessionBusy.Errorf("the session is busy with run %s, and this command was not run: "+
				"follow that run with read_terminal_output, cancel it with terminal_control, or name another session", holder.runID)
		}
	}
}
