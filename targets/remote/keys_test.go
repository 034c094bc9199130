package remote_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"termgate/targets"
	"termgate/targets/remote"
	"termgate/targets/targettest"
)

func TestDefaultKeyFiles(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	host := fmt.Sprintf("%s@127.0.0.1:%d", c.Name, s.Port)
	must(t, os.Remove(c.Path("config")))
	for _, kind := range []string{"rsa", "ecdsa"} {
		authorize(t, s, "")
		c.fails(host, "accepted no key for "+c.Name, "authorized_keys")
		authorize(t, s, c.newKey("id_"+kind, kind))
		c.write("id_"+kind, "\uFEFF"+strings.ReplaceAll(read(t, c.Path("id_"+kind)), "\n", "\r\n"))
		c.reaches(host, s)
	}
}

func TestLockedKeyWorksThroughTheAgent(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	var keys []string
	for i := range 8 { // more than sshd lets a client try
		keys = append(keys, fmt.Sprint("other", i))
		c.newKey(keys[i], "ed25519")
	}
	socket := c.startAgent(append(keys, "id_ed25519")...)
	c.keygen("-p", "-a", "1", "-P", "", "-N", "a passphrase", "-f", "id_ed25519")
	must(t, os.Remove(c.Path("id_ed25519.pub")))
	c.fails("box", "ssh-add "+c.Path("id_ed25519"))

	c.append("config", "Host *\n ForwardAgent yes\n")
	if got := run(t, c.with(remote.Options{AgentSocket: socket}).target("box"), `echo "[$SSH_AUTH_SOCK]"`); got != "[]\n" {
		t.Errorf("the agent was forwarded: %s", got)
	}
	wantLogins(t, s, 1)
}

func TestWhichOfTheAgentsKeysAreOffered(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	authorize(t, s, c.newKey("held", "rsa"))
	socket := c.startAgent("held")
	must(t, os.Remove(c.Path("held")))
	c.Alias(t, "only", s.Port, "IdentitiesOnly yes")
	c.Alias(t, "public", s.Port, "IdentitiesOnly yes", "IdentityFile ~/.ssh/held.pub")
	c.Alias(t, "none", s.Port, "IdentityAgent none")
	c.Alias(t, "named", s.Port, "IdentityAgent ~/.ssh/agent")

	c.reaches("named", s)
	c.with(remote.Options{AgentSocket: c.Path("stale")}).fails("box", "the agent does not answer")
	c = c.with(remote.Options{AgentSocket: socket})
	c.reaches("box", s)
	c.reaches("public", s)
	c.fails("only", "accepted no key")
	c.fails("none", "accepted no key")
}

func TestUserCertificates(t *testing.T) {
	c := newClient(t)
	c.newKey("ca", "ed25519")
	s := c.OpenSSH(t, "box", "TrustedUserCAKeys "+c.Path("ca.pub"), "AuthorizedKeysFile none")
	c.fails("box", "accepted no key")
	c.keygen("-s", "ca", "-I", "test", "-n", c.Name, "id_ed25519.pub")
	c.reaches("box", s)

	socket := c.startAgent("id_ed25519") // takes the certificate too
	must(t, os.Rename(c.Path("id_ed25519-cert.pub"), c.Path("elsewhere")))
	c.Alias(t, "named", s.Port, "CertificateFile ~/.ssh/elsewhere")
	c.reaches("named", s)
	c.Alias(t, "only", s.Port, "IdentitiesOnly yes")
	c.with(remote.Options{AgentSocket: socket}).reaches("only", s)
}

