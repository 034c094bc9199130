package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"termgate/cmd/termgate/internal/ui"
	"termgate/configs"
	"termgate/gateway"
	"termgate/gateway/inventory"
	"termgate/targets"
	"termgate/targets/remote"
)

func newHostsCommand(term *ui.Terminal) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hosts",
		Short: "List the targets and their modes",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The ledger stays closed, so that checking a new termgate's settings migrates nothing.
			config, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			options, err := gatewayOptions(config, os.Environ())
			if err != nil {
				return err
			}
			options.Aliases = newDialer(fixed(config), nil).Aliases
			list := gateway.TargetsOf(&options.Inventory, commandLine())
			return term.Report(list, func() { ui.ShowTargets(term.Out, list) })
		},
	}
	addPolicyFlags(cmd)
	addJSONFlag(cmd, term)
	cmd.AddCommand(newTrustCommand(term))
	return cmd
}

func newTrustCommand(term *ui.Terminal) *cobra.Command {
	var fingerprint string
	cmd := &cobra.Command{
		Use:               "trust HOST",
		Short:             "Show a host's key and, on yes, add it to known_hosts",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeHosts,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withConfiguredApp(cmd, func(ctx context.Context, a *app) error {
				return trust(ctx, term, a, args[0], strings.TrimSpace(fingerprint))
			})
		},
	}
	cmd.Flags().StringVar(&fingerprint, "fingerprint", "", "add the key with this `SHA256:...` without asking, and no other")
	return cmd
}

// trust goes through the unknown jump hosts on the way, and then the host itself.
func trust(ctx context.Context, term *ui.Terminal, a *app, name, fingerprint string) error {
	address, err := a.addressToTrust(name)
	if err != nil {
		return err
	}
	for {
		term.Progress("Fetching the keys of " + name)
		host, err := a.dialer.Scan(ctx, address)
		term.EndProgress()
		if err != nil {
			return err
		}
		if host.Jump {
			term.Out.Printf("%s lies behind a jump host that is not trusted yet.\n", name)
		}
		if err := trustKey(ctx, term, a, host, fingerprint); err != nil || !host.Jump {
			return err
		}
		if fingerprint != "" {
			term.Out.Printf("That was the jump host. Run this again, with the fingerprint of the next host on the way to %s.\n", name)
			return nil
		}
	}
}

func trustKey(ctx context.Context, term *ui.Terminal, a *app, host *remote.HostKey, fingerprint string) error {
	term.Out.Printf("%s (%s) shows:\n", host.Host, host.Name)
	for _, key := range host.Keys {
		term.Out.Printf("  %s  %s\n", key.Fingerprint, key.Type)
	}
	// Trust adds nothing for a known key, and explains why it refuses a changed one.
	if fingerprint == "" && !host.Known && !host.Changed {
		if err := askToTrust(ctx, term, host); err != nil {
			return err
		}
	}
	if err := a.dialer.Trust(ctx, host, fingerprint); err != nil {
		return err
	}
	if host.Known {
		term.Out.Printf("%s is trusted already.\n", host.Host)
	} else {
		term.Out.Styledf(ui.Green, "Added %s to %s.\n", host.Host, host.File)
	}
	return nil
}

// listedName returns the name under which a host is listed with its address.
// The bare address would be looked up in the ssh config, and may lead elsewhere.
func listedName(listed []configs.Host, a targets.Address) string {
	for _, host := range gatewayHosts(listed) {
		if a.Direct && host.Address == a.Host && host.Port == a.Port {
			return host.Name
		}
	}
	return a.String()
}

// addressToTrust takes more than a call could name: a jump host need not be listed.
func (a *app) addressToTrust(name string) (targets.Address, error) {
	if d, err := a.gateway.Inventory().Find(commandLine(), name, ""); err == nil && !d.Local() {
		return d.Address, nil
	}
	if strings.EqualFold(name, inventory.LocalHost) {
		return targets.Address{}, usagef("%s is this machine, which has no host key to trust", name)
	}
	return targets.ParseAddress(name, "")
}

func askToTrust(ctx context.Context, term *ui.Terminal, host *remote.HostKey) error {
	const compare = "compare with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` on the host"
	if !term.Attended() {
		return errors.New("nothing was added: there is no terminal on which to ask; " + compare + ", and pass that with --fingerprint")
	}
	yes, err := term.Confirm(ctx, "Before you answer, "+compare+".\n", fmt.Sprintf("Trust %s?", host.Keys[0].Fingerprint))
	if err == nil && !yes {
		return errors.New("nothing was added")
	}
	return err
}
