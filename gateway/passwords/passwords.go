// Package passwords runs the operator's commands for the passwords of hosts. It
// keeps none: each is fetched when it is needed, and is masked from then on.
package passwords

import (
	"context"

	"golang.org/x/sync/semaphore"

	"termgate/gateway/inventory"
	"termgate/targets"
	"termgate/targets/password"
	"termgate/targets/shell"
)

// maxCommands keeps a call on many hosts from swamping a password manager.
const maxCommands = 16

// A Source gives passwords. It is safe for concurrent use.
type Source struct {
	inventory func() *inventory.Inventory
	mask      func(secrets []string)
	running   *semaphore.Weighted
	sudo      password.Guard
}

// New returns a source, which tells mask of each password before anyone else.
func New(inventory func() *inventory.Inventory, mask func(secrets []string)) *Source {
	return &Source{inventory: inventory, mask: mask, running: semaphore.NewWeighted(maxCommands)}
}

// Login returns the password of a user on a listed host, or [password.ErrNotSet].
func (s *Source) Login(ctx context.Context, address targets.Address, user string) (string, error) {
	host := s.inventory().ListingAt(address, user)
	if host.PasswordCommand == "" {
		return "", password.ErrNotSet
	}
	return s.run(ctx, password.Command{Setting: "password_command", Line: host.PasswordCommand, Host: host.Name, User: user})
}

// Sudo says how sudo gets the password of a user at a destination, if it has one.
func (s *Source) Sudo(d inventory.Destination, user string) *shell.Sudo {
	sudo := &shell.Sudo{Guard: &s.sudo, Host: d.Name}
	if d.SudoPasswordCommand != "" {
		command := password.Command{Setting: "sudo_password_command", Line: d.SudoPasswordCommand, Host: d.Name, User: user}
		sudo.Password = func(ctx context.Context) (string, error) { return s.run(ctx, command) }
	}
	return sudo
}

// Forget lets the passwords that sudo has rejected be tried once more.
func (s *Source) Forget() { s.sudo.Forget() }

func (s *Source) run(ctx context.Context, command password.Command) (string, error) {
	if s.running.Acquire(ctx, 1) != nil {
		return "", context.Cause(ctx)
	}
	defer s.running.Release(1)
	secret, err := command.Run(ctx)
	// The account's name is in every reply, and masks in its place would give it away.
	if err == nil && secret != command.User {
		s.mask([]string{secret})
	}
	return secret, err
}
