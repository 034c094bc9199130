package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"termgate/configs"
	"termgate/gateway"
	"termgate/gateway/inventory"
	"termgate/policy"
	"termgate/receipt/archive"
	"termgate/receipt/redact"
	"termgate/targets/local"
)

// gatewayOptions turns the settings and the environment into a gateway's
// options, all but the ledger and the dialer, which others use too.
func gatewayOptions(config *configs.Config, environ []string) (gateway.Options, error) {
	inv, err := gatewayInventory(config)
	if err != nil {
		return gateway.Options{}, err
	}
	env := filterEnvironment(environ, config.PassEnv, config.Secrets())
	return gateway.Options{
		Inventory: inv,
		Local:     local.New(local.Options{Env: env.passed, Home: config.Paths.Home, StateDir: config.Paths.State}),
		Log:       slog.New(slog.NewTextHandler(os.Stderr, nil)),
		Secrets:   env.secrets,
		Withheld:  env.withheld,
		SpoolDir:  filepath.Join(config.Paths.State, "spool"),
	}, nil
}

// gatewayInventory lacks only Aliases, which are the dialer's.
func gatewayInventory(config *configs.Config) (inventory.Inventory, error) {
	rules, err := gatewayRules(config.Rules)
	if err != nil {
		return inventory.Inventory{}, usagef("%s: %w", config.Paths.File, err)
	}
	limits, err := gatewayLimits(config)
	if err != nil {
		return inventory.Inventory{}, usageError{err}
	}
	return inventory.Inventory{
		Mode:         policy.Mode(config.Mode),
		AllowNetwork: config.AllowNetwork,
		ShellRC:      config.ShellRC,
		Workspace:    string(config.Workspace),
		Protected:    config.Paths.Own(),
		Hosts:        gatewayHosts(config.Hosts),
		Rules:        rules,
		Members:      gatewayMembers(config),
		Limits:       limits,
	}, nil
}

func gatewayHosts(listed []configs.Host) []inventory.Host {
	var hosts []inventory.Host
	for _, h := range listed {
		hosts = append(hosts, inventory.Host{
			Name:         h.Name,
			Address:      strings.Trim(h.Address, "[]"),
			Port:         int(h.Port),
			User:         h.User,
			IdentityFile: string(h.IdentityFile),
			Mode:         policy.Mode(h.Mode),
			AllowNetwork: h.AllowNetwork,
			SudoReads:    h.SudoReads,
			ShellRC:      h.ShellRC,
			Workspace:    h.Workspace,
			Groups:       h.Groups,

			PasswordCommand:     h.PasswordCommand,
			SudoPasswordCommand: h.SudoPasswordCommand,
			PeerApproval:        h.PeerApproval,
		})
	}
	return hosts
}

// gatewayMembers lists the operators and clients. An entry stays the same one, and
// keeps its runs and grants, for as long as its list, name and group do.
func gatewayMembers(config *configs.Config) []inventory.Member {
	members := []inventory.Member{{Caller: gateway.Caller{Name: localCaller, Entry: localCaller, Person: accountName(), Elicitation: config.Elicitation}}}
	entry := func(list, name, group string) string { return strings.TrimSuffix(list+"/"+name+"/"+group, "/") }
	for _, o := range config.Operators {
		members = append(members, inventory.Member{TokenSHA256: string(o.TokenSHA256), Group: o.Group, Caller: gateway.Caller{
			Name: o.Name, Entry: entry("operators", o.Name, o.Group), Person: config.Person(o.Name),
			Operator: true, Viewer: o.Role == configs.Viewer, Hosts: o.Hosts,
		}})
	}
	for _, c := range config.Clients {
		members = append(members, inventory.Member{TokenSHA256: string(c.TokenSHA256), Group: c.Group, Caller: gateway.Caller{
			Name: c.Name, Entry: entry("clients", c.Name, c.Group), Person: config.Person(c.Owner),
			Hosts: c.Hosts, Mode: policy.Mode(c.Mode), Elicitation: c.Elicitation && config.Elicitation,
		}})
	}
	return members
}

