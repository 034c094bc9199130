package remote_test

import (
	"os"
	"os/exec"
	"testing"

	"termgate/targets"
	"termgate/targets/remote"
	"termgate/targets/targettest"
)

// TestOpenSSH10 needs OPENSSH_10_BIN, a directory with an ssh of 10.5 or later.
func TestOpenSSH10(t *testing.T) {
	bin := os.Getenv("OPENSSH_10_BIN")
	if bin == "" {
		t.Skip("OPENSSH_10_BIN is not set")
	}
	c := (&client{User: targettest.NewUser(t), t: t}).with(remote.Options{})
	jump, inner := c.OpenSSH(t, "jump"), c.OpenSSH(t, "box")
	authorize(t, jump, c.newKey("held", "ed25519"))
	socket := c.startAgent("held")
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))

	c.Alias(t, "jumped", inner.Port, "ProxyJump jump", "IdentityAgent "+socket)
	c.Alias(t, "proxied", inner.Port, "ProxyCommand ssh -F "+c.Path("config")+" -W %h:%p jump", "IdentityAgent "+socket)
	c.Alias(t, "typed", inner.Port, "ProxyJump typed-jump")
	c.Alias(t, "typed-jump", jump.Port)
	c.append("config", "Match originalhost typed sessiontype shell\n RemoteCommand tmux attach\n Port 1\n"+
		"Match originalhost typed sessiontype exec\n SetEnv A=b\n IdentityAgent none\n"+
		"Match originalhost typed-jump sessiontype none\n IdentityAgent "+socket+"\n")
	for _, host := range []string{"jumped", "proxied", "typed"} {
		ssh := exec.Command("ssh", "-F", c.Path("config"), host, "true")
		ssh.Env = []string{"PATH=" + os.Getenv("PATH")}
		if output, err := ssh.CombinedOutput(); err != nil {
			t.Fatalf("ssh does not reach %s: %v: %s", host, err, output)
		}
		c.reaches(host, inner)
	}

	c.write("host.pub", inner.HostKey+"\n")
	c.Alias(t, "allowed", inner.Port, "RevokedHostKeys "+c.Path("held.pub")+" "+c.Path("id_ed25519.pub"))
	c.Alias(t, "revoked", inner.Port, "RevokedHostKeys "+c.Path("held.pub")+" "+c.Path("host.pub"))
	c.Alias(t, "retired", inner.Port, `RefuseConnection "use box"`)
	c.reaches("allowed", inner)
	c.fails("revoked", "is revoked in "+c.Path("host.pub"))
	_, err := c.Target(t.Context(), targets.Address{Host: "retired"})
	wantError(t, err, "sets RefuseConnection", "use box")
}
