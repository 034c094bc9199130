package inventory

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/targets"
)

// A Destination is a target, and the settings that hold there for one caller.
type Destination struct {
	Name         string
	Address      targets.Address // without a Host for this machine
	Groups       []string
	Mode         policy.Mode
	AllowNetwork bool
	SudoReads    bool
	ShellRC      bool
	Workspace    string
	Rules        []policy.Rule

	SudoPasswordCommand string
}

// Local reports whether d is this machine.
func (d Destination) Local() bool { return d.Address.Host == "" }

// among reports whether a list of names, globs and @groups takes in d. An empty
// list takes in every target.
func (d Destination) among(list []string) bool {
	name := d.Name
	if !d.Local() && !d.Address.Direct {
		name = d.Address.Host // without the port that Name may have
	}
	return len(list) == 0 || slices.ContainsFunc(list, func(entry string) bool {
		if group, ok := strings.CutPrefix(entry, "@"); ok {
			return slices.ContainsFunc(d.Groups, func(g string) bool { return strings.EqualFold(g, group) })
		}
		return matchHost(entry, name)
	})
}

func matchHost(pattern, name string) bool {
	matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // a malformed glob matches nothing
	return matched
}

func isLocal(host string) bool { return host == "" || strings.EqualFold(host, LocalHost) }

// maxName bounds the name of a host or of an account.
const maxName = 512

// Find returns the target that a caller means, if the caller may reach it.
func (inv *Inventory) Find(caller Caller, host, user string) (Destination, error) {
	if err := inv.MayAct(caller); err != nil {
		return Destination{}, err
	}
	return inv.find(caller, host, user)
}

func (inv *Inventory) find(caller Caller, host, user string) (Destination, error) {
	caller, _ = inv.Current(caller)
	host, user = strings.TrimSpace(host), strings.TrimSpace(user)
	if len(host) > maxName || len(user) > maxName {
		return Destination{}, reason.InvalidRequest.Errorf("host and username have at most %d bytes: list_targets shows the hosts", maxName)
	}
	d := Destination{Name: LocalHost, Address: targets.Address{User: user}, Mode: inv.Mode, AllowNetwork: inv.AllowNetwork, ShellRC: inv.ShellRC, Workspace: inv.Workspace}
	if !isLocal(host) {
		var err error
		if d, err = inv.findRemote(caller, host, user); err != nil {
			return Destination{}, reason.InvalidRequest.Wrap(err)
		}
	} else if !d.among(caller.Hosts) {
		return Destination{}, beyondReach(caller, LocalHost)
	}
	d.Mode = policy.Stricter(policy.Stricter(d.Mode, caller.Mode), caller.MaxMode)
	d.AllowNetwork = d.AllowNetwork && !caller.Offline
	for _, rule := range inv.Rules {
		if d.among(rule.Hosts) {
			d.Rules = append(d.Rules, rule.Rule)
		}
	}
	return d, nil
}

func beyondReach(caller Caller, host string) error {
	return reason.PolicyDenied.Errorf("the caller %s may not reach %s: list_targets shows what it may", caller.Name, host)
}

func (inv *Inventory) findRemote(caller Caller, host, user string) (Destination, error) {
	if strings.HasPrefix(host, "@") {
		return Destination{}, reason.InvalidRequest.Errorf("%q is a group: pass it in hosts, not host", host)
	}
	asked, err := targets.ParseAddress(host, user)
	if err != nil {
		return Destination{}, err
	}
	if isLocal(asked.Host) {
		return Destination{}, reason.InvalidRequest.Errorf("%s is this machine, and takes no user or port", LocalHost)
	}
	if !inv.recorded(asked.Host).among(caller.Hosts) { // first, so that it learns nothing of other hosts
		return Destination{}, beyondReach(caller, asked.Host)
	}
	if len(inv.Hosts) == 0 {
		name := host[strings.LastIndexByte(host, '@')+1:]
		return Destination{Name: name, Address: asked, Mode: inv.Mode, AllowNetwork: inv.AllowNetwork, ShellRC: inv.ShellRC}, nil
	}

	listed, ok := inv.listing(asked.Host)
	switch {
	case !ok:
		return Destination{}, reason.PolicyDenied.Errorf("%s is not among the hosts in termgate's configuration: list_targets or `termgate hosts` shows them, and the operator can add it", asked.Host)
	case asked.Port != 0 && asked.Port != listed.Port:
		return Destination{}, reason.PolicyDenied.Errorf("the port of %s is set by the operator: name the host without one", listed.Name)
	case asked.User != "" && listed.User != "" && asked.User != listed.User:
		return Destination{}, reason.PolicyDenied.Errorf("%s can be reached only as %s: leave username out", listed.Name, listed.User)
	}
	return Destination{
		Name: listed.Name,
		Address: targets.Address{
			Host: cmp.Or(listed.Address, listed.Name), Direct: listed.Address != "",
			Port: listed.Port, User: cmp.Or(listed.User, asked.User), IdentityFile: listed.IdentityFile,
		},
		Groups:       listed.Groups,
		Mode:         cmp.Or(listed.Mode, inv.Mode),
		AllowNetwork: *cmp.Or(listed.AllowNetwork, &inv.AllowNetwork),
		ShellRC:      *cmp.Or(listed.ShellRC, &inv.ShellRC),
		SudoReads:    listed.SudoReads,
		Workspace:    listed.Workspace,

		SudoPasswordCommand: listed.SudoPasswordCommand,
	}, nil
}

