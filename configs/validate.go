package configs

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"unicode"
)

const localHost = "local"

// validate checks what no single value shows. A mistake here would otherwise fail
// in silence, as a deny rule does that names a host which is not there.
func (c *Config) validate() error {
	for _, name := range c.PassEnv {
		if SecretVariable(name) {
			return fmt.Errorf("pass_env: %s is termgate's own secret, which no command may have; remove it", name)
		}
		if !isName(name, "") {
			return fmt.Errorf("pass_env: %q is not the name of a variable", name)
		}
	}
	known := inventory{names: map[string]bool{localHost: true}}
	hosts := map[string]bool{}
	for i, host := range c.Hosts {
		if err := host.validate(); err != nil {
			return fmt.Errorf("hosts[%d].%w", i, err)
		}
		if !addUnique(hosts, host.Name) {
			return fmt.Errorf("hosts[%d].name: %q is listed twice", i, host.Name)
		}
		known.add(host)
	}
	for i, rule := range c.Rules {
		if err := rule.validate(known); err != nil {
			return fmt.Errorf("rules[%d].%w", i, err)
		}
	}
	for i, hook := range c.Notify {
		if err := hook.validate(); err != nil {
			return fmt.Errorf("notify[%d].%w", i, err)
		}
	}
	return c.validatePeople(known)
}

// addUnique reports whether name is new to taken, in any letter case, and adds it.
func addUnique(taken map[string]bool, name string) bool {
	name = strings.ToLower(name)
	fresh := !taken[name]
	taken[name] = true
	return fresh
}

func (h Host) validate() error {
	_, ipErr := netip.ParseAddr(strings.Trim(h.Address, "[]"))
	switch {
	case h.Name == "":
		return errors.New("name: missing")
	case strings.EqualFold(h.Name, localHost):
		return fmt.Errorf("name: %q means this machine; choose another", h.Name)
	case !isName(h.Name, ".-+*?"):
		return fmt.Errorf("name: %q may hold only letters, digits and ._-*?; a user and a port have keys of their own", h.Name)
	case h.Address != "" && isGlob(h.Name):
		return fmt.Errorf("name: %q is a glob of ssh config aliases, so it cannot have an address", h.Name)
	case h.Address != "" && ipErr != nil && !isName(h.Address, ".-"):
		return fmt.Errorf("address: %q is not a host name or an IP address; a user and a port have keys of their own", h.Address)
	case h.User != "" && !isName(h.User, `.-+@\`):
		return fmt.Errorf("user: %q is not a user name", h.User)
	case h.Workspace != "" && !path.IsAbs(h.Workspace) && !strings.HasPrefix(h.Workspace+"/", "~/"):
		return fmt.Errorf("workspace: %q must start with / or ~/", h.Workspace)
	}
	for _, group := range h.Groups {
		if !isName(group, ".-") {
			return fmt.Errorf("groups: %q may hold only letters, digits and ._-; the @ is written where a group is used", group)
		}
	}
	return nil
}

func (r Rule) validate(known inventory) error {
	switch {
	case r.Action == "":
		return errors.New("action: missing; use allow, ask or deny")
	case r.Command == "":
		return errors.New("command: missing")
	}
	return known.check(r.Hosts)
}

// An inventory holds what rules and clients can refer to, in lower case.
type inventory struct {
	names  map[string]bool // of hosts, and of groups with their @
	globs  []string
	closed bool // hosts are listed, so there are no others
}

func (v *inventory) add(host Host) {
	v.closed = true
	name := strings.ToLower(host.Name)
	v.names[name] = true
	if isGlob(name) {
		v.globs = append(v.globs, name)
	}
	for _, group := range host.Groups {
		v.names["@"+strings.ToLower(group)] = true
	}
}

func (v *inventory) check(references []string) error {
	if references != nil && len(references) == 0 {
		return errors.New("hosts: empty, which could mean none or all; name some, or remove the key to mean all")
	}
	for _, name := range references {
		if _, err := path.Match(name, ""); err != nil || name == "" {
			return fmt.Errorf("hosts: %q is not a name, a glob or an @group", name)
		}
		switch {
		case v.names[strings.ToLower(name)]:
		case strings.HasPrefix(name, "@"):
			return fmt.Errorf("hosts: no listed host is in the group %s", name)
		case v.closed && !v.matches(strings.ToLower(name)):
			return fmt.Errorf("hosts: %q is not local and matches no listed host", name)
		}
	}
	return nil
}

func (v *inventory) matches(name string) bool {
	if !isGlob(name) {
		return slices.ContainsFunc(v.globs, func(glob string) bool { return match(glob, name) })
	}
	for listed := range v.names {
		if match(name, listed) {
			return true
		}
	}
	return len(v.globs) > 0 // two globs may share aliases that only ssh config knows
}

func match(glob, name string) bool {
	matched, _ := path.Match(glob, name) // both sides have been checked
	return matched
}

func isGlob(name string) bool { return strings.ContainsAny(name, "*?[") }

// isName reports whether name holds only letters, digits, _ and the characters
// of extra, and could not be taken for an option.
func isName(name, extra string) bool {
	return name != "" && name[0] != '-' && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && !strings.ContainsRune(extra, r)
	})
}
