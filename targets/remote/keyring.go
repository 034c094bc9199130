package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// A keyring holds the credentials for one login.
type keyring struct {
	// signers has the configured keys first, since servers hang up after six.
	signers []ssh.Signer
	// problems says why other keys could not be offered.
	problems []string
}

// loadKeyring gathers the keys for a route. The agent's work until ctx ends.
func loadKeyring(ctx context.Context, r *route) *keyring {
	k := &keyring{}
	agentKeys, err := agentSigners(ctx, r.agentSocket)
	if err != nil {
		k.problems = append(k.problems, fmt.Sprintf("the agent does not answer (%v)", err))
	}
	var certificates []ssh.PublicKey
	for _, file := range r.certificateFiles {
		certificates = append(certificates, readPublicKey(file))
	}
	for _, file := range r.identityFiles {
		certificates = append(certificates, readPublicKey(strings.TrimSuffix(file, ".pub")+"-cert.pub"))
	}

	for _, file := range r.identityFiles {
		signers, err := identitySigners(file, agentKeys)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			k.problems = append(k.problems, err.Error())
		}
		k.add(signers, certificates)
	}
	if r.identitiesOnly {
		// A CertificateFile counts as an identity, even if only the agent has its key.
		agentKeys = slices.DeleteFunc(agentKeys, func(s ssh.Signer) bool { return len(certify(s, certificates)) == 0 })
	}
	k.add(agentKeys, certificates)
	return k
}

// add appends the signers that are new, each after its certificates.
func (k *keyring) add(signers []ssh.Signer, certificates []ssh.PublicKey) {
	for _, signer := range signers {
		for _, s := range append(certify(signer, certificates), signer) {
			if !slices.ContainsFunc(k.signers, func(old ssh.Signer) bool { return sameKey(old.PublicKey(), s.PublicKey()) }) {
				k.signers = append(k.signers, s)
			}
		}
	}
}

// refusal explains a login that the host did not accept.
func (k *keyring) refusal(r *route, cause error) error {
	advice := "check the user name and the account's authorized_keys, or load the right key with `ssh-add`"
	switch {
	case len(k.problems) > 0:
		advice = strings.Join(k.problems, "; ")
	case len(k.signers) == 0:
		advice = fmt.Sprintf("none was found in an agent or in %s; load one with `ssh-add`", strings.Join(r.identityFiles, ", "))
	case strings.Contains(strings.ToLower(cause.Error()), "too many authentication failures"):
		advice = "it hung up before all were tried; name the right one with IdentityFile"
	case !strings.Contains(cause.Error(), "unable to authenticate"):
		return fmt.Errorf("logging in to %s as %s: %w", r, r.user, cause)
	}
	return fmt.Errorf("%s accepted no key for %s (%d available): %s", r, r.user, len(k.signers), advice)
}

// certify pairs a signer with each certificate of its key.
func certify(signer ssh.Signer, certificates []ssh.PublicKey) (certified []ssh.Signer) {
	for _, key := range certificates {
		if cert, ok := key.(*ssh.Certificate); ok {
			if s, err := ssh.NewCertSigner(cert, signer); err == nil { // else it is another key's
				certified = append(certified, s)
			}
		}
	}
	return certified
}

// identitySigners returns the signers for an IdentityFile. A file that is
// locked, or holds only a public key, stands for that key among those held by
// the agent.
func identitySigners(file string, agentKeys []ssh.Signer) ([]ssh.Signer, error) {
	var (
		own    ssh.Signer
		public ssh.PublicKey
		locked *ssh.PassphraseMissingError
	)
	text, err := readText(file)
	if err == nil {
		own, err = ssh.ParsePrivateKey([]byte(text))
	}
	switch {
	case err == nil:
		public = own.PublicKey()
	case errors.As(err, &locked):
		public = locked.PublicKey
		err = fmt.Errorf("%[1]s is locked with a passphrase; a person can unlock it with `ssh-add %[1]s`, and termgate needs that agent's SSH_AUTH_SOCK", file)
	default:
		public = readPublicKey(file)
		err = fmt.Errorf("%s gives no private key (%w); load the key into the agent with `ssh-add`", file, err)
	}
	if public == nil {
		public = readPublicKey(file + ".pub")
	}

	var signers []ssh.Signer
	if own != nil {
		signers = append(signers, own)
	}
	for _, s := range agentKeys {
		// The agent's keys are opaque until they are parsed.
		if key, err := ssh.ParsePublicKey(s.PublicKey().Marshal()); err == nil && public != nil && sameKey(plainKey(key), plainKey(public)) {
			signers = append(signers, s)
		}
	}
	if len(signers) == 0 {
		return nil, err
	}
	return signers, nil
}

// readPublicKey returns the key or certificate in a file, or nil.
func readPublicKey(file string) ssh.PublicKey {
	text, _ := readText(file) // such files are optional
	key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(text))
	return key
}

// agentSigners returns the keys of the agent, if there is one. They can sign
// until ctx ends.
func agentSigners(ctx context.Context, socket string) ([]ssh.Signer, error) {
	if socket == "" {
		return nil, nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return agent.NewClient(conn).Signers()
}
