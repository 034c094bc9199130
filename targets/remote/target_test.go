package remote_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"termgate/targets"
	"termgate/targets/remote"
	"termgate/targets/targettest"
)

func TestAnyServerAndLoginShell(t *testing.T) {
	for _, kind := range []string{"bash", "dash", "zsh", "fish", "dropbear"} {
		t.Run(kind, func(t *testing.T) {
			c := newClient(t)
			var s *targettest.Server
			if kind == "dropbear" {
				s = c.Dropbear(t, "box")
			} else {
				c.write("banner", "Authorized use only\n")
				s = c.OpenSSHWithShell(t, "box", kind, "Banner "+c.Path("banner"))
			}
			target := c.target("box")

			p := start(t, target, targets.Launch{})
			_, err := io.WriteString(p.Stdin, `echo err >&2; read -r pid _ _ _ _ session _ </proc/$$/stat; echo $((pid == session)) "$PWD"`+"\n")
			must(t, errors.Join(err, p.Stdin.Close()))
			stdout, _ := io.ReadAll(p.Stdout)
			stderr, _ := io.ReadAll(p.Stderr)
			if string(stdout) != "1 "+s.Home+"\n" || string(stderr) != "err\n" {
				t.Errorf("stdout %q and stderr %q, want a session leader at home", stdout, stderr)
			}

			script := filepath.Join(s.Home, "script.sh")
			targettest.AppendFile(t, script, "echo $TERM; stty size\n")
			p = start(t, target, targets.Launch{Script: script, Terminal: &targets.Size{Columns: 100, Rows: 30}})
			if screen, _ := io.ReadAll(p.Stdout); string(screen) != targets.TerminalType+"\r\n30 100\r\n" || p.Stderr != nil {
				t.Errorf("on a terminal: %q", screen)
			}
			wantLogins(t, s, 1)
		})
	}
}

func TestRefusedLaunches(t *testing.T) {
	c := newClient(t)
	c.OpenSSH(t, "box", "PermitTTY no")
	target := c.target("box")
	_, err := target.Start(t.Context(), targets.Launch{Terminal: &targets.Size{Columns: 80, Rows: 24}})
	wantError(t, err, "PermitTTY")
	for _, script := range []string{"relative.sh", "/a b", "/a;b/c"} {
		_, err = target.Start(t.Context(), targets.Launch{Script: script})
		wantError(t, err, "script path")
	}
}

func TestBytesPassExactly(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	script := filepath.Join(s.Home, "cat.sh")
	targettest.AppendFile(t, script, "exec cat\n")
	p := start(t, c.target("box"), targets.Launch{Script: script})
	sent := noise(8<<20 + 17)
	go func() {
		if _, err := p.Stdin.Write(sent); errors.Join(err, p.Stdin.Close()) != nil {
			t.Error(err)
		}
	}()
	if got, err := io.ReadAll(p.Stdout); err != nil || string(got) != string(sent) {
		t.Errorf("sent %d bytes and got %d others (%v)", len(sent), len(got), err)
	}
}

func TestSessionsShareConnections(t *testing.T) {
	for _, test := range []struct {
		maxSessions           string
		shells, least, atMost int
	}{{"10", 4, 1, 1}, {"50", 30, 1, 1}, {"10", 35, 4, 5}, {"2", 5, 3, 4}, {"1", 4, 4, 4}} {
		t.Run("MaxSessions "+test.maxSessions, func(t *testing.T) {
			c := newClient(t)
			s := c.OpenSSHWithShell(t, "box", "sh", "MaxSessions "+test.maxSessions)
			target := c.target("box")
			startTogether(t, slices.Repeat([]targets.Target{target}, test.shells)...)
			if got := s.Logins(); got < test.least || got > test.atMost {
				t.Errorf("%d shells took %d logins, want %d to %d", test.shells, got, test.least, test.atMost)
			}
			for range 10 {
				if got := run(t, target, "echo ok"); got != "ok\n" {
					t.Fatalf("a further shell said %q", got)
				}
			}
		})
	}
}

func TestServerThatAllowsNoSession(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box", "MaxSessions 0")
	c.fails("box", "MaxSessions")
	wantLogins(t, s, 1)
}

func TestHandshakesStayUnderMaxStartups(t *testing.T) {
	for _, maxStartups := range []string{"2", "10:30:100"} {
		t.Run(maxStartups, func(t *testing.T) {
			c := newClient(t)
			s := c.OpenSSHWithShell(t, "box", "sh", "MaxStartups "+maxStartups)
			var all []targets.Target
			for range 20 {
				all = append(all, c.target("box"))
			}
			startTogether(t, all...)
			wantLogins(t, s, len(all))
		})
	}
}

