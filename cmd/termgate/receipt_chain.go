package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

func newReceiptVerifyCommand(term *ui.Terminal) *cobra.Command {
	var head string
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the whole chain and print its signed head",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			head = strings.TrimSpace(head)
			if head == "" && cmd.Flags().Changed("head") {
				return usagef("--head is empty; give it the last line of an earlier `termgate receipt verify`")
			}
			var report ledger.Report
			err := withLedger(cmd, func(book *ledger.Ledger) (err error) {
				report, err = verifyChain(term, book, head)
				return err
			})
			if err != nil {
				return reportInvalid(term, err)
			}
			return term.Report(validity{Valid: true, Report: &report}, func() {
				term.Out.Styledf(ui.Green, "The chain of %s is whole.\n", ui.Count(report.Count, "receipt"))
				if report.Pruned > 0 {
					term.Out.Printf("It goes on from a signed checkpoint: all up to receipt %d were pruned.\n", report.Pruned)
				}
				term.Out.Printf("Keep this head elsewhere; with --head, it reveals a tail that is cut off later:\n%s\n", report.Head)
			})
		},
	}
	cmd.Flags().StringVar(&head, "head", "", "also check that the chain still leads through this saved `head`")
	addJSONFlag(cmd, term)
	return cmd
}

func verifyChain(term *ui.Terminal, book *ledger.Ledger, head string) (ledger.Report, error) {
	defer term.EndProgress()
	return book.Verify(head, func(done, total int64) {
		term.Progress(fmt.Sprintf("Checked %d of %d receipts", done, total))
	})
}

func newReceiptExportCommand(term *ui.Terminal) *cobra.Command {
	var after int64
	var follow bool
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Print receipts as JSON Lines, oldest first",
		Example: `  termgate receipt export --after 1200 --follow`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if after < 0 {
				return usagef("--after is the seq of the last receipt that you have, or 0 for all")
			}
			return withLedger(cmd, func(book *ledger.Ledger) error {
				return export(term, book, after, follow)
			})
		},
	}
	cmd.Flags().Int64Var(&after, "after", 0, "only those after this `seq`")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing new receipts as they come")
	addJSONFlag(cmd, term)
	return cmd
}

// followInterval is how often export --follow looks for new receipts.
const followInterval = 200 * time.Millisecond

func export(term *ui.Terminal, book *ledger.Ledger, after int64, follow bool) (err error) {
	held, err := book.Span()
	switch {
	case err != nil:
		return err
	case after > held.Last:
		term.Err.Styledf(ui.Yellow, "The ledger ends at receipt %d. If you have had %d from it, it was cut or replaced since.\n", held.Last, after)
	case after > 0 && after < held.First-1:
		term.Err.Styledf(ui.Yellow, "Receipts %d to %d are no longer in the ledger.\n", after+1, held.First-1)
	}
	out := term.Out.Relay(ui.VisibleJSON)
	defer func() { err = errors.Join(err, out.Close()) }()
	var flagged []*ledger.BrokenError
	for {
		after, err = book.Export(out, after, func(broken *ledger.BrokenError) {
			showFlagged(term, broken)
			flagged = append(flagged, broken)
		})
		if err != nil {
			return err
		}
		if !follow {
			return flaggedError(flagged)
		}
		time.Sleep(followInterval)
	}
}

func showFlagged(term *ui.Terminal, broken *ledger.BrokenError) {
	term.Err.Styledf(ui.Red, "Left out: receipt %d %s\n", broken.Seq, ui.OneLine(broken.Problem))
}

func flaggedError(flagged []*ledger.BrokenError) error {
	if len(flagged) == 0 {
		return nil
	}
	return fmt.Errorf("%s in %s failed the check; keep a copy of that file as evidence", ui.Count(len(flagged), "receipt"), flagged[0].Path)
}

// pruneOptions are the flags of receipt prune.
type pruneOptions struct {
	before     time.Time
	yes, force bool
}

func newReceiptPruneCommand(term *ui.Terminal) *cobra.Command {
	var options pruneOptions
	cmd := &cobra.Command{
		Use:     "prune --before TIME",
		Short:   "Remove old receipts, and leave a signed checkpoint in their place",
		Example: `  termgate receipt prune --before 365d`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("before") {
				return usagef("say what to remove, as in --before 365d or --before 2026-01-31")
			}
			return withLedger(cmd, func(book *ledger.Ledger) error { return prune(cmd.Context(), term, book, options) })
		},
	}
	cmd.Flags().Func("before", "remove the receipts of runs that ended before this `time`: 365d, 2026-01-31 or 2026-01-31T09:00", func(text string) (err error) {
		options.before, _, err = parseSpan(text, time.Now())
		return err
	})
	cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "prune without being asked")
	cmd.Flags().BoolVar(&options.force, "force", false, "prune without verifying the chain first")
	return cmd
}

func prune(ctx context.Context, term *ui.Terminal, book *ledger.Ledger, options pruneOptions) error {
	old, err := book.EndedBefore(options.before)
	if err != nil {
		return err
	}
	moment := options.before.Local().Format("2006-01-02 15:04:05 MST")
	if old.Count() == 0 {
		term.Out.Printf("No receipt is from before %s.\n", moment)
		return nil
	}
	what := fmt.Sprintf("%s from before %s (%d to %d)", ui.Count(old.Count(), "receipt"), moment, old.First, old.Last)
	if !options.yes {
		if !term.Attended() {
			return fmt.Errorf("nothing was pruned: there is no terminal on which to ask; --yes removes %s", what)
		}
		agreed, err := term.Confirm(ctx, "This removes "+what+", and their kept output, for good.\n", "Prune them?")
		if err != nil {
			return err
		}
		if !agreed {
			return errors.New("nothing was pruned")
		}
	}
	// A checkpoint over a broken chain would make it whole, and remove the evidence.
	if !options.force {
		if _, err := verifyChain(term, book, ""); err != nil {
			return fmt.Errorf("nothing was pruned: %w; to prune all the same, keep a copy of the ledger and add --force", err)
		}
	}
	by := receipt.Approval{Who: accountName(), How: "cli", When: time.Now()}
	err = book.Prune(old.Last, by, func(left int64) { term.Progress(fmt.Sprintf("%d receipts are left to remove", left)) })
	term.EndProgress()
	if err != nil {
		return err
	}
	term.Out.Printf("Pruned %s.\n", what)
	return book.Archive().RemoveBefore(options.before)
}