func gatewayRules(listed []configs.Rule) ([]inventory.Rule, error) {
	var rules []inventory.Rule
	for i, r := range listed {
		rule, err := policy.ParseRule(string(r.Action), r.Command)
		if err != nil {
			return nil, fmt.Errorf("rules[%d].command: %w", i, err)
		}
		rules = append(rules, inventory.Rule{Rule: rule, Hosts: r.Hosts})
	}
	return rules, nil
}

func gatewayLimits(config *configs.Config) (inventory.Limits, error) {
	set, usual := config.Limits, inventory.DefaultLimits()
	longest := cmp.Or(set.MaxTimeout, usual.MaxTimeout)
	if set.Timeout > longest {
		return usual, fmt.Errorf("limits.timeout: %v is above limits.max_timeout, which is %v", set.Timeout, longest)
	}
	if set.ReplyBytes != 0 && set.ReplyBytes < 1<<10 {
		return usual, errors.New("limits.reply_bytes: must be at least 1KiB")
	}
	sessions, spool := cmp.Or(int(set.Sessions), usual.Sessions), cmp.Or(int64(set.SpoolBytes), usual.SpoolBytes)
	if int(set.SessionsPerCaller) > sessions {
		return usual, fmt.Errorf("limits.sessions_per_caller: %d is above limits.sessions, which is %d", set.SessionsPerCaller, sessions)
	}
	shares := 1 // a lone agent may have it all
	if len(config.Clients) > 0 {
		shares = 2
	}
	return inventory.Limits{
		ReplyBytes:          cmp.Or(int(set.ReplyBytes), usual.ReplyBytes),
		KeptBytes:           cmp.Or(int64(set.KeptBytes), usual.KeptBytes),
		SpoolBytes:          spool,
		SpoolBytesPerCaller: spool / int64(shares),
		Archive:             archive.Limits{KeepFor: time.Duration(config.KeepOutput), MaxBytes: cmp.Or(int64(set.ArchiveBytes), usual.Archive.MaxBytes)},
		CommandBytes:        cmp.Or(int(set.CommandBytes), usual.CommandBytes),
		InputBytes:          cmp.Or(int(set.InputBytes), usual.InputBytes),
		Sessions:            sessions,
		SessionsPerCaller:   cmp.Or(int(set.SessionsPerCaller), max(1, sessions/shares)),
		SessionIdle:         config.SessionIdle,
		Wait:                cmp.Or(set.Wait, usual.Wait),
		Timeout:             cmp.Or(set.Timeout, min(usual.Timeout, longest)),
		MaxTimeout:          longest,
		Approval:            cmp.Or(set.Approval, usual.Approval),
		Grant:               cmp.Or(set.Grant, usual.Grant),
	}, nil
}

// An environment is termgate's own, sorted by what commands may see of it.
type environment struct {
	passed   []string // NAME=value
	withheld []string // names, less those of termgate's own secrets, which no command would miss
	secrets  []string // values to mask, whether or not they are passed
}

// filterEnvironment withholds termgate's own secrets under any name, and other
// secret-looking variables unless passEnv names them.
func filterEnvironment(environ, passEnv, own []string) environment {
	env := environment{secrets: slices.Clone(own)}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		ours := configs.SecretVariable(name) || slices.Contains(own, strings.TrimSpace(value))
		secret := value != "" && (ours || redact.SecretName(name))
		if secret {
			env.secrets = append(env.secrets, value)
		}
		switch {
		case !secret, !ours && slices.Contains(passEnv, name):
			env.passed = append(env.passed, entry)
		case !ours:
			env.withheld = append(env.withheld, name)
		}
	}
	slices.Sort(env.withheld)
	return env
}
