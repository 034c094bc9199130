package demohost_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"termgate/targets"
	"termgate/targets/demohost"
	"termgate/targets/remote"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// enrolled starts a host and returns it with a target for the client at home.
func enrolled(t *testing.T, home string) (*demohost.Host, targets.Target) {
	t.Helper()
	h, err := demohost.Start(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, h.Close()) })
	must(t, h.Enroll(home))
	target, err := remote.NewDialer(remote.Options{Home: home}).Target(t.Context(), targets.Address{Host: "127.0.0.1", Direct: true, Port: h.Port})
	must(t, err)
	t.Cleanup(func() { target.Close() })
	return h, target
}

func start(t *testing.T, target targets.Target, launch targets.Launch, input string) *targets.Process {
	t.Helper()
	p, err := target.Start(t.Context(), launch)
	must(t, err)
	t.Cleanup(p.Close)
	_, err = io.WriteString(p.Stdin, input)
	must(t, err)
	return p
}

func readAll(t *testing.T, r io.Reader) string {
	t.Helper()
	data, err := io.ReadAll(r)
	must(t, err)
	return string(data)
}

func TestCommandOnPipes(t *testing.T) {
	t.Setenv("SOME_SECRET", "x")
	h, target := enrolled(t, t.TempDir())
	p := start(t, target, targets.Launch{}, `kill -0 -$$ && [ . -ef "$HOME" ] && echo "$HOME$SOME_SECRET"; echo err >&2`+"\n")
	must(t, p.Stdin.Close())
	if stdout, stderr := readAll(t, p.Stdout), readAll(t, p.Stderr); stdout != h.Home+"\n" || stderr != "err\n" {
		t.Errorf("stdout %q, stderr %q", stdout, stderr)
	}
}

func TestCommandOnATerminal(t *testing.T) {
	h, target := enrolled(t, t.TempDir())
	script := filepath.Join(h.Home, "ask.sh")
	must(t, os.WriteFile(script, []byte(`read -r word </dev/tty; echo "$word $TERM $(stty size)"`), 0o600))
	p := start(t, target, targets.Launch{Script: script, Terminal: &targets.Size{Columns: 90, Rows: 20}}, "hi\n")
	if got, want := readAll(t, p.Stdout), "hi\r\nhi "+targets.TerminalType+" 20 90\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOnlyEnrolledKeysAreAdmitted(t *testing.T) {
	home, stranger := t.TempDir(), t.TempDir()
	_, first := enrolled(t, home)
	_, second := enrolled(t, home)
	start(t, first, targets.Launch{}, "") // enrolling again has kept the key
	enrolled(t, stranger)
	must(t, os.Rename(filepath.Join(stranger, ".ssh/id_ed25519"), filepath.Join(home, ".ssh/id_ed25519")))
	if _, err := second.Start(t.Context(), targets.Launch{}); err == nil || !strings.Contains(err.Error(), "accepted no key") {
		t.Errorf("with a stranger's key: %v", err)
	}
}

func TestCloseEndsCommands(t *testing.T) {
	h, target := enrolled(t, t.TempDir())
	script := filepath.Join(h.Home, "wait.sh")
	must(t, os.WriteFile(script, []byte("echo $$; exec sleep 300"), 0o600))
	var pids [2]int
	for i, terminal := range []*targets.Size{nil, {Columns: 80, Rows: 24}} {
		_, err := fmt.Fscan(start(t, target, targets.Launch{Script: script, Terminal: terminal}, "").Stdout, &pids[i])
		must(t, err)
	}
	must(t, h.Close())
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("process %d still runs", pid)
		}
	}
}
