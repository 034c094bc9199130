package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"termgate/configs"
	"termgate/gateway"
	"termgate/targets"
	"termgate/targets/remote"
)

func newHostsCommand(ui *ui) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hosts",
		Short: "List the targets and their modes",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withConfiguredApp(cmd, func(_ context.Context, a *app) error {
				list := a.gateway.Targets(commandLine)
				return ui.report(list, func() { showTargets(ui.out, list) })
			})
		},
	}
	addPolicyFlags(cmd)
	ui.addJSONFlag(cmd)
	cmd.AddCommand(newTrustCommand(ui))
	return cmd
}

func showTargets(out *stream, list []gateway.TargetInfo) {
	var rows [][]string
	for _, t := range list {
		network := "off"
		if t.AllowNetwork {
			network = "on"
		}
		rows = append(rows, []string{t.Name, t.Address, t.User, string(t.Mode), network, strings.Join(t.Groups, ","), t.Workspace})
	}
	out.table("NAME ADDRESS USER MODE NETWORK GROUPS WORKSPACE", rows)
}

func newTrustCommand(ui *ui) *cobra.Command {
	var fingerprint string
	cmd := &cobra.Command{
		Use:               "trust HOST",
		Short:             "Show a host's key and, on yes, add it to known_hosts",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeHosts,
		RunE: func(cmd *cobra.Command, args []string) error {
			return withConfiguredApp(cmd, func(ctx context.Context, a *app) error {
				return trust(ctx, ui, a, args[0], strings.TrimSpace(fingerprint))
			})
		},
	}
	cmd.Flags().StringVar(&fingerprint, "fingerprint", "", "add the key with this `SHA256:...` without asking, and no other")
	return cmd
}

// trust goes through the unknown jump hosts on the way, and then the host itself.
func trust(ctx context.Context, ui *ui, a *app, name, fingerprint string) error {
	address, err := a.addressToTrust(name)
	if err != nil {
		return err
	}
	for {
		ui.progress("Fetching the keys of " + name)
		host, err := a.dialer.Scan(ctx, address)
		ui.endProgress()
		if err != nil {
			return err
		}
		if host.Jump {
			ui.out.printf("%s lies behind a jump host that is not trusted yet.\n", name)
		}
		if err := trustKey(ctx, ui, a, host, fingerprint); err != nil || !host.Jump {
			return err
		}
		if fingerprint != "" {
			ui.out.printf("That was the jump host. Run this again, with the fingerprint of the next host on the way to %s.\n", name)
			return nil
		}
	}
}

func trustKey(ctx context.Context, ui *ui, a *app, host *remote.HostKey, fingerprint string) error {
	ui.out.printf("%s (%s) shows:\n", host.Host, host.Name)
	for _, key := range host.Keys {
		ui.out.printf("  %s  %s\n", key.Fingerprint, key.Type)
	}
	// Trust adds nothing for a known key, and explains why it refuses a changed one.
	if fingerprint == "" && !host.Known && !host.Changed {
		if err := askToTrust(ctx, ui, host); err != nil {
			return err
		}
	}
	if err := a.dialer.Trust(ctx, host, fingerprint); err != nil {
		return err
	}
	if host.Known {
		ui.out.printf("%s is trusted already.\n", host.Host)
	} else {
		ui.out.styledf(green, "Added %s to %s.\n", host.Host, host.File)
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
	if address, err := a.gateway.Address(name); err == nil {
		return address, nil
	}
	if strings.EqualFold(name, gateway.LocalHost) {
		return targets.Address{}, usagef("%s is this machine, which has no host key to trust", name)
	}
	return targets.ParseAddress(name, "")
}

func askToTrust(ctx context.Context, ui *ui, host *remote.HostKey) error {
	const compare = "compare with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` on the host"
	if !ui.attended() {
		return errors.New("nothing was added: there is no terminal on which to ask; " + compare + ", and pass that with --fingerprint")
	}
	yes, err := ui.confirm(ctx, "Before you answer, "+compare+".\n", fmt.Sprintf("Trust %s?", host.Keys[0].Fingerprint))
	if err == nil && !yes {
		return errors.New("nothing was added")
	}
	return err
}
