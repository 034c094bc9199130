package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
	Status receipt.Status `json:"status"` // succeeded, failed, running or awaiting_approval
	Passed bool           `json:"passed"`
	Steps  []StepResult   `json:"steps"`
	Reason string         `json:"reason,omitempty"`
}

// A recipeKey tells a recipe that is under way from another.
type recipeKey struct{ caller, host, workspace, recipe string }

// A recipeRun is a recipe that has been started.
type recipeRun struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
	ended  time.Time // set before done is closed

	mu      sync.Mutex
	current *job
	told    *job // the step whose need of approval has been reported
	result  RecipeResult
}

// RunRecipe runs a recipe's steps as ordinary commands, in a session of their
// own. If it is time to answer before they are done, they go on, and the same
// request waits for them again instead of starting anew.
func (g *Gateway) RunRecipe(ctx context.Context, caller Caller, request RecipeRun, wait Wait) RecipeResult {
	key := recipeKey{caller.Name, cmp.Or(request.Host, LocalHost), request.Workspace, request.Recipe.ID}
	g.mu.Lock()
	run, again := g.recipes[key]
	if !again {
		run = &recipeRun{done: make(chan struct{}), result: RecipeResult{Recipe: key.recipe, Steps: []StepResult{}}}
		// The steps outlive the call, but not its cancellation.
		run.ctx, run.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
		g.recipes[key] = run
	}
	g.mu.Unlock()
	if !again {
		g.spawn(func() { g.takeSteps(run, caller, request, wait) })
	}
	defer reportProgress(wait.Progress, run.progress)()
	// A step that waits for a person is reported at once, and once.
	patient := wait.ForApproval || wait.Prompt != nil && caller.Elicitation
	waiting, stop := context.WithTimeout(ctx, wait.For)
	defer stop()
	for sleep(waiting, run.done, answerPoll) {
		if !patient && run.asksAnew() {
			break
		}
	}
	if errors.Is(context.Cause(ctx), ErrCancelled) {
		run.cancel(ErrCancelled)
		<-run.done
	}

	result := run.report()
	g.mu.Lock()
	defer g.mu.Unlock()
	if result.Status.Final() && g.recipes[key] == run {
		delete(g.recipes, key)
	}
	return result
}

// expireRecipes drops the verdicts that no one has come back for, before they
// are so old that they would be wrong answers to new requests.
func (g *Gateway) expireRecipes() {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.recipes, func(_ recipeKey, run *recipeRun) bool {
		return isClosed(run.done) && time.Since(run.ended) > g.options.Limits.Approval
	})
}

func (g *Gateway) takeSteps(run *recipeRun, caller Caller, request RecipeRun, wait Wait) {
	recipe, limits := request.Recipe, g.options.Limits
	place := Place{Host: request.Host, Session: "recipe-" + receipt.NewID()}
	defer func() {
		_ = g.CloseSession(g.ctx, caller, place) // there is none if no step got that far
		run.cancel(nil)
		run.ended = time.Now()
		close(run.done)
	}()
	narrow := Narrowing{
		Mode: policy.Mode(recipe.Permissions.Mode), NoNetwork: !recipe.Permissions.Network, NoWrites: !recipe.Permissions.Writes,
		Workspace: request.Workspace, ReplyBytes: recipe.Limits.MaxOutputBytes, fromTop: true,
	}
	stepWait := Wait{For: limits.Approval + limits.MaxTimeout, ForApproval: true, Prompt: wait.Prompt}
	for i, step := range recipe.Steps {
		j := g.commandJob(caller, Command{
			Place: place, Line: step.Command, Dir: step.Cwd, Narrow: narrow,
			Timeout: min(time.Duration(recipe.Limits.TimeoutSeconds)*time.Second, limits.MaxTimeout),
		})
		run.mu.Lock()
		run.current = j
		run.mu.Unlock()
		s := StepResult{Name: step.Name, Command: step.Command, Expected: receipt.Status(step.ExpectedStatus), Result: j.perform(run.ctx, stepWait)}
		s.Passed = s.Result.Status == s.Expected
		if request.OnStep != nil {
			request.OnStep(s)
		}
		if run.add(s, i == len(recipe.Steps)-1); !s.Passed {
			return
		}
	}
}

func (run *recipeRun) progress() string {
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.current == nil {
		return string(receipt.Running)
	}
	return fmt.Sprintf("step %d: %s", len(run.result.Steps)+1, run.current.progress())
}

func (run *recipeRun) add(s StepResult, last bool) {
	run.mu.Lock()
	defer run.mu.Unlock()
	result := &run.result
	result.Steps, result.Passed, run.current = append(result.Steps, s), s.Passed && last, nil
	if !s.Passed {
		result.Reason = fmt.Sprintf("step %q is %s, not %s: %s", s.Name, s.Result.Status, s.Expected, cmp.Or(s.Result.Reason, "see its output"))
	}
}

func (run *recipeRun) asksAnew() bool {
	run.mu.Lock()
	defer run.mu.Unlock()
	return run.current != nil && run.current != run.told && run.current.runs[0].status() == receipt.AwaitingApproval
}

// report says how the recipe stands.
func (run *recipeRun) report() RecipeResult {
	const again = "run the same recipe on the same host again to wait for the rest; no step is repeated"
	run.mu.Lock()
	defer run.mu.Unlock()
	result, j := run.result, run.current
	result.Steps = slices.Clone(result.Steps)
	step := len(result.Steps) + 1
	switch {
	case result.Passed:
		result.Status = receipt.Succeeded
	case result.Reason != "":
		result.Status = receipt.Failed
	case j == nil:
		result.Status, result.Reason = receipt.Running, again
	case j.runs[0].status() == receipt.AwaitingApproval:
		result.Status, run.told = receipt.AwaitingApproval, j
		result.Reason = fmt.Sprintf("a person must approve step %d, in termgate's console or with `termgate approve %s`; %s", step, j.id, again)
	default:
		result.Status, result.Reason = receipt.Running, fmt.Sprintf("step %d goes on as run %s; %s", step, j.id, again)
	}
	return result
}
