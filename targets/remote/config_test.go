package remote_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"termgate/targets"
	"termgate/targets/remote"
	"termgate/targets/targettest"
)

func TestConfigAsPeopleKeepIt(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box", "AcceptEnv TEAM")
	must(t, os.Rename(c.Path("id_ed25519"), c.Path("my key-box")))
	must(t, os.Rename(c.Path("known_hosts"), c.Path("work hosts")))
	c.write("config", "Include conf.d/*\r\nMatch host *.example.com user git\r\n Port 2222\r\nHost *\r\n IgnoreUnknown UseKeychain\r\n UseKeychain yes\r\n")
	c.append("conf.d/.hidden", "Host hidden\n")
	c.append("conf.d/work", fmt.Sprintf(`HOST=box "Other" web-* !web-9 # not these
	HostName 127.0.0.1
	IdentityFile "~/.ssh/my key-%%n"
	UserKnownHostsFile "~/.ssh/work hosts" ~/.ssh/none
	SetEnv TEAM="a b"
Match originalhost box exec true
	Port %d
`, s.Port))

	if got := run(t, c.target("box"), `echo "$TEAM"`); got != "a b\n" {
		t.Errorf("SetEnv gave %q", got)
	}
	if got, want := c.Aliases(), []string{"box", "Other"}; !slices.Equal(got, want) {
		t.Errorf("aliases %q, want %q", got, want)
	}
}

func TestConfigIsCachedUntilEdited(t *testing.T) {
	c := newClient(t)
	targettest.Need(t, "ssh")
	c.write("config", "Match exec \"echo >>"+c.Path("asked")+"\"\nHost *\nInclude conf.d/*\nUser first\n")
	for range 3 {
		if got := c.target("box").User(); got != "first" {
			t.Errorf("user %q, want first", got)
		}
	}
	if got := read(t, c.Path("asked")); got != "\n" {
		t.Errorf("ssh was asked %d times", len(got))
	}
	c.append("conf.d/new", "User second\n")
	if got := c.target("box").User(); got != "second" {
		t.Errorf("after adding a file: user %q", got)
	}
	c.write("conf.d/new", "User third\n")
	if got := c.target("box").User(); got != "third" {
		t.Errorf("after editing it: user %q", got)
	}
	if got := c.target("given@box").User(); got != "given" {
		t.Errorf("with a user given: %q", got)
	}
}

func TestBadConfigs(t *testing.T) {
	c := newClient(t)
	targettest.Need(t, "ssh")
	for config, phrase := range map[string]string{
		"Host box\n Prot 22\n":                                "line 2",
		"Host box\r User ann\r":                               "CR alone",
		"\uFEFFHost box\n":                                    "byte order mark",
		"Host box\n ProxyJump b\nHost b\n ProxyJump box\n":    "loop",
		"Host box\n ProxyCommand true\n ProxyUseFdpass yes\n": "ProxyUseFdpass",
	} {
		c.write("config", config)
		_, err := c.Target(t.Context(), targets.Address{Host: "box"})
		wantError(t, err, phrase)
	}
	_, err := c.with(remote.Options{ConfigFile: "~/absent"}).Target(t.Context(), targets.Address{Host: "box"})
	wantError(t, err, filepath.Join(c.Home, "absent"))
}

func TestNamesAreValidatedBeforeSSHSeesThem(t *testing.T) {
	c := newClient(t)
	c.write("config", "Match exec \"touch "+c.Path("asked")+"\"\n")
	for _, name := range []string{"-v", "x`true`", "x;true", "x y"} {
		_, err := c.Target(t.Context(), targets.Address{Host: name})
		wantError(t, err, "not a host name")
		_, err = c.Target(t.Context(), targets.Address{Host: "x", User: name})
		wantError(t, err, "not a user name")
	}
	if _, err := os.Stat(c.Path("asked")); err == nil {
		t.Error("ssh was run")
	}
}

func TestWithoutTheSSHProgram(t *testing.T) {
	c := (&client{User: targettest.NewUser(t), t: t}).with(remote.Options{})
	s := c.OpenSSH(t, "box")
	t.Setenv("PATH", t.TempDir())
	must(t, os.Rename(c.Path("id_ed25519"), c.Path("deploy")))
	direct := c.targetAt(targets.Address{Host: "127.0.0.1", Port: s.Port, Direct: true, IdentityFile: "~/.ssh/deploy"})
	must(t, ping(start(t, direct, targets.Launch{})))

	_, err := c.Target(t.Context(), targets.Address{Host: "box"})
	wantError(t, err, "not on PATH")
	must(t, os.Remove(c.Path("config")))
	must(t, os.Rename(c.Path("deploy"), c.Path("id_ed25519")))
	c.reaches(fmt.Sprint("127.0.0.1:", s.Port), s)
}

func TestAlgorithmsFollowTheConfig(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box", "Ciphers aes128-cbc")
	c.fails("box", "cannot agree", "aes128-cbc")
	c.Alias(t, "old", s.Port, "Ciphers +aes128-cbc")
	c.reaches("old", s)
}

func TestProxyJump(t *testing.T) {
	c := newClient(t)
	first, second, inner := c.OpenSSH(t, "first"), c.OpenSSH(t, "second"), c.OpenSSHWithShell(t, "box", "sh")
	c.Alias(t, "inner", inner.Port, "ProxyJump first,"+c.Name+"@second")
	var all []targets.Target
	for range 25 {
		all = append(all, c.target("inner"))
	}
	startTogether(t, all...)
	wantLogins(t, first, 1)
	wantLogins(t, second, 1)

	second.Restart()
	must(t, ping(start(t, all[0], targets.Launch{})))

	inner.Stop()
	c.fails("inner", "inner", "jump host", "second", "refused")
}

func TestEachHopsKeyIsChecked(t *testing.T) {
	c := newClient(t)
	jump, inner := c.OpenSSH(t, "jump"), c.OpenSSH(t, "box")
	c.Alias(t, "inner", inner.Port, "ProxyJump jump")

	c.write("known_hosts", "")
	c.Know(t, jump.Port, jump.HostKey)
	c.fails("inner", "termgate hosts trust inner")
	c.write("known_hosts", "")
	c.Know(t, inner.Port, inner.HostKey)
	c.fails("inner", "jump (", "has no host key", "termgate hosts trust inner")
	c.Know(t, jump.Port, inner.HostKey)
	c.fails("inner", "host key of jump", "changed")
	wantLogins(t, jump, 0)
}

func TestProxyCommand(t *testing.T) {
	c := newClient(t)
	jump, inner := c.OpenSSH(t, "jump"), c.OpenSSH(t, "box")
	c.Alias(t, "inner", inner.Port, "ProxyCommand ssh -F "+c.Path("config")+" -o KexAlgorithms=curve25519-sha256 -W %h:%p jump")
	c.reaches("inner", inner)
	wantLogins(t, jump, 1)

	c.Alias(t, "broken", inner.Port, `ProxyCommand sh -c 'echo no route for %r to %n >&2'`)
	c.fails("broken", "ProxyCommand", "no route for "+c.Name+" to broken")
}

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

func TestServerThatTakesOnlyPasswords(t *testing.T) {
	c := newClient(t)
	c.OpenSSH(t, "box", "PubkeyAuthentication no", "PasswordAuthentication yes")
	c.fails("box", "sends no passwords")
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

func authorize(t *testing.T, s *targettest.Server, key string) {
	must(t, os.WriteFile(filepath.Join(s.Home, ".ssh/authorized_keys"), []byte(key+"\n"), 0o600))
}

// startAgent runs an ssh-agent with the named keys, and returns its socket.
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
