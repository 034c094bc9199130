package gateway

import (
	"context"
	"sync"

	"termgate/targets"
	"termgate/targets/shell"
)

// A connection is a target, for as long as it has sessions.
type connection struct {
	*shell.Host
	address targets.Address
	user    string
	editing sync.Mutex // held while a file is read, changed and written
	refs    int        // guarded by Gateway.mu
}

// connect returns the connection to a destination, to be given to disconnect.
// It dials nothing.
func (g *Gateway) connect(ctx context.Context, d destination) (*connection, error) {
	g.mu.Lock()
	c := g.connections[d.address]
	if d.local() {
		c = g.local
	}
	if c != nil {
		c.refs++
	}
	g.mu.Unlock()
	if c != nil {
		return c, nil
	}

	target, err := g.options.Dialer.Target(ctx, d.address)
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if c = g.connections[d.address]; c == nil {
		c = &connection{Host: shell.NewHost(target, true), address: d.address, user: target.User()}
		g.connections[d.address] = c
	} else {
		_ = target.Close() // another call was first, and this one has not dialled
	}
	c.refs++
	return c, nil
}

func (g *Gateway) disconnect(c *connection) {
	g.mu.Lock()
	c.refs--
	last := c.refs == 0
	if last {
		delete(g.connections, c.address)
	}
	g.mu.Unlock()
	if last {
		if err := c.Close(); err != nil {
			g.options.Log.Warn("closing a connection", "host", c.address.Host, "error", err)
		}
	}
}
