package targets

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
)

// maxName is the longest host or user name, which is the limit of DNS.
const maxName = 253

// ParseAddress reads a host given as [user@]name[:port]. An IPv6 address needs
// brackets only if a port follows. The username may be empty, or must agree
// with a user in host.
func ParseAddress(host, username string) (Address, error) {
	a := Address{Host: strings.TrimPrefix(strings.TrimSpace(host), "ssh://"), User: strings.TrimSpace(username)}
	if at := strings.LastIndexByte(a.Host, '@'); at >= 0 {
		user := a.Host[:at]
		if err := validateUser(user); err != nil {
			return Address{}, err
		}
		if cmp.Or(a.User, user) != user {
			return Address{}, fmt.Errorf("the host names the user %q but username is %.64q; give only one", user, a.User)
		}
		a.User, a.Host = user, a.Host[at+1:]
	}
	if colon := strings.LastIndexByte(a.Host, ':'); strings.Count(a.Host, ":") == 1 || strings.Contains(a.Host, "]:") {
		port, err := strconv.ParseUint(a.Host[colon+1:], 10, 16)
		if err != nil || port == 0 {
			return Address{}, fmt.Errorf("the port in %.64q is not a number from 1 to 65535", a.Host)
		}
		a.Host, a.Port = a.Host[:colon], int(port)
	}
	if strings.HasPrefix(a.Host, "[") && strings.HasSuffix(a.Host, "]") {
		a.Host = a.Host[1 : len(a.Host)-1]
	}
	if err := a.Validate(); err != nil {
		return Address{}, err
	}
	return a, nil
}

// Validate checks that the names are only names. They become arguments of ssh,
// and the ssh config can paste them into shell commands.
func (a Address) Validate() error {
	if !isName(a.Host, "._-+") && !isIPv6(a.Host) {
		return fmt.Errorf("%.64q is not a host name; give an ssh config alias, a name or an IP address, as [user@]name[:port]", a.Host)
	}
	if a.Port < 0 || a.Port > 65535 {
		return fmt.Errorf("the port %d is not a number from 1 to 65535", a.Port)
	}
	if a.User == "" {
		return nil
	}
	return validateUser(a.User)
}

// String returns the address in the form that [ParseAddress] reads.
func (a Address) String() string {
	s := a.Host
	if a.Port != 0 {
		if strings.Contains(s, ":") {
			s = "[" + s + "]"
		}
		s += ":" + strconv.Itoa(a.Port)
	}
	if a.User != "" {
		s = a.User + "@" + s
	}
	return s
}

func validateUser(user string) error {
	if strings.Contains(user, ":") {
		// What follows the colon may be a password, so it is not repeated.
		return errors.New("a user name cannot hold a colon, and passwords are not accepted; log in with a key")
	}
	// Directory services name users as name@domain or DOMAIN\name.
	if !isName(user, `._-+@\`) || strings.HasSuffix(user, `\`) {
		return fmt.Errorf("%.64q is not a user name; use letters, digits and . _ - + @, and begin with no hyphen", user)
	}
	return nil
}

func isName(s, punctuation string) bool {
	return s != "" && len(s) <= maxName && s[0] != '-' && !strings.ContainsFunc(s, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(punctuation, r)
	})
}

func isIPv6(s string) bool {
	ip, err := netip.ParseAddr(s)
	return err == nil && (ip.Zone() == "" || isName(ip.Zone(), "._-"))
}
