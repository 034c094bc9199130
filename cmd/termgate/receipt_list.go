package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

func newReceiptListCommand(term *ui.Terminal) *cobra.Command {
	var filter ledger.Filter
	var statuses []string
	for _, status := range receipt.FinalStatuses {
		statuses = append(statuses, string(status))
	}
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List receipts, newest first",
		Example: `  termgate receipt list --host web-1 --since 2h --text nginx`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if filter.Limit < 1 {
				return usagef("--limit must be at least 1; `termgate receipt export` prints all")
			}
			return withLedger(cmd, func(book *ledger.Ledger) error {
				page, err := book.Search(filter)
				if err != nil {
					return err
				}
				return showPage(term, page, filter.Limit)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Host, "host", "", "only those of this `host`")
	flags.StringVar(&filter.Caller, "caller", "", "only those of this `caller`")
	flags.StringVar(&filter.Text, "text", "", "only those with this `text` in the command, directory, intent, input, diff, reason, output or parent_id")
	flags.Func("status", "only those with this `status`", func(text string) error {
		filter.Status = receipt.Status(strings.ToLower(text))
		if !filter.Status.Final() {
			return fmt.Errorf("want one of %s", strings.Join(statuses, ", "))
		}
		return nil
	})
	flags.Func("since", "only those from this `time` on: 90m, 7d, 2026-01-31 or 2026-01-31T09:00", func(text string) (err error) {
		filter.Since, _, err = parseSpan(text, time.Now())
		return err
	})
	flags.Func("until", "only those up to this `time`", func(text string) (err error) {
		_, filter.Until, err = parseSpan(text, time.Now())
		return err
	})
	flags.Int64Var(&filter.Before, "before", 0, "only those before this `seq`, for the next page")
	flags.IntVarP(&filter.Limit, "limit", "n", ledger.DefaultLimit, "how many to list")
	completeFlag(cmd, "host", completeHosts)
	completeFlag(cmd, "status", choices(statuses...))
	addJSONFlag(cmd, term)
	return cmd
}

func showPage(term *ui.Terminal, page ledger.Page, limit int) error {
	outOfTime := page.Next > 0 && len(page.Receipts)+len(page.Flagged) < limit
	err := term.Report(page.Receipts, func() {
		if len(page.Receipts) > 0 || !outOfTime {
			ui.ShowReceipts(term.Out, page.Receipts)
		}
	})
	for _, broken := range page.Flagged {
		showFlagged(term, broken)
	}
	if outOfTime {
		term.Err.Styledf(ui.Yellow, "The search has not reached the end; to go on, add --before %d.\n", page.Next)
	} else if page.Next > 0 {
		term.Err.Styledf(ui.Dim, "For older ones, add --before %d.\n", page.Next)
	}
	return errors.Join(err, flaggedError(page.Flagged))
}

// parseSpan returns the first and last instant of the time that text names, so
// that --until with a date takes in that whole day. No zone means the local one.
func parseSpan(text string, now time.Time) (first, last time.Time, err error) {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), now.Add(-ago), nil
	}
	if number, found := strings.CutSuffix(text, "d"); found {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			then := now.AddDate(0, 0, -int(days))
			return then, then, nil
		}
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return day, day.AddDate(0, 0, 1).Add(-1), nil
	}
	for layout, length := range map[string]time.Duration{
		"2006-01-02T15:04": time.Minute, "2006-01-02T15:04:05": time.Second, time.RFC3339: time.Second,
	} {
		if t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return t, t.Truncate(length).Add(length - 1), nil
		}
	}
	return first, last, errors.New("want a time ago, such as 90m or 7d, or a date, such as 2026-01-31 or 2026-01-31T09:00")
}
