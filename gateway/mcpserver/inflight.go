package mcpserver

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"
)

// inFlight lets a caller cancel its own requests where mcp-go cannot: on a connection
// before the handler has started, and over HTTP without a session or after
// hanging up, which is what clients do first when they cancel.
type inFlight struct {
	mu       sync.Mutex
	requests map[requestKey][]*context.CancelFunc
}

type requestKey struct {
	owner sessionKey
	id    string
}

// add registers a request until remove is called. The context ends if the
// request is cancelled, and for no other reason.
func (f *inFlight) add(owner sessionKey, id json.RawMessage) (cancelled context.Context, remove func()) {
	cancelled, cancel := context.WithCancel(context.Background())
	key := requestKey{owner, string(id)}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.requests == nil {
		f.requests = map[requestKey][]*context.CancelFunc{}
	}
	f.requests[key] = append(f.requests[key], &cancel)
	return cancelled, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.requests[key] = slices.DeleteFunc(f.requests[key], func(c *context.CancelFunc) bool { return c == &cancel })
		if len(f.requests[key]) == 0 {
			delete(f.requests, key)
		}
	}
}

func (f *inFlight) has(owner sessionKey, id json.RawMessage) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.requests[requestKey{owner, string(id)}]) > 0
}

// cancel cancels a request. If clients that share a token use one id at once,
// there is no telling whose it is, and none is cancelled.
func (f *inFlight) cancel(owner sessionKey, id json.RawMessage) (known bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	same := f.requests[requestKey{owner, string(id)}]
	if len(same) == 1 {
		(*same[0])()
	}
	return len(same) > 0
}

// lateCancellation is how long after hanging up a client can still cancel.
const lateCancellation = 10 * time.Second

// removeOnceSettled calls remove for a request that has been handled: at once,
// unless its client has hung up.
func removeOnceSettled(request context.Context, remove func()) {
	if request.Err() != nil {
		time.AfterFunc(lateCancellation, remove)
		return
	}
	remove()
}
