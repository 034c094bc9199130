package action

import (
	"context"
	"errors"
	"slices"

	"termgate/policy"
	"termgate/targets/shell"
)

// sudo returns how the site's sudo gets its password, or nil if sudo is not wanted.
func (at Site) sudo(wanted bool) *shell.Sudo {
	if !wanted {
		return nil
	}
	return at.Passwords.Sudo(at.Destination, at.Key.User)
}

// asRoot returns the site with file tools that act as root, if sudo is set.
func (at Site) asRoot(sudo bool) Site {
	at.root = sudo
	return at
}

// withSudo is how receipts and approvers are told that a file tool acts as root.
func withSudo(sudo bool, text string) string {
	if sudo {
		return "sudo " + text
	}
	return text
}

// guardPassword has a person decide on a line in which something that only the
// mode allows would run beside sudo: all of a line can have the password.
func (at Site) guardPassword(d policy.Decision) policy.Decision {
	if !d.UsesSudo || d.OnlyReadsAndRules || d.Verdict == policy.Deny || at.Destination.SudoPasswordCommand == "" {
		return d
	}
	const finding = "It names sudo beside more than proven reads and commands that a rule allows, and all of it could use sudo's password (privileged)."
	if d.Verdict == policy.Allow {
		d.Reason = finding + " A person must approve it; or send the sudo command by itself."
	}
	if d.Verdict == policy.Allow || !slices.Contains(d.Effects, policy.Privileged) {
		d.Reasons = append([]string{finding}, d.Reasons...)
	}
	d.Verdict, d.Risk, d.Routine, d.Programs = policy.Ask, "high", false, nil
	d.Effects = Union(d.Effects, []policy.Effect{policy.Privileged})
	return d
}

// lookAsRoot answers a query as root sees its paths. Repositories stay the
// account's, since git would obey their configuration.
func (at Site) lookAsRoot(ctx context.Context, q shell.Query) (shell.Found, error) {
	found, err := at.look(ctx, shell.Query{Paths: q.Paths, Globs: q.Globs, Sudo: at.sudo(true)})
	if errors.Is(err, shell.ErrNoRootShell) && !at.root { // sudoers may still allow the line's own commands
		found, err = at.look(ctx, q)
		for _, entries := range append(found.Globs, found.Paths) {
			keepOnlyCertain(entries)
		}
		return found, err
	}
	if err != nil || len(q.Repos) == 0 {
		return found, err
	}
	own, err := at.look(ctx, shell.Query{Repos: q.Repos, Submodules: q.Submodules})
	found.Repos = own.Repos
	return found, err
}

// keepOnlyCertain takes back the account's word on paths that may lead elsewhere
// for root: through a directory that only root can enter.
func keepOnlyCertain(entries []shell.Entry) {
	for i, e := range entries {
		if !e.Exists || e.Link != e.Real && !e.Dir {
			entries[i].Real = ""
		}
	}
}
