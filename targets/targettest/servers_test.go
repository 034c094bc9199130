package targettest

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// ask runs a command with OpenSSH's own client.
func ask(t *testing.T, u *User, alias, command string) string {
	t.Helper()
	client := exec.Command("ssh", "-F", u.Path("config"), "-o", "BatchMode=yes", "-o", "IdentityAgent=none", alias, command)
	output, err := client.CombinedOutput()
	if err != nil {
		t.Fatalf("ssh %s: %v: %s", alias, err, output)
	}
	return strings.TrimSpace(string(output))
}

func TestServersUseScratchHomes(t *testing.T) {
	u := NewUser(t)
	for alias, s := range map[string]*Server{"openssh": u.OpenSSH(t, "openssh"), "dropbear": u.Dropbear(t, "dropbear")} {
		if got, want := ask(t, u, alias, `echo "$PWD $HOME"`), s.Home+" "+s.Home; got != want {
			t.Errorf("%s: directory and home are %q, want %q", alias, got, want)
		}
		if s.Logins() != 1 {
			t.Errorf("%s: %d logins, want 1", alias, s.Logins())
		}
	}
	if got := ask(t, u, "dropbear", `exec /bin/sh -lc 'command -v bash; readlink /proc/$$/exe; :'`); got != Need(t, "busybox") {
		t.Errorf("Dropbear's shell and bash are %q, want only busybox", got)
	}
}

func TestRestartEndsOrphans(t *testing.T) {
	u := NewUser(t)
	s := u.OpenSSH(t, "box")
	pid, err := strconv.Atoi(ask(t, u, "box", "sleep 300 >/dev/null 2>&1 & echo $!"))
	mustSucceed(t, err)
	s.Restart()
	if _, alive := parentOf(pid); alive {
		t.Error("an orphan outlived the restart")
	}
	u.Relay(t, "relayed", s)
	if got := ask(t, u, "relayed", "echo back"); got != "back" {
		t.Errorf("after the restart: %q", got)
	}
}
