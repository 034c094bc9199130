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
	// generation counts the calls of close. Work that was begun before one must
	// not connect again, or it would leave a link that no one closes.
	generation atomic.Uint64

	mu      sync.Mutex
	members []*member
	// A server does not tell its MaxSessions. Once it has refused a session
	// (limited), the most that one link has carried is taken for it.
	limited     bool
	maxSessions int
}

// A member is a link of a pool, from the moment that its dial begins. Callers
// that arrive together thus wait for the same dial.
type member struct {
	cancel context.CancelFunc
	dialed chan struct{} // closed when link or err is set
	link   *link
	err    error
	// opening is held for reading from a request for a channel until its answer
	// has been counted.
	opening sync.RWMutex

	// These are guarded by the pool's mutex.
	reserved  int  // channels that are open or being opened
	open      int  // of those, the ones that the server has granted
	hasServed bool // it has granted one at some time
	unusable  bool // it has stalled or refused one, and none has closed since
}

func newPool(name string, timeout time.Duration, dial func(context.Context) (*link, error)) *pool {
	return &pool{name: name, timeout: timeout, dial: dial}
}

// open returns a new channel, on another link if the first is full or dead. The
// timeout is for the server's answer.
func (p *pool) open(ctx context.Context, kind string, data []byte, timeout time.Duration) (c channel, err error) {
	generation := p.generation.Load()
	for range maxOpens {
		if ctx.Err() != nil {
			return channel{}, context.Cause(ctx)
		}
		m := p.reserve(generation)
		if m == nil {
			return channel{}, fmt.Errorf("the connection to %s was closed", p.name)
		}
		select {
		case <-m.dialed:
		case <-ctx.Done():
			p.release(m)
			return channel{}, fmt.Errorf("connecting to %s: %w", p.name, context.Cause(ctx))
		}
		if m.err != nil {
			return channel{}, m.err
		}
		var retry bool
		c, retry, err = p.openOn(ctx, m, kind, data, timeout)
		if err == nil {
			return c, nil
		}
		if !retry {
			break
		}
	}
	return channel{}, fmt.Errorf("%s did not open a %s channel: %w", p.name, kind, err)
}

// openOn uses up a reservation on m.
func (p *pool) openOn(ctx context.Context, m *member, kind string, data []byte, timeout time.Duration) (c channel, retry bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, timeoutError(timeout))
	defer cancel()
	// A link that has served before may have been forgotten by a firewall since.
	// A new one gets the whole time, for a server can be slow to set up a login.
	var stallTimeout time.Duration
	p.mu.Lock()
	if m.hasServed {
		stallTimeout = min(p.timeout, defaultConnectTimeout) / 6
	}
	p.mu.Unlock()

	m.opening.RLock()
	c, err = m.link.open(ctx, kind, data, stallTimeout)
	if err == nil {
		p.mu.Lock()
		m.open++
		m.hasServed, p.maxSessions = true, max(p.maxSessions, m.open)
		p.mu.Unlock()
	}
	m.opening.RUnlock()

	refusal, _ := errors.AsType[*ssh.OpenChannelError](err)
	if refusal != nil && kind == sessionChannel {
		// The grants that filled the link must be counted first, or the limit would
		// seem lower than it is, and too many links be dialed.
		m.opening.Lock()
		defer m.opening.Unlock()
	}
	p.mu.Lock()
	switch {
	case err == nil, ctx.Err() != nil, refusal != nil && kind != sessionChannel:
	case refusal != nil:
		m.unusable, p.limited = true, true
		retry = m.hasServed || m.reserved > 1
		err = fmt.Errorf("%w; check the server's MaxSessions", err)
	default:
		m.unusable, retry = true, true
	}
	p.mu.Unlock()

	if err != nil {
		p.release(m)
		return channel{}, retry, err
	}
	go func() {
		ssh.DiscardRequests(c.requests) // returns when the server has closed the channel
		p.mu.Lock()
		m.open--
		m.unusable = false
		p.mu.Unlock()
		p.release(m)
	}()
	return c, false, nil
}

// reserve takes a place on a member, and starts a dial if none has room. It
// returns nil if the pool has been closed since the caller read generation.
func (p *pool) reserve(generation uint64) *member {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.generation.Load() != generation {
		return nil
	}
	p.members = slices.DeleteFunc(p.members, (*member).isGone)
	if len(p.members) == 0 {
		p.limited, p.maxSessions = false, 0 // the server may have been set up anew
	}
	for _, m := range p.members {
		if !m.unusable && (!p.limited || m.reserved < max(p.maxSessions, 1)) {
			m.reserved++
			return m
		}
	}
	// The dial serves all who wait for it, so it has no one caller's context.
	ctx, cancel := context.WithCancel(context.Background())
	m := &member{cancel: cancel, dialed: make(chan struct{}), reserved: 1}
	p.members = append(p.members, m)
	go func() {
		defer close(m.dialed)
		defer cancel()
		m.link, m.err = p.dial(ctx)
	}()
	return m
}

// release gives up a place. Of the links that carry nothing, one is kept for
// the next call.
func (p *pool) release(m *member) {
	p.mu.Lock()
	m.reserved--
	isSpare := func(other *member) bool { return other != m && other.reserved == 0 && !other.isGone() }
	surplus := m.reserved == 0 && (m.unusable || slices.ContainsFunc(p.members, isSpare))
	if surplus {
		p.members = slices.DeleteFunc(p.members, func(other *member) bool { return other == m })
	}
	p.mu.Unlock()
	if surplus {
		m.close()
	}
}

// close drops every link. A later open makes a new one.
func (p *pool) close() {
	p.mu.Lock()
	members := p.members
	p.members = nil
	p.generation.Add(1)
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
