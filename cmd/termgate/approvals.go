package main

import (
	"context"
	"errors"
	"os"
	"os/user"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"termgate/receipt/ledger"
)

func newApprovalsCommand(ui *ui) *cobra.Command {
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
				return ui.report(append([]ledger.Request{}, waiting...), func() { showWaiting(ui.out, waiting) })
			})
		},
	}
	ui.addJSONFlag(cmd)
	return cmd
}

func showWaiting(out *stream, waiting []ledger.Request) {
	if len(waiting) == 0 {
		out.printf("Nothing waits for approval.\n")
		return
	}
	var rows [][]string
	for _, request := range waiting {
		where := count(len(request.Targets), "host")
		if len(request.Targets) == 1 {
			where = request.Targets[0].Host
		}
		left := time.Until(request.ExpiresAt).Round(time.Second).String()
		rows = append(rows, []string{request.ID, request.Caller, where, request.Risk, left, request.Command})
	}
	out.table("ID CALLER HOST RISK LAPSES COMMAND", rows)
}

func newApproveCommand(ui *ui) *cobra.Command {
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
					ui.out.printf("%s", request.Describe())
				} else if err := askToApprove(cmd.Context(), ui, request); err != nil {
					return err
				}
				return decideAndSay(ui, book, request.ID, true)
			})
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve without being asked")
	return cmd
}

// askToApprove does not name --yes: with no one there, an agent may be reading.
func askToApprove(ctx context.Context, ui *ui, request ledger.Request) error {
	if !ui.attended() {
		return errors.New("not approved: there is no terminal on which to ask; a person must run this command, or use the console")
	}
	approved, err := ui.confirm(ctx, request.Describe(), "Let it run?")
	if err == nil && !approved {
		return errors.New("not approved; the plan waits until it lapses, or until `termgate deny " + request.ID + "`")
	}
	return err
}

func newDenyCommand(ui *ui) *cobra.Command {
	return &cobra.Command{
		Use:               "deny ID",
		Short:             "Refuse a waiting plan, for good",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeWaiting,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withLedger(cmd, func(book *ledger.Ledger) error {
				return decideAndSay(ui, book, strings.TrimSpace(args[0]), false)
			})
		},
	}
}

func decideAndSay(ui *ui, book *ledger.Ledger, id string, approve bool) error {
	if err := decide(book, id, approve); err != nil {
		return err
	}
	if approve {
		ui.out.styledf(green, "Approved %s.\n", id)
	} else {
		ui.out.printf("Denied %s.\n", id)
	}
	return nil
}

// decide records an answer in the name of this account.
func decide(book *ledger.Ledger, id string, approve bool) error {
	who := "uid " + strconv.Itoa(os.Getuid())
	if account, err := user.Current(); err == nil {
		who = account.Username
	}
	return book.Decide(id, approve, who, "cli")
}
