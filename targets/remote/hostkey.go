package remote

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// trustedKeys is what known_hosts says about one host.
type trustedKeys struct {
	route *route
	// accepted holds the host's keys and authorities.
	accepted []entry
	// fromDefaultPort means that those were recorded for the host's default port.
	// ssh accepts them on any port, but another key there is new, not changed.
	fromDefaultPort bool
	revoked         []entry
	// skipped names the first malformed line, which may have been meant for the host.
	skipped string
}

// keyName is the name under which known_hosts records the host.
func (r *route) keyName() string {
	return strings.ToLower(cmp.Or(r.hostKeyAlias, knownhosts.Normalize(r.endpoint())))
}

// principal is the name that the host's certificate must bear.
func (r *route) principal() string { return strings.ToLower(cmp.Or(r.hostKeyAlias, r.host)) }

func (k *knownHosts) trustedFor(r *route) (*trustedKeys, error) {
	t := &trustedKeys{route: r}
	name, portless := r.keyName(), r.principal()
	var onDefaultPort []entry
	for _, file := range r.knownHostsFiles {
		f, err := k.read(file)
		if err != nil {
			return nil, err
		}
		if len(f.badLines) > 0 && t.skipped == "" {
			t.skipped = fmt.Sprintf("%s:%d", file, f.badLines[0])
		}
		for _, e := range f.entries {
			switch {
			case e.marker == markerRevoked:
				t.revoked = append(t.revoked, e)
			case e.matches(name):
				t.accepted = append(t.accepted, e)
			case portless != name && e.matches(portless):
				onDefaultPort = append(onDefaultPort, e)
			}
		}
	}
	if len(t.keys()) == 0 {
		t.accepted, t.fromDefaultPort = append(t.accepted, onDefaultPort...), true
	}
	return t, nil
}

// keys returns the accepted entries that are not authorities.
func (t *trustedKeys) keys() []entry {
	return slices.DeleteFunc(slices.Clone(t.accepted), func(e entry) bool { return e.marker != "" })
}

// algorithms asks first for the kinds of key that can be checked. Without that,
// a server may show another of its keys, which would look like a change. The
// rest follow, so that a real change is reported as one.
func (t *trustedKeys) algorithms() []string {
	var checkable, others []string
	for _, algorithm := range t.route.algorithms.hostKeys {
		fits := func(e entry) bool {
			if e.marker == markerAuthority {
				return isCertificateAlgorithm(algorithm)
			}
			return e.key.Type() == keyTypeOf(algorithm)
		}
		if slices.ContainsFunc(t.accepted, fits) {
			checkable = append(checkable, algorithm)
		} else {
			others = append(others, algorithm)
		}
	}
	return append(checkable, others...)
}

// verify checks the key that the host has shown.
func (t *trustedKeys) verify(ctx context.Context, shown ssh.PublicKey) error {
	if err := t.checkRevoked(ctx, shown); err != nil {
		return err
	}
	key := plainKey(shown)
	if t.accepts("", key) {
		return nil
	}
	if cert, ok := shown.(*ssh.Certificate); ok && t.accepts(markerAuthority, cert.SignatureKey) {
		return t.checkCertificate(cert)
	}
	if len(t.keys()) == 0 || t.fromDefaultPort {
		return unknownHostError{t}
	}
	return changedKeyError{t.route, key, t.keys()[0]}
}

func (t *trustedKeys) accepts(marker string, key ssh.PublicKey) bool {
	return slices.ContainsFunc(t.accepted, func(e entry) bool { return e.marker == marker && sameKey(e.key, key) })
}

func (t *trustedKeys) checkCertificate(cert *ssh.Certificate) error {
	if cert.CertType != ssh.HostCert {
		return fmt.Errorf("%s shows a user's certificate as its host key; have it signed again with `ssh-keygen -h`", t.route)
	}
	if len(cert.ValidPrincipals) == 0 {
		return fmt.Errorf("the host certificate of %s names no principal, which termgate does not accept; have it signed again with `ssh-keygen -n`", t.route)
	}
	principal := t.route.principal()
	if i := slices.IndexFunc(cert.ValidPrincipals, func(p string) bool { return matchWildcards(p, principal) }); i >= 0 {
		principal = cert.ValidPrincipals[i]
	}
	if err := new(ssh.CertChecker).CheckCert(principal, cert); err != nil {
		return fmt.Errorf("the host certificate of %s is not valid (%w); have it signed again", t.route, err)
	}
	return nil
}

type unknownHostError struct{ *trustedKeys }

func (e unknownHostError) Error() string {
	place := e.route.knownHostsFiles[0]
	if e.skipped != "" {
		place += " (" + e.skipped + " is malformed, and was skipped)"
	}
	if ignored := e.route.ignored.hostKey; len(ignored) > 0 {
		place += " (" + strings.Join(ignored, "; ") + ")"
	}
	return fmt.Sprintf("%s has no host key in %s", e.route, place)
}

type changedKeyError struct {
	route *route
	shown ssh.PublicKey
	known entry
}

func (e changedKeyError) Error() string {
	ignored := strings.Join(append([]string{""}, e.route.ignored.hostKey...), "; ")
	return fmt.Sprintf("the host key of %s has changed: it shows %s, not the key in %s:%d%s. Someone may be intercepting the connection. "+
		"If the host was reinstalled, a person can run `ssh-keygen -R '%s' -f '%s'`",
		e.route, ssh.FingerprintSHA256(e.shown), e.known.file, e.known.line, ignored, e.route.keyName(), e.known.file)
}

// plainKey returns the key that a certificate is about, and any other key as it is.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if cert, ok := key.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
