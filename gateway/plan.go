package gateway

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"termgate/gateway/action"
	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/policy"
)

const (
	planVersion = "1.0"
	maxFindings = 32 // the gravest come first
)

// A Plan is a judged request that has not run. Its ID stays with the run and
// the receipt.
type Plan struct {
	SchemaVersion string          `json:"schema_version"`
	ID            string          `json:"id"`
	Decision      policy.Verdict  `json:"decision"`
	Effects       []policy.Effect `json:"effects"`
	Risk          string          `json:"risk"`
	Reason        string          `json:"reason"`
	ReasonCode    reason.Code     `json:"reason_code,omitempty"`
	Reasons       []string        `json:"reasons,omitempty"`
	Command       string          `json:"command,omitempty"`
	Host          string          `json:"host,omitempty"`
	Session       string          `json:"session,omitempty"`
	Cwd           string          `json:"cwd,omitempty"`
	Mode          policy.Mode     `json:"mode,omitempty"`
	Notice        string          `json:"notice,omitempty"`
	// Plans has one plan for each host of a call on many hosts.
	Plans []Plan `json:"plans,omitempty"`

	err error // why it could not be judged
}

func (b *batch) makePlan(ctx context.Context, request Request) (Plan, error) {
	if err := b.submit(request); err != nil {
		return Plan{}, err
	}
	if !b.await(ctx, all(b.runs, not(judging))) {
		b.cancel(reason.Cancelled.Wrap(context.Cause(ctx)))
		return Plan{}, context.Cause(ctx)
	}
	<-b.concluded
	plans := make([]Plan, len(b.runs))
	for i, r := range b.runs {
		plans[i] = r.look().plan
	}
	switch {
	case b.err != nil:
		return Plan{}, b.err
	case b.many():
		return mergePlans(b.id, plans), nil
	case plans[0].err != nil:
		b.cancel(errDiscarded) // no one is told its id
		return Plan{}, plans[0].err
	}
	return plans[0], nil
}

// notePlan describes a run that has just been judged, or has failed to be.
func (r *run) notePlan(ruling action.Ruling, refusal error) {
	b, s := r.batch, r.look()
	show := func(text string) string { return output.Clip(b.masks.Plan().Command(text), maxReason) }
	p := Plan{
		SchemaVersion: planVersion, ID: r.id, Decision: ruling.Verdict, Effects: append([]policy.Effect{}, ruling.Effects...),
		Risk: cmp.Or(ruling.Risk, "high"), Reason: show(ruling.Reason), Command: output.Abridge(s.record.Command),
		Host: s.record.Host, Session: s.record.Session, Cwd: s.record.Cwd, Mode: policy.Mode(s.record.Mode),
		Notice: b.masks.Reply().String(strings.Join(s.notices, "; ")),
	}
	for _, finding := range ruling.Reasons[:min(len(ruling.Reasons), maxFindings)] {
		p.Reasons = append(p.Reasons, output.Abridge(show(finding)))
	}
	if r.grant != nil {
		p.Decision, p.Reason = policy.Allow, "A grant from "+r.grant.By.Who+" covers it."
	}
	if refusal != nil {
		p.Decision, p.Reason, p.ReasonCode = policy.Deny, r.explain(refusal), reason.Of(refusal)
		if p.ReasonCode != reason.PolicyDenied {
			p.err = p.ReasonCode.Errorf("%s", p.Reason)
		}
	}
	b.update(func() { r.plan = p })
}

// mergePlans sums up the plans of many hosts. The decision says what executing
// it takes: approval if any host needs that, and deny only if no host would run.
func mergePlans(id string, plans []Plan) Plan {
	merged := Plan{SchemaVersion: planVersion, ID: id, Effects: []policy.Effect{}, Command: plans[0].Command, Plans: plans}
	count := map[policy.Verdict]int{}
	for _, p := range plans {
		count[p.Decision]++
		merged.Effects = action.Union(merged.Effects, p.Effects)
		if p.err == nil {
			merged.Risk = action.HigherRisk(merged.Risk, p.Risk)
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
