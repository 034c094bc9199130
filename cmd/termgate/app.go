package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"termgate/configs"
	"termgate/gateway"
	"termgate/gateway/cluster"
	"termgate/gateway/httpapi"
	"termgate/gateway/notify"
	"termgate/receipt/ledger"
	"termgate/targets"
	"termgate/targets/remote"
)

// localCaller is all of a user's stdio and command-line processes.
const localCaller = "local"

// An app is an open gateway and the parts that it was built from.
type app struct {
	load     loader
	settings atomic.Pointer[configs.Config]
	gateway  *gateway.Gateway
	cluster  *cluster.Cluster // nil unless it serves on a PostgreSQL ledger
	ledger   *ledger.Ledger
	dialer   *remote.Dialer
	notifier *notify.Notifier
	log      *slog.Logger
	secrets  []string

	reloading sync.Mutex      // also guards server
	server    *httpapi.Server // nil unless it serves HTTP
}

// A loader reads a command's settings: at the start, and at each reload.
type loader func() (*configs.Config, error)

// settingsOf returns the loader of a command that takes the settings as they are.
func settingsOf(cmd *cobra.Command) loader {
	return func() (*configs.Config, error) { return loadConfig(cmd) }
}

// loaded returns the loader of settings that no reload changes.
func loaded(config *configs.Config) loader {
	return func() (*configs.Config, error) { return config, nil }
}

// config returns the settings in force.
func (a *app) config() *configs.Config { return a.settings.Load() }

var roleNames = map[gateway.Role]string{gateway.OneCommand: "run", gateway.OneClient: "stdio", gateway.Server: "serve"}

// withApp opens a gateway for the length of use, and closes it however use ends,
// so that every run gets its receipt. A signal ends the context of use and
// closes the gateway at once, which answers the calls that are waiting.
func withApp(ctx context.Context, load loader, role gateway.Role, use func(context.Context, *app) error) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	config, err := load()
	if err != nil {
		return err
	}
	options, err := gatewayOptions(config, os.Environ())
	if err != nil {
		return err
	}
	book, err := openLedger(config.Ledger, config.Paths.State)
	if err != nil {
		return err
	}
	defer book.Close()
	a := &app{load: load, ledger: book, log: options.Log, secrets: options.Secrets}
	a.settings.Store(config)
	a.dialer = newDialer(a.config, func(ctx context.Context, host targets.Address, user string) (string, error) {
		return a.gateway.Passwords().Login(ctx, host, user)
	})
	options.Role, options.Ledger, options.Dialer, options.Aliases = role, book, a.dialer, a.dialer.Aliases
	a.notifier = notify.New(a.log)
	defer a.notifier.Close()
	a.configureNotifier()
	options.Notifier = a.notifier
	if role == gateway.Server {
		a.cluster = cluster.New(book, a.log)
		defer a.cluster.Close()
		options.Peers = a.cluster
	}
	ctx, stop = untilFenced(ctx, book)
	defer stop()
	a.gateway = gateway.New(options)
	defer context.AfterFunc(ctx, func() { _ = a.gateway.Close() })() // its error comes again below

	var reloads sync.WaitGroup
	listening, stopListening := context.WithCancel(ctx)
	reloads.Go(func() { a.answerReloads(listening, roleNames[role]) })
	err = use(ctx, a)
	stopListening()
	reloads.Wait()
	failed := a.gateway.Close()
	if cause := context.Cause(ctx); errors.Is(cause, ledger.ErrFenced) {
		return cause
	}
	if failed != nil {
		return fmt.Errorf("shutting down: %w", failed)
	}
	return err
}

// configureNotifier links to this process's console or, if it has none, to where
// `termgate serve` would have one.
func (a *app) configureNotifier() {
	var endpoints []notify.Endpoint
	for _, hook := range a.config().Notify {
		endpoints = append(endpoints, notify.Endpoint{
			URL: hook.URL, Slack: hook.Format == configs.Slack, Secret: hook.Secret,
			Decisions: hook.Wants(string(notify.Decision)), Failures: hook.Wants(string(notify.Failure)),
		})
	}
	console := strings.TrimRight(serverURL(a.config().HTTP), "/")
	if a.server != nil {
		console = a.server.URL()
	}
	a.notifier.Configure(endpoints, console)
}

// withConfiguredApp is withApp for a command that takes the settings as they are.
func withConfiguredApp(cmd *cobra.Command, use func(context.Context, *app) error) error {
	return withApp(cmd.Context(), settingsOf(cmd), gateway.OneCommand, use)
}

// newDialer takes what returns the settings in force, since hosts can be reloaded.
func newDialer(current func() *configs.Config, password remote.PasswordFunc) *remote.Dialer {
	config := current()
	return remote.NewDialer(remote.Options{
		Home:        config.Paths.Home,
		ConfigFile:  string(config.SSH.ConfigFile),
		AgentSocket: os.Getenv("SSH_AUTH_SOCK"),
		Password:    password,
		NameOf:      func(a targets.Address) string { return listedName(current().Hosts, a) },
	})
}

func fixed(config *configs.Config) func() *configs.Config {
	return func() *configs.Config { return config }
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
