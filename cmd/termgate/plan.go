package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"termgate/gateway"
)

func newPlanCommand(ui *ui) *cobra.Command {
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
				plan, err := a.gateway.Preview(ctx, commandLine, command)
				if err != nil {
					return err
				}
				return ui.report(plan, func() { showPlan(ui.out, plan) })
			})
		},
	}
	flags.addTo(cmd)
	ui.addJSONFlag(cmd)
	return cmd
}

func showPlan(out *stream, plan gateway.Plan) {
	if len(plan.Plans) > 0 {
		for _, each := range plan.Plans {
			showPlan(out, each)
		}
		return
	}
	decision := plan.Decision.String()
	out.styledf(looks[decision], "%s", decision)
	out.printf(" on %s: %s\n", plan.Host, oneLine(plan.Reason))
	effects := make([]string, len(plan.Effects))
	for i, effect := range plan.Effects {
		effects[i] = string(effect)
	}
	out.field("Effects", strings.Join(effects, ", "))
	out.field("Risk", plan.Risk)
	out.field("Mode", string(plan.Mode))
	out.field("Directory", plan.Cwd)
	for _, reason := range plan.Reasons {
		out.field("Reason", reason)
	}
}
