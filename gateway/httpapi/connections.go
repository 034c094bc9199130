package httpapi

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"
)

const (
	// signInGrace is how long a new connection is safe from being closed to make
	// room. A flood therefore waits in the kernel's queue, and cannot push out a
	// caller whose first request is on its way.
	signInGrace = 250 * time.Millisecond
	roomPoll    = 10 * time.Millisecond
)

// A connectionPool bounds the open connections. When it is full, a new one
// replaces an idle one of whoever has the most. A connection is idle unless it
// carries a request with a valid token, so peers without one hold nothing.
type connectionPool struct {
	mu    sync.Mutex
	limit int
	open  map[*connection]struct{}
}

func newConnectionPool() *connectionPool {
	return &connectionPool{open: map[*connection]struct{}{}}
}

func (p *connectionPool) setLimit(limit int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.limit = limit
}

// A connection is an accepted one. Its pool's lock guards the last three fields.
type connection struct {
	*net.TCPConn
	pool *connectionPool

	owner     owner
	requests  int // in flight, with a valid token
	idleSince time.Time
}

// An owner is the caller that last used a connection, or until then the address
// that it came from.
type owner struct{ caller, address string }

// add waits until the pool has room for conn.
func (p *connectionPool) add(conn *net.TCPConn) *connection {
	address, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	c := &connection{TCPConn: conn, pool: p, owner: owner{address: address}}
	for !p.tryAdd(c) {
		time.Sleep(roomPoll)
	}
	return c
}

func (p *connectionPool) tryAdd(c *connection) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.open) >= p.limit {
		victim := p.leastNeeded()
		if victim == nil || (victim.owner.caller == "" && time.Since(victim.idleSince) < signInGrace) {
			return false
		}
		delete(p.open, victim)
		victim.TCPConn.Close()
	}
	c.idleSince = time.Now()
	p.open[c] = struct{}{}
	return true
}

// leastNeeded returns the oldest idle connection of the owner that has the most,
// or nil if none is idle.
func (p *connectionPool) leastNeeded() *connection {
	idle := map[owner]int{}
	for c := range p.open {
		if c.requests == 0 {
			idle[c.owner]++
		}
	}
	var found *connection
	most := 0
	for c := range p.open {
		if c.requests > 0 {
			continue
		}
		count := idle[c.owner]
		if count > most || (count == most && c.idleSince.Before(found.idleSince)) {
			found, most = c, count
		}
	}
	return found
}

// hold keeps the connection open for a request of caller's, until release.
func (c *connection) hold(caller string) (release func()) {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.owner = owner{caller: caller}
	c.requests++
	return func() {
		c.pool.mu.Lock()
		defer c.pool.mu.Unlock()
		c.requests--
		c.idleSince = time.Now()
	}
}

func (c *connection) Close() error {
	c.pool.mu.Lock()
	delete(c.pool.open, c)
	c.pool.mu.Unlock()
	return c.TCPConn.Close()
}

// A pooledListener adds what it accepts to a pool.
type pooledListener struct {
	net.Listener
	pool *connectionPool
}

func (l pooledListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return l.pool.add(conn.(*net.TCPConn)), nil
}

type connectionKey struct{}

// withConnection lets the requests on conn find it.
func withConnection(ctx context.Context, conn net.Conn) context.Context {
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	return context.WithValue(ctx, connectionKey{}, conn)
}

func connectionOf(ctx context.Context) *connection { return ctx.Value(connectionKey{}).(*connection) }
