// Package notify tells people, by webhook, that a plan waits, was decided or has
// failed. The process that owns a plan sends its messages, so each goes out once
// however many share the ledger. Nothing here ever blocks a run.
package notify

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

const (
	maxQueued = 1024 // for each endpoint
	// closeGrace is how long after the last message a process that ends waits for it to go out.
	closeGrace = 2 * time.Second
)

// An Endpoint is where messages go. Its URL is a secret.
type Endpoint struct {
	URL   string
	Slack bool
	// Secret, if set, signs JSON messages as Standard Webhooks.
	Secret string
	// Decisions and Failures ask for those messages too.
	Decisions, Failures bool
}

func (e Endpoint) wants(t Type) bool {
	return t == Waiting || t == Decision && e.Decisions || t == Failure && e.Failures
}

// A Notifier sends messages. It is safe for concurrent use, and a nil one sends none.
type Notifier struct {
	log     *slog.Logger
	closing chan struct{}
	work    sync.WaitGroup

	mu       sync.Mutex
	senders  map[Endpoint]*sender // nil once closed
	console  string
	lastSent time.Time
}

// New returns a notifier that has no endpoints yet.
func New(log *slog.Logger) *Notifier {
	return &Notifier{log: log, closing: make(chan struct{}), senders: map[Endpoint]*sender{}}
}

// Configure sets the endpoints, and the console's address for links. Messages
// that wait for an endpoint that is gone are dropped.
func (n *Notifier) Configure(endpoints []Endpoint, console string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.console = console
	for e, s := range n.senders {
		if !slices.Contains(endpoints, e) {
			s.stop()
			delete(n.senders, e)
		}
	}
	for _, e := range endpoints {
		if n.senders != nil && n.senders[e] == nil {
			ctx, stop := context.WithCancel(context.Background())
			s := newSender(e, n.log, n.closing, stop)
			n.senders[e] = s
			n.work.Go(func() { s.run(ctx) })
		}
	}
}

// Send queues a message for every endpoint that wants it.
func (n *Notifier) Send(m Message) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	m.time, m.URL = time.Now(), n.console+m.page()
	for e, s := range n.senders {
		if !e.wants(m.kind) {
			continue
		}
		select {
		case s.queue <- m:
			n.lastSent = m.time
		default:
			s.log.Warn("dropped a notification, since too many wait", "type", m.kind, "id", m.ID)
		}
	}
}

// Close gives recent messages a moment to go out, and tries none again.
func (n *Notifier) Close() {
	n.mu.Lock()
	senders, left := n.senders, closeGrace-time.Since(n.lastSent)
	n.senders = nil
	n.mu.Unlock()
	close(n.closing)
	for _, s := range senders {
		close(s.queue)
		defer time.AfterFunc(left, s.stop).Stop()
	}
	n.work.Wait()
}
