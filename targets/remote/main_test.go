package remote_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"termgate/targets"
	"termgate/targets/remote"
	"termgate/targets/targettest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A client is a user with a dialer. Its methods fail the test on any error
// that they do not return.
type client struct {
	*targettest.User
	*remote.Dialer
	t testing.TB
}

func newClient(t testing.TB) *client {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	return (&client{User: targettest.NewUser(t), t: t}).with(remote.Options{})
}

// with returns the same user with a new dialer.
func (c *client) with(o remote.Options) *client {
	o.Home = c.Home
	return &client{c.User, remote.NewDialer(o), c.t}
}

func (c *client) target(host string) targets.Target {
	c.t.Helper()
	a, err := targets.ParseAddress(host, "")
	must(c.t, err)
	return c.targetAt(a)
}

func (c *client) targetAt(a targets.Address) targets.Target {
	c.t.Helper()
	target, err := c.Target(c.t.Context(), a)
	must(c.t, err)
	c.t.Cleanup(func() { target.Close() })
	return target
}

// reaches checks that a new connection to host lands on the server.
func (c *client) reaches(host string, s *targettest.Server) {
	c.t.Helper()
	target := c.target(host)
	defer target.Close()
	if got := run(c.t, target, "pwd"); got != s.Home+"\n" {
		c.t.Fatalf("%s starts in %q, want %q", host, got, s.Home)
	}
}

// fails checks that connecting to host gives an error with all the phrases.
func (c *client) fails(host string, phrases ...string) {
	c.t.Helper()
	target := c.target(host)
	defer target.Close()
	_, err := target.Start(c.t.Context(), targets.Launch{})
	wantError(c.t, err, phrases...)
}

func (c *client) write(name, text string) {
	c.t.Helper()
	must(c.t, os.WriteFile(c.Path(name), []byte(text), 0o600))
}

func (c *client) append(name, text string) { targettest.AppendFile(c.t, c.Path(name), text) }

// keygen runs ssh-keygen in the user's .ssh.
func (c *client) keygen(args ...string) string {
	c.t.Helper()
	cmd := exec.Command(targettest.Need(c.t, "ssh-keygen"), append([]string{"-q"}, args...)...)
	cmd.Dir = c.Path("")
	output, err := cmd.CombinedOutput()
	if err != nil {
		c.t.Fatalf("ssh-keygen %v: %v: %s", args, err, output)
	}
	return string(output)
}

// newKey makes a key pair and returns the line of its public half.
func (c *client) newKey(name, kind string) string {
	c.t.Helper()
	args := []string{"-t", kind, "-N", "", "-C", "", "-f", name}
	if kind == "rsa" {
		args = append(args, "-b", "2048")
	}
	c.keygen(args...)
	return strings.TrimSpace(read(c.t, c.Path(name+".pub")))
}

func start(t testing.TB, target targets.Target, launch targets.Launch) *targets.Process {
	t.Helper()
	p, err := target.Start(t.Context(), launch)
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

// run gives a script to a new shell and returns its output.
func run(t testing.TB, target targets.Target, script string) string {
	t.Helper()
	p := start(t, target, targets.Launch{})
	defer p.Close()
	_, err := io.WriteString(p.Stdin, script+"\n")
	must(t, errors.Join(err, p.Stdin.Close()))
	output, err := io.ReadAll(p.Stdout)
	must(t, err)
	return string(output)
}

// ping checks that a shell answers.
func ping(p *targets.Process) error {
	if _, err := io.WriteString(p.Stdin, "echo ok\n"); err != nil {
		return err
	}
	answer := make([]byte, 3)
	if _, err := io.ReadFull(p.Stdout, answer); err != nil || string(answer) != "ok\n" {
		return errors.Join(fmt.Errorf("the shell answered %q", answer), err)
	}
	return nil
}

// startTogether starts a shell on each target at once, and leaves them all running.
func startTogether(t testing.TB, all ...targets.Target) {
	t.Helper()
	var wg sync.WaitGroup
	for _, target := range all {
		wg.Go(func() {
			p, err := target.Start(t.Context(), targets.Launch{})
			if err == nil {
				t.Cleanup(p.Close)
				err = ping(p)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func wantError(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", phrases)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("the error lacks %q: %v", phrase, err)
		}
	}
}

func wantLogins(t testing.TB, s *targettest.Server, want int) {
	t.Helper()
	if got := s.Logins(); got != want {
		t.Errorf("%d logins, want %d", got, want)
	}
}
