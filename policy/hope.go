package policy

import "slices"

// reconsider gives a line in trusted mode the benefit of one doubt. In "mkdir
// out; cd out; make; cd .." the last step leaves the workspace only if an earlier
// one fails, and the lookup cannot vouch for a directory that is yet to be made.
// So if nothing graver than a path outside stands in the way, the line is walked
// again on the assumption that its changes work.
func (a *analysis) reconsider(walk func(*analysis)) *analysis {
	graver := func(f finding) bool { return f.effect != Outside && f.verdict(a.facts) != Allow }
	if a.facts.Mode != Trusted || a.past != "" || a.allowed() || slices.ContainsFunc(a.findings, graver) {
		return a
	}
	again := newAnalysis(a.facts, a.target)
	again.hopeful = true
	if walk(again); again.past == "" && again.allowed() {
		return again
	}
	return a
}

func (a *analysis) allowed() bool {
	return !slices.ContainsFunc(a.findings, func(f finding) bool { return f.verdict(a.facts) != Allow })
}

// expectsSuccess reports whether the walk is a hopeful one and has passed a step
// that may have made a directory.
func (a *analysis) expectsSuccess() bool {
	return a.hopeful && slices.ContainsFunc(a.findings, func(f finding) bool { return !f.defused && (f.effect == Write || f.effect == Execute) })
}
