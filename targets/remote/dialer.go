// Package remote reaches hosts over SSH, with the user's own ssh config, keys,
// agent and known_hosts.
//
// A [Dialer] resolves an address to a route, and connects a route as a link. A
// target keeps a pool of links, and runs each shell on a channel of one of them.
package remote

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"termgate/targets"
	"termgate/targets/password"
)

const (
	defaultConnectTimeout = 10 * time.Second
	// routeLifetime is how long the route that made a target may serve for its
	// first connection, which saves asking ssh twice.
	routeLifetime = 2 * time.Second
)

// Options says where a [Dialer] finds the user's SSH set-up.
type Options struct {
	// Home is what ~ means, by default the account's home.
	Home string
	// ConfigFile is the ssh config, by default ~/.ssh/config.
	ConfigFile string
	// AgentSocket is the value of SSH_AUTH_SOCK, if any.
	AgentSocket string
	// NameOf returns the name that `termgate hosts trust` knows an address by. By
	// default that is the address itself.
	NameOf func(targets.Address) string
	// Password gives login passwords. Without it, none is sent.
	Password PasswordFunc
	// ConnectTimeout bounds a connection's dial and login where the ssh config sets
	// no other limit, by default 10 s.
	ConnectTimeout time.Duration
	// DeadLinkTimeout is the time within which a connection that has fallen
	// silent is given up, by default 45 s.
	DeadLinkTimeout time.Duration
}

// A Dialer makes targets of SSH hosts. It is safe for concurrent use, and holds
// no connection once its targets are closed.
type Dialer struct {
	options    Options
	resolver   *resolver
	knownHosts knownHosts
	limiter    handshakeLimiter
	jumpHosts  jumpHosts
	passwords  password.Guard
}

// NewDialer returns a Dialer. It reads nothing until it is used.
func NewDialer(o Options) *Dialer {
	if o.Home == "" { // a relative ~/.ssh would lie in the workspace, which agents can write
		o.Home = cmp.Or(account().HomeDir, "/")
	}
	o.ConfigFile = expandHome(cmp.Or(o.ConfigFile, "~/.ssh/config"), o.Home)
	if o.NameOf == nil {
		o.NameOf = targets.Address.String
	}
	o.ConnectTimeout = cmp.Or(o.ConnectTimeout, defaultConnectTimeout)
	o.DeadLinkTimeout = cmp.Or(o.DeadLinkTimeout, 45*time.Second)
	return &Dialer{options: o, resolver: newResolver(o)}
}

// Target resolves an address with the ssh config. The target connects when it
// is first used, and shares only its jump hosts' connections with other targets.
func (d *Dialer) Target(ctx context.Context, a targets.Address) (targets.Target, error) {
	first, err := d.resolver.resolve(ctx, a)
	if err != nil {
		return nil, err
	}
	if first.user == "" {
		return nil, fmt.Errorf("this account has no name to log in to %s with; give a user", first)
	}
	resolvedAt := time.Now()
	var dials atomic.Int64
	dial := func(ctx context.Context) (*link, error) {
		r := first
		isFirst := dials.Add(1) == 1
		if !isFirst || time.Since(resolvedAt) > routeLifetime {
			fresh, err := d.resolver.resolve(ctx, a)
			if err != nil {
				return nil, err
			}
			// Callers have been told the user's name, so no later edit may change it.
			fresh.user = first.user
			r = fresh
		}
		l, err := d.connect(ctx, r)
		return l, d.advise(err, a)
	}
	return newTarget(first, newPool(first.name, d.stepTimeout(first), dial)), nil
}

// Aliases lists the hosts that the ssh config names in full, in its order.
func (d *Dialer) Aliases() []string {
	return indexConfig(d.options.ConfigFile, d.options.Home).aliases
}

func (o Options) defaultKnownHosts() string { return filepath.Join(o.Home, ".ssh", "known_hosts") }
