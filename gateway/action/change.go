package action

import (
	"context"
	"errors"
	"slices"
	"time"

	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/targets/shell"
)

// A Change is a command that goes on without its link, and without termgate.
type Change = shell.Run

// Protect readies the site to keep an action going, if that is a command that
// does more than read and has no terminal. Its ruling then gets a handle, unless
// the target can store nothing. Nothing runs yet.
func Protect(ctx context.Context, a Action, at Site, ruling *Ruling, timeout time.Duration) (err error) {
	c, ok := a.(Command)
	if !ok || !c.isChange(*ruling) {
		return nil
	}
	logBytes := at.Inventory.Limits.KeptBytes
	if slices.Contains(ruling.Effects, policy.Secret) {
		logBytes = 0
	}
	command := shell.Command{Unconfined: leavesConfinement(ruling.Decision, at), Sudo: at.sudo(ruling.UsesSudo)}
	ruling.Handle, err = at.Shell.Protect(ctx, command, timeout, logBytes)
	switch {
	case err == nil, errors.Is(err, shell.ErrUnprotected):
		return nil
	case errors.Is(err, shell.ErrReceiptOwed):
		return reason.Unrecorded(err)
	}
	return reason.Unreachable.Errorf("nothing was run: %w", err)
}

func (c Command) isChange(ruling Ruling) bool { return !ruling.ReadOnly && !c.TTY }

// Adopt follows a change that another process has started.
func Adopt(host *shell.Host, handle shell.Handle, started time.Time, sudo *shell.Sudo, out *output.Output) Started {
	p := &commandProcess{run: host.Adopt(handle, started, sudo, &out.Stdout, &out.Stderr)}
	return Started{Process: p, Change: p.run}
}
