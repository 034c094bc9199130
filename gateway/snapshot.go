package gateway

import (
	"slices"
	"time"

	"termgate/receipt"
)

// endedInSnapshot is about how many runs that are over a snapshot has of its
// caller's own, and how many of everyone else's.
const endedInSnapshot = 100

// A RunState is how a run stands, in the words of its events. Whoever subscribes
// before asking for it can apply the events to it in their order, and leave out
// only output that ends within what they have.
type RunState struct {
	Event
	// Output has the end of each stream, and any screen.
	Output []Event `json:"output,omitempty"`
}

// Runs describes the runs that a caller may see: all that are not over, and the
// latest that are. A call on many hosts is there whole or not at all.
func (g *Gateway) Runs(caller Caller) []RunState {
	batches, inv := g.batches.all(), g.Inventory()
	endOf := map[*batch]time.Time{} // zero until it is over
	for _, b := range batches {
		endOf[b] = b.endedAt()
	}
	slices.SortFunc(batches, func(a, b *batch) int { return endOf[b].Compare(endOf[a]) })
	states := []RunState{}
	ended := map[bool]int{} // by whether they are the caller's own
	for _, b := range batches {
		own, open := b.caller.Name == caller.Name, endOf[b].IsZero()
		if !open && ended[own] >= endedInSnapshot {
			continue
		}
		for _, r := range b.runs {
			s := r.look()
			if s.unrecorded || !inv.Sees(caller, b.caller.Name, s.record.Host) {
				continue
			}
			states = append(states, r.stateOf(s))
			if !open {
				ended[own]++
			}
		}
	}
	return states
}

// endedAt returns when the last of its runs ended, or zero if one has not.
func (b *batch) endedAt() (last time.Time) {
	for _, r := range b.runs {
		s := r.look()
		if s.state != over {
			return time.Time{}
		}
		if s.record.FinishedAt.After(last) {
			last = s.record.FinishedAt
		}
	}
	return last
}

func (r *run) stateOf(s snapshot) RunState {
	state := RunState{Event: r.event(EventPlan, s)}
	switch {
	case s.state == over:
		state.Type, state.Time = EventFinish, s.record.FinishedAt
		state.setOutcome(s.record)
	case s.started:
		state.Type, state.Status = EventStart, s.status()
	case s.state == asking:
		state.Type, state.Status = EventApproval, receipt.AwaitingApproval
	default:
		state.Status = receipt.Planned
	}
	if s.linkDown != nil {
		state.Link = "down"
	}
	for i, stream := range r.output.Streams() {
		end := s.published[i]
		if s.printed || s.state == over {
			end = stream.Size()
		}
		if end > 0 {
			e := r.event(EventOutput, s)
			e.setOutput(i, stream.Before(r.batch.masks.Record(), end, eventBytes))
			if e.Text == "" { // it is no longer kept
				e.Offset, e.End = end, end
			}
			state.Output = append(state.Output, e)
		}
	}
	if s.screen != "" && !s.printed {
		e := r.event(EventScreen, s)
		e.Text = s.screen
		state.Output = append(state.Output, e)
	}
	return state
}
