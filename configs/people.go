package configs

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// Viewer is the role of an operator who runs, approves and stops nothing.
const Viewer Role = "viewer"

// builtinCallers own the sessions and receipts of stdio and of the two tokens.
var builtinCallers = []string{"local", "agent", "operator"}

// Person returns what an operator's name, or a client's owner, counts as: the
// e-mail address where that is known.
func (c *Config) Person(name string) string {
	if o, listed := c.operator(name); listed {
		name = cmp.Or(o.Email, o.Name)
	}
	return strings.ToLower(name)
}

func (c *Config) operator(name string) (Operator, bool) {
	i := slices.IndexFunc(c.Operators, func(o Operator) bool { return strings.EqualFold(o.Name, name) })
	if i < 0 {
		return Operator{}, false
	}
	return c.Operators[i], true
}

// A roster checks the entries of both lists against each other.
type roster struct {
	known   inventory
	signOn  bool
	names   map[string]bool
	holders map[Digest]string // of each token
}

func (c *Config) validatePeople(known inventory) error {
	if err := c.OIDC.validate(); err != nil {
		return fmt.Errorf("oidc.%w", err)
	}
	r := roster{known, c.OIDC.Issuer != "", map[string]bool{}, map[Digest]string{}}
	for i, o := range c.Operators {
		if err := cmp.Or(r.add(o.Name, o.TokenSHA256, o.Group, o.Hosts), c.checkEmail(o)); err != nil {
			return fmt.Errorf("operators[%d].%w", i, err)
		}
	}
	for i, client := range c.Clients {
		if err := cmp.Or(r.add(client.Name, client.TokenSHA256, client.Group, client.Hosts), c.checkOwner(client)); err != nil {
			return fmt.Errorf("clients[%d].%w", i, err)
		}
	}
	for i, host := range c.Hosts {
		if err := c.checkPeers(host); err != nil {
			return fmt.Errorf("hosts[%d].peer_approval: %w", i, err)
		}
	}
	return nil
}

func (r roster) add(name string, token Digest, group string, hosts []string) error {
	switch {
	case name == "":
		return errors.New("name: missing")
	case !isName(name, ".-@"):
		return fmt.Errorf("name: %q may hold only letters, digits and ._-@", name)
	case slices.Contains(builtinCallers, strings.ToLower(name)):
		return fmt.Errorf("name: %q is a built-in caller, whose sessions and receipts this one would share; choose another", name)
	case r.signOn && isEmail(name):
		return fmt.Errorf("name: %q could be the address of someone who signs on, whose sessions and receipts this one would share; choose one without @", name)
	case !addUnique(r.names, name):
		return fmt.Errorf("name: %q is listed twice", name)
	case token == "" && group == "":
		return errors.New("token_sha256: missing; `termgate token --json` makes a token with its hash")
	case token != "" && group != "":
		return fmt.Errorf("group: %q stands in place of token_sha256; remove one of them", group)
	case group != "" && !r.signOn:
		return fmt.Errorf("group: %q is a group of a sign-on provider, and oidc names none", group)
	case token != "" && r.holders[token] != "":
		return fmt.Errorf("token_sha256: %s and %s have the same token; give each its own", r.holders[token], name)
	}
	r.holders[token] = name
	return r.known.check(hosts)
}

func isEmail(text string) bool { return strings.Contains(text, "@") }

func (c *Config) checkEmail(o Operator) error {
	peers := slices.ContainsFunc(c.Hosts, func(h Host) bool { return h.PeerApproval })
	switch {
	case o.Email != "" && o.Group != "":
		return errors.New("email: each person in a group has their own; remove it")
	case o.Email != "" && (!isEmail(o.Email) || strings.ContainsAny(o.Email, " <>,")):
		return fmt.Errorf("email: %q is not an address such as alice@example.com", o.Email)
	case o.Email == "" && o.Group == "" && c.OIDC.Issuer != "" && peers:
		return fmt.Errorf("email: missing; with oidc and peer_approval, %s needs the address that they sign on with, to count as one person", o.Name)
	}
	return nil
}

func (c *Config) checkOwner(client Client) error {
	owner, listed := c.operator(client.Owner)
	switch {
	case client.Owner == "":
	case client.Group != "":
		return errors.New("owner: each person in a group owns their own agent; remove it")
	case listed && owner.Group != "":
		return fmt.Errorf("owner: %q is a group; name one person, by their e-mail address", client.Owner)
	case !listed && (c.OIDC.Issuer == "" || !isEmail(client.Owner)):
		return fmt.Errorf("owner: %q is not among the operators", client.Owner)
	}
	return nil
}

// checkPeers refuses a peer_approval that no one could give.
func (c *Config) checkPeers(host Host) error {
	if !host.PeerApproval {
		return nil
	}
	approvers := map[string]bool{}
	for _, o := range c.Operators {
		switch {
		case o.Role == Viewer || !host.among(o.Hosts):
		case o.Group != "":
			return nil
		default:
			approvers[c.Person(o.Name)] = true
		}
	}
	askers := slices.DeleteFunc(slices.Clone(c.Clients), func(client Client) bool { return !host.among(client.Hosts) })
	hasPeer := func(client Client) bool { return len(approvers) > 1 || !approvers[c.Person(client.Owner)] }
	switch {
	case len(approvers) == 0:
		return fmt.Errorf("no one could approve on %s; list under operators someone who is no viewer, and whose hosts take it in", host.Name)
	case len(askers) > 0 && !slices.ContainsFunc(askers, hasPeer):
		return fmt.Errorf("no one could approve on %s, whose only operator, %s, owns every client there; list a second", host.Name, askers[0].Owner)
	}
	return nil
}

// among reports whether a list of names, globs and @groups may take in h.
func (h Host) among(list []string) bool {
	only := inventory{names: map[string]bool{}}
	only.add(h)
	return list == nil || slices.ContainsFunc(list, func(name string) bool { return only.check([]string{name}) == nil })
}

func (o OIDC) validate() error {
	switch {
	case o.Issuer+o.ClientID+o.Audience == "":
		return nil
	case o.Issuer == "":
		return errors.New("issuer: missing")
	case !isSafeURL(o.Issuer):
		return fmt.Errorf("issuer: %q is not an https address; http will do only on loopback", o.Issuer)
	case o.ClientID == "":
		return errors.New("client_id: missing; it is the console's, at the provider")
	case o.Audience == "":
		return errors.New("audience: missing; it is the aud of the access tokens that agents bring")
	case o.Audience == o.ClientID:
		return errors.New("audience: must differ from client_id, or an ID token would pass for an access token")
	}
	return nil
}

// isSafeURL reports whether what is sent to an address is kept from the network's eyes.
func isSafeURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname()) // a name gives the zero address, which is no loopback
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost"))
}
