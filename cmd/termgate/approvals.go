package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/gateway/approvals"
	"termgate/receipt/ledger"
)

// atDesk completes a command whose work is done at a desk. id is its argument, if
// it has one.
func atDesk(cmd *cobra.Command, work func(at desk, id string) error) *cobra.Command {
	addURLFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := withDesk(cmd, func(at desk) error { return work(at, strings.TrimSpace(strings.Join(args, ""))) })
		if errors.Is(err, approvals.ErrInvalid) {
			return usageError{err}
		}
		return err
	}
	return cmd
}

func newApprovalsCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{Use: "approvals", Short: "List the plans that wait for a person", Args: cobra.NoArgs}
	addJSONFlag(cmd, term)
	return atDesk(cmd, func(at desk, _ string) error {
		waiting, err := at.Waiting()
		if err != nil {
			return err
		}
		return term.Report(waiting, func() { ui.ShowWaiting(term.Out, waiting) })
	})
}

func newApproveCommand(term *ui.Terminal) *cobra.Command {
	var yes bool
	answer := approvals.Answer{Approve: true}
	cmd := &cobra.Command{
		Use:               "approve ID",
		Short:             "Show a waiting plan and, on yes, let it run",
		Example:           "  termgate approve ID\n  termgate approve ID --for 30m --scope program",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeWaiting,
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve without being asked")
	cmd.Flags().StringVar(&answer.For, "for", "", "also answer this caller's later questions for this `time`, such as 30m")
	cmd.Flags().StringVar(&answer.Scope, "scope", "", "which questions: command, program or routine (default command)")
	completeFlag(cmd, "scope", choices(approvals.ScopeCommand, approvals.ScopeProgram, approvals.ScopeRoutine))
	return atDesk(cmd, func(at desk, id string) error {
		plan, err := at.Plan(id)
		if err != nil {
			return err
		}
		details, err := describeApproval(plan, answer)
		if err != nil {
			return err
		}
		if yes {
			term.Out.Printf("%s", details)
		} else if err := askToApprove(cmd.Context(), term, id, details); err != nil {
			return err
		}
		grant, err := at.Decide(id, answer)
		if err != nil {
			return err
		}
		term.Out.Styledf(ui.Green, "Approved %s.\n", id)
		if grant != nil {
			term.Out.Printf("The grant holds until %s, or until `termgate revoke %s`.\n", grant.ExpiresAt.Local().Format("15:04:05 MST"), grant.ID)
		}
		return nil
	})
}

// describeApproval says all that a yes would allow, or why it cannot be given.
func describeApproval(plan approvals.Plan, answer approvals.Answer) (string, error) {
	if plan.Barred != "" {
		return "", errors.New(plan.Barred)
	}
	grant, err := approvals.Terms(plan.Request, answer)
	if err != nil || grant == nil {
		return plan.Describe(), err
	}
	plan.Offers = nil
	return plan.Describe() + describeGrant(grant), nil
}

func describeGrant(g *ledger.Grant) string {
	length := approvals.FormatLength(g.ExpiresAt.Sub(g.CreatedAt))
	return fmt.Sprintf("%-10s for %s, to this caller on these hosts: %s\n", "Grant:", length, ui.OneLine(g.Covers))
}

// askToApprove does not name --yes: with no one there, an agent may be reading.
func askToApprove(ctx context.Context, term *ui.Terminal, id, details string) error {
	if !term.Attended() {
		return errors.New("not approved: there is no terminal on which to ask; a person must run this command, or use the console")
	}
	approved, err := term.Confirm(ctx, details, "Let it run?")
	if err == nil && !approved {
		return errors.New("not approved; the plan waits until it lapses, or until `termgate deny " + id + "`")
	}
	return err
}

func newDenyCommand(term *ui.Terminal) *cobra.Command {
	var answer approvals.Answer
	cmd := &cobra.Command{Use: "deny ID", Short: "Refuse a waiting plan, for good", Args: cobra.ExactArgs(1), ValidArgsFunction: completeWaiting}
	cmd.Flags().StringVar(&answer.Reason, "reason", "", "the `text` to tell the agent")
	return atDesk(cmd, func(at desk, id string) error {
		if _, err := at.Decide(id, answer); err != nil {
			return err
		}
		term.Out.Printf("Denied %s.\n", id)
		return nil
	})
}

func newGrantsCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{Use: "grants", Short: "List the grants that hold", Args: cobra.NoArgs}
	addJSONFlag(cmd, term)
	return atDesk(cmd, func(at desk, _ string) error {
		grants, err := at.Grants()
		if err != nil {
			return err
		}
		return term.Report(grants, func() { ui.ShowGrants(term.Out, grants) })
	})
}

func newRevokeCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{Use: "revoke ID", Short: "End a grant", Args: cobra.ExactArgs(1), ValidArgsFunction: completeGrants}
	return atDesk(cmd, func(at desk, id string) error {
		if err := at.Revoke(id); err != nil {
			return err
		}
		term.Out.Printf("Revoked %s.\n", id)
		return nil
	})
}
