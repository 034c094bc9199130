package targettest

import (
	"crypto"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// A User is the client's side of SSH: a scratch home whose .ssh holds
// id_ed25519, config and known_hosts.
type User struct {
	Home      string
	Name      string // of the account that runs the test, which every server logs in
	PublicKey string // as a line of authorized_keys
}

// NewUser makes a user who knows no host yet.
func NewUser(t testing.TB) *User {
	t.Helper()
	account, err := user.Current()
	mustSucceed(t, err)
	u := &User{Home: scratchDir(t), Name: account.Username}
	u.PublicKey = writeEd25519Key(t, u.Path("id_ed25519"))
	AppendFile(t, u.Path("config"), "")
	AppendFile(t, u.Path("known_hosts"), "")
	return u
}

// Path returns the path of a file in the user's .ssh.
func (u *User) Path(name string) string { return filepath.Join(u.Home, ".ssh", name) }

// Alias names a loopback port in the user's ssh config. The options are lines
// of ssh_config, and win over the usual ones. Paths are spelt out, since
// OpenSSH's own client would look in the real home.
func (u *User) Alias(t testing.TB, alias string, port int, options ...string) {
	t.Helper()
	AppendFile(t, u.Path("config"), fmt.Sprintf(
		"Host %s\n%s\nHostName 127.0.0.1\nPort %d\nIdentityFile %s\nUserKnownHostsFile %s\n",
		alias, strings.Join(options, "\n"), port, u.Path("id_ed25519"), u.Path("known_hosts")))
}

// Know adds a host key for a loopback port to the user's known_hosts.
func (u *User) Know(t testing.TB, port int, hostKey string) {
	t.Helper()
	AppendFile(t, u.Path("known_hosts"), fmt.Sprintf("[127.0.0.1]:%d %s\n", port, hostKey))
}

// AppendFile adds text to a private file, making it and its directory if needed.
func AppendFile(t testing.TB, path, text string) {
	t.Helper()
	mustSucceed(t, os.MkdirAll(filepath.Dir(path), 0o700))
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	mustSucceed(t, err)
	defer f.Close()
	_, err = f.WriteString(text)
	mustSucceed(t, err)
}

// scratchDir is t.TempDir without the test's name, which may hold characters
// that mean something in a configuration file, and makes socket paths too long.
func scratchDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "termgate-test-")
	mustSucceed(t, err)
	t.Cleanup(func() { mustSucceed(t, os.RemoveAll(dir)) })
	return dir
}

func writeEd25519Key(t testing.TB, path string) string {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	mustSucceed(t, err)
	return writeKeyPair(t, path, key)
}

// writeKeyPair saves a key as ssh-keygen would and returns its public half.
func writeKeyPair(t testing.TB, path string, key crypto.Signer) string {
	t.Helper()
	block, err := ssh.MarshalPrivateKey(key, "")
	mustSucceed(t, err)
	public, err := ssh.NewPublicKey(key.Public())
	mustSucceed(t, err)
	line := string(ssh.MarshalAuthorizedKey(public))
	AppendFile(t, path, string(pem.EncodeToMemory(block)))
	AppendFile(t, path+".pub", line)
	return strings.TrimSpace(line)
}
