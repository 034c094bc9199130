package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"termgate/gateway/reason"
	"termgate/receipt/ledger"
)

// maxHomes bounds the homes that are remembered. The ledger has them all.
const maxHomes = 1 << 16

// A Key names something that one gateway holds in memory.
type Key struct {
	Caller string
	// Transport is the id of one of its MCP sessions, or empty for the caller itself.
	Transport string
}

func (k Key) String() string { return fmt.Sprintf("%q %q", k.Caller, k.Transport) }

// IsHome reports whether this gateway is a caller's home. It becomes that if the
// caller has none.
func (c *Cluster) IsHome(caller string) bool {
	if c == nil {
		return true
	}
	home, err := c.registry.Settle(Key{Caller: caller}.String(), true, "")
	return err == nil && home.Gateway == c.registry.Self()
}

// Open makes this gateway the home of a new transport session. Should it die, the
// one that takes the session over gets the note.
func (c *Cluster) Open(key Key, note string) {
	if c == nil {
		return
	}
	if _, err := c.registry.Settle(key.String(), true, note); err != nil {
		c.log.Warn("an MCP session is known to this gateway alone", "error", err)
	}
}

// End forgets a transport session whose home this is.
func (c *Cluster) End(key Key) {
	if c == nil {
		return
	}
	if err := c.registry.Vacate(key.String()); err != nil {
		c.log.Warn("forgetting an MCP session", "error", err)
	}
}

// AtHome calls send with the home of a key, or reports that it is here, with its
// note. If that gateway cannot be reached, so that send has sent nothing, it waits
// for it or for its successor. A transport session that no gateway has is
// [ledger.ErrNotFound].
func (c *Cluster) AtHome(ctx context.Context, key Key, send func(*Peer) error) (here bool, note string, err error) {
	if c == nil {
		return true, "", nil
	}
	var deadline time.Time
	for {
		p, note, err := c.home(key)
		if err == nil && p == nil {
			return true, note, nil
		}
		if err == nil {
			err = send(p)
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(c.takeover())
		}
		if !errors.Is(err, errUnsent) || time.Now().After(deadline) || !c.sleep(ctx, c.registry.Lease()/50) {
			return false, "", err
		}
		_ = c.refresh() // If that fails, so does the next try.
	}
}

// takeover is how long it can take for a dead gateway to be replaced.
func (c *Cluster) takeover() time.Duration { return c.registry.Lease() * 3 / 2 }

// AwaitEnd is for a request that p did not answer, and that does no harm if its
// successor gets it too. The error has [Cluster.AtHome] go on, once p has died.
func (c *Cluster) AwaitEnd(ctx context.Context, p *Peer) error {
	select {
	case <-p.ctx.Done():
		return reason.Unreachable.Wrap(errUnsent)
	case <-ctx.Done():
	case <-time.After(c.takeover()):
	}
	return reason.Unreachable.Errorf("the gateway at %s, which has this caller's runs, did not answer: they go on, so call again", p.member.URL)
}

// home returns nil for this gateway.
func (c *Cluster) home(key Key) (p *Peer, note string, err error) {
	c.mu.Lock()
	name := c.homes[key]
	p = c.peers[name]
	c.mu.Unlock()
	if p != nil || name == c.registry.Self() {
		return p, "", nil
	}
	found, err, _ := c.settling.Do(key.String(), func() (any, error) { return c.settle(key) })
	home := found.(ledger.Home)
	if err != nil || home.Gateway == c.registry.Self() {
		return nil, home.Note, err
	}
	if p := c.peer(home.Gateway); p != nil {
		return p, "", nil
	}
	return nil, "", reason.Unreachable.Errorf("%w: it is not listed", errUnsent)
}

// peer returns a living gateway, which may be a new one, or nil.
func (c *Cluster) peer(name string) *Peer {
	find := func() *Peer {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.peers[name]
	}
	if find() == nil {
		_ = c.refresh() // Without the database, it stays unknown.
	}
	return find()
}

func (c *Cluster) settle(key Key) (ledger.Home, error) {
	isCaller := key.Transport == ""
	home, err := c.registry.Settle(key.String(), isCaller, "")
	here := home.Gateway == c.registry.Self()
	if err == nil && here && isCaller {
		// A change that its last home left must hold its session before any call comes.
		err = c.gateway.Adopt()
	}
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return home, err
	case err != nil:
		return home, reason.LedgerUnavailable.Errorf("nothing was run, because the ledger cannot be used: %w", err)
	case here && !isCaller: // Whether it is still open is for the transport to remember.
		return home, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.homes) >= maxHomes {
		clear(c.homes)
	}
	c.homes[key] = home.Gateway
	return home, nil
}
