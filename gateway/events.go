package gateway

import (
	"sync"
	"time"

	"termgate/gateway/approvals"
	"termgate/gateway/inventory"
	"termgate/gateway/notify"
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
	EventFinish   EventType = "finish" // its receipt is stored
)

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
	Command    string          `json:"command,omitempty"` // the start of it, if it is long
	Decision   string          `json:"decision,omitempty"`
	Approval   approvals.State `json:"approval,omitempty"`
	Link       string          `json:"link,omitempty"`
	Status     receipt.Status  `json:"status,omitempty"`
	ExitCode   *int            `json:"exit_code,omitempty"`
	Reason     string          `json:"reason,omitempty"`
	ReasonCode reason.Code     `json:"reason_code,omitempty"`
	Stream     string          `json:"stream,omitempty"`
	Text       string          `json:"text,omitempty"`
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

func (b *broker) publish(e Event, inv *inventory.Inventory) {
	e.Time = time.Now()
	b.mu.RLock()
	defer b.mu.RUnlock()
	for s := range b.subscribers {
		if inv.Sees(s.caller, e.Caller, e.Host) {
			s.deliver(e)
		}
	}
}

// eventBytes is the most output in one event. JSON can make it six times longer.
const eventBytes = 8 << 10

// publish sends an event of the run's, with what detail adds.
func (r *run) publish(kind EventType, detail func(*Event)) {
	b := r.batch
	if b.purpose == previewing || !b.g.events.watched() {
		return
	}
	s := r.look()
	e := Event{Type: kind, ID: r.id, Caller: b.caller.Name, Host: s.record.Host, Session: s.record.Session, SessionID: s.sessionID}
	if b.many() {
		e.CallID = b.id
		e.Batch, e.Batches = r.batchNumber()
	}
	if kind != EventOutput {
		e.Command, e.Decision = output.Abridge(s.record.Command), s.record.Decision
	}
	if kind == EventStart {
		e.Status = s.status()
	}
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
	if message, failed := notify.OfFailure(final); failed && r.started {
		r.batch.g.notifier.Send(message)
	}
	r.publish(EventFinish, func(e *Event) {
		e.Command, e.Status, e.ExitCode = output.Abridge(final.Command), final.Status, final.ExitCode
		e.Reason, e.ReasonCode = output.Abridge(final.Reason), reason.Code(final.ReasonCode)
	})
}

// publishOutput sends the newest of what follows the offsets in sent, and moves them.
func (r *run) publishOutput(sent *[2]int64) {
	if !r.batch.g.events.watched() {
		return
	}
	mask := r.batch.masks.Record()
	for i, stream := range r.output.Streams() {
		piece := stream.Last(mask, sent[i], eventBytes)
		if piece.Text == "" {
			continue
		}
		r.publish(EventOutput, func(e *Event) {
			e.Stream, e.Text, e.Offset, e.Skipped = output.StreamNames[i], piece.Text, piece.From, max(0, piece.From-sent[i])
		})
		sent[i] = piece.To
	}
}
