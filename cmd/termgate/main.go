// Termgate lets AI agents run commands, locally and on SSH hosts, through one
// path: plan, policy, approval, a bounded run and a signed receipt.
//
// This package holds the flags and the wiring. docs/cli.md is its manual.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/targets/local"
)

func main() {
	local.Init()
	// All that a host sends during a collection counts as live, so by Go's default
	// the heap would swell to several times what bulk output needs.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(70)
	}
	os.Exit(execute())
}

// An exitCode is an error whose cause has been shown already.
type exitCode int

const (
	exitFailed exitCode = 1
	exitUsage  exitCode = 2
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// A usageError is a fault in the arguments or the configuration.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func execute() int {
	term := ui.New()
	root := newRootCommand(term)
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	cmd, err := root.ExecuteC()
	if err == nil {
		err = term.Out.Err()
	}
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	term.Err.Printf("termgate: %v\n", err)
	if !parsed {
		term.Err.Printf("See `%s --help`.\n", cmd.CommandPath())
	}
	if !parsed || errors.As(err, new(usageError)) {
		return int(exitUsage)
	}
	return int(exitFailed)
}

func newRootCommand(term *ui.Terminal) *cobra.Command {
	root := newServerRoot(term)
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().String("config", "", "the configuration `file` (default $XDG_CONFIG_HOME/termgate/config.yaml)")
	root.AddCommand(
		newStdioCommand(term), newServeCommand(term), newReloadCommand(term), newWatchCommand(term),
		newRunCommand(term), newPlanCommand(term),
		newApprovalsCommand(term), newApproveCommand(term), newDenyCommand(term), newGrantsCommand(term), newRevokeCommand(term),
		newHostsCommand(term), newReceiptCommand(term), newLedgerCommand(term), newRecipeCommand(term),
		newSetupCommand(term), newDoctorCommand(term), newDemoCommand(term), newTokenCommand(term), newVersionCommand(term),
	)
	return root
}

// newGroupCommand returns a command that only holds others. Left to cobra, it would
// answer a misspelt subcommand with its help and exit code 0.
func newGroupCommand(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(members...)
	return cmd
}
