package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"termgate/policy"
)

const planVersion = "1.0"

var risks = []string{"low", "medium", "high"}

func higherRisk(a, b string) string {
	return risks[max(slices.Index(risks, a), slices.Index(risks, b), 0)]
}

// Plan judges a command and runs nothing. If the plan needs approval, it can be
// approved from now on.
func (g *Gateway) Plan(ctx context.Context, caller Caller, c Command) (Plan, error) {
	return g.commandJob(caller, c).makePlan(ctx)
}

// Preview is [Gateway.Plan] for a plan that cannot be approved or executed.
func (g *Gateway) Preview(ctx context.Context, caller Caller, c Command) (Plan, error) {
	j := g.commandJob(caller, c)
	j.preview = true
	defer j.discard()
	return j.makePlan(ctx)
}

func (j *job) makePlan(ctx context.Context) (Plan, error) {
	j.submit(false)
	select {
	case <-j.judged:
	case <-ctx.Done():
		j.abort(context.Cause(ctx))
		return Plan{}, context.Cause(ctx)
	}
	if err := j.approval.failure; err != nil {
		return Plan{}, err
	}
	if !j.many() && j.plan.failed {
		return Plan{}, errors.New(j.plan.Reason)
	}
	return j.plan, nil
}

// plan describes a run that has just been admitted, or has failed to be.
func (r *run) plan(problem error) Plan {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := Plan{
		SchemaVersion: planVersion, ID: r.id, Decision: r.ruling.Verdict, Effects: append([]policy.Effect{}, r.ruling.Effects...),
		Risk: cmp.Or(r.ruling.Risk, "high"), Reason: r.maskPlan(r.ruling.Reason), Reasons: convert(r.ruling.Reasons, r.maskPlan),
		Command: abridge(r.record.Command), Host: r.record.Host, Session: r.record.Session, Cwd: r.record.Cwd,
		Mode: policy.Mode(r.record.Mode), Notice: strings.Join(r.notices, "; "),
	}
	if problem != nil {
		p.Decision, p.Reason, p.failed = policy.Deny, r.maskPlan(problem.Error()), !errors.As(problem, new(refusal))
	}
	return p
}

// mergePlans sums up the plans of many hosts. The decision says what executing
// it takes: approval if any host needs that, and deny only if no host would run.
func mergePlans(id string, plans []Plan) Plan {
	merged := Plan{SchemaVersion: planVersion, ID: id, Effects: []policy.Effect{}, Command: plans[0].Command, Plans: plans}
	count := map[policy.Verdict]int{}
	for _, p := range plans {
		count[p.Decision]++
		merged.Effects = union(merged.Effects, p.Effects)
		if !p.failed {
			merged.Risk = higherRisk(merged.Risk, p.Risk)
		}
	}
	switch {
	case count[policy.Ask] > 0:
		merged.Decision = policy.Ask
	case count[policy.Allow] > 0:
		merged.Decision = policy.Allow
	}
	merged.Risk = cmp.Or(merged.Risk, "high")
	merged.Reason = fmt.Sprintf("of %d hosts, %d allow it, %d need approval and %d will not run it", len(plans), count[policy.Allow], count[policy.Ask], count[policy.Deny])
	return merged
}
