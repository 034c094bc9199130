package remote

import (
	"context"
	"sync"
)

// jumpHosts holds the connections to jump hosts, each shared by all the links
// that pass through it.
type jumpHosts struct {
	mu    sync.Mutex
	inUse map[string]*jumpHost
}

type jumpHost struct {
	pool  *pool
	users int
}

// acquireJumpHost returns the pool of a jump host, and a function to release
// it. The last release closes it. Without a jump host the pool is nil.
func (d *Dialer) acquireJumpHost(jump *route) (*pool, func()) {
	if jump == nil {
		return nil, func() {}
	}
	all, key := &d.jumpHosts, jump.identity()
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.inUse == nil {
		all.inUse = map[string]*jumpHost{}
	}
	if all.inUse[key] == nil {
		dial := func(ctx context.Context) (*link, error) { return d.connect(ctx, jump) }
		all.inUse[key] = &jumpHost{pool: newPool(jump.name, d.stepTimeout(jump), dial)}
	}
	host := all.inUse[key]
	host.users++
	return host.pool, func() {
		all.mu.Lock()
		host.users--
		last := host.users == 0
		if last {
			delete(all.inUse, key)
		}
		all.mu.Unlock()
		if last {
			host.pool.close()
		}
	}
}