// listing returns the entry that has a name or else, under that name, the first
// glob that matches it.
func (inv *Inventory) listing(name string) (Host, bool) {
	for _, h := range inv.Hosts {
		if strings.EqualFold(h.Name, name) {
			return h, true
		}
	}
	for _, h := range inv.Hosts {
		if matchHost(h.Name, name) {
			h.Name = name
			return h, true
		}
	}
	return Host{}, false
}

// ListingAt returns the entry of the host, which may be a jump host, that a user
// is logging in to. It is empty if there is none.
func (inv *Inventory) ListingAt(address targets.Address, user string) Host {
	isFor := func(h Host) bool { return h.User == "" || h.User == user }
	if !address.Direct {
		if h, ok := inv.listing(address.Host); ok && h.Address == "" && isFor(h) {
			return h
		}
		return Host{}
	}
	for _, h := range inv.Hosts {
		if h.Address == address.Host && h.Port == address.Port && isFor(h) && h.PasswordCommand != "" {
			return h
		}
	}
	return Host{}
}

// Reachable lists the targets that a caller may name, this machine first.
func (inv *Inventory) Reachable(caller Caller) []Destination {
	names := []string{LocalHost}
	needAliases := len(inv.Hosts) == 0
	for _, h := range inv.Hosts {
		names = append(names, h.Name) // a glob is no valid name, and drops out below
		needAliases = needAliases || strings.ContainsAny(h.Name, "*?[")
	}
	if needAliases {
		names = append(names, inv.Aliases()...)
	}
	var list []Destination
	seen := map[string]bool{}
	for _, name := range names {
		d, err := inv.find(caller, name, "")
		if err == nil && !seen[d.Name] {
			seen[d.Name] = true
			list = append(list, d)
		}
	}
	return list
}

// Expand replaces each @group with its hosts, and names each host once.
func (inv *Inventory) Expand(caller Caller, names []string) ([]string, error) {
	if limit := inv.Limits.SessionsPerCaller; len(names) > limit {
		return nil, reason.LimitReached.Errorf("hosts has %d entries, and the limit is %d", len(names), limit)
	}
	var hosts []string
	var reachable []Destination
	seen := map[string]bool{}
	for _, name := range names {
		name = strings.TrimSpace(name)
		members := []string{name}
		switch {
		case name == "":
			return nil, reason.InvalidRequest.Errorf("hosts has an empty entry: write %s for this machine", LocalHost)
		case name[0] == '@':
			if reachable == nil {
				reachable = inv.Reachable(caller)
			}
			members = membersOf(name, reachable)
		}
		if len(members) == 0 {
			return nil, reason.InvalidRequest.Errorf("no host is in the group %.100q: list_targets or `termgate hosts` shows the hosts and their groups", name)
		}
		for _, member := range members {
			if key := strings.ToLower(member); !seen[key] {
				seen[key] = true
				hosts = append(hosts, member)
			}
		}
	}
	return hosts, nil
}

func membersOf(group string, reachable []Destination) (names []string) {
	for _, d := range reachable {
		if d.among([]string{group}) {
			names = append(names, d.Name)
		}
	}
	return names
}
