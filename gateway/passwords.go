package gateway

import (
	"context"
	"errors"

	"termgate/gateway/passwords"
	"termgate/gateway/sessions"
	"termgate/targets/password"
)

// Passwords returns the source of the hosts' passwords, which the dialer needs too.
func (g *Gateway) Passwords() *passwords.Source { return g.passwords }

// CheckPasswords runs a host's password commands, even one that its login has no
// need of, and has sudo try its own. It runs nothing as root.
func (g *Gateway) CheckPasswords(ctx context.Context, caller Caller, host string) error {
	d, err := g.Inventory().Find(caller, host, "")
	if err != nil {
		return err
	}
	lease, err := g.sessions.Acquire(ctx, sessions.Request{Caller: caller, Destination: d})
	if err != nil {
		return err
	}
	defer lease.Release()
	_, err = g.passwords.Login(ctx, d.Address, lease.Key.User)
	if err != nil && !errors.Is(err, password.ErrNotSet) {
		return err
	}
	if sudo := g.passwords.Sudo(d, lease.Key.User); sudo.Password != nil {
		return lease.Shell.CheckSudo(ctx, sudo)
	}
	return nil
}
