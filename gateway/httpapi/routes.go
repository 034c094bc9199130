package httpapi

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"termgate/gateway"
	"termgate/gateway/cluster"
)

// A handler answers an admitted request, or returns why it cannot.
type handler func(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error

type methods map[string]handler

// A route cannot be written down without saying who may use it.
type route struct {
	path    string
	who     audience
	methods methods
}

const (
	messagePath = "/message"
	maxURLBytes = 4 << 10
)

func (s *Server) routes() []route {
	const get, post, remove = http.MethodGet, http.MethodPost, http.MethodDelete
	streamable := withBody(s.streamable)
	return []route{
		{"/{$}", anyone, methods{get: s.console}},
		{"/assets/{file...}", anyone, methods{get: s.asset}},
		{"/health", anyone, methods{get: s.health}},
		{"/demo/scenarios", anyone, methods{get: s.listScenarios}},
		{"/schemas/{file}", anyone, methods{get: s.schema}},
		{"/register", anyone, methods{post: s.register}},
		{metadataPath, anyone, methods{get: s.withProvider(s.resourceMetadata)}},
		{metadataPath + "/{resource...}", anyone, methods{get: s.withProvider(s.resourceMetadata)}},
		{"/signon", anyone, methods{get: s.describeSignOn, post: s.withProvider(s.beginSignOn)}},
		{"/signon/session", anyone, methods{post: s.withProvider(s.finishSignOn), remove: s.withProvider(s.signOut)}},

		{"/mcp", signedIn, methods{get: s.asStream(streamable), post: streamable, remove: streamable}},
		{messagePath, signedIn, methods{post: withBody(s.message)}},
		{"/mcp/info", signedIn, methods{get: s.info}},
		{"/mcp/list_tools", signedIn, methods{post: s.listTools}},
		{"/mcp/call_tool", signedIn, methods{post: s.callTool}},

		{"/whoami", signedIn, methods{get: s.whoami}},
		{"/hosts", signedIn, methods{get: s.listHosts}},
		{"/recipes", signedIn, methods{get: s.listRecipes}},
		{"/sessions", signedIn, methods{get: s.listSessions, post: s.acting(s.atHome(s.openSession))}},
		{"/sessions/{id}", signedIn, methods{remove: s.acting(s.closeSession)}},
		{"/stream", signedIn, methods{get: s.asStream(s.stream)}},
		{"/chat", signedIn, methods{get: s.atHome(s.showChat), post: s.acting(s.atHome(s.chat)), remove: s.atHome(s.forgetChat)}},
		{"/receipts", signedIn, methods{get: s.listReceipts}},
		{"/receipts/{id}", signedIn, methods{get: s.showReceipt}},
		{"/receipts/{id}/output", signedIn, methods{get: s.receiptOutput}},
		{"/receipts/validate", signedIn, methods{post: s.validateReceipt}},
		{"/receipts/redact", signedIn, methods{post: s.redactReceipt}},

		{"/snapshot", operatorOnly, methods{get: s.snapshot}},
		{"/approvals", operatorOnly, methods{get: s.listApprovals}},
		{"/approvals/{id}", operatorOnly, methods{get: s.showApproval, post: s.decide}},
		{"/grants", operatorOnly, methods{get: s.listGrants}},
		{"/grants/{id}", operatorOnly, methods{remove: s.revoke}},
		{"/metrics", operatorOnly, methods{get: s.serveMetrics}},
	}
}

func (s *Server) mountRoutes() error {
	s.mux = http.NewServeMux()
	for _, each := range append(s.routes(), s.peerRoutes()...) {
		s.mux.Handle(each.path, s.guard(each))
	}
	if s.routed(s.opts.Endpoint) {
		return fmt.Errorf("--endpoint %s is the path of another route; choose another, such as /sse", s.opts.Endpoint)
	}
	s.mux.Handle(s.opts.Endpoint, s.guard(route{s.opts.Endpoint, signedIn, methods{http.MethodGet: s.asStream(s.legacySSE)}}))
	return nil
}

func (s *Server) routed(path string) bool {
	_, pattern := s.mux.Handler(&http.Request{Method: http.MethodGet, URL: &url.URL{Path: path}})
	return pattern != ""
}

// prefix is the path under which a proxy publishes the server, or "".
func (s *Server) prefix() string {
	if s.public == nil {
		return ""
	}
	return s.public.Path
}

// serveHTTP finds a request's route, whether or not the proxy has removed the
// public prefix from its path.
func (s *Server) serveHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no") // or nginx holds events back

	rest, prefixed := strings.CutPrefix(r.URL.Path, s.prefix())
	switch {
	case len(r.RequestURI) > maxURLBytes: // a redirect would repeat it
		writeError(w, refuse(http.StatusRequestURITooLong, "the URL is over the limit of %d bytes", maxURLBytes))
	case s.routed(r.URL.Path):
		s.mux.ServeHTTP(w, r)
	case prefixed && rest == "" && s.prefix() != "": // the console's links are relative
		http.Redirect(w, r, s.prefix()+"/", http.StatusPermanentRedirect)
	case prefixed && strings.HasPrefix(rest, "/") && s.routed(rest):
		http.StripPrefix(s.prefix(), s.mux).ServeHTTP(w, r)
	default:
		s.guard(route{path: "none", who: anyone}).ServeHTTP(w, r)
	}
}

