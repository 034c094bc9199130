package remote

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"termgate/targets"
)

// A HostKey is what [Dialer.Scan] has seen of a host.
type HostKey struct {
	// Host is the host that showed the keys.
	Host string
	// Jump means that Host is not the host that was asked for, but an unknown
	// jump host on the way. Once it is trusted, the next scan gets further.
	Jump bool
	// Name and File say how and where known_hosts records it.
	Name, File string
	// Keys has one key of each type, Ed25519 first.
	Keys []Key
	// Known means that connections accept the host already.
	Known bool
	// Changed means that known_hosts has other keys for the host.
	Changed bool

	asked targets.Address
	route *route
}

// A Key is one public key of a host.
type Key struct {
	Type        string
	Fingerprint string // as `ssh-keygen -l` prints it

	public ssh.PublicKey
}

// advise adds the way out to an error in reaching destination.
func (d *Dialer) advise(err error, destination targets.Address) error {
	if err == nil || destination.Direct || errors.As(err, new(changedKeyError)) {
		return d.adviseTrust(err, destination)
	}
	aliases := d.Aliases()
	i := slices.IndexFunc(aliases, func(alias string) bool { return strings.EqualFold(alias, destination.Host) })
	if i < 0 || slices.Contains(aliases, destination.Host) {
		return d.adviseTrust(err, destination)
	}
	advice := fmt.Sprintf("the ssh config lists %s, not %s, and letter case counts there: write %[1]s", aliases[i], destination.Host)
	if errors.As(err, new(unknownHostError)) {
		return errors.New(advice)
	}
	return fmt.Errorf("%w; %s", err, advice)
}

// adviseTrust adds the way out to an error about a host key. It names the
// destination even if the key is a jump host's, whose name may mean another
// host, or another way to it, when it stands alone.
func (d *Dialer) adviseTrust(err error, destination targets.Address) error {
	var transition string
	switch {
	case errors.As(err, new(unknownHostError)):
		transition = "; if the name is right, a person can check and add the key with"
	case errors.As(err, new(changedKeyError)):
		transition = " and then"
	default:
		return err
	}
	name := d.options.NameOf(destination)
	if strings.ContainsAny(name, `[\`) { // all that a valid name can hold of a shell's syntax
		name = "'" + name + "'"
	}
	return fmt.Errorf("%w%s `termgate hosts trust %s`", err, transition, name)
}

var errScanned = errors.New("the host key has been seen")

// Scan fetches a host's keys. Each handshake ends before authentication, so no
// credential is offered to the host. Its jump hosts are logged in to as usual.
func (d *Dialer) Scan(ctx context.Context, a targets.Address) (*HostKey, error) {
	r, err := d.resolver.resolve(ctx, a)
	if err != nil {
		return nil, err
	}
	for hop := r; ; {
		h, err := d.scan(ctx, hop)
		if unknown, ok := errors.AsType[unknownHostError](err); ok {
			hop = unknown.route // always nearer than the last
			continue
		}
		if err != nil {
			return nil, d.advise(err, a)
		}
		h.asked, h.Jump = a, hop != r
		return h, nil
	}
}

func (d *Dialer) scan(ctx context.Context, r *route) (*HostKey, error) {
	trusted, err := d.knownHosts.trustedFor(r)
	if err != nil {
		return nil, err
	}
	_, release := d.acquireJumpHost(r.jump) // one login there serves all the handshakes
	defer release()

	h := &HostKey{Host: r.name, Name: r.keyName(), File: r.knownHostsFiles[0], route: r}
	// The first handshake is that of a real connection. Each later one leaves
	// out what has been seen, until the host has nothing more to show.
	for algorithms := trusted.algorithms(); len(algorithms) > 0; {
		seen := make(chan ssh.PublicKey, 1)
		_, err := d.negotiate(ctx, r, algorithms, func(_ context.Context, key ssh.PublicKey) error {
			seen <- key
			return errScanned
		})
		var exhausted *ssh.AlgorithmNegotiationError
		if len(h.Keys) > 0 && errors.As(err, &exhausted) {
			break
		}
		if !errors.Is(err, errScanned) {
			return nil, err
		}
		shown := <-seen
		if len(h.Keys) == 0 {
			verdict := trusted.verify(ctx, shown)
			h.Known, h.Changed = verdict == nil, errors.As(verdict, new(changedKeyError))
		}
		key := plainKey(shown)
		h.Keys = append(h.Keys, Key{Type: key.Type(), Fingerprint: ssh.FingerprintSHA256(key), public: key})
		algorithms = slices.DeleteFunc(algorithms, func(name string) bool {
			return isCertificateAlgorithm(name) || keyTypeOf(name) == key.Type()
		})
	}
	if i := slices.IndexFunc(h.Keys, func(k Key) bool { return k.Type == ssh.KeyAlgoED25519 }); i > 0 {
		h.Keys[0], h.Keys[i] = h.Keys[i], h.Keys[0]
	}
	return h, nil
}

// Trust adds one key of a scanned host to known_hosts: the key with the given
// fingerprint or, if that is empty, the first. A person checks one fingerprint,
// which says nothing of the other keys. A changed or revoked key is refused.
func (d *Dialer) Trust(ctx context.Context, h *HostKey, fingerprint string) error {
	i := slices.IndexFunc(h.Keys, func(k Key) bool { return fingerprint == "" || bareDigest(k.Fingerprint) == bareDigest(fingerprint) })
	if i < 0 {
		return fmt.Errorf("no key of %s has the fingerprint %.80q, so nothing was added; "+
			"compare with `ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub` on the host", h.Host, fingerprint)
	}
	key := h.Keys[i].public
	trusted, err := d.knownHosts.trustedFor(h.route)
	if err != nil || h.Known {
		return err
	}
	if err := trusted.verify(ctx, key); !errors.As(err, new(unknownHostError)) {
		return d.adviseTrust(err, h.asked)
	}
	name := h.Name
	if h.route.hashKnownHosts {
		name = knownhosts.HashHostname(name)
	}
	if err := appendLine(h.File, name+" "+string(ssh.MarshalAuthorizedKey(key))); err != nil {
		return fmt.Errorf("adding the key of %s: %w", h.Host, err)
	}
	return nil
}

func bareDigest(fingerprint string) string {
	const prefix = "SHA256:"
	fingerprint = strings.TrimSpace(fingerprint)
	if strings.HasPrefix(strings.ToUpper(fingerprint), prefix) {
		fingerprint = fingerprint[len(prefix):]
	}
	return strings.TrimRight(fingerprint, "=")
}

// appendLine adds a line in one write, so that it cannot mix with one from ssh.
func appendLine(file, line string) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	old, err := os.ReadFile(file)
	if len(old) > 0 && old[len(old)-1] != '\n' {
		line = "\n" + line
	}
	if err == nil {
		_, err = f.WriteString(line)
	}
	return errors.Join(err, f.Close())
}
