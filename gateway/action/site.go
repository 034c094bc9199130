package action

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"

	"termgate/gateway/inventory"
	"termgate/gateway/output"
	"termgate/gateway/passwords"
	"termgate/gateway/reason"
	"termgate/gateway/sessions"
	"termgate/policy"
	"termgate/targets/shell"
)

// A Site is an acquired session, and all else that an action may use there.
type Site struct {
	*sessions.Lease
	Inventory *inventory.Inventory
	Sessions  *sessions.Manager
	Output    *output.Output
	Masks     *output.Masks
	Passwords *passwords.Source

	root bool // file tools act as root
}

// visit returns the site of the caller's default session on another target. Its
// lease must be released.
func (at Site) visit(ctx context.Context, host string) (Site, error) {
	d, err := at.Inventory.Find(at.Caller, host, "")
	if err != nil {
		return Site{}, err
	}
	at.Lease, err = at.Sessions.Acquire(ctx, sessions.Request{Caller: at.Caller, Destination: d, Cancel: at.Cancel})
	return at, err
}

// facts gathers what the policy needs to know of the site.
func (at Site) facts(state shell.State) policy.Facts {
	d, sh := at.Destination, at.Shell
	return policy.Facts{
		Mode: d.Mode, AllowNetwork: d.AllowNetwork, SudoReads: d.SudoReads, Rules: d.Rules, Local: d.Local(), Protected: at.Inventory.Protected,
		Workspace: sh.Workspace, Home: sh.Home, TempDirs: sh.TempDirs, Bash: sh.Bash,
		Dir: state.Dir, Vars: state.Vars, Functions: state.Functions, Attributed: state.Attributed,
	}
}

// lookup answers the policy's questions about paths at the site.
func (at Site) lookup(ctx context.Context) policy.Lookup {
	return func(q policy.Query) (policy.Found, error) {
		look := at.look
		if q.AsRoot {
			look = at.lookAsRoot
		}
		found, err := look(ctx, shell.Query{Paths: q.Paths, Globs: q.Globs, Repos: q.Repos, Submodules: q.Submodules})
		if errors.Is(err, shell.ErrLost) || errors.Is(err, shell.ErrUnreachable) {
			return policy.Found{}, reason.Unreachable.Wrap(err)
		} else if err != nil {
			return policy.Found{}, reason.ActionFailed.Wrap(err)
		}
		answer := policy.Found{Paths: entries(found.Paths), TooMany: found.TooMany}
		for _, matches := range found.Globs {
			answer.Globs = append(answer.Globs, entries(matches))
		}
		for _, repo := range found.Repos {
			answer.Repos = append(answer.Repos, policy.Repo(repo))
		}
		return answer, nil
	}
}

func (at Site) look(ctx context.Context, q shell.Query) (shell.Found, error) {
	return at.Shell.Look(ctx, q, policy.MaxMatches)
}

func entries(found []shell.Entry) []policy.Entry {
	list := make([]policy.Entry, len(found))
	for i, e := range found {
		list[i] = policy.Entry(e)
	}
	return list
}

// absolute takes a path from the session's directory, or with ~ from its home.
// It leaves .. for the target to resolve.
func absolute(name string, facts policy.Facts) string {
	switch {
	case name == "~" || strings.HasPrefix(name, "~/"):
		return cmp.Or(facts.Home+name[1:], "/")
	case path.IsAbs(name):
		return name
	}
	return strings.TrimSuffix(facts.Dir, "/") + "/" + name
}

// within reports whether a real path is dir or lies below it. Every path lies
// below the empty dir.
func within(name, dir string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}
