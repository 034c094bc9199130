package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/receipt"
	"termgate/receipt/archive"
	"termgate/receipt/ledger"
	"termgate/receipt/redact"
)

func newReceiptCommand(term *ui.Terminal) *cobra.Command {
	return newGroupCommand("receipt", "Read, check and share the record of what ran",
		newReceiptListCommand(term), newReceiptShowCommand(term), newReceiptOutputCommand(term),
		newReceiptValidateCommand(term), newReceiptRedactCommand(term),
		newReceiptVerifyCommand(term), newReceiptExportCommand(term), newReceiptPruneCommand(term), newReceiptKeyCommand(term))
}

func addKeyFlag(cmd *cobra.Command, key *string) {
	cmd.Flags().StringVar(key, "key", "", "check with this public `key`, as \"termgate receipt key\" prints it")
}

func newReceiptShowCommand(term *ui.Terminal) *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:   "show ID|FILE",
		Short: "Check one receipt and show it",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			signed, err := openReceipt(cmd, args[0], key)
			if err != nil {
				return err
			}
			return term.Report(signed, func() { ui.ShowReceipt(term.Out, signed) })
		},
	}
	addKeyFlag(cmd, &key)
	addJSONFlag(cmd, term)
	return cmd
}

// A validity is the JSON report of validate and verify.
type validity struct {
	Valid  bool   `json:"valid"`
	Reason string `json:"reason,omitempty"`
	ID     string `json:"id,omitempty"`
	*ledger.Report
}

// reportInvalid passes err on, after telling a reader of JSON about it.
func reportInvalid(term *ui.Terminal, err error) error {
	return errors.Join(err, term.Report(validity{Reason: err.Error()}, func() {}))
}

func newReceiptValidateCommand(term *ui.Terminal) *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:   "validate ID|FILE",
		Short: "Check the signature of one receipt",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			signed, err := openReceipt(cmd, args[0], key)
			if err != nil {
				return reportInvalid(term, err)
			}
			return term.Report(validity{Valid: true, ID: signed.ID}, func() {
				term.Out.Styledf(ui.Green, "Receipt %s is valid, signed with key %s.\n", ui.OneLine(signed.ID), signed.Signature.KeyID)
			})
		},
	}
	addKeyFlag(cmd, &key)
	addJSONFlag(cmd, term)
	return cmd
}

func newReceiptRedactCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redact ID|FILE",
		Short: "Print a signed copy without command, names or output, for sharing",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			signed, err := openReceipt(cmd, args[0], "")
			if err != nil {
				return err
			}
			keys, err := existingKeys(cmd)
			if err != nil {
				return err
			}
			shared, err := keys.Redact(signed)
			if err != nil {
				return err
			}
			return term.Out.PrintJSON(shared)
		},
	}
	addJSONFlag(cmd, term)
	return cmd
}

func newReceiptOutputCommand(term *ui.Terminal) *cobra.Command {
	var stderr bool
	cmd := &cobra.Command{
		Use:   "output ID|FILE",
		Short: "Print the output that is kept of a run, checked against its receipt",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			signed, err := openReceipt(cmd, args[0], "")
			if err != nil {
				return err
			}
			stream := archive.Stdout
			if stderr {
				stream = archive.Stderr
			}
			return withLedger(cmd, func(book *ledger.Ledger) error {
				kept, err := book.Archive().Open(signed, stream)
				if err != nil {
					return err
				}
				defer kept.Close()
				out := term.Out.Relay(redact.Visible)
				_, err = io.Copy(out, kept)
				return errors.Join(err, out.Close())
			})
		},
	}
	cmd.Flags().BoolVar(&stderr, "stderr", false, "print its standard error instead")
	return cmd
}

func newReceiptKeyCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Print the public key with which others can check receipts",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			keys, err := existingKeys(cmd)
			if errors.Is(err, errNoKeys) {
				err = withLedger(cmd, func(book *ledger.Ledger) error {
					keys = book.Keys()
					return nil
				})
			}
			if err != nil {
				return err
			}
			public := struct {
				Key string `json:"key"`
			}{keys.Public()}
			return term.Report(public, func() { term.Out.Printf("%s\n", public.Key) })
		},
	}
	addJSONFlag(cmd, term)
	return cmd
}

var errNoKeys = errors.New("this account has signed no receipts; to check someone else's, give their public key with --key")

// existingKeys makes no keys, and works while the ledger is damaged.
func existingKeys(cmd *cobra.Command) (*receipt.Keys, error) {
	paths, err := locate(cmd)
	if err != nil {
		return nil, err
	}
	keys, err := receipt.ReadKeys(paths.State)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNoKeys
	}
	return keys, err
}

// openReceipt checks the receipt that name stands for, with the public key if
// there is one and else with this account's keys.
func openReceipt(cmd *cobra.Command, name, publicKey string) (receipt.Signed, error) {
	data, err := readReceipt(cmd, name)
	if err != nil {
		return receipt.Signed{}, err
	}
	open := func(data []byte) (receipt.Signed, error) { return receipt.OpenWithKey(data, publicKey) }
	if !cmd.Flags().Changed("key") {
		keys, err := existingKeys(cmd)
		if err != nil {
			return receipt.Signed{}, err
		}
		open = keys.Open
	}
	signed, err := open(data)
	if err != nil {
		return receipt.Signed{}, fmt.Errorf("%s: %w", name, err)
	}
	return signed, nil
}

// readReceipt goes by the form of name, never by which files exist: an agent
// could leave a harmless receipt in a file named like the id of another.
func readReceipt(cmd *cobra.Command, name string) (data []byte, err error) {
	const (
		idLetters = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
		maxBytes  = 16 << 20
	)
	if len(name) == len(receipt.NewID()) && strings.Trim(name, idLetters) == "" {
		err = withLedger(cmd, func(book *ledger.Ledger) error {
			signed, err := book.Get(name)
			data = signed.JSON
			return err
		})
		return data, err
	}
	file := os.Stdin
	if name != "-" {
		file, err = os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%s is neither a file nor a receipt's id; `termgate receipt list` shows the ids", name)
		}
		if err != nil {
			return nil, err
		}
		defer file.Close()
	}
	data, err = io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(data) > maxBytes {
		return nil, fmt.Errorf("%s: a receipt is at most 16 MiB", name)
	}
	return data, err
}
