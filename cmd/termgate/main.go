// Termgate lets AI agents run commands, locally and on SSH hosts, through one
// path: plan, policy, approval, a bounded run and a signed receipt.
//
// This package holds the flags and the wiring. docs/cli.md is its manual.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"termgate/targets/local"
)

func main() {
	local.Init()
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
	ui := newUI()
	root := newRootCommand(ui)
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	cmd, err := root.ExecuteC()
	if err == nil {
		err = ui.out.failure()
	}
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	ui.err.printf("termgate: %v\n", err)
	if !parsed {
		ui.err.printf("See `%s --help`.\n", cmd.CommandPath())
	}
	if !parsed || errors.As(err, new(usageError)) {
		return int(exitUsage)
	}
	return int(exitFailed)
}

func newRootCommand(ui *ui) *cobra.Command {
	root := newServerRoot(ui)
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().String("config", "", "the configuration `file` (default $XDG_CONFIG_HOME/termgate/config.yaml)")
	root.AddCommand(
		newStdioCommand(ui), newServeCommand(ui), newWatchCommand(ui),
		newRunCommand(ui), newPlanCommand(ui),
		newApprovalsCommand(ui), newApproveCommand(ui), newDenyCommand(ui),
		newHostsCommand(ui), newReceiptCommand(ui), newRecipeCommand(ui),
		newDoctorCommand(ui), newDemoCommand(ui), newTokenCommand(ui), newVersionCommand(ui),
	)
	return root
}

// newFamily returns a command that only holds others. Left to cobra, it would
// answer a misspelt subcommand with its help and exit code 0.
func newFamily(name, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(members...)
	return cmd
}