func TestReconnectsAfterReboot(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	target := c.target("box")
	p := start(t, target, targets.Launch{})
	must(t, ping(p))
	s.Stop()
	if rest, err := io.ReadAll(p.Stdout); len(rest) > 0 || err != nil {
		t.Errorf("after the loss: %q, %v", rest, err)
	}
	_, err := target.Start(t.Context(), targets.Launch{})
	wantError(t, err, "box", "refused")
	s.Restart()
	must(t, ping(start(t, target, targets.Launch{})))
}

func TestKeepalivesEndOnlyASilentLink(t *testing.T) {
	const limit = 1500 * time.Millisecond
	c := newClient(t).with(remote.Options{DeadLinkTimeout: limit})
	s := c.OpenSSH(t, "box")
	relay := c.Relay(t, "far", s)
	quiet := start(t, c.target("box"), targets.Launch{})
	far := c.target("far")
	p := start(t, far, targets.Launch{})
	must(t, ping(p))

	relay.Silence()
	began := time.Now()
	_, err := io.ReadAll(p.Stdout)
	must(t, err)
	if took := time.Since(began); took > 2*limit {
		t.Errorf("the silence was noticed after %v", took)
	}
	relay.Resume()
	must(t, ping(start(t, far, targets.Launch{})))
	must(t, ping(quiet)) // it has been idle for longer
}

func TestSilenceAfterAWriteIsNoticedSooner(t *testing.T) {
	c := newClient(t).with(remote.Options{DeadLinkTimeout: 4 * time.Second})
	s := c.OpenSSH(t, "box")
	relays := []*targettest.Relay{c.Relay(t, "idle", s), c.Relay(t, "asked", s)}
	idle, asked := start(t, c.target("idle"), targets.Launch{}), start(t, c.target("asked"), targets.Launch{})
	must(t, errors.Join(ping(asked), ping(idle)))
	for _, relay := range relays {
		relay.Silence()
	}
	idleEnded := make(chan time.Time, 1)
	go func() {
		_, _ = io.ReadAll(idle.Stdout)
		idleEnded <- time.Now()
	}()
	if ping(asked) == nil {
		t.Fatal("a silent link answered")
	}
	askedEnded := time.Now()
	if lead := (<-idleEnded).Sub(askedEnded); lead < 500*time.Millisecond {
		t.Errorf("it was noticed only %v sooner", lead)
	}
}

func TestStartLeavesAForgottenLink(t *testing.T) {
	c := newClient(t).with(remote.Options{ConnectTimeout: 4 * time.Second})
	s := c.OpenSSH(t, "box")
	relay := c.Relay(t, "far", s)
	target := c.target("far")
	must(t, ping(start(t, target, targets.Launch{})))
	relay.Silence()
	relay.Resume()
	must(t, ping(start(t, target, targets.Launch{})))
	wantLogins(t, s, 2)
}

func TestCloseUnblocksOnADeadLink(t *testing.T) {
	c := newClient(t)
	relay := c.Relay(t, "far", c.OpenSSH(t, "box"))
	p := start(t, c.target("far"), targets.Launch{})
	relay.Silence()
	ended := make(chan error)
	for _, blocked := range []func([]byte) (int, error){p.Stdout.Read, p.Stderr.Read, p.Stdin.Write} {
		go func() {
			_, err := blocked(make([]byte, 8<<20)) // more than the window
			ended <- err
		}()
	}
	p.Close()
	p.Close()
	for range 3 {
		select {
		case err := <-ended:
			wantError(t, err)
		case <-time.After(10 * time.Second):
			t.Fatal("a stream is still blocked")
		}
	}
}

func TestHostsThatDoNotAnswer(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	c.Relay(t, "silent", s).Silence()
	c.with(remote.Options{ConnectTimeout: time.Second}).fails("silent", "silent", "no answer within 1s")

	ctx, cancel := context.WithCancel(t.Context())
	target, ended := c.target("silent"), make(chan error)
	go func() {
		_, err := target.Start(ctx, targets.Launch{})
		ended <- err
	}()
	c.reaches("box", s)
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled start gave %v", err)
	}

	hangsUp := targettest.NewRelay(t, targettest.FreePort(t))
	c.Alias(t, "rude", hangsUp.Port)
	c.Know(t, hangsUp.Port, s.HostKey)
	c.fails("rude", "before the key exchange", "MaxStartups")
}

func TestClosingATargetEndsItsShells(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	target := c.target("box")
	p := start(t, target, targets.Launch{})
	_, err := io.WriteString(p.Stdin, "trap 'echo bye >ended' EXIT\n")
	must(t, errors.Join(err, ping(p), target.Close()))
	targettest.Await(t, "the shell to end", func() bool {
		note, _ := os.ReadFile(filepath.Join(s.Home, "ended"))
		return strings.Contains(string(note), "bye")
	})
	must(t, ping(start(t, target, targets.Launch{})))
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}
