package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

var finalStatuses = []string{
	string(receipt.Succeeded), string(receipt.Failed), string(receipt.Denied), string(receipt.Error),
	string(receipt.TimedOut), string(receipt.Cancelled), string(receipt.Lost),
}

func newReceiptListCommand(term *ui.Terminal) *cobra.Command {
	var filter ledger.Filter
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
				found, err := book.List(filter)
				if err != nil {
					return err
				}
				if len(found) == filter.Limit && found[len(found)-1].Seq > 1 {
					defer term.Err.Styledf(ui.Dim, "For older ones, add --before %d.\n", found[len(found)-1].Seq)
				}
				return term.Report(found, func() { ui.ShowReceipts(term.Out, found) })
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Host, "host", "", "only those of this `host`")
	flags.StringVar(&filter.Caller, "caller", "", "only those of this `caller`")
	flags.StringVar(&filter.Text, "text", "", "only those with this `text` in the command, directory, reason or output")
	flags.Func("status", "only those with this `status`", func(text string) error {
		filter.Status = receipt.Status(strings.ToLower(text))
		if !slices.Contains(finalStatuses, string(filter.Status)) {
			return fmt.Errorf("want one of %s", strings.Join(finalStatuses, ", "))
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
	completeFlag(cmd, "status", choices(finalStatuses...))
	addJSONFlag(cmd, term)
	return cmd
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
