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

func TestAnAliasInTheWrongLetterCase(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "Box")
	c.reaches("Box", s)
	for _, name := range []string{"box", "BOX"} {
		_, err := c.target(name).Start(t.Context(), targets.Launch{})
		if err == nil || !strings.Contains(err.Error(), "write Box") || strings.Contains(err.Error(), "key") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	c.fails("boxes", "hosts trust boxes")
}

func TestEditsApplyAtOnce(t *testing.T) {
	c := newClient(t)
	targettest.Need(t, "ssh")
	c.write("config", "Host *\nInclude conf.d/*\nUser first\n")
	if got := c.target("box").User(); got != "first" {
		t.Errorf("user %q, want first", got)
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

func TestRemoteCommand(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	c.Alias(t, "container", s.Port, "RemoteCommand docker exec -i app sh", "RequestTTY yes", "LogLevel QUIET")
	c.Alias(t, "behind", s.Port, "ProxyJump container", "RemoteCommand none")
	_, err := c.Target(t.Context(), targets.Address{Host: "container"})
	wantError(t, err, "container", "sets RemoteCommand")
	c.reaches("behind", s)
	if f := c.Check(t.Context())[0]; !f.OK || !strings.Contains(f.Detail, "container (RemoteCommand)") {
		t.Errorf("the check of the config gave %+v", f)
	}
}

func TestErrorsNameWhatIsNotFollowed(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box", "AuthorizedKeysFile none")
	for i, option := range []string{"StrictHostKeyChecking no", "StrictHostKeyChecking accept-new", "KnownHostsCommand /bin/true", "VerifyHostKeyDNS yes"} {
		alias := fmt.Sprint("new", i)
		c.Alias(t, alias, targettest.FreePort(t), option)
		c.fails(alias, "does not follow "+strings.TrimSuffix(strings.TrimSuffix(option, " yes"), " /bin/true"), "hosts trust")
	}
	c.Alias(t, "shared", s.Port, "ControlMaster auto")
	c.fails("shared", "does not follow ControlMaster")
}

func TestConnectionHashInAPath(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	c.Alias(t, "hashed", s.Port, "IdentityFile ~/.ssh/%C", "ControlPath %C")
	output, err := exec.Command("ssh", "-G", "-F", c.Path("config"), "hashed").Output()
	must(t, err)
	_, rest, _ := strings.Cut(string(output), "controlpath ")
	must(t, os.Rename(c.Path("id_ed25519"), c.Path(strings.Fields(rest)[0])))
	c.reaches("hashed", s)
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
