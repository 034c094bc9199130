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

	"termgate/configs"
	"termgate/gateway"
	"termgate/policy"
	"termgate/receipt/redact"
	"termgate/targets/local"
)

// gatewayOptions turns the settings and the environment into a gateway's
// options, all but the ledger and the dialer, which others use too.
func gatewayOptions(config *configs.Config, environ []string) (gateway.Options, error) {
	rules, err := gatewayRules(config.Rules)
	if err != nil {
		return gateway.Options{}, usagef("%s: %w", config.Paths.File, err)
	}
	limits, err := gatewayLimits(config.Limits)
	if err != nil {
		return gateway.Options{}, usageError{err}
	}
	env := filterEnvironment(environ, config.PassEnv, config.Secrets())
	return gateway.Options{
		Local:        local.New(local.Options{Env: env.passed, Home: config.Paths.Home, StateDir: config.Paths.State}),
		Log:          slog.New(slog.NewTextHandler(os.Stderr, nil)),
		Mode:         policy.Mode(config.Mode),
		AllowNetwork: config.AllowNetwork,
		Workspace:    string(config.Workspace),
		Hosts:        gatewayHosts(config.Hosts),
		Rules:        rules,
		Protected:    config.Paths.Own(),
		Secrets:      env.secrets,
		Withheld:     env.withheld,
		SpoolDir:     filepath.Join(config.Paths.State, "spool"),
		SessionIdle:  config.SessionIdle,
		Limits:       limits,
	}, nil
}

func gatewayHosts(listed []configs.Host) []gateway.Host {
	var hosts []gateway.Host
	for _, h := range listed {
		hosts = append(hosts, gateway.Host{
			Name:         h.Name,
			Address:      strings.Trim(h.Address, "[]"),
			Port:         int(h.Port),
			User:         h.User,
			IdentityFile: string(h.IdentityFile),
			Mode:         policy.Mode(h.Mode),
			AllowNetwork: h.AllowNetwork,
			Workspace:    h.Workspace,
			Groups:       h.Groups,
		})
	}
	return hosts
}

func gatewayRules(listed []configs.Rule) ([]gateway.Rule, error) {
	var rules []gateway.Rule
	for i, r := range listed {
		rule, err := policy.ParseRule(string(r.Action), r.Command)
		if err != nil {
			return nil, fmt.Errorf("rules[%d].command: %w", i, err)
		}
		rules = append(rules, gateway.Rule{Rule: rule, Hosts: r.Hosts})
	}
	return rules, nil
}

func gatewayLimits(set configs.Limits) (gateway.Limits, error) {
	usual := gateway.DefaultLimits()
	longest := cmp.Or(set.MaxTimeout, usual.MaxTimeout)
	if set.Timeout > longest {
		return usual, fmt.Errorf("limits.timeout: %v is above limits.max_timeout, which is %v", set.Timeout, longest)
	}
	if set.ReplyBytes != 0 && set.ReplyBytes < 1<<10 {
		return usual, errors.New("limits.reply_bytes: must be at least 1KiB")
	}
	return gateway.Limits{
		ReplyBytes:   cmp.Or(int(set.ReplyBytes), usual.ReplyBytes),
		KeptBytes:    cmp.Or(int64(set.KeptBytes), usual.KeptBytes),
		SpoolBytes:   cmp.Or(int64(set.SpoolBytes), usual.SpoolBytes),
		CommandBytes: cmp.Or(int(set.CommandBytes), usual.CommandBytes),
		InputBytes:   cmp.Or(int(set.InputBytes), usual.InputBytes),
		Sessions:     cmp.Or(int(set.Sessions), usual.Sessions),
		Wait:         cmp.Or(set.Wait, usual.Wait),
		Timeout:      cmp.Or(set.Timeout, min(usual.Timeout, longest)),
		MaxTimeout:   longest,
		Approval:     cmp.Or(set.Approval, usual.Approval),
	}, nil
}

// An environment is termgate's own, sorted by what commands may see of it.
type environment struct {
	passed   []string // NAME=value
	withheld []string // names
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
		if secret && (ours || !slices.Contains(passEnv, name)) {
			env.withheld = append(env.withheld, name)
		} else {
			env.passed = append(env.passed, entry)
		}
	}
	slices.Sort(env.withheld)
	return env
}
