package gateway

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"termgate/policy"
	"termgate/targets"
)

// A refusal is an error that is the policy's no, and not a failure.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// A destination is a target, and the settings that hold there for one caller.
type destination struct {
	name      string
	address   targets.Address // zero for this machine
	groups    []string
	mode      policy.Mode
	network   bool
	workspace string
	rules     []policy.Rule
}

func (d destination) local() bool { return d.address.Host == "" }

// among reports whether a list of names, globs and @groups takes in d. An empty
// list takes in every target.
func (d destination) among(list []string) bool {
	return len(list) == 0 || slices.ContainsFunc(list, func(entry string) bool {
		if group, ok := strings.CutPrefix(entry, "@"); ok {
			return slices.ContainsFunc(d.groups, func(g string) bool { return strings.EqualFold(g, group) })
		}
		return matchHost(entry, cmp.Or(d.alias(), d.name))
	})
}

// alias is the host's name without a port, unless it is listed with an address.
func (d destination) alias() string {
	if d.address.Direct {
		return ""
	}
	return d.address.Host
}

func matchHost(pattern, name string) bool {
	matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // a malformed glob matches nothing
	return matched
}

func isLocal(host string) bool { return host == "" || strings.EqualFold(host, LocalHost) }

// destination finds the target that a caller means, if the caller may reach it.
func (g *Gateway) destination(caller Caller, host, user string) (destination, error) {
	host, user = strings.TrimSpace(host), strings.TrimSpace(user)
	d := destination{name: LocalHost, mode: g.options.Mode, network: g.options.AllowNetwork}
	switch {
	case !isLocal(host):
		if err := g.findHost(&d, host, user); err != nil {
			return d, err
		}
	case user != "" && user != g.local.user:
		return d, fmt.Errorf("local commands run as %s, not %q: leave username out, or name a host", g.local.user, user)
	default:
		d.workspace = g.options.Workspace
	}
	if !d.among(caller.Hosts) {
		return d, refuse("the client %s may not reach %s: list_targets shows what it may", caller.Name, d.name)
	}
	d.mode = policy.Stricter(d.mode, caller.Mode)
	for _, rule := range g.options.Rules {
		if d.among(rule.Hosts) {
			d.rules = append(d.rules, rule.Rule)
		}
	}
	return d, nil
}

func (g *Gateway) findHost(d *destination, host, user string) error {
	if strings.HasPrefix(host, "@") {
		return fmt.Errorf("%q is a group: pass it in hosts, not host", host)
	}
	asked, err := targets.ParseAddress(host, user)
	if err != nil {
		return err
	}
	if isLocal(asked.Host) {
		return fmt.Errorf("%s is this machine, and takes no user or port", LocalHost)
	}
	d.name, d.address = host[strings.LastIndexByte(host, '@')+1:], asked
	if len(g.options.Hosts) == 0 {
		return nil
	}

	i := slices.IndexFunc(g.options.Hosts, func(h Host) bool { return strings.EqualFold(h.Name, asked.Host) })
	if i >= 0 {
		asked.Host = g.options.Hosts[i].Name
	} else if i = slices.IndexFunc(g.options.Hosts, func(h Host) bool { return matchHost(h.Name, asked.Host) }); i < 0 {
		return refuse("%s is not among the hosts in termgate's configuration: list_targets shows them, and the operator can add it", asked.Host)
	}
	listed := g.options.Hosts[i]
	switch {
	case asked.Port != 0 && asked.Port != listed.Port:
		return refuse("the port of %s is set by the operator: name the host without one", asked.Host)
	case asked.User != "" && listed.User != "" && asked.User != listed.User:
		return refuse("%s can be reached only as %s: leave username out", asked.Host, listed.User)
	}
	d.name, d.groups, d.workspace, d.mode = asked.Host, listed.Groups, listed.Workspace, cmp.Or(listed.Mode, d.mode)
	d.address = targets.Address{
		Host: cmp.Or(listed.Address, asked.Host), Direct: listed.Address != "",
		Port: listed.Port, User: cmp.Or(listed.User, asked.User), IdentityFile: listed.IdentityFile,
	}
	if listed.AllowNetwork != nil {
		d.network = *listed.AllowNetwork
	}
	return nil
}

// Address returns how an SSH host is reached.
func (g *Gateway) Address(host string) (targets.Address, error) {
	var d destination
	err := g.findHost(&d, host, "")
	return d.address, err
}

// reachable lists the targets that a caller may name, this machine first.
func (g *Gateway) reachable(caller Caller) []destination {
	names := []string{LocalHost}
	needAliases := len(g.options.Hosts) == 0
	for _, h := range g.options.Hosts {
		names = append(names, h.Name) // a glob is no valid name, and drops out below
		needAliases = needAliases || strings.ContainsAny(h.Name, "*?[")
	}
	if needAliases {
		names = append(names, g.options.Dialer.Aliases()...)
	}
	var list []destination
	seen := map[string]bool{}
	for _, name := range names {
		if d, err := g.destination(caller, name, ""); err == nil && !seen[d.name] {
			list, seen[d.name] = append(list, d), true
		}
	}
	return list
}

// Targets describes the targets that a caller may name.
func (g *Gateway) Targets(caller Caller) []TargetInfo {
	infos := []TargetInfo{}
	for _, d := range g.reachable(caller) {
		info := TargetInfo{Name: d.name, User: d.address.User, Mode: d.mode, AllowNetwork: d.network, Workspace: d.workspace, Groups: d.groups}
		if d.address.Direct {
			info.Address = d.address.Host
		}
		infos = append(infos, info)
	}
	return infos
}

// expand replaces each @group with its hosts, and names each host once.
func (g *Gateway) expand(caller Caller, names []string) ([]string, error) {
	if len(names) > g.options.Limits.Sessions {
		return nil, fmt.Errorf("hosts has %d entries, and the limit is %d", len(names), g.options.Limits.Sessions)
	}
	reachable := sync.OnceValue(func() []destination { return g.reachable(caller) })
	var hosts []string
	seen := map[string]bool{}
	add := func(name string) {
		if key := strings.ToLower(name); !seen[key] {
			hosts, seen[key] = append(hosts, name), true
		}
	}
	for _, name := range names {
		if name = strings.TrimSpace(name); name == "" {
			return nil, fmt.Errorf("hosts has an empty entry: write %s for this machine", LocalHost)
		} else if name[0] != '@' {
			add(name)
			continue
		}
		found := false
		for _, d := range reachable() {
			if d.among([]string{name}) {
				add(d.name)
				found = true
			}
		}
		if !found {
			return nil, fmt.Errorf("no host is in the group %q: list_targets shows the hosts and their groups", name)
		}
	}
	return hosts, nil
}
