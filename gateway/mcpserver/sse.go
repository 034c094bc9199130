package mcpserver

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"termgate/gateway"
	"termgate/gateway/cluster"
	"termgate/gateway/internal/quota"
)

const keepAliveEvery = 25 * time.Second // under the idle timeouts of common proxies

// A sessionKey names a transport's session. It holds the caller so that no caller
// can use another's session, even knowing its id.
type sessionKey struct{ caller, id string }

func (k sessionKey) inCluster() cluster.Key { return cluster.Key{Caller: k.caller, Transport: k.id} }

// ServeSSE serves an SSE stream, whose client is told to post to messageURL.
func (s *Server) ServeSSE(w http.ResponseWriter, r *http.Request, caller gateway.Caller, messageURL string) {
	events := newEventStream(w)
	defer events.close()
	c, hangUp := s.connect(r.Context(), caller, func(message []byte) error {
		return events.writef("event: message\ndata: %s\n\n", message)
	})
	defer hangUp()
	key := c.key()
	s.sseConnections.Store(key, c)
	defer s.sseConnections.Delete(key)
	s.options.Cluster.Open(key.inCluster(), "") // It ends with its stream, so no gateway takes it over.
	defer s.options.Cluster.End(key.inCluster())

	if err := events.writef("event: endpoint\ndata: %s?sessionId=%s\n\n", messageURL, key.id); err == nil {
		events.keepAlive(c.ctx, nil)
	}
}

// ServeMessage takes a message for an SSE stream. A call outlives the request, and
// takes its ticket with it.
func (s *Server) ServeMessage(w http.ResponseWriter, r *http.Request, caller gateway.Caller, body []byte, ticket *quota.Ticket) {
	key := sessionKey{caller.Name, r.URL.Query().Get("sessionId")}
	open, ok := s.sseConnections.Load(key)
	if !ok {
		if _, answered := s.seekSession(w, r, caller, key, body); answered {
			return
		}
		refuse(w, http.StatusBadRequest, refusal(nil, mcp.INVALID_PARAMS, "sessionId names no open stream: connect again; shell sessions are not affected"))
		return
	}
	c := open.(*connection)
	m, refused := c.parse(body)
	if refused != nil {
		refuse(w, http.StatusBadRequest, refused)
		return
	}
	if m.isCall() {
		c.startCall(m, ticket.Move())
	} else {
		c.handleNow(m)
	}
	w.WriteHeader(http.StatusAccepted)
}

// An eventStream is a response of server-sent events that many goroutines write to.
type eventStream struct {
	mu sync.Mutex
	w  http.ResponseWriter // nil once it is closed
}

func newEventStream(w http.ResponseWriter) *eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	return &eventStream{w: w}
}

func (e *eventStream) writef(format string, args ...any) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.w == nil {
		return http.ErrAbortHandler
	}
	if _, err := fmt.Fprintf(e.w, format, args...); err != nil {
		return err
	}
	return http.NewResponseController(e.w).Flush()
}

// keepAlive sends a comment now and then, until ctx ends, ended is closed or a
// write fails.
func (e *eventStream) keepAlive(ctx context.Context, ended <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-ended:
			return
		case <-time.After(keepAliveEvery):
		}
		if err := e.writef(": keep-alive\n\n"); err != nil {
			return
		}
	}
}

// close must come before the handler returns, after which no write is allowed.
func (e *eventStream) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.w = nil
}
