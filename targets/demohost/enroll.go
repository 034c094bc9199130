package demohost

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Enroll lets the client with the given home log in, under any user name. It
// authorizes .ssh/id_ed25519, which it makes if there is none, and adds the
// host to .ssh/known_hosts.
func (h *Host) Enroll(clientHome string) error {
	dir := filepath.Join(clientHome, ".ssh")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	key, err := loadOrMakeKey(filepath.Join(dir, "id_ed25519"))
	if err != nil {
		return fmt.Errorf("enrolling the key in %s: %w", dir, err)
	}
	h.authorized.Store(string(key.PublicKey().Marshal()), true)

	// The first newline ends a last line that lacks one.
	line := "\n" + knownhosts.Line([]string{h.listener.Addr().String()}, h.key.PublicKey()) + "\n"
	return writePrivate(filepath.Join(dir, "known_hosts"), os.O_APPEND, []byte(line))
}

func loadOrMakeKey(path string) (ssh.Signer, error) {
	saved, err := os.ReadFile(path)
	if err == nil {
		return ssh.ParsePrivateKey(saved)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, err
	}
	if err := writePrivate(path, os.O_EXCL, pem.EncodeToMemory(block)); err != nil {
		return nil, err
	}
	return ssh.NewSignerFromKey(key)
}

func writePrivate(path string, flag int, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}
