package mcpserver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

// A stdioClient is mcp-go's view of the client at the other end of stdio.
type stdioClient struct {
	id            string
	hangUp        context.CancelCauseFunc
	notifications chan mcp.JSONRPCNotification

	writing sync.Mutex
	out     io.Writer

	mu           sync.Mutex
	info         mcp.Implementation
	capabilities mcp.ClientCapabilities
	level        mcp.LoggingLevel
	answers      map[string]chan []byte // by the id of our request, as JSON
}

func (c *stdioClient) SessionID() string { return c.id }

// Initialize has nothing to note: from 2026-07-28 on, a client needs no handshake.
func (c *stdioClient) Initialize()       {}
func (c *stdioClient) Initialized() bool { return true }

func (c *stdioClient) NotificationChannel() chan<- mcp.JSONRPCNotification { return c.notifications }

func (c *stdioClient) GetClientInfo() mcp.Implementation     { return load(&c.mu, &c.info) }
func (c *stdioClient) SetClientInfo(info mcp.Implementation) { store(&c.mu, &c.info, info) }
func (c *stdioClient) GetLogLevel() mcp.LoggingLevel         { return load(&c.mu, &c.level) }
func (c *stdioClient) SetLogLevel(level mcp.LoggingLevel)    { store(&c.mu, &c.level, level) }

func (c *stdioClient) GetClientCapabilities() mcp.ClientCapabilities {
	return load(&c.mu, &c.capabilities)
}

func (c *stdioClient) SetClientCapabilities(capabilities mcp.ClientCapabilities) {
	store(&c.mu, &c.capabilities, capabilities)
}

func load[T any](mu *sync.Mutex, field *T) T {
	mu.Lock()
	defer mu.Unlock()
	return *field
}

func store[T any](mu *sync.Mutex, field *T, value T) {
	mu.Lock()
	defer mu.Unlock()
	*field = value
}

func (c *stdioClient) send(message any) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := json.NewEncoder(c.out).Encode(message); err != nil {
		c.hangUp(fmt.Errorf("%w: %w", errOutput, err))
	}
}

// refuse answers a request that mcp-go never sees.
func (c *stdioClient) refuse(id json.RawMessage, code int, message string) {
	var requestID mcp.RequestId
	_ = json.Unmarshal(id, &requestID) // without one, the answer's id is null
	c.send(mcp.NewJSONRPCError(requestID, code, message, nil))
}

func (c *stdioClient) forwardNotifications(ctx context.Context) {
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
func (c *stdioClient) RequestElicitation(ctx context.Context, request mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	id, answer := mcp.NewRequestId(rand.Text()), make(chan []byte, 1)
	key := string(encode(id))
	c.mu.Lock()
	c.answers[key] = answer
	c.mu.Unlock()
	c.send(mcp.JSONRPCRequest{JSONRPC: mcp.JSONRPC_VERSION, ID: id, Request: mcp.Request{Method: string(mcp.MethodElicitationCreate)}, Params: request.Params})

	select {
	case message := <-answer:
		var response struct{ Result *mcp.ElicitationResult }
		if err := json.Unmarshal(message, &response); err != nil || response.Result == nil {
			return nil, errors.New("the client could not show the prompt")
		}
		return response.Result, nil
	case <-ctx.Done():
		c.takeAnswer(json.RawMessage(key), nil)
		c.send(mcp.JSONRPCNotification{JSONRPC: mcp.JSONRPC_VERSION, Notification: mcp.Notification{
			Method: cancelledMethod, Params: mcp.NotificationParams{AdditionalFields: map[string]any{"requestId": id}},
		}})
		return nil, context.Cause(ctx)
	}
}

// takeAnswer reports whether message answers a request of ours.
func (c *stdioClient) takeAnswer(id json.RawMessage, message []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer, ok := c.answers[string(id)]
	if ok {
		delete(c.answers, string(id))
		answer <- message
	}
	return ok
}