// guard wraps a route in the checks that every request passes, and records the
// outcome. The log names the route and not the URL, which a client may have put
// a secret in.
func (s *Server) guard(to route) http.HandlerFunc {
	return func(plain http.ResponseWriter, r *http.Request) {
		started := time.Now()
		r.Body = http.MaxBytesReader(plain, r.Body, s.opts.RequestBytes)
		w := &response{ResponseWriter: plain}
		caller, err := s.dispatch(w, r, to)
		if err != nil && w.status == 0 {
			if statusOf(err) == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", s.challenge(r, to))
			}
			writeError(w, err)
		}

		status := cmp.Or(w.status, http.StatusOK)
		w.beginWrite() // for what net/http sends after this returns
		s.metrics.countRequest(to.path, status)
		log := func(level slog.Level) {
			s.opts.Log.Log(r.Context(), level, "request", "method", r.Method, "route", to.path, "status", status,
				"caller", caller.Name, "peer", r.RemoteAddr, "duration", time.Since(started))
		}
		switch status {
		case http.StatusInternalServerError:
			s.opts.Log.Error("request failed", "route", to.path, "caller", caller.Name, "error", err)
		case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests:
			s.refusalLog.Do(func() { log(slog.LevelWarn) })
		default:
			log(slog.LevelDebug)
		}
	}
}

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request, to route) (gateway.Caller, error) {
	var nobody gateway.Caller
	// Another gateway may know this one by any name, and no web page has its proof.
	if err := s.checkOrigin(r); err != nil && (to.who == anyone || !cluster.Forwarded(r)) {
		return nobody, err
	}
	if to.who == anyone {
		return nobody, s.serveRoute(w, r, to, nobody)
	}
	caller, err := s.authenticate(r)
	if err != nil {
		return nobody, err
	}
	return caller, s.serveWithinLimits(w, r, caller, to)
}

func (s *Server) serveRoute(w http.ResponseWriter, r *http.Request, to route, caller gateway.Caller) error {
	handle := to.methods[r.Method]
	if r.Method == http.MethodHead && to.who == anyone {
		handle = to.methods[http.MethodGet]
	}
	switch {
	case to.methods == nil:
		return refuse(http.StatusNotFound, "there is no route %.100q", r.URL.Path)
	case handle == nil:
		allowed := strings.Join(slices.Sorted(maps.Keys(to.methods)), ", ")
		w.Header().Set("Allow", allowed)
		return refuse(http.StatusMethodNotAllowed, "this route takes only %s", allowed)
	case r.ContentLength > s.opts.RequestBytes:
		return tooLarge(s.opts.RequestBytes)
	}
	return handle(w, r, caller)
}
