package mcpserver

import (
	"context"
	"fmt"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"

	"termgate/gateway"
	"termgate/gateway/internal/quota"
)

// A connection serves a client that has one stream of messages each way, as on
// stdio and SSE. mcp-go's servers for those bound neither the size nor the
// number of messages in flight.
type connection struct {
	server *Server
	client *client
	caller gateway.Caller
	ctx    context.Context // ends when replies can no longer be delivered

	mu sync.Mutex
	// lastQueued is closed once the latest call of a tool, if any, has its place
	// in its session's queue.
	lastQueued chan struct{}
}

// connect returns a connection that lasts until ctx ends, hangUp is called or
// write fails. write is given one message at a time.
func (s *Server) connect(ctx context.Context, caller gateway.Caller, write func(message []byte) error) (c *connection, hangUp func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	peer := newClient(write, cancel)
	go peer.forwardNotifications(ctx)
	return &connection{server: s, client: peer, caller: caller, ctx: s.mcp.WithContext(ctx, peer)}, func() { cancel(nil) }
}

func (c *connection) key() sessionKey { return sessionKey{c.caller.Name, c.client.id} }

func (c *connection) originOf(m *message) origin {
	return origin{caller: c.caller, message: m, cancelled: context.Background(), handshake: &c.client.handshake}
}

// handleNow deals with a message that is no call. Those are quick, and what
// follows may depend on them.
func (c *connection) handleNow(m *message) {
	switch {
	case m.Method == cancelledMethod:
		c.server.inFlight.cancel(c.key(), m.Params.RequestID)
	case m.isAnswer():
		c.client.deliverAnswer(m.ID, m.Result)
	default:
		if reply := c.server.mcp.HandleMessage(withOrigin(c.ctx, c.originOf(m)), m.envelope); reply != nil {
			c.client.send(reply)
		}
	}
}

// startCall answers a call in the background, so that cancellations and answers
// always get through. It takes over the ticket.
func (c *connection) startCall(m *message, ticket *quota.Ticket) {
	if c.server.inFlight.has(c.key(), m.ID) {
		ticket.Release()
		// A reply with this id would pass for the first request's.
		c.client.send(refusal(nil, mcp.INVALID_REQUEST, fmt.Sprintf("a request with the id %.100s is in flight: give each its own", m.ID)))
		return
	}
	cancelled, remove := c.server.inFlight.add(c.key(), m.ID)
	previous, submitted := c.takeTurn(m)
	o := c.originOf(m)
	o.cancelled, o.submitted = cancelled, submitted
	go func() {
		defer ticket.Release()
		if previous != nil {
			<-previous
		}
		reply := c.server.mcp.HandleMessage(withOrigin(c.ctx, o), m.envelope)
		submitted()
		remove()
		// The room is freed first: a client may read no reply until it has sent
		// all of its requests, and the next of those may be waiting for room.
		m.takeArguments()
		ticket.Shrink(0)
		if reply != nil && cancelled.Err() == nil {
			c.client.send(reply)
		}
	}()
}

// takeTurn keeps calls of tools in the order in which they came. A call waits for
// previous, if that is not nil, and lets the next one go with submitted.
func (c *connection) takeTurn(m *message) (previous <-chan struct{}, submitted func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous = c.lastQueued
	if m.Method != string(mcp.MethodToolsCall) {
		return previous, func() {}
	}
	queued := make(chan struct{})
	c.lastQueued = queued
	return previous, sync.OnceFunc(func() { close(queued) })
}
