package policy

import "slices"

// asTrusted returns a walk that trusted mode allows, or nil if it would not.
//
// In "mkdir out; cd out; make; cd .." the last step leaves the workspace only if
// an earlier one fails, and the lookup cannot see a directory that is yet to be made.
// So if nothing graver than a path outside stands in the way, the line is walked
// again on the assumption that its changes work.
func (a *analysis) asTrusted(walk func(*analysis)) *analysis {
	trusted := *a.facts
	trusted.Mode = Trusted
	stops := func(f finding) bool { return f.verdict(&trusted) != Allow }
	graver := func(f finding) bool { return f.effect != Outside && stops(f) }
	switch {
	case a.exceeded != "", slices.ContainsFunc(a.findings, graver):
		return nil
	case !slices.ContainsFunc(a.findings, stops):
		return a
	}
	again := newAnalysis(new(trusted), a.lookups)
	again.assumeSuccess = true
	walk(again)
	if again.exceeded != "" || slices.ContainsFunc(again.findings, stops) {
		return nil
	}
	return again
}

// decideWalk decides on a finished walk, which it may repeat.
func (a *analysis) decideWalk(walk func(*analysis)) Decision {
	trusted := a.asTrusted(walk)
	if trusted != nil && a.facts.Mode == Trusted {
		a = trusted
	}
	d := a.decide()
	d.Routine = trusted != nil
	if d.Routine && d.Verdict == Ask && !a.beyondPatterns {
		d.Programs = a.patterns
	}
	return d
}

// assumesStepsSucceeded reports whether the walk assumes success and has passed a step
// that may have made a directory.
func (a *analysis) assumesStepsSucceeded() bool {
	return a.assumeSuccess && slices.ContainsFunc(a.findings, func(f finding) bool { return !f.preventedByEnv && (f.effect == Write || f.effect == Execute) })
}
