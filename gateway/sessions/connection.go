package sessions

import (
	"context"
	"sync"

	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/targets"
	"termgate/targets/shell"
)

// A Dialer finds SSH hosts.
type Dialer interface {
	Target(ctx context.Context, address targets.Address) (targets.Target, error)
}

// A connection is a target, for as long as it has sessions.
type connection struct {
	*shell.Host
	address targets.Address
	user    string
	refs    int // guarded by Manager.mu

	mu      sync.Mutex
	editing map[string]chan struct{} // by path; closed when the file is free again
}

func newConnection(target targets.Target, address targets.Address) *connection {
	login := address.Host != ""
	return &connection{Host: shell.NewHost(target, login), address: address, user: target.User(), editing: map[string]chan struct{}{}}
}

// connect returns the connection to a destination, to be given to disconnect.
// It dials nothing.
func (m *Manager) connect(ctx context.Context, d inventory.Destination) (*connection, error) {
	address := d.Address
	if d.Local() {
		if user := m.options.Local.User(); address.User != "" && address.User != user {
			return nil, reason.InvalidRequest.Errorf("local commands run as %s, not %q: leave username out, or name a host", user, address.User)
		}
		address = targets.Address{}
	}
	m.mu.Lock()
	if c := m.connections[address]; c != nil {
		defer m.mu.Unlock()
		c.refs++
		return c, nil
	}
	m.mu.Unlock()

	target, err := m.options.Dialer.Target(ctx, address)
	if err != nil {
		return nil, reason.Unreachable.Wrap(err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.connections[address]
	if c == nil {
		c = newConnection(target, address)
		m.connections[address] = c
	} else {
		_ = target.Close() // another call was first, and this one has not dialled
	}
	c.refs++
	return c, nil
}

func (m *Manager) disconnect(c *connection) {
	m.mu.Lock()
	c.refs--
	last := c.refs == 0 && m.connections[c.address] == c
	if last {
		delete(m.connections, c.address)
	}
	m.mu.Unlock()
	if !last {
		return
	}
	if err := c.Close(); err != nil {
		m.options.Log.Warn("closing a connection", "host", c.address.Host, "error", err)
	}
}

func (c *connection) lockFile(ctx context.Context, path string) (unlock func(), err error) {
	for {
		c.mu.Lock()
		free, taken := c.editing[path]
		if !taken {
			c.editing[path] = make(chan struct{})
		}
		c.mu.Unlock()
		if !taken {
			return func() { c.unlockFile(path) }, nil
		}
		select {
		case <-free:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (c *connection) unlockFile(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.editing[path])
	delete(c.editing, path)
}
