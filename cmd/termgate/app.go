package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"termgate/configs"
	"termgate/gateway"
	"termgate/receipt/ledger"
	"termgate/targets"
	"termgate/targets/remote"
)

// localCaller is all of a user's stdio and command-line processes.
const localCaller = "local"

// An app is an open gateway and the parts that it was built from.
type app struct {
	config  *configs.Config
	gateway *gateway.Gateway
	ledger  *ledger.Ledger
	dialer  *remote.Dialer
	log     *slog.Logger
	secrets []string
}

// withApp opens a gateway for the length of use, and closes it however use ends,
// so that every run gets its receipt. A signal ends the context of use and
// closes the gateway at once, which answers the calls that are waiting.
func withApp(ctx context.Context, config *configs.Config, role gateway.Role, use func(context.Context, *app) error) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	options, err := gatewayOptions(config, os.Environ())
	if err != nil {
		return err
	}
	book, err := ledger.Open(config.Paths.State)
	if err != nil {
		return err
	}
	defer book.Close()
	dialer := newDialer(config)
	options.Role, options.Ledger, options.Dialer, options.Aliases = role, book, dialer, dialer.Aliases
	gate := gateway.New(options)
	defer context.AfterFunc(ctx, func() { _ = gate.Close() })() // its error comes again below

	err = use(ctx, &app{config, gate, book, dialer, options.Log, options.Secrets})
	if failed := gate.Close(); failed != nil {
		return fmt.Errorf("shutting down: %w", failed)
	}
	return err
}

// withConfiguredApp is withApp for a command that takes the settings as they are.
func withConfiguredApp(cmd *cobra.Command, use func(context.Context, *app) error) error {
	config, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	return withApp(cmd.Context(), config, gateway.OneCommand, use)
}

// withLedger opens the ledger alone. It reads no settings, so that a broken
// configuration keeps no one from the receipts.
func withLedger(cmd *cobra.Command, use func(*ledger.Ledger) error) error {
	paths, err := locate(cmd)
	if err != nil {
		return err
	}
	book, err := ledger.OpenAsGuest(paths.State)
	if err != nil {
		return err
	}
	defer book.Close()
	return use(book)
}

func newDialer(config *configs.Config) *remote.Dialer {
	return remote.NewDialer(remote.Options{
		Home:        config.Paths.Home,
		ConfigFile:  string(config.SSH.ConfigFile),
		AgentSocket: os.Getenv("SSH_AUTH_SOCK"),
		NameOf:      func(a targets.Address) string { return listedName(config.Hosts, a) },
	})
}

// untilSignal returns a context that ends when the process is asked to stop.
// Further signals change nothing: supervisors repeat them, and the shutdown is
// bounded.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	// A write to a closed stdout must fail, not kill us. SIGPIPE is caught and
	// not ignored, because commands would inherit the ignoring.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	return signal.NotifyContext(ctx, signals...)
}
