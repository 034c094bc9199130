package remote

import (
	"context"
	"sync"
	"time"
)

const (
	// handshakeSlots is just under the 10 unauthenticated connections at which
	// sshd starts to drop new ones by default.
	handshakeSlots = 8
	// maxSlotTime keeps hosts that do not answer from holding up the queue.
	maxSlotTime = time.Second
)

// A handshakeLimiter limits the handshakes that each server sees at once.
type handshakeLimiter struct {
	mu     sync.Mutex
	queues map[string]*handshakeQueue
}

// A handshakeQueue is the queue for one server. It lasts while anyone uses it.
type handshakeQueue struct {
	slots   chan struct{} // holds a value for each slot that is taken or retired
	users   int
	retired int
}

// join returns the queue for a server, and a function to leave it.
func (l *handshakeLimiter) join(server string) (*handshakeQueue, func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queues == nil {
		l.queues = map[string]*handshakeQueue{}
	}
	if l.queues[server] == nil {
		l.queues[server] = &handshakeQueue{slots: make(chan struct{}, handshakeSlots)}
	}
	q := l.queues[server]
	q.users++
	return q, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		q.users--
		if q.users == 0 {
			delete(l.queues, server)
		}
	}
}

// run runs handshake once a slot is free. If handshake reports that the server
// dropped it, the slot is retired, so the queue settles at what the server accepts.
func (l *handshakeLimiter) run(ctx context.Context, q *handshakeQueue, handshake func() (dropped bool)) error {
	select {
	case q.slots <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	overdue := time.AfterFunc(maxSlotTime, func() { <-q.slots })
	dropped := handshake()
	stillHeld := overdue.Stop()
	if !stillHeld {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if dropped && q.retired < handshakeSlots-1 {
		q.retired++
	} else {
		<-q.slots
	}
	return nil
}
