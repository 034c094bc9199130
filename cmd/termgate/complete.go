package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/gateway/inventory"
	"termgate/recipes"
)

// Completion has nowhere to show an error, so it offers what it could find.

func completeFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}

func choices(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

func completeHosts(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names := []string{inventory.LocalHost}
	if config, err := loadConfig(cmd); err == nil {
		if len(config.Hosts) == 0 {
			names = append(names, newDialer(fixed(config), nil).Aliases()...)
		}
		for _, host := range config.Hosts {
			names = append(names, host.Name)
			for _, group := range host.Groups {
				names = append(names, "@"+group)
			}
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), isGlob), cobra.ShellCompDirectiveNoFileComp
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[") }

func completeWaiting(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var ids []cobra.Completion
	_ = withDesk(cmd, func(at desk) error {
		waiting, err := at.Waiting()
		for _, request := range waiting {
			ids = append(ids, cobra.CompletionWithDesc(request.ID, ui.Clip(ui.OneLine(request.Command), 60)))
		}
		return err
	})
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func completeGrants(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var ids []cobra.Completion
	_ = withDesk(cmd, func(at desk) error {
		grants, err := at.Grants()
		for _, g := range grants {
			ids = append(ids, cobra.CompletionWithDesc(g.ID, ui.Clip(ui.OneLine(g.Covers), 60)))
		}
		return err
	})
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func completeRecipes(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var ids []cobra.Completion
	if paths, err := locate(cmd); err == nil {
		list, _ := recipes.All(paths.Recipes)
		for _, recipe := range list {
			ids = append(ids, cobra.CompletionWithDesc(recipe.ID, ui.OneLine(recipe.Title)))
		}
	}
	return ids, cobra.ShellCompDirectiveDefault
}
