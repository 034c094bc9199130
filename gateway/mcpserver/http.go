package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"termgate/gateway"
)

const (
	keepAlive = 25 * time.Second // under the idle timeouts of common proxies
	// transportIdle ends an MCP session that its client left without a word. The
	// caller's shell sessions are not tied to it.
	transportIdle = 12 * time.Hour
	// writeTimeout drops a client that has stopped reading, and the replies
	// that wait for it.
	writeTimeout = 30 * time.Second
	// lateCancellation is how long after hanging up a client can still cancel.
	lateCancellation = 10 * time.Second
)

// transports are one caller's. With a pair for each, no caller can use another's
// transport session, even knowing its id.
type transports struct {
	streamable *server.StreamableHTTPServer
	sse        *server.SSEServer
	streams    sync.Map // the context of each SSE stream, by its session id
}

// transportsOf checks neither Host nor Origin: the listener in front has done so.
func (s *Server) transportsOf(caller gateway.Caller) *transports {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.transports[caller.Name]; t != nil {
		return t
	}
	t := new(transports)
	t.streamable = server.NewStreamableHTTPServer(s.mcp,
		server.WithStateful(true), server.WithSessionIdleTTL(transportIdle), server.WithHeartbeatInterval(keepAlive),
		server.WithMaxRequestBodyBytes(s.options.RequestBytes), server.WithDisableLocalhostProtection(true),
		server.WithStreamableHTTPLogger(s.options.Log))
	t.sse = server.NewSSEServer(s.mcp,
		server.WithKeepAliveInterval(keepAlive), server.WithSSEMaxRequestBodyBytes(s.options.RequestBytes),
		server.WithSSEDisableLocalhostProtection(true), server.WithMessageEndpoint(""),
		server.WithDynamicBasePath(t.opened))
	s.transports[caller.Name] = t
	return t
}

// opened notes an SSE stream, and returns where its client is to post.
func (t *transports) opened(r *http.Request, sessionID string) string {
	t.streams.Store(sessionID, r.Context())
	context.AfterFunc(r.Context(), func() { t.streams.Delete(sessionID) })
	return originOf(r.Context()).messageURL
}

// ServeStreamable serves the streamable HTTP transport for a caller who has signed in.
func (s *Server) ServeStreamable(w http.ResponseWriter, r *http.Request, caller gateway.Caller) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, s.options.RequestBytes))
	if err != nil {
		refuseBody(w, err)
		return
	}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		refuse(w, http.StatusBadRequest, "batches are not supported: send one JSON-RPC message in each request")
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	var e envelope
	_ = json.Unmarshal(body, &e) // mcp-go answers what is malformed
	owner := caller.Name + "\n" + r.Header.Get(server.HeaderKeySessionID)
	if e.Method == cancelledMethod {
		s.inFlight.cancel(owner, e.Params.RequestID)
		w.WriteHeader(http.StatusAccepted)
		return
	}
	cancelled, remove := s.inFlight.add(owner, e.ID)
	s.transportsOf(caller).streamable.ServeHTTP(&stream{ResponseWriter: w}, r.WithContext(withOrigin(r.Context(), origin{caller: caller, cancelled: cancelled})))
	if r.Context().Err() != nil && e.ID != nil {
		time.AfterFunc(lateCancellation, remove)
	} else {
		remove()
	}
}

func refuseBody(w http.ResponseWriter, err error) {
	status, message := http.StatusBadRequest, "the request could not be read: "+err.Error()
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		status, message = http.StatusRequestEntityTooLarge, fmt.Sprintf("the request is over the limit of %d bytes", tooLarge.Limit)
	}
	refuse(w, status, message)
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(mcp.NewJSONRPCError(mcp.RequestId{}, mcp.INVALID_REQUEST, message, nil))) // the client may have gone
}

// ServeSSE serves an SSE stream, whose client is told to post to messageURL.
func (s *Server) ServeSSE(w http.ResponseWriter, r *http.Request, caller gateway.Caller, messageURL string) {
	ctx := withOrigin(r.Context(), origin{caller: caller, messageURL: messageURL})
	s.transportsOf(caller).sse.SSEHandler().ServeHTTP(&stream{ResponseWriter: w}, r.WithContext(ctx))
}

// ServeMessage takes a message for an SSE stream. Its call outlives the request.
func (s *Server) ServeMessage(w http.ResponseWriter, r *http.Request, caller gateway.Caller) {
	t, o := s.transportsOf(caller), origin{caller: caller}
	if stream, open := t.streams.Load(r.URL.Query().Get("sessionId")); open {
		o.stream = stream.(context.Context)
	}
	t.sse.MessageHandler().ServeHTTP(w, r.WithContext(withOrigin(r.Context(), o)))
}

// Close ends the streams of the HTTP transports.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.transports {
		t.sse.CloseSessions()
		_ = t.streamable.Shutdown(context.Background()) // it owns no listener, so it cannot fail
	}
}

// A stream bounds each write, and takes back mcp-go's invitation to every origin.
type stream struct {
	http.ResponseWriter
	refused bool
}

// WriteHeader answers for mcp-go where it would refuse a session in plain text.
func (s *stream) WriteHeader(status int) {
	if s.refused = status == http.StatusNotFound && strings.HasPrefix(s.Header().Get("Content-Type"), "text/plain"); s.refused {
		refuse(s.ResponseWriter, status, "the MCP session is unknown or has ended: initialize a new one; shell sessions are not affected")
		return
	}
	s.ResponseWriter.WriteHeader(status)
}

func (s *stream) Write(p []byte) (int, error) {
	if s.refused {
		return len(p), nil
	}
	s.Header().Del("Access-Control-Allow-Origin")
	_ = http.NewResponseController(s.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)) // not every writer has deadlines
	return s.ResponseWriter.Write(p)
}

func (s *stream) Flush() {
	controller := http.NewResponseController(s.ResponseWriter)
	// A failed write ends the request's context, which is how mcp-go learns of it.
	_ = controller.Flush()
	_ = controller.SetWriteDeadline(time.Time{})
}
