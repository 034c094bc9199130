package gateway

import (
	"slices"

	"termgate/gateway/action"
	"termgate/gateway/output"
	"termgate/gateway/sessions"
	"termgate/receipt"
)

// A state is where a run stands. docs/architecture.md draws the transitions.
type state int

const (
	judging  state = iota // getting its session, or being judged there
	asking                // its batch waits for a person
	planned               // waits to be executed
	queued                // executed, and waits for the hosts ahead of it in a rollout
	starting              // its start is recorded
	running
	paused
	over // its receipt is stored
)

func (s state) parked() bool { return s == asking || s == planned }

// A snapshot is all that others may know of a run. Only the run's goroutine
// changes it, except where a field says otherwise.
type snapshot struct {
	state      state           // the batch moves it from planned to judging
	record     receipt.Receipt // text is masked as it is set
	plan       Plan
	started    bool  // its start is in the ledger
	unrecorded bool  // it is over, and needed no receipt
	setback    error // why its plan could not be executed last time

	linkDown error // why a change cannot be reached
	endSent  bool  // it has been told to end, or will be when its link is back

	published [2]int64 // how far events have got in each stream
	printed   bool     // its output is complete, published or not
	screen    string   // the last one published

	lease     *sessions.Lease
	key       sessions.Key
	sessionID string
	keyboard  *action.Keyboard
	dir       string // where it has left its session

	// A reply to the run's own caller takes the notices, and notes that it was the last.
	notices     []string
	endReported bool
}

func (s snapshot) status() receipt.Status {
	switch s.state {
	case asking:
		return receipt.AwaitingApproval
	case planned, queued:
		return receipt.Planned
	case paused:
		return receipt.Paused
	case over:
		return s.record.Status
	}
	return receipt.Running
}

// look returns how the run stands.
func (r *run) look() snapshot {
	r.batch.mu.Lock()
	defer r.batch.mu.Unlock()
	return r.snapshot
}

func (r *run) setState(s state) { r.batch.update(func() { r.state = s }) }

// notify adds to what the next reply says.
func (r *run) notify(notices ...string) {
	r.batch.mu.Lock()
	defer r.batch.mu.Unlock()
	for _, notice := range notices {
		if notice != "" && !slices.Contains(r.notices, notice) {
			r.notices = append(r.notices, output.Clip(notice, maxReason))
		}
	}
}

// is, not and all make the conditions that [batch.await] takes.

func is(states ...state) func(*run) bool {
	return func(r *run) bool { return slices.Contains(states, r.state) }
}

func not(states ...state) func(*run) bool {
	return func(r *run) bool { return !slices.Contains(states, r.state) }
}

func all(runs []*run, holds func(*run) bool) func() bool {
	return func() bool { return !slices.ContainsFunc(runs, func(r *run) bool { return !holds(r) }) }
}
