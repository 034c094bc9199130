package gateway

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"termgate/policy"
	"termgate/targets/shell"
)

// A ruling is the policy's decision, and all that it rests on.
type ruling struct {
	policy.Decision
	dir     string
	paths   []policy.Entry // where the paths of a file tool lead
	diff    string
	text    string // replaces the outline's, if set
	premise string // whatever else must not change before the run
}

// covers reports whether agreeing to r is agreeing to a later ruling.
func (r ruling) covers(later ruling) bool {
	if later.Verdict == policy.Allow && later.ReadOnly {
		return true
	}
	return later.Verdict >= r.Verdict && later.premise == r.premise && slices.Equal(later.paths, r.paths) &&
		!slices.ContainsFunc(later.Effects, func(e policy.Effect) bool { return !slices.Contains(r.Effects, e) })
}

// facts gathers what the policy needs to know of a site.
func (r *run) facts(at site, state shell.State) policy.Facts {
	sh := at.session.shell
	return policy.Facts{
		Mode: at.mode, AllowNetwork: at.network, Rules: at.rules, Local: at.local(), Protected: r.g.options.Protected,
		Workspace: sh.Workspace, Home: sh.Home, TempDirs: sh.TempDirs, Bash: sh.Bash,
		Dir: state.Dir, Vars: state.Vars, Functions: state.Functions, Attributed: state.Attributed,
	}
}

// lookup answers the policy's questions about paths on a site.
func (r *run) lookup(at site) policy.Lookup {
	return func(q policy.Query) (policy.Found, error) {
		found, err := at.session.shell.Look(r.ctx, shell.Query(q), policy.MaxMatches)
		entries := func(list []shell.Entry) []policy.Entry {
			return convert(list, func(e shell.Entry) policy.Entry { return policy.Entry(e) })
		}
		return policy.Found{
			Paths: entries(found.Paths), Globs: convert(found.Globs, entries), TooMany: found.TooMany,
			Repos: convert(found.Repos, func(repo shell.Repo) policy.Repo { return policy.Repo(repo) }),
		}, err
	}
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

// stricter is the decision on doing both.
func stricter(a, b policy.Decision) policy.Decision {
	if b.Verdict < a.Verdict {
		a, b = b, a
	}
	a.Effects, a.Reasons = union(slices.Clone(a.Effects), b.Effects), union(slices.Clone(a.Reasons), b.Reasons)
	a.Risk, a.ReadOnly = higherRisk(a.Risk, b.Risk), a.ReadOnly && b.ReadOnly
	return a
}
