package cluster

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"termgate/gateway"
)

const (
	// Events go out together, so that they cost a command no system call of its own.
	eventDelay = 20 * time.Millisecond
	// maxQueued bounds the events that wait for a peer, and half of it those with text.
	maxQueued = 4096
	// quietTime keeps a proxy from closing a feed, and finds a dead peer.
	quietTime = 15 * time.Second
)

// everyone sees all events.
var everyone = gateway.Caller{Name: "(gateway)", Operator: true}

// ServeEvents sends another gateway the events of this one's runs, until ctx ends
// or it is too far behind.
func (c *Cluster) ServeEvents(ctx context.Context, w http.ResponseWriter) {
	_ = c.refresh() // It may be new, and has events for this one too.
	ctx, disconnect := context.WithCancel(ctx)
	defer disconnect()
	queue := make(chan gateway.Event, maxQueued)
	defer c.gateway.Subscribe(everyone, func(e gateway.Event) {
		if e.Relayed || e.Type.IsText() && len(queue) > maxQueued/2 { // The next offset shows what was left out.
			return
		}
		select {
		case queue <- e:
		default:
			disconnect()
		}
	})()

	out := json.NewEncoder(w)
	for err := error(nil); err == nil && http.NewResponseController(w).Flush() == nil; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(quietTime):
			_, err = w.Write([]byte("\n"))
		case e := <-queue:
			time.Sleep(eventDelay)
			for err = out.Encode(e); err == nil && len(queue) > 0; {
				err = out.Encode(<-queue)
			}
		}
	}
}

// follow relays a peer's events for as long as it lives. Where some may have been
// missed, watchers are told.
func (c *Cluster) follow(p *Peer) {
	gap := func() { c.gateway.Relay(gateway.Event{Type: gateway.EventGap, Time: time.Now()}) }
	defer gap()
	tried := sync.OnceFunc(func() { close(p.fed) })
	connected, warned := tried, false
	for {
		err := c.relay(p, connected)
		tried()
		if err != nil && !warned && p.ctx.Err() == nil {
			c.log.Warn("another gateway cannot be reached; if it runs, check its http.peer_url", "url", p.member.URL, "error", err)
		}
		connected, warned = gap, err != nil
		if !c.sleep(p.ctx, c.registry.Lease()/20) {
			return
		}
	}
}

// relay returns an error if it could not connect.
func (c *Cluster) relay(p *Peer, connected func()) error {
	response, err := p.Send(p.ctx, Request{Caller: everyone, Method: http.MethodGet, Path: EventsPath})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return Refusal(response)
	}
	connected()
	for in := json.NewDecoder(response.Body); ; {
		var e gateway.Event
		if in.Decode(&e) != nil {
			return nil // Every feed ends so.
		}
		c.gateway.Relay(e)
	}
}

// awaitFeeds lets a new gateway's first watchers miss nothing.
func (c *Cluster) awaitFeeds() {
	ctx, cancel := context.WithTimeout(c.ctx, c.registry.Lease()/20)
	defer cancel()
	for _, p := range c.others() {
		select {
		case <-p.fed:
		case <-ctx.Done():
		}
	}
}
