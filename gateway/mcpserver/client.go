package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

var errOutput = errors.New("writing to the client")

// A client is the other end of a [connection], and mcp-go's session for it.
type client struct {
	id            string
	handshake     handshake
	hangUp        context.CancelCauseFunc
	notifications chan mcp.JSONRPCNotification

	writing sync.Mutex
	write   func(message []byte) error

	mu      sync.Mutex
	level   mcp.LoggingLevel
	answers map[string]chan json.RawMessage // by the id of our request, as JSON
}

func newClient(write func(message []byte) error, hangUp context.CancelCauseFunc) *client {
	return &client{
		id: rand.Text(), write: write, hangUp: hangUp,
		notifications: make(chan mcp.JSONRPCNotification, 64), answers: map[string]chan json.RawMessage{},
	}
}

func (c *client) SessionID() string { return c.id }

// Initialize has nothing to note: from 2026-07-28 on, a client needs no handshake.
func (c *client) Initialize()       {}
func (c *client) Initialized() bool { return true }

func (c *client) NotificationChannel() chan<- mcp.JSONRPCNotification { return c.notifications }

func (c *client) GetLogLevel() mcp.LoggingLevel {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.level
}

func (c *client) SetLogLevel(level mcp.LoggingLevel) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.level = level
}

// send writes a message, and hangs up if it cannot.
func (c *client) send(message any) {
	c.writing.Lock()
	defer c.writing.Unlock()
	data, err := json.Marshal(message)
	if err == nil {
		err = c.write(data)
	}
	if err != nil {
		c.hangUp(fmt.Errorf("%w: %w", errOutput, err))
	}
}

func (c *client) forwardNotifications(ctx context.Context) {
	for {
		select {
		case n := <-c.notifications:
			c.send(n)
		case <-ctx.Done():
			return
		}
	}
}

// RequestElicitation shows the client's prompt, and takes it down if ctx ends first.
func (c *client) RequestElicitation(ctx context.Context, request mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	id, answer := mcp.NewRequestId(rand.Text()), make(chan json.RawMessage, 1)
	key := encode(id)
	c.mu.Lock()
	c.answers[string(key)] = answer
	c.mu.Unlock()
	c.send(mcp.JSONRPCRequest{JSONRPC: mcp.JSONRPC_VERSION, ID: id, Request: mcp.Request{Method: string(mcp.MethodElicitationCreate)}, Params: request.Params})

	select {
	case data := <-answer:
		var result *mcp.ElicitationResult
		if err := json.Unmarshal(data, &result); err != nil || result == nil {
			return nil, errors.New("the client could not show the prompt")
		}
		return result, nil
	case <-ctx.Done():
		c.deliverAnswer(key, nil)
		c.send(mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION, Notification: mcp.Notification{
			Method: cancelledMethod, Params: mcp.NotificationParams{AdditionalFields: map[string]any{"requestId": id}},
		}})
		return nil, context.Cause(ctx)
	}
}

// deliverAnswer ends the request of ours that has this id, if there is one.
func (c *client) deliverAnswer(id, result json.RawMessage) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if answer, ok := c.answers[string(id)]; ok {
		delete(c.answers, string(id))
		answer <- result
	}
}
