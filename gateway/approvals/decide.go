package approvals

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/receipt/redact"
)

const maxReason = 1000

// An Answer is a person's yes or no, as they gave it.
type Answer struct {
	Approve bool `json:"approve"`
	// Reason is for the agent, and goes with a no.
	Reason string `json:"reason,omitempty"`
	// For, such as "30m", makes a yes a grant, of a Scope that is by default [ScopeCommand].
	For   string `json:"for,omitempty"`
	Scope string `json:"scope,omitempty"`
}

// ErrInvalid is wrapped by the error for an answer that cannot be given as it is.
var ErrInvalid = errors.New("nothing was decided")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%s; %w", fmt.Sprintf(format, args...), ErrInvalid)
}

func (answer Answer) check() error {
	switch {
	case answer.Approve && answer.Reason != "":
		return invalid("a reason goes only with a no")
	case !answer.Approve && answer.For+answer.Scope != "":
		return invalid("for and scope go only with a yes")
	case answer.Scope != "" && answer.For == "":
		return invalid("the scope %.100q needs a time: add for, such as 30m", answer.Scope)
	case len(answer.Reason) > maxReason:
		return invalid("the reason has %d bytes, and the limit is %d", len(answer.Reason), maxReason)
	}
	return nil
}

// A Plan is a waiting request, as it stands for one principal.
type Plan struct {
	ledger.Request
	// Barred says why they may not approve it, if so.
	Barred string `json:"barred,omitempty"`
}

func (a *Approvals) shows(p Principal, hosts []string) bool {
	return p.Channel == CommandLine || a.Inventory().Oversees(p.Caller, hosts...)
}

func (a *Approvals) planFor(p Principal, request ledger.Request) Plan {
	plan := Plan{Request: request}
	if err := mayApprove(a.Inventory(), p, matterOf(request)); err != nil {
		plan.Barred = err.Error()
	}
	return plan
}

// Waiting returns the plans that p may see, from every process, oldest first.
func (a *Approvals) Waiting(p Principal) ([]Plan, error) {
	requests, err := a.Ledger.Waiting()
	plans := []Plan{}
	for _, request := range slices.DeleteFunc(requests, func(r ledger.Request) bool { return !a.shows(p, r.Hosts()) }) {
		plans = append(plans, a.planFor(p, request))
	}
	return plans, err
}

// Approved returns the plans that p may see which are approved and not yet executed.
func (a *Approvals) Approved(p Principal) ([]ledger.Request, error) {
	requests, err := a.Ledger.Approved()
	return slices.DeleteFunc(requests, func(r ledger.Request) bool { return !a.shows(p, r.Hosts()) }), err
}

// Plan returns one waiting plan. Its errors are those of [Approvals.Decide].
func (a *Approvals) Plan(p Principal, id string) (Plan, error) {
	request, err := a.request(p, id)
	if err != nil {
		return Plan{}, err
	}
	if !a.shows(p, request.Hosts()) {
		return Plan{}, mayRefuse(a.Inventory(), p, matterOf(request))
	}
	return a.planFor(p, request), nil
}

func (a *Approvals) request(p Principal, id string) (ledger.Request, error) {
	request, err := a.Ledger.Request(id)
	if errors.Is(err, ledger.ErrNotWaiting) && len(p.Hosts) > 0 { // its hosts are no longer known, and may be others
		err = fmt.Errorf("request %s is %w", id, ledger.ErrNotWaiting)
	}
	return request, err
}

// Decide records an answer, if p may give it, and returns the grant that it makes,
// if any. The first answer is final. An error may wrap [ErrForbidden], [ErrInvalid],
// [ledger.ErrNotFound] or [ledger.ErrNotWaiting].
func (a *Approvals) Decide(p Principal, id string, answer Answer) (*ledger.Grant, error) {
	if err := mayRefuse(a.Inventory(), p, matter{asker: ledger.Asker{Caller: p.Name}}); err != nil {
		return nil, err // whatever the plan
	}
	request, err := a.request(p, id)
	if err != nil {
		return nil, err
	}
	may := mayRefuse
	if answer.Approve {
		may = mayApprove
	}
	if err := may(a.Inventory(), p, matterOf(request)); err != nil {
		return nil, err
	}
	grant, err := Terms(request, answer)
	if err != nil {
		return nil, err
	}
	if grant != nil {
		grant.ID, grant.By = receipt.NewID(), p.approver()
	}
	decision := ledger.Decision{Approved: answer.Approve, Approver: p.approver(), Reason: redact.Masker{}.String(strings.TrimSpace(answer.Reason))}
	if err := a.Ledger.Decide(id, decision, grant); err != nil {
		return nil, err
	}
	if own := a.question(id); own != nil {
		own.Refresh()
	}
	return grant, nil
}
