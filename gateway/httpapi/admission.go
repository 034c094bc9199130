package httpapi

import (
	"context"
	"net/http"
	"sync"

	"golang.org/x/time/rate"

	"termgate/gateway"
	"termgate/gateway/internal/quota"
)

// An account holds a caller's limits.
type account struct {
	limiter     *rate.Limiter
	maxRequests int // in flight, streams included
	quota       *quota.Quota
	streams     chan struct{} // holds an element for each that is open
}

// accounts are opened as their callers come.
type accounts struct {
	// shared bounds memory however many clients there are. One can fill only half of it.
	shared quota.Room

	mu     sync.Mutex
	budget budget
	byName map[string]*account
}

// divide sets each caller's share, for the requests that come from now on.
func (a *accounts) divide(b budget) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if b != a.budget {
		a.budget, a.byName = b, map[string]*account{}
	}
}

func (s *Server) accountOf(caller gateway.Caller) *account {
	a := &s.accounts
	a.mu.Lock()
	defer a.mu.Unlock()
	if open := a.byName[caller.Name]; open != nil {
		return open
	}
	own := quota.NewRoom(s.opts.RequestBytes)
	requests, rooms := a.budget.callerRequests, []quota.Room{own, a.shared}
	if caller.Operator {
		requests, rooms = a.budget.operatorRequests, []quota.Room{own}
	}
	a.byName[caller.Name] = &account{
		limiter:     rate.NewLimiter(rate.Limit(s.opts.RequestsPerSecond), 2*s.opts.RequestsPerSecond),
		maxRequests: requests,
		quota:       quota.New(requests, rooms...),
		streams:     make(chan struct{}, streamsWithin(requests)),
	}
	return a.byName[caller.Name]
}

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
// Only requests with its token count, so no stranger can use them up.
func (s *Server) serveWithinLimits(w http.ResponseWriter, r *http.Request, caller gateway.Caller, to route) error {
	from := s.accountOf(caller)
	if !from.limiter.Allow() {
		return refuse(http.StatusTooManyRequests, "more than %d requests a second; wait a second and try again", s.opts.RequestsPerSecond)
	}
	if err := to.who.admit(r, caller); err != nil {
		return err
	}
	ticket := from.quota.Admit()
	if ticket == nil {
		return refuse(http.StatusTooManyRequests, "this caller has %d requests and streams in flight, which is its limit; wait for some to end", from.maxRequests)
	}
	defer ticket.Release()
	release := connectionOf(r.Context()).hold(caller.Name)
	defer release()
	admitted := &admission{from, ticket, http.NewResponseController(w), s.opts.RequestBytes}
	return s.serveRoute(w, r.WithContext(context.WithValue(r.Context(), admissionKey{}, admitted)), to, caller)
}

// asStream wraps a handler that goes on until its request's context ends. That
// context then also ends with the server, and with its token.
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
		s.metrics.streams.Add(1)
		defer s.metrics.streams.Add(-1)
		go s.endWithToken(r.Clone(ctx), caller, cancel)
		return handle(w, r.WithContext(ctx), caller)
	}
}
