// Package reciperun runs a recipe's steps as ordinary commands, in a session of
// their own. It is a client of the gateway like any other.
package reciperun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/approvals"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/recipes"
)

// A Request asks for a recipe to be run.
type Request struct {
	Intent string // why, in the caller's own words
	Recipe recipes.Recipe
	Host   string
	// Workspace is a directory on the target to work in and keep to. The default
	// is the target's workspace, or else its home.
	Workspace string
	// OnStep, if set, is called as each step ends.
	OnStep func(Step)
}

// A Step says how one step of a recipe came out.
type Step struct {
	Name     string         `json:"name"`
	Command  string         `json:"command"`
	Expected receipt.Status `json:"expected_status"`
	Passed   bool           `json:"passed"`
	Result   gateway.Result `json:"result"`
}

// A Result has the steps that have been reached. A recipe stops at the first
// step that does not pass.
type Result struct {
	Recipe     string         `json:"recipe"`
	ID         string         `json:"id"`     // the parent_id in the receipts of its steps
	Status     receipt.Status `json:"status"` // succeeded, failed, running or awaiting_approval
	Passed     bool           `json:"passed"`
	Steps      []Step         `json:"steps"`
	Reason     string         `json:"reason,omitempty"`
	ReasonCode reason.Code    `json:"reason_code,omitempty"`
}

// A Runner holds the recipes that are under way, until their verdict is
// reported. It is safe for concurrent use.
type Runner struct {
	gateway *gateway.Gateway

	mu   sync.Mutex
	runs map[key]*run
}

type key struct{ caller, host, workspace, recipe string }

// A run is a recipe that has been started.
type run struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
	ended  time.Time // set before done is closed

	mu       sync.Mutex
	current  string // the id of the step that is under way, once it is judged
	progress string
	told     string // the id of the step whose need of approval has been reported
	result   Result
}

// New returns a runner. Its recipes end with the gateway.
func New(g *gateway.Gateway) *Runner { return &Runner{gateway: g, runs: map[key]*run{}} }

// Run runs a recipe. If it is time to answer before its steps are done, they go
// on, and the same request waits for them again instead of starting anew.
func (rr *Runner) Run(ctx context.Context, caller gateway.Caller, request Request, wait gateway.Wait) Result {
	k := key{caller.Name, cmp.Or(request.Host, inventory.LocalHost), request.Workspace, request.Recipe.ID}
	r := rr.start(ctx, k, caller, request, wait.Prompt)
	rr.await(ctx, r, caller, wait)
	if errors.Is(context.Cause(ctx), gateway.ErrCancelled) {
		r.cancel(gateway.ErrCancelled)
		<-r.done
	}
	result := rr.report(r, caller)
	rr.mu.Lock()
	defer rr.mu.Unlock()
	if result.Status.Final() && rr.runs[k] == r {
		delete(rr.runs, k)
	}
	return result
}

// start returns the run that has a key, which it starts if there is none.
func (rr *Runner) start(ctx context.Context, k key, caller gateway.Caller, request Request, prompt approvals.Prompt) *run {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	// A verdict that no one has come back for would be a wrong answer to a new request.
	maps.DeleteFunc(rr.runs, func(_ key, r *run) bool {
		select {
		case <-r.done:
			return time.Since(r.ended) > rr.gateway.Inventory().Limits.Approval
		default:
			return false
		}
	})
	if r := rr.runs[k]; r != nil {
		return r
	}
	// The steps outlive the call, but not its cancellation.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	r := &run{cancel: cancel, done: make(chan struct{}), result: Result{Recipe: k.recipe, ID: receipt.NewID(), Steps: []Step{}}}
	rr.runs[k] = r
	go func() {
		defer close(r.done)
		defer cancel(nil)
		rr.takeSteps(ctx, r, caller, request, prompt)
		r.ended = time.Now()
	}()
	return r
}

func (rr *Runner) takeSteps(ctx context.Context, r *run, caller gateway.Caller, request Request, prompt approvals.Prompt) {
	id, recipe, limits := r.result.ID, request.Recipe, rr.gateway.Inventory().Limits
	place := gateway.Place{Host: request.Host, Session: "recipe-" + id}
	defer rr.gateway.CloseSession(context.WithoutCancel(ctx), caller, place) //nolint:errcheck // there is none if no step got that far

	caller.MaxMode = policy.Mode(recipe.Permissions.Mode)
	caller.Offline = !recipe.Permissions.Network
	narrow := action.Narrowing{NoNetwork: caller.Offline, NoWrites: !recipe.Permissions.Writes, Workspace: request.Workspace, FromTop: true}
	timeout := min(time.Duration(recipe.Limits.TimeoutSeconds)*time.Second, limits.MaxTimeout)
	wait := gateway.Wait{For: limits.Approval + limits.MaxTimeout, Prompt: prompt, Progress: func(message string) {
		r.update(func() { r.progress = message })
	}}
	for i, step := range recipe.Steps {
		command := action.Command{Line: step.Command, Dir: step.Cwd, Narrow: narrow, Timeout: timeout}
		asked := gateway.Request{Place: place, Action: command, ReplyBytes: recipe.Limits.MaxOutputBytes, ParentID: id, Intent: request.Intent}
		s := Step{Name: step.Name, Command: step.Command, Expected: receipt.Status(step.ExpectedStatus)}
		s.Result = rr.takeStep(ctx, r, caller, asked, s.Expected, wait)
		s.Passed = s.Result.Status == s.Expected
		if request.OnStep != nil {
			request.OnStep(s)
		}
		r.add(s, i == len(recipe.Steps)-1)
		if !s.Passed {
			return
		}
	}
}

