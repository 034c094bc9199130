package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	sessionChannel = "session"
	maxOpens       = 5 // links that are tried for one channel
)

// A pool spreads channels over as few links to one host as its server permits.
type pool struct {
	name    string
	timeout time.Duration
	dial    func(context.Context) (*link, error)
	// closings counts the calls of close. Work that was begun before one must
	// not connect again, or it would leave a link that no one closes.
	closings atomic.Uint64

	mu      sync.Mutex
	members []*member
	// A server does not tell its MaxSessions. Once it has refused a session
	// (limited), the most that one link has carried stands for it.
	limited bool
	most    int
}

// A member is a link of a pool, from the moment that its dial begins. Callers
// that arrive together thus wait for the same dial.
type member struct {
	cancel context.CancelFunc
	dialed chan struct{} // closed when link or err is set
	link   *link
	err    error
	// asking is held for reading from a request for a channel until its answer
	// has been counted.
	asking sync.RWMutex

	// These are guarded by the pool's mutex.
	booked  int  // channels that are open or being opened
	open    int  // of those, the ones that the server has granted
	proven  bool // it has granted one at some time
	shunned bool // it has stalled or refused one, and none has closed since
}

func newPool(name string, timeout time.Duration, dial func(context.Context) (*link, error)) *pool {
	return &pool{name: name, timeout: timeout, dial: dial}
}

// open returns a new channel, on another link if the first is full or dead.
func (p *pool) open(ctx context.Context, kind string, data []byte) (c channel, err error) {
	closings := p.closings.Load()
	for range maxOpens {
		if ctx.Err() != nil {
			return channel{}, context.Cause(ctx)
		}
		m := p.book(closings)
		if m == nil {
			return channel{}, fmt.Errorf("the connection to %s was closed", p.name)
		}
		select {
		case <-m.dialed:
		case <-ctx.Done():
			p.unbook(m)
			return channel{}, fmt.Errorf("connecting to %s: %w", p.name, context.Cause(ctx))
		}
		if m.err != nil {
			return channel{}, m.err
		}
		var retry bool
		if c, retry, err = p.openOn(ctx, m, kind, data); err == nil {
			return c, nil
		} else if !retry {
			break
		}
	}
	return channel{}, fmt.Errorf("%s did not open a %s channel: %w", p.name, kind, err)
}

// openOn uses up a booking on m.
func (p *pool) openOn(ctx context.Context, m *member, kind string, data []byte) (c channel, retry bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.timeout, timeoutError(p.timeout))
	defer cancel()
	// A link that has served before may have been forgotten by a firewall since.
	// A new one gets the whole time, for a server can be slow to set up a login.
	var patience time.Duration
	p.mu.Lock()
	if m.proven {
		patience = p.timeout / 6
	}
	p.mu.Unlock()

	m.asking.RLock()
	if c, err = m.link.open(ctx, kind, data, patience); err == nil {
		p.mu.Lock()
		m.open++
		m.proven, p.most = true, max(p.most, m.open)
		p.mu.Unlock()
	}
	m.asking.RUnlock()

	refusal, _ := errors.AsType[*ssh.OpenChannelError](err)
	if refusal != nil && kind == sessionChannel {
		// The grants that filled the link must be counted first, or the limit would
		// seem lower than it is, and too many links be dialed.
		m.asking.Lock()
		defer m.asking.Unlock()
	}
	p.mu.Lock()
	switch {
	case err == nil, ctx.Err() != nil, refusal != nil && kind != sessionChannel:
	case refusal != nil:
		m.shunned, p.limited = true, true
		retry = m.proven || m.booked > 1
		err = fmt.Errorf("%w; check the server's MaxSessions", err)
	default:
		m.shunned, retry = true, true
	}
	p.mu.Unlock()

	if err != nil {
		p.unbook(m)
		return channel{}, retry, err
	}
	go func() {
		ssh.DiscardRequests(c.requests) // returns when the server has closed the channel
		p.mu.Lock()
		m.open--
		m.shunned = false
		p.mu.Unlock()
		p.unbook(m)
	}()
	return c, false, nil
}

// book reserves a place on a member, and starts a dial if none has room. It
// returns nil if the pool has been closed since the caller read closings.
func (p *pool) book(closings uint64) *member {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closings.Load() != closings {
		return nil
	}
	p.members = slices.DeleteFunc(p.members, (*member).isGone)
	if len(p.members) == 0 {
		p.limited, p.most = false, 0 // the server may have been set up anew
	}
	for _, m := range p.members {
		if !m.shunned && (!p.limited || m.booked < max(p.most, 1)) {
			m.booked++
			return m
		}
	}
	// The dial serves all who wait for it, so it has no one caller's context.
	ctx, cancel := context.WithCancel(context.Background())
	m := &member{cancel: cancel, dialed: make(chan struct{}), booked: 1}
	p.members = append(p.members, m)
	go func() {
		defer close(m.dialed)
		defer cancel()
		m.link, m.err = p.dial(ctx)
	}()
	return m
}

// unbook gives up a place. Of the links that carry nothing, one is kept for
// the next call.
func (p *pool) unbook(m *member) {
	p.mu.Lock()
	m.booked--
	isSpare := func(other *member) bool { return other != m && other.booked == 0 && !other.isGone() }
	needless := m.booked == 0 && (m.shunned || slices.ContainsFunc(p.members, isSpare))
	if needless {
		p.members = slices.DeleteFunc(p.members, func(other *member) bool { return other == m })
	}
	p.mu.Unlock()
	if needless {
		m.close()
	}
}

// close drops every link. A later open makes a new one.
func (p *pool) close() {
	p.mu.Lock()
	members := p.members
	p.members = nil
	p.closings.Add(1)
	p.mu.Unlock()
	for _, m := range members {
		m.close()
	}
}

func (m *member) isGone() bool {
	return isClosed(m.dialed) && (m.err != nil || m.link.isDead())
}

func (m *member) close() {
	m.cancel()
	<-m.dialed
	if m.link != nil {
		m.link.close()
	}
}
