package gateway

import (
	"context"
	"errors"
	"time"

	"termgate/gateway/action"
	"termgate/gateway/approvals"
	"termgate/gateway/reason"
	"termgate/receipt"
)

// A Place names one of a caller's sessions. The zero value is the default
// session on this machine.
type Place struct {
	Host    string
	User    string
	Session string
}

// A Request asks for an action, in one place or on many hosts.
type Request struct {
	Place
	// Hosts, names or @groups, replace Place.Host to run on many hosts at once.
	Hosts []string
	Rollout
	Action action.Action
	// Intent says why, in the caller's own words.
	Intent string
	// ReplyBytes, if set, lowers the limit on the output in a reply.
	ReplyBytes int
	// ParentID names what the request is part of, such as the run of a recipe.
	ParentID string

	typedInto *run // whose reply stands for this one's, once this has succeeded
}

// Wait says how a call waits for its outcome. If the call's context ends, the
// waiting ends and the run goes on.
type Wait struct {
	// For is how long to wait before answering "running".
	For time.Duration
	// ForApproval waits for an approval from elsewhere even without a Prompt.
	// [Gateway.Execute] always does.
	ForApproval bool
	// Prompt, if set, puts a plan that needs approval to a person. It counts only
	// for a caller with Elicitation.
	Prompt approvals.Prompt
	// Submitted, if set, is called once a command that [Gateway.Run] is given next
	// is sure to run after this one.
	Submitted func()
	// Progress, if set, is told about once a second how the call is doing.
	Progress func(message string)
}

// AsFirstAsked is the [Wait.For] with which [Gateway.Execute] waits as long as the
// call that made the plan.
const AsFirstAsked time.Duration = -1

// ErrPromptLater is what a [Wait.Prompt] returns if the question goes out with
// the reply, and the answer comes with a later call. The call returns at once.
var ErrPromptLater = errors.New("the prompt is answered in a later call")

// Run plans an action and executes it.
func (g *Gateway) Run(ctx context.Context, caller Caller, request Request, wait Wait) Result {
	b := g.newBatch(caller, request, executing)
	b.firstWait = wait.For
	b.cancelIfCancelled(ctx)
	if err := b.submit(request); err != nil {
		return Result{Status: receipt.Cancelled, Reason: err.Error(), ReasonCode: reason.Of(err)}
	}
	if wait.Submitted != nil {
		wait.Submitted()
	}
	return b.answer(ctx, caller, wait)
}

// Plan judges an action and runs nothing. If the plan needs approval, it can be
// approved from now on.
func (g *Gateway) Plan(ctx context.Context, caller Caller, request Request) (Plan, error) {
	return g.newBatch(caller, request, planning).makePlan(ctx, request)
}

// Preview is [Gateway.Plan] for a plan that cannot be approved or executed.
func (g *Gateway) Preview(ctx context.Context, caller Caller, request Request) (Plan, error) {
	b := g.newBatch(caller, request, previewing)
	defer b.cancel(errDiscarded)
	return b.makePlan(ctx, request)
}

// Execute runs a plan, once, and waits for its approval if it needs one. Called
// again, it answers for the same run.
func (g *Gateway) Execute(ctx context.Context, caller Caller, id string, wait Wait) Result {
	if err := g.Inventory().MayAct(caller); err != nil {
		return errorResult(err)
	}
	patience := wait.For
	if patience == AsFirstAsked {
		patience = g.Inventory().Limits.Wait
	}
	b, runs := g.find(ctx, caller, id, patience)
	if b == nil {
		return g.recall(caller, id, true)
	}
	if wait.For == AsFirstAsked {
		wait.For = b.firstWait
	}
	if id == b.id {
		wait.ForApproval = true
		return b.answer(ctx, caller, wait)
	}
	if runs[0].look().state.parked() {
		return errorResult(reason.InvalidRequest.Errorf("this is one host's part of the plan %s: execute that", b.id))
	}
	b.awaitFor(ctx, wait.For, all(runs, is(over)))
	return b.reply(caller, runs, wholeOutput)
}
