package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// A keyring holds the keys for one login, in the order in which they are
// offered. The order matters, since servers hang up after six.
type keyring struct {
	signers []ssh.AlgorithmSigner
	// problems says why other keys could not be used.
	problems []string
}

// An identity is a key file, with the ways to sign for it.
type identity struct {
	signers     []ssh.Signer // the file's own first, then the agent's
	certificate ssh.PublicKey
}

// loadKeyring gathers a route's keys in ssh's order, after the one that
// termgate's configuration names. The agent's work until ctx ends.
func loadKeyring(ctx context.Context, r *route, binding *sessionBinding) *keyring {
	k := &keyring{}
	agentKeys, err := agentSigners(ctx, r.agentSocket, binding)
	if err != nil {
		k.problems = append(k.problems, fmt.Sprintf("the agent does not answer (%v)", err))
	}
	var identities []identity
	var fileKeys []ssh.Signer
	for _, file := range r.identityFiles {
		signers, err := identitySigners(file, agentKeys)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			k.problems = append(k.problems, err.Error())
		}
		identities = append(identities, identity{signers, readPublicKey(strings.TrimSuffix(file, ".pub") + "-cert.pub")})
		fileKeys = append(fileKeys, signers...)
	}

	if r.address.IdentityFile != "" {
		k.add(certify(identities[0].certificate, identities[0].signers)...)
		k.add(identities[0].signers...)
	}
	for _, file := range r.certificateFiles {
		k.add(certify(readPublicKey(file), slices.Concat(fileKeys, agentKeys))...)
	}
	for _, key := range agentKeys {
		// This takes the file's own signer if there is one, which needs no confirmation.
		if i := indexOfKey(fileKeys, key.PublicKey()); i >= 0 {
			k.add(fileKeys[i])
		}
	}
	if !r.identitiesOnly {
		k.add(agentKeys...)
	}
	for _, id := range identities {
		k.add(id.signers...)
		k.add(certify(id.certificate, id.signers)...)
	}
	k.keepAccepted(r.algorithms.userKeys)
	return k
}

// add appends the signers whose keys are new.
func (k *keyring) add(signers ...ssh.Signer) {
	for _, signer := range signers {
		// All of x/crypto's signers, the agent's too, can be told an algorithm.
		s, ok := signer.(ssh.AlgorithmSigner)
		if ok && indexOfKey(k.signers, s.PublicKey()) < 0 {
			k.signers = append(k.signers, s)
		}
	}
}

// keepAccepted drops the kinds of key that PubkeyAcceptedAlgorithms leaves out.
func (k *keyring) keepAccepted(algorithms []string) {
	if len(algorithms) == 0 {
		return
	}
	count := len(k.signers)
	k.signers = slices.DeleteFunc(k.signers, func(s ssh.AlgorithmSigner) bool {
		return !slices.ContainsFunc(algorithms, func(name string) bool { return keyTypeOf(name) == s.PublicKey().Type() })
	})
	if dropped := count - len(k.signers); dropped > 0 {
		k.problems = append(k.problems, fmt.Sprintf("PubkeyAcceptedAlgorithms in the ssh config leaves out %d", dropped))
	}
}

// advice says what to do about keys of which the host accepted none.
func (k *keyring) advice(r *route) string {
	switch {
	case len(k.problems) > 0:
		return strings.Join(distinctInOrder(k.problems), "; ")
	case len(k.signers) == 0 && r.agentSocket == "":
		return fmt.Sprintf("none was found in %s, and termgate has no SSH_AUTH_SOCK; `termgate setup` shows how a client passes it on", strings.Join(r.identityFiles, ", "))
	case len(k.signers) == 0:
		return fmt.Sprintf("none was found in the agent or in %s; load one with `ssh-add`", strings.Join(r.identityFiles, ", "))
	}
	return "check the user name and the account's authorized_keys, or load the right key with `ssh-add`"
}

func indexOfKey[S ssh.Signer](signers []S, key ssh.PublicKey) int {
	return slices.IndexFunc(signers, func(s S) bool { return sameKey(s.PublicKey(), key) })
}

// certify pairs a certificate with the signers of its key.
func certify(certificate ssh.PublicKey, signers []ssh.Signer) (certified []ssh.Signer) {
	cert, ok := certificate.(*ssh.Certificate)
	if !ok {
		return nil
	}
	for _, signer := range signers {
		if s, err := ssh.NewCertSigner(cert, signer); err == nil { // else it is another key's
			certified = append(certified, s)
		} else if sameKey(signer.PublicKey(), cert) { // the agent holds the certificate itself
			certified = append(certified, signer)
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
	for line := range strings.Lines(text) {
		if key := parseKey(strings.Fields(line)); key != nil {
			return key
		}
	}
	return nil
}
