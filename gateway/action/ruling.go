package action

import (
	"slices"

	"termgate/gateway/reason"
	"termgate/gateway/sessions"
	"termgate/policy"
	"termgate/targets/shell"
)

// A Ruling is the policy's decision, and all that it rests on.
type Ruling struct {
	policy.Decision
	Dir  string
	Text string // replaces the summary's, if set
	Diff string
	// Confinement is what the kernel is expected to enforce.
	Confinement string
	// StateDigest sums up whatever else must not change before the run.
	StateDigest string
	// Source is another session, in which it reads what needs approval.
	Source *sessions.Key

	// Handle is set by [Protect].
	Handle *shell.Handle

	shell     *shell.Session // whose state a command's StateDigest is of
	paths     []policy.Entry // where the paths of a file tool lead
	sourceDir string         // of a copy
	echo      shell.Echo     // of the terminal that input goes to
}

// Unseen reports whether it is of typed input that no one is shown.
func (r Ruling) Unseen() bool { return r.echo != shell.EchoOn && r.Text == hiddenInput }

// RealPaths returns where the paths of a file tool lead.
func (r Ruling) RealPaths() []string {
	paths := make([]string, len(r.paths))
	for i, entry := range r.paths {
		paths[i] = entry.Real
	}
	return paths
}

// Covers returns nil if agreeing to r is agreeing to a later ruling that is no
// denial, and else what has changed.
func (r Ruling) Covers(later Ruling) error {
	const again = " since this was planned, so it was not run: plan it again"
	graver := later.Verdict < r.Verdict || slices.ContainsFunc(later.Effects, func(e policy.Effect) bool { return !slices.Contains(r.Effects, e) })
	switch {
	case later.Verdict == policy.Allow && later.ReadOnly:
		return nil
	case !slices.Equal(later.paths, r.paths), graver:
		return reason.PlanChanged.Errorf("what it would do, or where its paths lead, has changed" + again)
	case later.StateDigest == r.StateDigest:
		return nil
	case r.shell == nil:
		return reason.PlanChanged.Errorf("the file or terminal that it is for has changed" + again)
	case later.shell != r.shell:
		return reason.SessionReset.Errorf("the session has been closed or has lost its connection" + again)
	}
	return reason.PlanChanged.Errorf("the session's variables or functions may have changed" + again + ", and execute it before anything else changes them")
}

// stricter is the decision on doing both.
func stricter(a, b policy.Decision) policy.Decision {
	if b.Verdict < a.Verdict {
		a, b = b, a
	}
	a.Effects, a.Reasons = Union(a.Effects, b.Effects), Union(a.Reasons, b.Reasons)
	a.Risk, a.ReadOnly = HigherRisk(a.Risk, b.Risk), a.ReadOnly && b.ReadOnly
	a.Routine, a.AskedByRule = a.Routine && b.Routine, a.AskedByRule || b.AskedByRule
	return a
}

// HigherRisk returns the higher of two risks, and "low" for none.
func HigherRisk(a, b string) string {
	risks := []string{"low", "medium", "high"}
	return risks[max(slices.Index(risks, a), slices.Index(risks, b), 0)]
}

// Union returns list, followed by what it lacks of more.
func Union[T comparable](list, more []T) []T {
	list = slices.Clip(list)
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
