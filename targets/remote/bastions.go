package remote

import (
	"context"
	"sync"
)

// bastions holds the connections to jump hosts, each shared by all the links
// that pass through it.
type bastions struct {
	mu    sync.Mutex
	inUse map[string]*bastion
}

type bastion struct {
	pool   *pool
	riders int
}

// ride returns the pool of a jump host, and a function to leave it. The last
// to leave closes it. Without a jump host the pool is nil.
func (d *Dialer) ride(jump *route) (*pool, func()) {
	if jump == nil {
		return nil, func() {}
	}
	all, key := &d.bastions, jump.identity()
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.inUse == nil {
		all.inUse = map[string]*bastion{}
	}
	if all.inUse[key] == nil {
		dial := func(ctx context.Context) (*link, error) { return d.connect(ctx, jump) }
		all.inUse[key] = &bastion{pool: newPool(jump.name, d.options.ConnectTimeout, dial)}
	}
	b := all.inUse[key]
	b.riders++
	return b.pool, func() {
		all.mu.Lock()
		b.riders--
		last := b.riders == 0
		if last {
			delete(all.inUse, key)
		}
		all.mu.Unlock()
		if last {
			b.pool.close()
		}
	}
}
