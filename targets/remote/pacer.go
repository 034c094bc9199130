package remote

import (
	"context"
	"sync"
	"time"
)

const (
	// gateWidth is just under the 10 unauthenticated connections at which sshd
	// starts to drop new ones by default.
	gateWidth = 8
	// longestTurn keeps hosts that do not answer from holding up the queue.
	longestTurn = time.Second
)

// A pacer limits the handshakes that each server sees at once.
type pacer struct {
	mu    sync.Mutex
	gates map[string]*gate
}

// A gate is the queue for one server. It lasts while anyone uses it.
type gate struct {
	turns   chan struct{} // holds a value for each turn that is taken or retired
	users   int
	retired int
}

// join returns the gate with the given name, and a function to leave it.
func (p *pacer) join(name string) (*gate, func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gates == nil {
		p.gates = map[string]*gate{}
	}
	if p.gates[name] == nil {
		p.gates[name] = &gate{turns: make(chan struct{}, gateWidth)}
	}
	g := p.gates[name]
	g.users++
	return g, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if g.users--; g.users == 0 {
			delete(p.gates, name)
		}
	}
}

// take runs handshake in its turn. If handshake reports that the server dropped
// it, the gate narrows, and so settles at what the server can bear.
func (p *pacer) take(ctx context.Context, g *gate, handshake func() (dropped bool)) error {
	select {
	case g.turns <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	overdue := time.AfterFunc(longestTurn, func() { <-g.turns })
	dropped := handshake()
	if !overdue.Stop() {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if dropped && g.retired < gateWidth-1 {
		g.retired++
	} else {
		<-g.turns
	}
	return nil
}
