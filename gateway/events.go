package gateway

import (
	"sync"
	"time"

	"termgate/receipt"
)

// An EventType says what an [Event] reports.
type EventType string

// The events of a run, in the order in which they happen.
const (
	EventPlan     EventType = "plan"     // judged; Decision says how
	EventApproval EventType = "approval" // waits for a person, or was decided by one
	EventStart    EventType = "start"    // started, paused or resumed; Status says which
	EventOutput   EventType = "output"
	EventFinish   EventType = "finish" // its receipt is stored
)

// An Event is one step in the life of a run. Its text is masked, and its JSON
// is under 64 KiB.
type Event struct {
	Type      EventType      `json:"type"`
	Time      time.Time      `json:"time"`
	ID        string         `json:"id"`
	Caller    string         `json:"caller"`
	Host      string         `json:"host,omitempty"`
	Session   string         `json:"session,omitempty"`
	SessionID string         `json:"session_id,omitempty"`
	Command   string         `json:"command,omitempty"` // the start of it, if it is long
	Decision  string         `json:"decision,omitempty"`
	Status    receipt.Status `json:"status,omitempty"`
	ExitCode  *int           `json:"exit_code,omitempty"`
	Reason    string         `json:"reason,omitempty"`
	Stream    string         `json:"stream,omitempty"`
	Text      string         `json:"text,omitempty"`
	// Offset is where Text starts in its stream, and Skipped how many bytes
	// before it were left out to keep up with the command.
	Offset  int64 `json:"offset,omitempty"`
	Skipped int64 `json:"skipped,omitempty"`
}

// Subscribe has deliver called with each event that caller may see, until
// cancel returns. deliver runs on the path of the commands, possibly on several
// goroutines at once, so it must never block.
func (g *Gateway) Subscribe(caller Caller, deliver func(Event)) (cancel func()) {
	s := &subscriber{caller, deliver}
	g.events.mu.Lock()
	defer g.events.mu.Unlock()
	if g.events.subscribers == nil {
		g.events.subscribers = map[*subscriber]struct{}{}
	}
	g.events.subscribers[s] = struct{}{}
	return func() {
		g.events.mu.Lock()
		defer g.events.mu.Unlock()
		delete(g.events.subscribers, s)
	}
}

type subscriber struct {
	caller  Caller
	deliver func(Event)
}

type broker struct {
	mu          sync.RWMutex
	subscribers map[*subscriber]struct{}
}

// watched spares the making of events that no one would see.
func (b *broker) watched() bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return len(b.subscribers) > 0
}

// pace is how long a run's new output waits to be published. With no one
// watching it is [tendPace]: a timer that is due before all others has the
// runtime wake a thread, which every run would pay for.
func (b *broker) pace() time.Duration {
	if b.watched() {
		return 100 * time.Millisecond
	}
	return tendPace
}

func (b *broker) publish(e Event) {
	e.Time = time.Now()
	b.mu.RLock()
	defer b.mu.RUnlock()
	for s := range b.subscribers {
		if s.caller.owns(e.Caller) {
			s.deliver(e)
		}
	}
}

// eventBytes is the most output in one event. JSON can make it six times longer.
const eventBytes = 8 << 10

// event returns an event that says how the run stands.
func (r *run) event(kind EventType) Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := Event{Type: kind, ID: r.id, Caller: r.record.Caller, Host: r.record.Host, Session: r.record.Session, SessionID: r.sessionID}
	if kind != EventOutput {
		e.Command, e.Decision, e.Reason = abridge(r.record.Command), r.record.Decision, abridge(r.record.Reason)
	}
	if kind != EventOutput && kind != EventPlan {
		e.Status, e.ExitCode = r.record.Status, r.record.ExitCode
	}
	return e
}

func (r *run) publish(kind EventType) {
	if r.g.events.watched() && !r.job.preview {
		r.g.events.publish(r.event(kind))
	}
}

// publishOutput sends the newest of what follows the offsets in sent, and moves them.
func (r *run) publishOutput(sent *[2]int64) {
	if !r.g.events.watched() {
		return
	}
	masker := r.recordMasker()
	for i, stream := range r.output.Streams() {
		if piece := stream.Last(masker, sent[i], eventBytes); piece.Text != "" {
			e := r.event(EventOutput)
			e.Stream, e.Text, e.Offset, e.Skipped = streamNames[i], piece.Text, piece.From, max(0, piece.From-sent[i])
			r.g.events.publish(e)
			sent[i] = piece.To
		}
	}
}
