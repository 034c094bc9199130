package gateway_test

import (
	"regexp"
	"testing"

	"termgate/gateway"
	"termgate/gateway/reciperun"
	"termgate/policy"
	"termgate/receipt"
	"termgate/recipes"
)

func TestARecipeOnlyNarrows(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		runner := reciperun.New(w.Gateway)
		w.write("app/src/file", "")
		recipe := recipes.Recipe{
			ID: "mine", Permissions: recipes.Permissions{Mode: "trusted"}, Limits: recipes.Limits{TimeoutSeconds: 60, MaxOutputBytes: 1024},
			Steps: []recipes.Step{
				{Name: "in", Command: "pwd", Cwd: "src", ExpectedStatus: "succeeded"},
				{Name: "top", Command: "pwd", ExpectedStatus: "succeeded"},
				{Name: "write", Command: "touch made", ExpectedStatus: "denied"},
				{Name: "outside", Command: "ls /usr", ExpectedStatus: "succeeded"},
				{Name: "never", Command: "true", ExpectedStatus: "succeeded"},
			},
		}
		r := runner.Run(w.Context(), agent, reciperun.Request{Recipe: recipe, Host: w.place.Host, Workspace: "app"}, patient)
		if r.Status != receipt.Failed || len(r.Steps) != 4 {
			w.Fatalf("got %+v", r)
		}
		w.shows(r.Steps[0].Result, w.path("app/src")+"\n")
		w.shows(r.Steps[1].Result, w.path("app")+"\n")
		w.contains(r.Reason, "outside", "denied")
		w.absent("app/made")
		for _, step := range r.Steps {
			if parent := w.receipt(step.Result.ID).ParentID; parent == "" || parent != r.ID {
				w.Errorf("step %s of %s has the parent %q", step.Name, r.ID, parent)
			}
		}
		if open := w.Gateway.Sessions(agent); len(open) > 0 {
			w.Errorf("the recipe left %+v open", open)
		}
	})
}

func TestRecipesInAHomeDirectory(t *testing.T) {
	on(t, []string{"openssh"}, func(o *gateway.Options) { o.Mode = policy.Inspect }, func(w *world) {
		runner := reciperun.New(w.Gateway)
		w.write("app/a.log", "error\n")
		all, err := recipes.All(w.TempDir())
		must(w, err)
		for _, recipe := range all {
			r := runner.Run(w.Context(), agent, reciperun.Request{Recipe: recipe, Host: w.place.Host}, patient)
			if searchesSettings := recipe.ID == "port-configuration"; r.Passed == searchesSettings || !r.Steps[0].Passed {
				w.Errorf("%s: %+v", recipe.ID, r)
			}
			if recipe.ID == "log-inventory" && r.Passed {
				w.shows(r.Steps[2].Result, "./app/a.log:1\n")
			}
		}
	})
}

func TestARecipeIsFollowedByAskingAgain(t *testing.T) {
	on(t, []string{"local"}, inMode(policy.Confirm), func(w *world) {
		runner := reciperun.New(w.Gateway)
		step := recipes.Step{Name: "append", Command: "echo x >> log", ExpectedStatus: "succeeded"}
		request := reciperun.Request{Recipe: recipes.Recipe{
			ID: "mine", Permissions: recipes.Permissions{Mode: "confirm", Writes: true},
			Limits: recipes.Limits{TimeoutSeconds: 60, MaxOutputBytes: 1024}, Steps: []recipes.Step{step, step},
		}}
		for range 2 {
			r := runner.Run(w.Context(), agent, request, patient)
			id := regexp.MustCompile(`termgate approve (\w+)`).FindStringSubmatch(r.Reason)
			if r.Status != receipt.AwaitingApproval || id == nil {
				w.Fatalf("got %+v", r)
			}
			must(w, w.decide(id[1], true))
		}
		if r := runner.Run(w.Context(), agent, request, patient); !r.Passed || len(r.Steps) != 2 || w.content("log") != "x\nx\n" {
			w.Errorf("got %+v, and the log holds %q", r, w.content("log"))
		}
		if r := runner.Run(w.Context(), agent, request, patient); r.Status != receipt.AwaitingApproval || len(r.Steps) > 0 {
			w.Errorf("once reported, it must start anew: %+v", r)
		}
	})
}
