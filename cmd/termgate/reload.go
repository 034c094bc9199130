package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/configs"
	"termgate/receipt/ledger"
)

const (
	reloadPoll    = 200 * time.Millisecond // how often a running termgate looks for a request
	reloadTimeout = 5 * time.Second
)

func newReloadCommand(term *ui.Terminal) *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: "Have every running termgate read its configuration again",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			if _, err := gatewayInventory(config); err != nil {
				return err
			}
			return withLedger(cmd, func(book *ledger.Ledger) error {
				if err := book.RequestReload(); err != nil {
					return err
				}
				reloads, err := awaitReloads(book)
				if err != nil {
					return err
				}
				return showReloads(term, reloads)
			})
		},
	}
}

func awaitReloads(book *ledger.Ledger) ([]ledger.Reload, error) {
	silent := func(r ledger.Reload) bool { return !r.Answered }
	for deadline := time.Now().Add(reloadTimeout); ; time.Sleep(reloadPoll / 10) {
		reloads, err := book.Reloads()
		if err != nil || !slices.ContainsFunc(reloads, silent) || time.Now().After(deadline) {
			return reloads, err
		}
	}
}

// showReloads says how each process fared, and exits with the worst.
func showReloads(term *ui.Terminal, reloads []ledger.Reload) error {
	if len(reloads) == 0 {
		term.Out.Printf("The configuration is fine. No termgate runs on this ledger.\n")
	}
	var worst exitCode
	for _, r := range reloads {
		switch {
		case !r.Answered:
			term.Err.Styledf(ui.Red, "%s has not answered in %v; it reloads if it wakes.\n", r.Name, reloadTimeout)
			worst = max(worst, exitFailed)
		case r.Problem != "":
			term.Err.Styledf(ui.Red, "%s has changed nothing: %s\n", r.Name, r.Problem)
			worst = max(worst, exitUsage)
		default:
			term.Out.Printf("Reloaded %s.\n", r.Name)
			if r.Differs != "" {
				term.Err.Styledf(ui.Red, "  %s.\n", r.Differs)
				worst = max(worst, exitFailed)
			}
			for _, setting := range r.Restart {
				term.Err.Styledf(ui.Yellow, "  %s needs a restart, and has not taken effect.\n", setting)
				if strings.HasPrefix(setting, configs.Emptied) { // someone may think that a token is revoked
					worst = max(worst, exitFailed)
				}
			}
		}
	}
	if worst != 0 {
		return worst
	}
	return nil
}

// answerReloads reloads whenever `termgate reload` asks for it, until ctx ends.
func (a *app) answerReloads(ctx context.Context, name string) {
	machine, _ := os.Hostname() // the name is only for people
	listener := a.ledger.Listen(fmt.Sprintf("termgate %s (pid %d on %s)", name, os.Getpid(), machine))
	report := func() ledger.ReloadReport {
		restart, err := a.reload()
		if err != nil {
			a.log.Warn("the configuration was not reloaded", "error", err)
			return ledger.ReloadReport{Problem: err.Error()}
		}
		a.log.Info("reloaded the configuration", "needs_restart", restart)
		done := ledger.ReloadReport{Restart: restart}
		if err := a.cluster.Reloaded(); err != nil {
			done.Differs = err.Error()
		}
		return done
	}
	for {
		_ = listener.Poll(report) // `termgate reload` names a process that cannot answer
		select {
		case <-ctx.Done():
			return
		case <-time.After(reloadPoll):
		}
	}
}

// reload reads the settings again, and changes nothing unless all of them are good.
func (a *app) reload() (restart []string, err error) {
	a.reloading.Lock()
	defer a.reloading.Unlock()
	next, err := a.load()
	if err != nil {
		return nil, err
	}
	config, restart := a.config().Reloaded(next)
	inv, err := gatewayInventory(config)
	if err != nil {
		return nil, err
	}
	inv.Aliases = a.dialer.Aliases
	credentials := credentialsOf(config)
	if a.server != nil {
		if err := a.server.Check(credentials, &inv); err != nil {
			return nil, err
		}
	}

	a.settings.Store(config)
	a.configureNotifier()
	a.dialer.ForgetPasswords()
	a.gateway.Reload(inv, config.Secrets())
	if a.server != nil {
		a.server.Reload(credentials)
	}
	return restart, nil
}
