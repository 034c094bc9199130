package main

import (
	"context"
	"errors"

	"termgate/cmd/termgate/internal/demo"
	"termgate/cmd/termgate/internal/ui"
	"termgate/gateway"
	"termgate/gateway/approvals"

	"github.com/spf13/cobra"
)

func newDemoCommand(term *ui.Terminal) *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Take a guided tour, with no keys or set-up",
		Long:  "Take a guided tour. It really runs what it shows, on SSH hosts that it starts on\nloopback, all in a temporary directory that it removes.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			ctx, cancel := term.Out.WhileOpen(ctx)
			defer cancel()
			sandbox, err := demo.EnterSandbox()
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, sandbox.Close()) }()
			return withApp(ctx, loaded(sandbox.Config), gateway.OneCommand, func(ctx context.Context, a *app) error {
				approve := func(id string) error {
					_, err := localDesk(a.ledger).Decide(id, approvals.Answer{Approve: true})
					return err
				}
				tour := demo.Tour{Gateway: a.gateway, Ledger: a.ledger, Out: term.Out, Approve: approve, CutLinks: sandbox.CutLinks}
				return tour.Run(ctx)
			})
		},
	}
}
