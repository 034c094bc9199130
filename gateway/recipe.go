package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"termgate/policy"
	"termgate/receipt"
	"termgate/recipes"
)

// A RecipeRun asks for a recipe to be run.
type RecipeRun struct {
	Recipe recipes.Recipe
	Host   string
	// Workspace is a directory on the target to work in and keep to. The default
	// is the target's workspace, or else its home.
	Workspace string
	// OnStep, if set, is called as each step ends.
	OnStep func(StepResult)
}

// A StepResult says how one step of a recipe came out.
type StepResult struct {
	Name     string         `json:"name"`
	Command  string         `json:"command"`
	Expected receipt.Status `json:"expected_status"`
	Passed   bool           `json:"passed"`
	Result   Result         `json:"result"`
}

// A RecipeResult has the steps that have been reached. A recipe stops at the
// first step that does not pass.
type RecipeResult struct {
	Recipe string         `json:"recipe"`
	Status receipt.Status `json:"status"` // succeeded, failed or running
	Passed bool           `json:"passed"`
	Steps  []StepResult   `json:"steps"`
	Reason string         `json:"reason,omitempty"`
}

// RunRecipe runs a recipe's steps as ordinary commands, in a session of their
// own. If it is time to answer before they are done, they go on.
func (g *Gateway) RunRecipe(ctx context.Context, caller Caller, request RecipeRun, wait Wait) RecipeResult {
	recipe := request.Recipe
	place := Place{Host: request.Host, Session: "recipe-" + receipt.NewID()}
	narrow := Narrowing{
		Mode: policy.Mode(recipe.Permissions.Mode), NoNetwork: !recipe.Permissions.Network, NoWrites: !recipe.Permissions.Writes,
		Workspace: request.Workspace, ReplyBytes: recipe.Limits.MaxOutputBytes, fromTop: true,
	}
	// The steps outlive the call, but not its cancellation.
	stepping, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	done := make(chan struct{})
	var mu sync.Mutex
	var current *job
	result := RecipeResult{Recipe: recipe.ID, Steps: []StepResult{}}

	g.spawn(func() {
		defer close(done)
		defer cancel(nil)
		defer func() { _ = g.CloseSession(g.ctx, caller, place) }() // there is none if no step got that far
		limits := g.options.Limits
		stepWait := Wait{For: limits.Approval + limits.MaxTimeout, ForApproval: true, Prompt: wait.Prompt}
		for i, step := range recipe.Steps {
			j := g.commandJob(caller, Command{
				Place: place, Line: step.Command, Dir: step.Cwd, Narrow: narrow,
				Timeout: min(time.Duration(recipe.Limits.TimeoutSeconds)*time.Second, limits.MaxTimeout),
			})
			mu.Lock()
			current = j
			mu.Unlock()
			s := StepResult{Name: step.Name, Command: step.Command, Expected: receipt.Status(step.ExpectedStatus), Result: j.perform(stepping, stepWait)}
			s.Passed = s.Result.Status == s.Expected
			if request.OnStep != nil {
				request.OnStep(s)
			}
			mu.Lock()
			result.Steps, result.Passed, current = append(result.Steps, s), s.Passed && i == len(recipe.Steps)-1, nil
			if !s.Passed {
				result.Reason = fmt.Sprintf("step %q is %s, not %s: %s", s.Name, s.Result.Status, s.Expected, cmp.Or(s.Result.Reason, "see its output"))
			}
			mu.Unlock()
			if !s.Passed {
				return
			}
		}
	})
	if sleep(ctx, done, wait.For); errors.Is(context.Cause(ctx), ErrCancelled) {
		cancel(ErrCancelled)
	}

	mu.Lock()
	defer mu.Unlock()
	sofar := result
	sofar.Steps = slices.Clone(result.Steps)
	switch {
	case sofar.Passed:
		sofar.Status = receipt.Succeeded
	case sofar.Reason != "":
		sofar.Status = receipt.Failed
	default:
		sofar.Status = receipt.Running
	}
	if current != nil {
		sofar.Reason = fmt.Sprintf("step %d is %s as run %s, and the rest follow it: read_terminal_output with that id follows it, and each step gets a receipt",
			len(sofar.Steps)+1, current.runs[0].status(), current.id)
	}
	return sofar
}
