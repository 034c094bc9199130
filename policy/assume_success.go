package policy

import "slices"

// retryAssumingSuccess spares a question in trusted mode. In "mkdir
// out; cd out; make; cd .." the last step leaves the workspace only if an earlier
// one fails, and the lookup cannot see a directory that is yet to be made.
// So if nothing graver than a path outside stands in the way, the line is walked
// again on the assumption that its changes work.
func (a *analysis) retryAssumingSuccess(walk func(*analysis)) *analysis {
	graver := func(f finding) bool { return f.effect != Outside && f.verdict(a.facts) != Allow }
	if a.facts.Mode != Trusted || a.exceeded != "" || a.allowed() || slices.ContainsFunc(a.findings, graver) {
		return a
	}
	again := newAnalysis(a.facts, a.lookups)
	again.assumeSuccess = true
	walk(again)
	if again.exceeded == "" && again.allowed() {
		return again
	}
	return a
}

func (a *analysis) allowed() bool {
	return !slices.ContainsFunc(a.findings, func(f finding) bool { return f.verdict(a.facts) != Allow })
}

// assumesStepsSucceeded reports whether the walk assumes success and has passed a step
// that may have made a directory.
func (a *analysis) assumesStepsSucceeded() bool {
	return a.assumeSuccess && slices.ContainsFunc(a.findings, func(f finding) bool { return !f.preventedByEnv && (f.effect == Write || f.effect == Execute) })
}
