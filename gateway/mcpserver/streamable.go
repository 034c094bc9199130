package mcpserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"termgate/gateway"
	"termgate/gateway/cluster"
	"termgate/receipt/ledger"
)

const (
	// maxHeaderBytes bounds the Mcp- headers, which mcp-go quotes in errors. It
	// has room for the longest URI, in Base64.
	maxHeaderBytes = 2 * maxEnvelopeValue
)

// newStreamable returns mcp-go's transport, set up to keep no sessions: each of
// its own takes 14 KB. [sessionTable] keeps them instead.
func newStreamable(s *Server) *server.StreamableHTTPServer {
	return server.NewStreamableHTTPServer(s.mcp, server.WithSessionIdManager(checkedSessionIDs{}), server.WithStreamableHTTPLogger(s.options.Log))
}

// checkedSessionIDs accepts any id, since [Server.post] passes on only known ones.
type checkedSessionIDs struct{}

func (checkedSessionIDs) Generate() string               { return "" }
func (checkedSessionIDs) Terminate(string) (bool, error) { return false, nil }

func (checkedSessionIDs) Validate(id string) (bool, error) {
	if id == "" {
		return false, errors.New("no session")
	}
	return false, nil
}

// ServeStreamable serves the streamable HTTP transport for a caller who has signed
// in. The listener in front has checked Host and Origin, and read the body.
func (s *Server) ServeStreamable(w http.ResponseWriter, r *http.Request, caller gateway.Caller, body []byte) {
	for name := range r.Header {
		if strings.HasPrefix(name, "Mcp-") && len(r.Header.Get(name)) > maxHeaderBytes {
			reason := fmt.Sprintf("the header %.100s is over the limit of %d bytes", name, maxHeaderBytes)
			refuse(w, http.StatusBadRequest, refusal(nil, mcp.INVALID_REQUEST, reason))
			return
		}
	}
	id := r.Header.Get(server.HeaderKeySessionID)
	key := sessionKey{caller.Name, id}
	session := s.sessions.find(key)
	if session == nil && !mcp.IsModernProtocol(r.Header.Get(mcp.HeaderProtocolVersion)) {
		note, answered := s.seekSession(w, r, caller, key, body)
		if answered {
			return
		}
		if note != "" {
			session = s.openSession(key)
			session.handshake.restore(note)
		}
	}
	switch {
	case r.Method == http.MethodPost && isBatch(body) && session == nil && id != "":
		refuseSession(w)
	case r.Method == http.MethodPost && isBatch(body) && session != nil && session.handshake.batches.Load():
		s.postBatch(w, r, caller, session, body)
	case r.Method == http.MethodPost:
		s.post(w, r, caller, session, body)
	case mcp.IsModernProtocol(r.Header.Get(mcp.HeaderProtocolVersion)):
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, refusal(nil, mcp.INVALID_REQUEST, "this version of the protocol has no sessions: use POST"))
	case r.Method == http.MethodGet && (session != nil || id == ""):
		holdOpen(w, r, session)
	case session == nil:
		refuseSession(w)
	default:
		s.endSession(session)
	}
}

// seekSession passes a request on to the gateway that has its session, if another
// does. If that has died, the session is this one's now, and its note is returned.
func (s *Server) seekSession(w http.ResponseWriter, r *http.Request, caller gateway.Caller, key sessionKey, body []byte) (note string, answered bool) {
	if key.id == "" {
		return "", false
	}
	here, note, err := s.options.Cluster.AtHome(r.Context(), key.inCluster(), func(p *cluster.Peer) error {
		return p.Proxy(r.Context(), w, cluster.Copy(r, caller, body))
	})
	if here || errors.Is(err, ledger.ErrNotFound) {
		return note, false
	}
	if err != nil { // A load balancer may send a request again that is refused with 502 or 503.
		refuse(w, http.StatusInternalServerError, refusal(nil, mcp.INTERNAL_ERROR, err.Error()))
	}
	return "", true
}

