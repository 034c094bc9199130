package receipt

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"termgate/receipt/internal/durable"
)

// KeyFile is the name of the file that holds both secret keys. They share one
// file so that there is never one without the other.
const KeyFile = "receipt.key"

const (
	keyFileFormat   = "hmac-sha256 %x\ned25519-seed %x\n"
	keySize         = 32
	publicKeyPrefix = "ed25519:"
)

// Keys signs receipts and checks them. It is safe for concurrent use.
type Keys struct {
	mac, seed []byte
	// Deriving the first Ed25519 key of a process builds the curve's tables,
	// which takes longer than all the rest of opening a ledger.
	private func() ed25519.PrivateKey
}

// ReadKeys reads the keys in dir. If there are none, the error wraps
// [fs.ErrNotExist].
func ReadKeys(dir string) (*Keys, error) {
	path := filepath.Join(dir, KeyFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the receipt keys: %w", err)
	}
	var mac, seed []byte
	_, err = fmt.Sscanf(string(text), keyFileFormat, &mac, &seed)
	if err != nil || len(mac) != keySize || len(seed) != keySize {
		return nil, fmt.Errorf("the receipt keys in %s are damaged; restore the file from a backup, or move %s aside to start a new ledger with new keys", path, dir)
	}
	return newKeys(mac, seed), nil
}

func newKeys(mac, seed []byte) *Keys {
	return &Keys{mac: mac, seed: seed, private: sync.OnceValue(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(seed) })}
}

// LoadKeys reads the keys in dir, and makes them if there are none. Processes
// that start together all end up with the same keys.
func LoadKeys(dir string) (*Keys, error) {
	keys, err := ReadKeys(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return keys, err
	}
	secret := make([]byte, 2*keySize)
	rand.Read(secret)
	if err := newKeys(secret[:keySize], secret[keySize:]).Save(dir); err != nil {
		return nil, err
	}
	return ReadKeys(dir)
}

// Save writes the keys to dir, unless it has keys already.
func (k *Keys) Save(dir string) error {
	path := filepath.Join(dir, KeyFile)
	err := durable.MkdirPrivate(dir)
	if err == nil {
		err = durable.Create(path, func(f *os.File) error {
			_, err := fmt.Fprintf(f, keyFileFormat, k.mac, k.seed)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("create the receipt keys %s: %w", path, err)
	}
	return nil
}

// Public returns the public key as one line, for [OpenWithKey].
func (k *Keys) Public() string { return publicKeyPrefix + hex.EncodeToString(k.public()) }

// Fingerprint tells these keys from any others without revealing them.
func (k *Keys) Fingerprint() string { return k.authenticate([]byte("termgate-fingerprint")) }

func (k *Keys) public() ed25519.PublicKey { return k.private().Public().(ed25519.PublicKey) }

func parsePublicKey(text string) (ed25519.PublicKey, error) {
	key, err := hex.DecodeString(strings.TrimPrefix(tidy(text), publicKeyPrefix))
	if err != nil || len(key) != ed25519.PublicKeySize {
		return nil, fmt.Errorf("the public key must be %q and 64 hexadecimal digits, as `termgate receipt key` prints it", publicKeyPrefix)
	}
	return key, nil
}

// tidy undoes what saving or pasting does to a one-line key or head.
func tidy(line string) string {
	return strings.ToLower(strings.TrimSpace(strings.TrimPrefix(line, "\ufeff")))
}

func keyID(key ed25519.PublicKey) string { return Hash(key)[:16] }
