// Package cluster makes the gateways on one PostgreSQL ledger one gateway to their
// callers.
//
// All that a caller has in memory (sessions, plans, queues, masks and counts) is on
// one gateway, its home: the first that it called. The others forward to that. A
// home changes only when its gateway has lost its lease, and the database decides
// both, so gateways never have to agree on anything among themselves.
//
// A nil *Cluster is a gateway that stands alone, and is home to everything.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"termgate/gateway"
	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

// reloadSpread is how far apart gateways may take up one reload.
const reloadSpread = time.Second

// A Cluster is one gateway's view of the others. It is safe for concurrent use.
type Cluster struct {
	registry *ledger.Registry
	keys     *receipt.Keys
	log      *slog.Logger
	gateway  *gateway.Gateway // set by Join

	ctx      context.Context
	stop     context.CancelFunc
	work     sync.WaitGroup
	settling singleflight.Group

	refreshing sync.Mutex
	mu         sync.Mutex
	self       ledger.Member // without a URL until Join
	sharedAt   time.Time     // when a reload last changed its settings
	differs    error         // why it starts nothing
	peers      map[string]*Peer
	homes      map[Key]string
}

// New returns nil unless the ledger is in PostgreSQL.
func New(book *ledger.Ledger, log *slog.Logger) *Cluster {
	registry := book.Registry()
	if registry == nil {
		return nil
	}
	c := &Cluster{
		registry: registry, keys: book.Keys(), log: log, peers: map[string]*Peer{}, homes: map[Key]string{},
		self: ledger.Member{Name: registry.Self()}, differs: reason.Shutdown.Errorf("this gateway is still starting: send it again"),
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Join announces a gateway that is reached at url. certificate is the SHA-256 of
// the one that it serves, if any, by which the others know it under any name.
func (c *Cluster) Join(g *gateway.Gateway, url, certificate string) error {
	c.gateway = g
	c.mu.Lock()
	c.self.URL, c.self.Certificate, c.self.Settings = url, certificate, c.digest()
	c.mu.Unlock()
	if err := c.refresh(); err != nil {
		return err
	}
	c.work.Go(c.watch)
	c.awaitFeeds()
	return g.Adopt()
}

// Close ends what this gateway does for the others.
func (c *Cluster) Close() {
	if c == nil {
		return
	}
	c.refreshing.Lock()
	c.stop()
	c.refreshing.Unlock()
	c.work.Wait()
}

func (c *Cluster) watch() {
	for c.sleep(c.ctx, c.registry.Lease()/20) {
		_ = c.refresh() // Until the database is back, the last list has to do.
	}
}

func (c *Cluster) sleep(ctx context.Context, d time.Duration) (done bool) {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
	case <-c.ctx.Done():
	}
	return false
}

// refresh brings this gateway's entry, and its list of the others, up to date.
func (c *Cluster) refresh() error {
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	c.mu.Lock()
	self := c.self
	c.mu.Unlock()
	if self.URL == "" || c.ctx.Err() != nil {
		return c.ctx.Err()
	}
	members, err := c.registry.Members()
	if err == nil && !slices.Contains(members, self) {
		if err := c.registry.Enrol(self); err != nil {
			return err
		}
		members, err = c.registry.Members()
	}
	if err != nil || len(members) == 0 {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.compare(self, members[0])
	for name, p := range c.peers {
		if !slices.ContainsFunc(members, func(m ledger.Member) bool { return m.Name == name }) {
			p.end()
			delete(c.peers, name)
		}
	}
	for _, m := range members {
		if m.Name != self.Name && c.peers[m.Name] == nil {
			p := c.newPeer(m)
			c.peers[m.Name] = p
			c.work.Go(func() { c.follow(p) })
		}
	}
	return nil
}

func (c *Cluster) others() []*Peer {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.peers), func(a, b *Peer) int { return cmp.Compare(a.member.Name, b.member.Name) })
}

// digest sums up what all gateways must share, without revealing it.
func (c *Cluster) digest() string {
	return c.keys.Digest("settings", c.gateway.Inventory().Shared())
}

// Reloaded tells the others of the settings that the gateway has now.
func (c *Cluster) Reloaded() error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	if c.self.URL == "" { // Join has yet to read them.
		c.mu.Unlock()
		return nil
	}
	if digest := c.digest(); digest != c.self.Settings {
		c.self.Settings, c.sharedAt, c.differs = digest, time.Now(), errUncompared
	}
	c.mu.Unlock()
	_ = c.refresh() // It is tried again, and nothing starts until then.
	return c.Agreed()
}

var errUncompared = reason.LedgerUnavailable.Errorf("nothing was run, because this gateway's new settings could not yet be compared with the others'")

// compare holds this gateway to the settings that have stood longest. c.mu is held.
func (c *Cluster) compare(self, senior ledger.Member) {
	if self != c.self {
		return // It has been reloaded meanwhile.
	}
	was := c.differs
	c.differs = nil
	if senior.Settings == self.Settings {
		return
	}
	c.differs = reason.SettingsDiffer.Errorf("the gateway at %s starts nothing, because its hosts, rules, mode or allow_network differ from those of %s: "+
		"the operator must give all gateways the same, and run `termgate reload`", self.URL, senior.URL)
	if reason.Of(was) != reason.SettingsDiffer {
		c.log.Warn("settings differ", "error", c.differs)
	}
}

// Agreed returns why this gateway may start nothing, if that is so. Just after a
// reload it gives the others a moment to follow.
func (c *Cluster) Agreed() error {
	if c == nil {
		return nil
	}
	for {
		c.mu.Lock()
		differs, recent := c.differs, time.Since(c.sharedAt) < reloadSpread
		c.mu.Unlock()
		if differs == nil || !recent || !c.sleep(c.ctx, reloadSpread/20) || errors.Is(c.refresh(), ledger.ErrFenced) {
			return differs
		}
	}
}