func TestKeysAreOfferedInTheOrderOfSSH(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box", "LogLevel VERBOSE", "MaxAuthTries 20", "AuthorizedKeysFile none")
	for _, name := range []string{"ca", "file", "certified", "both", "agent1", "agent2"} {
		c.newKey(name, "ed25519")
	}
	c.newKey("excluded", "ecdsa")
	c.keygen("-s", "ca", "-I", "test", "-n", c.Name, "certified.pub")
	socket := c.startAgent("agent1", "excluded", "both", "agent2")
	c.Alias(t, "many", s.Port, "IdentityFile "+c.Path("file"), "IdentityFile "+c.Path("certified"), "IdentityFile "+c.Path("both"),
		"CertificateFile "+c.Path("certified-cert.pub"), "IdentityAgent "+socket, "PubkeyAcceptedAlgorithms -ecdsa*")
	offeredBy := func(logIn func()) []string {
		before := len(s.Log())
		logIn()
		return regexp.MustCompile(`Failed publickey .* ssh2: \S+ \S+`).FindAllString(regexp.MustCompile(`port \d+`).ReplaceAllString(s.Log()[before:], ""), -1)
	}
	want := offeredBy(func() { _ = exec.Command("ssh", "-F", c.Path("config"), "many", "true").Run() })
	got := offeredBy(func() { c.fails("many", "accepted no key", "PubkeyAcceptedAlgorithms") })
	if len(want) != 7 || !slices.Equal(got, want) {
		t.Errorf("offered\n%s\nand ssh\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestTheListedIdentityFileGoesBeforeTheAgent(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box", "MaxAuthTries 1")
	c.newKey("other", "ed25519")
	c = c.with(remote.Options{AgentSocket: c.startAgent("other")})
	c.fails("box", "too many failures", "IdentitiesOnly")
	listed := c.targetAt(targets.Address{Host: "127.0.0.1", Port: s.Port, Direct: true, IdentityFile: "~/.ssh/id_ed25519"})
	must(t, ping(start(t, listed, targets.Launch{})))
}

func TestAgentThatRefusesASignature(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	refused := c.newKey("confirmed", "ed25519")
	c = c.with(remote.Options{AgentSocket: c.startAgent("-c", "confirmed")}) // it has no way to ask
	authorize(t, s, refused)
	c.fails("box", "the agent refused to sign")
	authorize(t, s, refused+"\n"+c.PublicKey)
	c.reaches("box", s)
}

func TestKeyThatTheAgentKeepsForOneHost(t *testing.T) {
	c := newClient(t)
	s, other := c.OpenSSH(t, "box"), c.OpenSSH(t, "other")
	key := c.newKey("bound", "ed25519")
	authorize(t, s, key)
	authorize(t, other, key)
	c.write("destinations", "box "+s.HostKey+"\n")
	c = c.with(remote.Options{AgentSocket: c.startAgent("-H", "destinations", "-h", "box", "bound")})
	for _, exchange := range []string{"curve25519-sha256", "ecdh-sha2-nistp256", "diffie-hellman-group14-sha256", "diffie-hellman-group-exchange-sha256"} {
		c.Alias(t, exchange, s.Port, "KexAlgorithms "+exchange)
		c.reaches(exchange, s)
	}
	c.Alias(t, "far", s.Port, "ProxyJump box")
	c.reaches("far", s)
	c.fails("other", "accepted no key")
}

func TestMatchExecRenewsACertificate(t *testing.T) {
	c := newClient(t)
	c.newKey("ca", "ed25519")
	c.write("config", fmt.Sprintf("Match exec \"ssh-keygen -q -s %s -I test -n %s %s\"\n", c.Path("ca"), c.Name, c.Path("id_ed25519.pub")))
	s := c.OpenSSH(t, "box", "TrustedUserCAKeys "+c.Path("ca.pub"), "AuthorizedKeysFile none")
	target := c.target("box")
	must(t, ping(start(t, target, targets.Launch{})))
	c.keygen("-s", "ca", "-I", "expired", "-n", c.Name, "-V", "-2d:-1d", "id_ed25519.pub")
	s.Restart()
	must(t, ping(start(t, target, targets.Launch{})))
}

func authorize(t *testing.T, s *targettest.Server, key string) {
	must(t, os.WriteFile(filepath.Join(s.Home, ".ssh/authorized_keys"), []byte(key+"\n"), 0o600))
}

// startAgent runs an ssh-agent with the keys that ssh-add is given, and returns its socket.
func (c *client) startAgent(keys ...string) string {
	socket := c.Path("agent")
	agent := exec.Command(targettest.Need(c.t, "ssh-agent"), "-D", "-a", socket)
	must(c.t, agent.Start())
	c.t.Cleanup(func() {
		must(c.t, agent.Process.Kill())
		_ = agent.Wait()
	})
	targettest.Await(c.t, "the agent to take the keys", func() bool {
		add := exec.Command(targettest.Need(c.t, "ssh-add"), keys...)
		add.Dir, add.Env = c.Path(""), []string{"SSH_AUTH_SOCK=" + socket}
		return add.Run() == nil
	})
	return socket
}
