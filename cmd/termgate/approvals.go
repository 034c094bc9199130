package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/user"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/gateway"
	"termgate/gateway/approvals"
	"termgate/receipt/ledger"
)

func newApprovalsCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List the plans that wait for a person",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withLedger(cmd, func(book *ledger.Ledger) error {
				waiting, err := book.Waiting()
				if err != nil {
					return err
				}
				return term.Report(append([]ledger.Request{}, waiting...), func() { ui.ShowWaiting(term.Out, waiting) })
			})
		},
	}
	addJSONFlag(cmd, term)
	return cmd
}

func newApproveCommand(term *ui.Terminal) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:               "approve ID",
		Short:             "Show a waiting plan and, on yes, let it run once",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeWaiting,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withLedger(cmd, func(book *ledger.Ledger) error {
				request, err := book.Request(strings.TrimSpace(args[0]))
				if err != nil {
					return err
				}
				if yes {
					term.Out.Printf("%s", request.Describe())
				} else if err := askToApprove(cmd.Context(), term, request); err != nil {
					return err
				}
				return decideAndSay(term, book, request.ID, true)
			})
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve without being asked")
	return cmd
}

// askToApprove does not name --yes: with no one there, an agent may be reading.
func askToApprove(ctx context.Context, term *ui.Terminal, request ledger.Request) error {
	if !term.Attended() {
		return errors.New("not approved: there is no terminal on which to ask; a person must run this command, or use the console")
	}
	approved, err := term.Confirm(ctx, request.Describe(), "Let it run?")
	if err == nil && !approved {
		return errors.New("not approved; the plan waits until it lapses, or until `termgate deny " + request.ID + "`")
	}
	return err
}

func newDenyCommand(term *ui.Terminal) *cobra.Command {
	return &cobra.Command{
		Use:               "deny ID",
		Short:             "Refuse a waiting plan, for good",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeWaiting,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withLedger(cmd, func(book *ledger.Ledger) error {
				return decideAndSay(term, book, strings.TrimSpace(args[0]), false)
			})
		},
	}
}

func decideAndSay(term *ui.Terminal, book *ledger.Ledger, id string, approve bool) error {
	if err := decide(book, id, approve); err != nil {
		return err
	}
	if approve {
		term.Out.Styledf(ui.Green, "Approved %s.\n", id)
	} else {
		term.Out.Printf("Denied %s.\n", id)
	}
	return nil
}

// decide records an answer in the name of this account.
func decide(book *ledger.Ledger, id string, approve bool) error {
	person := approvals.Principal{Caller: gateway.Caller{Name: accountName()}, Channel: approvals.CommandLine}
	return approvals.New(book, slog.Default()).Decide(person, id, approve)
}

// accountName names the person at the command line.
func accountName() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())

}
