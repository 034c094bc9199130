package targettest

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Relay forwards a loopback port to another, as a network that can be slow,
// fall silent or break. It closes when the test ends.
type Relay struct {
	Port int

	delay   atomic.Int64
	workers sync.WaitGroup

	mu       sync.Mutex
	silent   bool
	refusing bool
	flows    []*flow
}

// A flow is one relayed connection.
type flow struct {
	client, server net.Conn
	silent         atomic.Bool
	held           sync.RWMutex // locked while nothing is passed on
	holding        bool         // guarded by Relay.mu
}

// Relay puts a relay before a server, and makes it known to the user under alias.
func (u *User) Relay(t testing.TB, alias string, s *Server) *Relay {
	t.Helper()
	r := NewRelay(t, s.Port)
	u.Alias(t, alias, r.Port)
	u.Know(t, r.Port, s.HostKey)
	return r
}

// NewRelay starts a relay to a loopback port.
func NewRelay(t testing.TB, port int) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	mustSucceed(t, err)
	r := &Relay{Port: listener.Addr().(*net.TCPAddr).Port}
	var accepting sync.WaitGroup
	accepting.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.connect(client, port)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		r.Deliver()
		r.Cut()
		r.workers.Wait()
	})
	return r
}

// SetDelay adds d to every round trip, half of it in each direction.
func (r *Relay) SetDelay(d time.Duration) { r.delay.Store(int64(d / 2)) }

// Silence makes present and future connections lose all that is sent on them,
// their closing included.
func (r *Relay) Silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silent = true
	for _, f := range r.flows {
		f.silent.Store(true)
	}
}

// Resume lets new connections work again. Silenced ones stay so, as behind a
// firewall that has forgotten them.
func (r *Relay) Resume() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silent, r.refusing = false, false
}

// Refuse is Cut, and closes each new connection too, until Resume.
func (r *Relay) Refuse() {
	r.mu.Lock()
	r.refusing = true
	r.mu.Unlock()
	r.Cut()
}

// Hold keeps back all that is sent on the present connections, until Deliver.
func (r *Relay) Hold() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.flows {
		f.held.Lock()
		f.holding = true
	}
}

// Deliver passes on what Hold has kept back.
func (r *Relay) Deliver() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.flows {
		if f.holding {
			f.holding = false
			f.held.Unlock()
		}
	}
}

// Cut closes the present connections at both ends. New ones are still accepted.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.flows {
		f.client.Close()
		f.server.Close()
	}
	r.flows = nil
}

func (r *Relay) connect(client net.Conn, port int) {
	server, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		client.Close()
		return
	}
	f := &flow{client: client, server: server}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusing {
		client.Close()
		server.Close()
		return
	}
	f.silent.Store(r.silent)
	r.flows = append(r.flows, f)
	r.forward(f, server, client)
	r.forward(f, client, server)
}

// forward carries one direction. Reading runs ahead of writing, so that delay
// does not limit bandwidth.
func (r *Relay) forward(f *flow, to, from net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 1024)
	r.workers.Go(func() {
		defer close(inFlight)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if !f.silent.Load() {
				inFlight <- packet{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(r.delay.Load()))}
			}
		}
	})
	r.workers.Go(func() {
		for p := range inFlight {
			time.Sleep(time.Until(p.due))
			f.held.RLock()
			f.held.RUnlock()        //nolint:staticcheck // It only waits for Deliver.
			_, _ = to.Write(p.data) // the other direction's reader sees a failure too
		}
		if !f.silent.Load() {
			to.Close()
		}
	})
}
