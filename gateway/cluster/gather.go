package cluster

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"termgate/gateway"
)

// The routes that gateways serve for each other.
const (
	CallPath     = "/peer/call"
	TellPath     = "/peer/tell"
	EventsPath   = "/peer/events"
	HoldsPath    = "/peer/holds"
	RunsPath     = "/peer/runs"
	SessionsPath = "/peer/sessions"
)

// askTimeout is how long a gateway that hangs can delay a question to all.
const askTimeout = 2 * time.Second

// get returns the zero value if the peer does not answer.
func get[T any](ctx context.Context, p *Peer, caller gateway.Caller, path string) (value T) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	response, err := p.Send(ctx, Request{Caller: caller, Method: http.MethodGet, Path: path})
	if err != nil {
		return value
	}
	defer response.Body.Close()
	if data, err := io.ReadAll(response.Body); err == nil && response.StatusCode == http.StatusOK {
		_ = json.Unmarshal(data, &value) // As above.
	}
	return value
}

func gather[T any](ctx context.Context, c *Cluster, caller gateway.Caller, path string) []T {
	peers := c.others()
	lists := make([][]T, len(peers))
	var asking sync.WaitGroup
	for i, p := range peers {
		asking.Go(func() { lists[i] = get[[]T](ctx, p, caller, path) })
	}
	asking.Wait()
	return slices.Concat(lists...)
}

// Sessions returns those that a caller may see on the other gateways.
func (c *Cluster) Sessions(ctx context.Context, caller gateway.Caller) []gateway.SessionInfo {
	return gather[gateway.SessionInfo](ctx, c, caller, SessionsPath)
}

// Runs returns those that a caller may see on the other gateways.
func (c *Cluster) Runs(ctx context.Context, caller gateway.Caller) []gateway.RunState {
	return gather[gateway.RunState](ctx, c, caller, RunsPath)
}

// Holder returns the other gateway that has a plan, a run or a session in memory,
// or nil.
func (c *Cluster) Holder(ctx context.Context, caller gateway.Caller, id string) *Peer {
	const longestID = 128
	peers := c.others()
	if len(id) > longestID {
		return nil
	}
	answers := make(chan *Peer, len(peers))
	for _, p := range peers {
		go func() {
			if !get[bool](ctx, p, caller, HoldsPath+"?id="+url.QueryEscape(id)) {
				p = nil
			}
			answers <- p
		}()
	}
	for range peers {
		if p := <-answers; p != nil {
			return p
		}
	}
	return nil
}

// Broadcast sends every other gateway a request that needs no answer.
func (c *Cluster) Broadcast(ctx context.Context, request Request) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var sending sync.WaitGroup
	for _, p := range c.others() {
		own := request
		own.Header = request.Header.Clone()
		sending.Go(func() {
			if response, err := p.Send(ctx, own); err == nil {
				response.Body.Close()
			}
		})
	}
	sending.Wait()
}
