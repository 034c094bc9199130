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

// parse returns the message or the batch in data, or else the reply that refuses it.
func (c *connection) parse(data []byte) (*message, *mcp.JSONRPCError) {
	if c.client.handshake.batches.Load() && isBatch(data) {
		return parseBatch(data)
	}
	return parseMessage(data)
}

// handleNow deals with a message that is no call. Those are quick, and what
// follows may depend on them.
func (c *connection) handleNow(m *message) {
	if reply := c.accept(m)(); reply != nil {
		c.client.send(reply)
	}
}

// startCall answers a call in the background, so that cancellations and answers
// always get through. It takes over the ticket.
func (c *connection) startCall(m *message, ticket *quota.Ticket) {
	answer := c.accept(m)
	go func() {
		defer ticket.Release()
		reply := answer()
		// The room is freed first: a client may read no reply until it has sent
		// all of its requests, and the next of those may be waiting for room.
		ticket.Shrink(0)
		if reply != nil {
			c.client.send(reply)
		}
	}()
}

// An answerFunc finishes a message, and returns its reply or nil.
type answerFunc func() mcp.JSONRPCMessage

func answered(reply mcp.JSONRPCMessage) answerFunc { return func() mcp.JSONRPCMessage { return reply } }

// accept does what must be done in the order in which messages came. For any
// message but a call, that is all.
func (c *connection) accept(m *message) answerFunc {
	switch {
	case m.batch != nil:
		return c.acceptBatch(m.batch)
	case m.refused != nil:
		return answered(m.refused)
	case m.isCall():
		return c.acceptCall(m)
	case m.Method == cancelledMethod:
		c.server.inFlight.cancel(c.key(), m.Params.RequestID)
	case m.isAnswer():
		c.client.deliverAnswer(m.ID, m.Result)
	default:
		return answered(c.server.mcp.HandleMessage(withOrigin(c.ctx, c.originOf(m)), m.envelope))
	}
	return answered(nil)
}

func (c *connection) acceptCall(m *message) answerFunc {
	if c.server.inFlight.has(c.key(), m.ID) {
		m.takeArguments()
		// A reply with this id would pass for the first request's.
		return answered(refusal(nil, mcp.INVALID_REQUEST, fmt.Sprintf("a request with the id %.100s is in flight: give each its own", m.ID)))
	}
	cancelled, remove := c.server.inFlight.add(c.key(), m.ID)
	previous, submitted := c.takeTurn(m)
	o := c.originOf(m)
	o.cancelled, o.submitted = cancelled, submitted
	return func() mcp.JSONRPCMessage {
		if previous != nil {
			<-previous
		}
		reply := c.server.mcp.HandleMessage(withOrigin(c.ctx, o), m.envelope)
		submitted()
		remove()
		m.takeArguments()
		if cancelled.Err() != nil {
			return nil
		}
		return reply
	}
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
