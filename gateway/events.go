package gateway

import (
	"sync"
	"time"

	"termgate/gateway/approvals"
	"termgate/gateway/inventory"
	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/receipt"
)

// An EventType says what an [Event] reports.
type EventType string

// The events of a run, in the order in which they happen.
const (
	EventPlan     EventType = "plan"     // judged; Decision says how
	EventApproval EventType = "approval" // waits for a person, or was decided by one; Approval says which
	EventStart    EventType = "start"    // started, paused or resumed; Status says which
	EventLink     EventType = "link"     // a change's link went down or came back; Link says which
	EventOutput   EventType = "output"
	EventScreen   EventType = "screen" // what a terminal shows beyond its output; Text replaces the last
	EventFinish   EventType = "finish" // its receipt is stored
)

// EventGap is of no run. It says that events of another gateway may have been missed.
const EventGap EventType = "gap"

// IsText reports whether such events carry only what a run prints.
func (t EventType) IsText() bool { return t == EventOutput || t == EventScreen }

// An Event is one step in the life of a run. Its text is masked, and its JSON
// is under 64 KiB.
type Event struct {
	Type       EventType       `json:"type"`
	Time       time.Time       `json:"time"`
	ID         string          `json:"id"`
	CallID     string          `json:"call_id,omitempty"` // of a call on many hosts
	Batch      int             `json:"batch,omitempty"`   // the run's, in a rollout, from 1
	Batches    int             `json:"batches,omitempty"`
	Caller     string          `json:"caller"`
	Host       string          `json:"host,omitempty"`
	Session    string          `json:"session,omitempty"`
	SessionID  string          `json:"session_id,omitempty"`
	Command    string          `json:"command,omitempty"`   // the start of it, if it is long
	StartedAt  time.Time       `json:"started_at,omitzero"` // or was asked for, until it starts
	Decision   string          `json:"decision,omitempty"`
	Approval   approvals.State `json:"approval,omitempty"`
	Link       string          `json:"link,omitempty"`
	Status     receipt.Status  `json:"status,omitempty"`
	ExitCode   *int            `json:"exit_code,omitempty"`
	Signal     string          `json:"signal,omitempty"`
	Reason     string          `json:"reason,omitempty"`
	ReasonCode reason.Code     `json:"reason_code,omitempty"`
	Stream     string          `json:"stream,omitempty"`
	Text       string          `json:"text,omitempty"`
	// Text stands for the bytes of its stream from Offset to End. Skipped is how many
	// before it were left out to keep up with the command.
	Offset  int64 `json:"offset,omitempty"`
	End     int64 `json:"end,omitempty"`
	Skipped int64 `json:"skipped,omitempty"`

	Relayed bool `json:"-"` // from another gateway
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

// Relay passes an event of another gateway's on to the subscribers here.
func (g *Gateway) Relay(e Event) {
	e.Relayed = true
	g.events.publish(e, g.Inventory())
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

func (b *broker) publish(e Event, inv *inventory.Inventory) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	for s := range b.subscribers {
		if e.Type == EventGap || inv.Sees(s.caller, e.Caller, e.Host) {
			s.deliver(e)
		}
	}
}

// eventBytes is the most output in one event. JSON can make it six times longer.
const eventBytes = 8 << 10

// event returns what every event of a kind says of the run.
func (r *run) event(kind EventType, s snapshot) Event {
	b := r.batch
	e := Event{Type: kind, Time: time.Now(), ID: r.id, Caller: b.caller.Name, Host: s.record.Host, Session: s.record.Session, SessionID: s.sessionID}
	if b.many() {
		e.CallID = b.id
		e.Batch, e.Batches = r.batchNumber()
	}
	if !kind.IsText() {
		e.Command, e.Decision, e.StartedAt = output.Abridge(s.record.Command), s.record.Decision, s.record.StartedAt
	}
	if kind == EventStart {
		e.Status = s.status()
	}
	return e
}

// publish sends an event of the run's, with what detail adds.
func (r *run) publish(kind EventType, detail func(*Event)) {
	b := r.batch
	if b.purpose == previewing || !b.g.events.watched() {
		return
	}
	e := r.event(kind, r.look())
	if detail != nil {
		detail(&e)
	}
	b.g.events.publish(e, b.g.Inventory())
}

func (r *run) publishApproval(answer approvals.State) {
	r.publish(EventApproval, func(e *Event) {
		e.Approval = answer
		switch answer {
		case approvals.Waiting:
			e.Status, e.Reason = receipt.AwaitingApproval, output.Abridge(r.plan.Reason)
		case approvals.Denied:
			e.Status, e.Reason = receipt.Denied, "denied by "+r.record.Approval.Who
		default:
			e.Status, e.Reason = receipt.Planned, "approved by "+r.record.Approval.Who
		}
	})
}

func (r *run) publishFinish(final receipt.Receipt) {
	r.publish(EventFinish, func(e *Event) { e.setOutcome(final) })
}

func (e *Event) setOutcome(final receipt.Receipt) {
	e.Command, e.Status, e.ExitCode, e.Signal = output.Abridge(final.Command), final.Status, final.ExitCode, final.Signal
	e.Reason, e.ReasonCode = output.Abridge(final.Reason), reason.Code(final.ReasonCode)
}

// publishOutput sends the newest of the output that has not been sent. The run
// notes it first, so that all of it is in a snapshot or in a later event.
func (r *run) publishOutput() {
	b := r.batch
	if !b.g.events.watched() {
		return
	}
	for i, stream := range r.output.Streams() {
		sent := r.published[i]
		piece := stream.Last(b.masks.Record(), sent, eventBytes)
		if piece.Text == "" {
			continue
		}
		b.update(func() { r.published[i] = piece.To })
		r.publish(EventOutput, func(e *Event) {
			e.setOutput(i, piece)
			e.Skipped = max(0, piece.From-sent)
		})
	}
}

func (e *Event) setOutput(stream int, piece output.Piece) {
	e.Stream, e.Text, e.Offset, e.End = output.StreamNames[stream], piece.Text, piece.From, piece.To
}

// publishScreen sends what a terminal shows beyond its output. It flushes nothing,
// so that being watched does not change what the caller and the receipt get.
func (r *run) publishScreen() {
	b := r.batch
	if r.keyboard == nil || !b.g.events.watched() {
		return
	}
	screen := output.Clip(r.output.Stdout.Ahead(b.masks.Record(), r.keyboard.Unflushed()), eventBytes)
	if screen != r.screen {
		b.update(func() { r.screen = screen })
		r.publish(EventScreen, func(e *Event) { e.Text = screen })
	}
}
