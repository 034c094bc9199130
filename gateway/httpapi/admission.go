package httpapi

import (
	"context"
	"net/http"

	"termgate/gateway"
	"termgate/gateway/internal/quota"
)

// An admission is what a request with a valid token holds while it is in flight.
type admission struct {
	account  *account
	ticket   *quota.Ticket
	control  *http.ResponseController
	maxBytes int64
}

type admissionKey struct{}

func admissionOf(r *http.Request) *admission { return r.Context().Value(admissionKey{}).(*admission) }

// serveWithinLimits counts a request against its caller's limits while it is handled.
func (s *Server) serveWithinLimits(w http.ResponseWriter, r *http.Request, from *account, to route) error {
	ticket := from.quota.Admit()
	if ticket == nil {
		return refuse(http.StatusTooManyRequests, "this caller has %d requests and streams in flight, which is its limit; wait for some to end", from.maxRequests)
	}
	defer ticket.Release()
	release := connectionOf(r.Context()).hold(from.caller.Name)
	defer release()
	admitted := &admission{from, ticket, http.NewResponseController(w), s.opts.RequestBytes}
	return s.serveRoute(w, r.WithContext(context.WithValue(r.Context(), admissionKey{}, admitted)), to, from.caller)
}

// asStream wraps a handler that goes on until its request's context ends. That
// context then also ends with the server.
func (s *Server) asStream(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
		from := admissionOf(r).account
		select {
		case from.streams <- struct{}{}:
			defer func() { <-from.streams }()
		default:
			return refuse(http.StatusTooManyRequests, "this caller has %d streams open, which is its limit; close some", cap(from.streams))
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		stop := context.AfterFunc(s.closing, cancel)
		defer stop()
		return handle(w, r.WithContext(ctx), caller)
	}
}
