package main

import (
	"context"

	"termgate/cmd/termgate/internal/ui"

	"github.com/spf13/cobra"
)

func newPlanCommand(term *ui.Terminal) *cobra.Command {
	var flags commandFlags
	cmd := &cobra.Command{
		Use:     "plan [--on HOST,...] -- COMMAND",
		Short:   "Show how a command line would be judged, and run nothing",
		Example: `  termgate plan --mode confirm -- 'make test | tail'`,
		Args:    needsCommand,
		RunE: func(cmd *cobra.Command, args []string) error {
			command, err := flags.command(args)
			if err != nil {
				return err
			}
			return withConfiguredApp(cmd, func(ctx context.Context, a *app) error {
				plan, err := a.gateway.Preview(ctx, commandLine(), flags.request(command))
				if err != nil {
					return err
				}
				return term.Report(plan, func() { ui.ShowPlan(term.Out, plan) })
			})
		},
	}
	flags.addTo(cmd)
	addJSONFlag(cmd, term)
	return cmd
}
