package main

import (
	"context"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/configs"
	"termgate/receipt/ledger"
)

// openLedger opens the ledger for a process that runs things.
func openLedger(database configs.Database, stateDir string) (*ledger.Ledger, error) {
	if database != "" {
		return ledger.Connect(string(database), stateDir)
	}
	return ledger.Open(stateDir)
}

// untilFenced returns a context that ends if the process loses its lease.
func untilFenced(ctx context.Context, book *ledger.Ledger) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-book.Fenced():
			cancel(ledger.ErrFenced)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

func visitLedger(paths configs.Paths) (*ledger.Ledger, error) {
	switch database, err := configs.LoadLedger(paths); {
	case err != nil:
		return nil, usageError{err}
	case database != "":
		return ledger.ConnectAsGuest(string(database), paths.State)
	}
	return ledger.OpenAsGuest(paths.State)
}

// withLedger opens the ledger alone. It reads no other setting, so that a broken
// configuration keeps no one from the receipts.
func withLedger(cmd *cobra.Command, use func(*ledger.Ledger) error) error {
	paths, err := locate(cmd)
	if err != nil {
		return err
	}
	book, err := visitLedger(paths)
	if err != nil {
		return err
	}
	defer book.Close()
	return use(book)
}

func newLedgerCommand(term *ui.Terminal) *cobra.Command {
	return newGroupCommand("ledger", "Move the ledger to PostgreSQL", &cobra.Command{
		Use:   "copy URL",
		Short: "Copy the SQLite ledger into an empty PostgreSQL database, and retire it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			paths, err := locate(cmd)
			if err != nil {
				return err
			}
			report, err := ledger.Copy(paths.State, args[0])
			if err != nil {
				return err
			}
			term.Out.Printf("Copied and verified %s, and retired the SQLite ledger.\n"+
				"Set `ledger` to that URL, and give each gateway the receipt.key in %s.\n", ui.Count(report.Count, "receipt"), paths.State)
			return nil
		},
	})
}
