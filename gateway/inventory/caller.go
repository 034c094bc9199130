package inventory

import (
	"slices"
	"strings"

	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/targets"
)

// A Caller is who is asking. Sessions, plans and receipts belong to its Name.
type Caller struct {
	Name string
	// Entry identifies the [Member] that it signed in as. What that may do can
	// change under a stream or a plan; see [Inventory.Current].
	Entry string
	// Person is who stands behind it, if that is known: the operator, or a client's owner.
	Person string

	// Operator may see, decide and stop what belongs to any caller on its hosts.
	Operator bool
	// Viewer narrows an operator to seeing.
	Viewer bool
	// Hosts are the names, globs and @groups that it may reach; none means all.
	Hosts []string
	// Mode, if set, narrows the mode of every target.
	Mode policy.Mode
	// Elicitation means that a yes from its client's own prompt is an approval.
	Elicitation bool

	// MaxMode and Offline narrow the mode and turn the network off for one task,
	// as a recipe does.
	MaxMode policy.Mode
	Offline bool
}

// ConsoleSuffix ends the name of a person who has signed on to the console. Their
// agent is named by their e-mail address alone, and must share no session with them.
const ConsoleSuffix = "/console"

// A Member is a listed operator or client: one caller with a token, or everyone
// in a group of the sign-on provider.
type Member struct {
	Caller
	TokenSHA256 string // in lower-case hexadecimal
	Group       string
}

// Current returns a caller with the rights that it has in this inventory, and
// reports whether it is still listed.
func (inv *Inventory) Current(c Caller) (Caller, bool) {
	if c.Entry == "" {
		return c, true
	}
	i := slices.IndexFunc(inv.Members, func(m Member) bool { return m.Entry == c.Entry })
	if i < 0 {
		return c, false
	}
	now := inv.Members[i].Caller
	now.Name, now.MaxMode, now.Offline = c.Name, c.MaxMode, c.Offline
	if inv.Members[i].Group != "" {
		now.Person = c.Person
	}
	return now, true
}

// Admit returns the caller that someone who has signed on is, as an operator or as
// a client: that of the first such member whose group they are in.
func (inv *Inventory) Admit(name, person string, groups []string, operator bool) (Caller, bool) {
	i := slices.IndexFunc(inv.Members, func(m Member) bool {
		return m.Operator == operator && m.Group != "" && slices.Contains(groups, m.Group)
	})
	if i < 0 {
		return Caller{}, false
	}
	caller := inv.Members[i].Caller
	caller.Name, caller.Person = name, person
	if operator {
		caller.Name += ConsoleSuffix
	}
	return caller, true
}

// MayAct refuses a viewer, and a caller that is no longer listed.
func (inv *Inventory) MayAct(c Caller) error {
	switch now, listed := inv.Current(c); {
	case !listed:
		return reason.PolicyDenied.Errorf("%s is no longer listed in termgate's configuration", c.Name)
	case now.Viewer:
		return reason.PolicyDenied.Errorf("%s is a viewer, who can run, approve and stop nothing", c.Name)
	}
	return nil
}

// ListsOperators reports whether any member is an operator.
func (inv *Inventory) ListsOperators() bool {
	return slices.ContainsFunc(inv.Members, func(m Member) bool { return m.Operator })
}

// Sees reports whether c may see what the caller named owner has on the hosts.
func (inv *Inventory) Sees(c Caller, owner string, hosts ...string) bool {
	return c.Name == owner || inv.Oversees(c, hosts...)
}

// Oversees reports whether c is an operator, or a viewer, of all the hosts.
func (inv *Inventory) Oversees(c Caller, hosts ...string) bool {
	if !c.Operator {
		return false
	}
	c, listed := inv.Current(c)
	beyond := func(host string) bool { return !inv.recorded(host).among(c.Hosts) }
	return listed && (len(c.Hosts) == 0 || !slices.ContainsFunc(hosts, beyond))
}

// NeedsPeer reports whether any of the hosts has peer_approval.
func (inv *Inventory) NeedsPeer(hosts ...string) bool {
	return slices.ContainsFunc(hosts, func(host string) bool {
		listed, _ := inv.listing(host)
		return listed.PeerApproval && !isLocal(host)
	})
}

// recorded returns enough of the host that a record names to match it with a list.
// The record may be of a host that is no longer listed, or never was.
func (inv *Inventory) recorded(host string) Destination {
	if address, err := targets.ParseAddress(host, ""); err == nil {
		host = address.Host
	}
	if strings.EqualFold(host, LocalHost) {
		return Destination{Name: LocalHost}
	}
	listed, _ := inv.listing(host)
	return Destination{Name: host, Groups: listed.Groups}
}