// post handles one message. session is nil if the request names none that is known.
func (s *Server) post(w http.ResponseWriter, r *http.Request, caller gateway.Caller, session *httpSession, body []byte) {
	m, refused := parseMessage(body)
	if refused != nil {
		refuse(w, http.StatusBadRequest, refused)
		return
	}
	owner := sessionKey{caller.Name, r.Header.Get(server.HeaderKeySessionID)}
	o := origin{caller: caller, message: m, handshake: new(handshake)}
	header := r.Header.Clone()
	if session != nil {
		o.handshake = &session.handshake
	} else {
		header.Del(server.HeaderKeySessionID)
	}
	request := &server.HTTPRequest{Method: r.Method, URL: r.URL, Header: header, Body: m.envelope}

	switch {
	case m.Method == cancelledMethod:
		if !s.inFlight.cancel(owner, m.Params.RequestID) && session == nil && !cluster.Forwarded(r) {
			s.options.Cluster.Broadcast(r.Context(), cluster.Copy(r, caller, body)) // Its request may have come to any.
		}
		w.WriteHeader(http.StatusAccepted)
		return
	case m.isAnswer() && session != nil:
		// To an answer that comes too late, mcp-go would say that the session has ended.
		s.streamable.Handle(discard{}, request)
		w.WriteHeader(http.StatusAccepted)
		return
	case m.Method == string(mcp.MethodInitialize):
		opened := s.openSession(sessionKey{caller.Name, rand.Text()})
		w.Header().Set(server.HeaderKeySessionID, opened.key.id)
		o.handshake = &opened.handshake
		o.initialized = func() { s.options.Cluster.Open(opened.key.inCluster(), opened.handshake.note()) }
	}

	cancelled, remove := s.inFlight.add(owner, m.ID)
	o.cancelled = cancelled
	request.Context = withOrigin(r.Context(), o)
	if mcp.IsModernProtocol(r.Header.Get(mcp.HeaderProtocolVersion)) {
		request.Context = s.cancelledByHangUp(request.Context)
	}
	s.streamable.Handle(&postResponse{ResponseWriter: w}, request)
	removeOnceSettled(r.Context(), remove)
}

// cancelledByHangUp returns a context that ends with a request's, and cancels the
// call's run if the client hung up: from 2026-07-28 on, that is how it cancels.
// Whoever else ends the request gives a cause, or has called [Server.Close].
func (s *Server) cancelledByHangUp(request context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(request))
	context.AfterFunc(request, func() {
		cause := context.Cause(request)
		if errors.Is(cause, context.Canceled) && !s.closing.Load() {
			cause = gateway.ErrCancelled
		}
		cancel(cause)
	})
	return ctx
}

func (s *Server) openSession(key sessionKey) *httpSession {
	session, oldest := s.sessions.add(key)
	if oldest != nil {
		s.endSession(oldest)
	}
	return session
}

func (s *Server) endSession(session *httpSession) {
	s.options.Cluster.End(session.key.inCluster())
	s.sessions.remove(session)
	// mcp-go may have noted a log level for it.
	header := http.Header{}
	header.Set(server.HeaderKeySessionID, session.key.id)
	s.streamable.Handle(discard{}, &server.HTTPRequest{Method: http.MethodDelete, Header: header})
}

// holdOpen serves the stream that a client opens for messages outside any call.
// termgate has none: progress and prompts go with the reply to their call.
func holdOpen(w http.ResponseWriter, r *http.Request, session *httpSession) {
	var ended <-chan struct{}
	if session != nil {
		ended = session.ended
	}
	events := newEventStream(w)
	if err := events.writef(": open\n\n"); err == nil {
		events.keepAlive(r.Context(), ended)
	}
}

// Close begins the shutdown, and ends the streams of subscriptions/listen. The
// other streams end with their requests' contexts.
func (s *Server) Close() {
	s.closing.Store(true)
	_ = s.streamable.Shutdown(context.Background()) // it owns no listener, so it cannot fail
}

func refuse(w http.ResponseWriter, status int, reply *mcp.JSONRPCError) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(reply)) // the client may have gone
}

func refuseSession(w http.ResponseWriter) {
	const reason = "the MCP session is unknown or has ended: initialize a new one; shell sessions are not affected"
	refuse(w, http.StatusNotFound, refusal(nil, mcp.INVALID_REQUEST, reason))
}

// A postResponse is what mcp-go writes its reply to.
type postResponse struct {
	http.ResponseWriter
	replaced bool
}

// WriteHeader answers for mcp-go where it would refuse a session in plain text.
func (p *postResponse) WriteHeader(status int) {
	p.replaced = status == http.StatusNotFound && strings.HasPrefix(p.Header().Get("Content-Type"), "text/plain")
	if p.replaced {
		refuseSession(p.ResponseWriter)
		return
	}
	p.ResponseWriter.WriteHeader(status)
}

func (p *postResponse) Write(data []byte) (int, error) {
	if p.replaced {
		return len(data), nil
	}
	return p.ResponseWriter.Write(data)
}

func (p *postResponse) CanStream() bool { return true }

func (p *postResponse) Flush() {
	// A failed write ends the request's context, which is how mcp-go learns of it.
	_ = http.NewResponseController(p.ResponseWriter).Flush()
}

// discard takes a reply of mcp-go's that no client is to see.
type discard struct{}

func (discard) Header() http.Header            { return http.Header{} }
func (discard) WriteHeader(int)                {}
func (discard) Write(data []byte) (int, error) { return len(data), nil }
func (discard) Flush()                         {}
func (discard) CanStream() bool                { return false }