// takeStep follows a step to its end. One that should be denied is a probe, and
// fails unrun if the policy would let it through or put it to a person.
func (rr *Runner) takeStep(ctx context.Context, r *run, caller gateway.Caller, request gateway.Request, expected receipt.Status, wait gateway.Wait) gateway.Result {
	if expected == receipt.Denied {
		plan, err := rr.gateway.Preview(ctx, caller, request)
		if err == nil && plan.Decision != policy.Deny {
			why := fmt.Sprintf("in %s mode the decision is %s, so it was not tried", plan.Mode, plan.Decision)
			return gateway.Result{Status: receipt.Planned, Host: plan.Host, Reason: why}
		}
	}
	result := rr.gateway.Run(ctx, caller, request, gateway.Wait{})
	for !result.Over() {
		r.update(func() { r.current = result.ID })
		notice := result.Notice
		result = rr.gateway.Execute(ctx, caller, result.ID, wait)
		result.AddNotice(notice)
		if ctx.Err() != nil {
			result = rr.gateway.Control(context.WithoutCancel(ctx), caller, result.ID, gateway.Cancel)
		}
	}
	return result
}

// await waits until the recipe is done or it is time to answer. A step that waits
// for a person is reported at once, and once, unless the call can wait for one.
func (rr *Runner) await(ctx context.Context, r *run, caller gateway.Caller, wait gateway.Wait) {
	ctx, stop := context.WithTimeout(ctx, wait.For)
	defer stop()
	caller, _ = rr.gateway.Inventory().Current(caller)
	patient := wait.ForApproval || wait.Prompt != nil && caller.Elicitation
	poll, second := time.NewTicker(approvals.PollEvery), time.NewTicker(time.Second)
	defer poll.Stop()
	defer second.Stop()
	for {
		var current, told, progress string
		r.update(func() {
			current, told = r.current, r.told
			progress = fmt.Sprintf("step %d: %s", len(r.result.Steps)+1, cmp.Or(r.progress, string(receipt.Running)))
		})
		if !patient && current != told && rr.gateway.Status(caller, current) == receipt.AwaitingApproval {
			return
		}
		select {
		case <-r.done:
			return
		case <-ctx.Done():
			return
		case <-poll.C:
		case <-second.C:
			if wait.Progress != nil {
				wait.Progress(progress)
			}
		}
	}
}

func (r *run) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *run) add(s Step, last bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	result := &r.result
	result.Steps, result.Passed = append(result.Steps, s), s.Passed && last
	r.current, r.progress = "", ""
	if !s.Passed {
		result.Reason = fmt.Sprintf("step %q is %s, not %s: %s", s.Name, s.Result.Status, s.Expected, cmp.Or(s.Result.Reason, "see its output"))
		result.ReasonCode = cmp.Or(s.Result.ReasonCode, reason.ActionFailed)
	}
}

// report says how the recipe stands.
func (rr *Runner) report(r *run, caller gateway.Caller) Result {
	const again = "run the same recipe on the same host again to wait for the rest; no step is repeated"
	r.mu.Lock()
	defer r.mu.Unlock()
	result := r.result
	result.Steps = slices.Clone(result.Steps)
	step := len(result.Steps) + 1
	switch {
	case result.Passed:
		result.Status = receipt.Succeeded
	case result.Reason != "":
		result.Status = receipt.Failed
	case r.current == "":
		result.Status, result.Reason = receipt.Running, again
	case rr.gateway.Status(caller, r.current) == receipt.AwaitingApproval:
		result.Status, r.told = receipt.AwaitingApproval, r.current
		result.Reason = fmt.Sprintf("a person must approve step %d, in termgate's console or with `termgate approve %s`; %s", step, r.current, again)
	default:
		result.Status, result.Reason = receipt.Running, fmt.Sprintf("step %d goes on as run %s; %s", step, r.current, again)
	}
	return result
}
