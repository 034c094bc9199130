package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/gateway/inventory"
	"termgate/gateway/reciperun"
	"termgate/recipes"
)

func newRecipeCommand(term *ui.Terminal) *cobra.Command {
	return newGroupCommand("recipe", "List, check and run recipes",
		newRecipeListCommand(term), newRecipeValidateCommand(term), newRecipeRunCommand(term), newRecipeSchemaCommand(term))
}

func newRecipeListCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the built-in recipes and your own",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			paths, err := locate(cmd)
			if err != nil {
				return err
			}
			list, broken := recipes.All(paths.Recipes)
			return errors.Join(broken, term.Report(list, func() {
				var rows [][]string
				for _, r := range list {
					rows = append(rows, []string{r.ID, r.Permissions.Mode, r.Risk, strconv.Itoa(len(r.Steps)), r.Title})
				}
				term.Out.Table("NAME MODE RISK STEPS TITLE", rows)
			}))
		},
	}
	addJSONFlag(cmd, term)
	return cmd
}

func newRecipeValidateCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a recipe against the schema, and run nothing",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			recipe, err := recipes.ReadFile(args[0])
			if err != nil {
				return reportInvalid(term, err)
			}
			return term.Report(validity{Valid: true, ID: recipe.ID}, func() {
				term.Out.Styledf(ui.Green, "Recipe %s is valid, with %s.\n", recipe.ID, ui.Count(len(recipe.Steps), "step"))
			})
		},
	}
	addJSONFlag(cmd, term)
	return cmd
}

func newRecipeSchemaCommand(term *ui.Terminal) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a recipe",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { term.Out.Printf("%s", recipes.Schema) },
	}
}

func newRecipeRunCommand(term *ui.Terminal) *cobra.Command {
	var on []string
	cmd := &cobra.Command{
		Use:               "run NAME|FILE",
		Short:             "Run a recipe, and pass if each step ends as it should",
		Example:           `  termgate recipe run log-inventory --on web-1 --workspace /var/log`,
		Args:              cobra.MatchAll(cobra.ExactArgs(1), func(cmd *cobra.Command, _ []string) error { return checkOn(cmd) }),
		ValidArgsFunction: completeRecipes,
		RunE: func(cmd *cobra.Command, args []string) error {
			var run reciperun.Request
			if len(on) > 1 {
				return usagef("a recipe runs on one host at a time")
			}
			if len(on) == 1 && !strings.EqualFold(on[0], inventory.LocalHost) {
				// The directory is on the host, so it is no setting of this machine.
				workspace := cmd.Flag("workspace")
				workspace.Annotations = nil
				run.Host, run.Workspace = on[0], workspace.Value.String()
			}
			return withConfiguredApp(cmd, func(ctx context.Context, a *app) (err error) {
				if run.Recipe, err = findRecipe(a.config().Paths.Recipes, args[0]); err != nil {
					return err
				}
				term.AbandonWritesAfter(ctx)
				return runRecipe(ctx, term, a, run)
			})
		},
	}
	cmd.Flags().StringSliceVar(&on, "on", nil, "the `host` to run on; --workspace is then a directory there")
	addPolicyFlags(cmd)
	completeFlag(cmd, "on", completeHosts)
	addJSONFlag(cmd, term)
	return cmd
}

// findRecipe goes by the form of name, so that no file in the workspace can
// stand in for a recipe that is asked for by its id.
func findRecipe(userDir, name string) (recipes.Recipe, error) {
	if strings.Contains(name, "/") || strings.EqualFold(filepath.Ext(name), ".json") {
		return recipes.ReadFile(name)
	}
	list, broken := recipes.All(userDir)
	recipe, err := recipes.Find(list, name)
	if err != nil {
		return recipe, errors.Join(fmt.Errorf("%w; for a file, write ./%s", err, name), broken)
	}
	return recipe, nil
}

func runRecipe(ctx context.Context, term *ui.Terminal, a *app, run reciperun.Request) error {
	if !term.JSON {
		term.Out.Styledf(ui.Bold, "%s\n", ui.OneLine(run.Recipe.Title))
		run.OnStep = func(step reciperun.Step) {
			term.EndProgress()
			ui.ShowStep(term.Out, step)
		}
	}
	wait := a.patiently(term)
	wait.Progress = term.Progress
	result := reciperun.New(a.gateway).Run(context.WithoutCancel(ctx), commandLine(), run, wait)
	term.EndProgress()
	err := term.Report(result, func() {
		if result.Passed {
			term.Out.Styledf(ui.Green, "\nPassed: %s ended as expected.\n", ui.Count(len(result.Steps), "step"))
		}
	})
	if err == nil && !result.Passed {
		return fmt.Errorf("%s did not pass: %s", run.Recipe.ID, result.Reason)
	}
	return err
}
