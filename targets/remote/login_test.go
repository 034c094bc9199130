package remote_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"termgate/targets"
	"termgate/targets/password"
	"termgate/targets/remote"
	"termgate/targets/targettest"
)

const (
	rightPassword = "correct horse"
	checkPassword = "auth required pam_unix.so nodelay"
)

// passwordMethods has the options of a server for each way to ask for a password.
var passwordMethods = map[string][]string{
	"password":             {"PasswordAuthentication yes"},
	"keyboard-interactive": {"KbdInteractiveAuthentication yes"},
	"either":               {"PasswordAuthentication yes", "KbdInteractiveAuthentication yes"},
}

// A passwordSource stands for a password_command.
type passwordSource struct {
	password atomic.Value
	calls    atomic.Int64
}

func (c *client) withPassword(secret string) (*client, *passwordSource) {
	source := &passwordSource{}
	source.password.Store(secret)
	return c.with(remote.Options{Password: func(_ context.Context, _ targets.Address, user string) (string, error) {
		if user != c.Name {
			return "", password.ErrNotSet
		}
		source.calls.Add(1)
		return source.password.Load().(string), nil
	}}), source
}

func wantWrongPasswords(t *testing.T, want int, servers ...*targettest.Server) {
	t.Helper()
	got := 0
	for _, s := range servers {
		got += strings.Count(s.Log(), "Failed password") + strings.Count(s.Log(), "PAM: Authentication failure")
	}
	if got != want {
		t.Errorf("%d wrong passwords were sent, want %d", got, want)
	}
}

func TestPasswordLogin(t *testing.T) {
	for method, options := range passwordMethods {
		t.Run(method, func(t *testing.T) {
			c := newClient(t)
			s := c.OpenSSHWithPAM(t, "box", rightPassword, checkPassword, append([]string{"PubkeyAuthentication no"}, options...)...)
			c.fails("box", "asks "+c.Name+" to log in by", "set password_command")
			wantWrongPasswords(t, 0, s)

			c, source := c.withPassword("wrong")
			c.fails("box", "password_command did not get in")
			c.fails("box", "rejected before")
			wantWrongPasswords(t, 1, s)
			c.ForgetPasswords()
			c.fails("box", "password_command did not get in")
			wantWrongPasswords(t, 2, s)

			source.password.Store(rightPassword)
			c.reaches("box", s)
			if got := source.calls.Load(); got != 4 {
				t.Errorf("4 connections fetched the password %d times", got)
			}
		})
	}
}

func TestPasswordIsFetchedOnlyWhenAVerifiedHostNeedsIt(t *testing.T) {
	c, source := newClient(t).withPassword(rightPassword)
	s := c.OpenSSHWithPAM(t, "box", rightPassword, checkPassword, passwordMethods["either"]...)
	c.reaches("box", s)

	authorize(t, s, "")
	c.Alias(t, "keys-only", s.Port, "PreferredAuthentications publickey")
	c.fails("keys-only", "the ssh config turns password off")
	c.scan("box")
	c.write("known_hosts", "")
	c.Know(t, s.Port, c.PublicKey)
	c.fails("box", "has changed")
	if got := source.calls.Load(); got != 0 {
		t.Errorf("the password was fetched %d times", got)
	}

	c.Know(t, s.Port, s.HostKey)
	c.reaches("box", s)
}

func TestOneOfManyHostsTriesAPasswordFirst(t *testing.T) {
	c, source := newClient(t).withPassword("wrong")
	var servers []*targettest.Server
	var all []targets.Target
	for i := range 3 {
		name := fmt.Sprint("box", i)
		servers = append(servers, c.OpenSSHWithPAM(t, name, rightPassword, checkPassword, "PubkeyAuthentication no", "PasswordAuthentication yes"))
		all = append(all, c.target(name))
	}
	var wg sync.WaitGroup
	for _, target := range all {
		wg.Go(func() {
			if _, err := target.Start(t.Context(), targets.Launch{}); err == nil {
				t.Error("a wrong password got in")
			}
		})
	}
	wg.Wait()
	wantWrongPasswords(t, 1, servers...)

	source.password.Store(rightPassword)
	startTogether(t, all...)
	odd := c.OpenSSHWithPAM(t, "odd", "another", checkPassword, "PubkeyAuthentication no", "PasswordAuthentication yes")
	c.fails("odd", "did not get in")
	c.fails("odd", "rejected before")
	wantWrongPasswords(t, 1, odd)
	c.reaches("box0", servers[0])
}

func TestPasswordCommandThatFails(t *testing.T) {
	c := newClient(t)
	c.OpenSSH(t, "box", "PubkeyAuthentication no", "PasswordAuthentication yes")
	c.with(remote.Options{Password: func(context.Context, targets.Address, string) (string, error) {
		return "", errors.New("the vault is sealed")
	}}).fails("box", "the vault is sealed")
	c.with(remote.Options{ConnectTimeout: 3 * time.Second, Password: func(ctx context.Context, _ targets.Address, _ string) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	}}).fails("box", "no answer within 3s from password_command")
}

func TestSecondFactor(t *testing.T) {
	c := newClient(t)
	options := []string{"KbdInteractiveAuthentication yes", "AuthenticationMethods publickey,keyboard-interactive"}
	password := c.OpenSSHWithPAM(t, "password", rightPassword, checkPassword, options...)
	c.fails("password", "accepted publickey", "another factor", "keyboard-interactive", "Password:", "set password_command")

	// As with a push to a phone, this one only tells.
	c.write("notice", "Approved on your phone\n")
	push := c.OpenSSHWithPAM(t, "push", rightPassword, "auth optional pam_echo.so file="+c.Path("notice"), options...)
	c.reaches("push", push)

	c, source := c.withPassword(rightPassword)
	c.OpenSSHWithPAM(t, "code", rightPassword, "auth required ASK [Verification code: ]", options...)
	c.fails("code", `asks "Verification code:", which only a person can answer`)
	if source.calls.Load() != 0 {
		t.Error("the password was fetched for another question")
	}
	c.reaches("password", password)
	c.OpenSSHWithPAM(t, "password-and-code", rightPassword, checkPassword+"\nauth required ASK [Password again: ]", options...)
	c.fails("password-and-code", `asks "Password again:"`)

	twoKeys := c.OpenSSH(t, "two-keys", "AuthenticationMethods publickey,publickey")
	c.fails("two-keys", "accepted publickey", `another factor, by "publickey"`)
	authorize(t, twoKeys, c.PublicKey+"\n"+c.newKey("second", "ecdsa"))
	c.Alias(t, "both", twoKeys.Port, "IdentityFile ~/.ssh/second")
	c.reaches("both", twoKeys)
}

func TestLoginThatTheServerHolds(t *testing.T) {
	c := newClient(t).with(remote.Options{ConnectTimeout: 3 * time.Second})
	c.write("banner", strings.Repeat("A long legal notice.\n", 100)+"To go on, visit \x1b[1mhttps://login.example/a1\n")
	c.OpenSSHWithPAM(t, "box", rightPassword, "auth required pam_exec.so "+targettest.Need(t, "sleep")+" 60",
		"Banner "+c.Path("banner"), "KbdInteractiveAuthentication yes", "AuthenticationMethods publickey,keyboard-interactive")
	c.fails("box", "holds the login", "no answer within 3s", `visit \x1b[1mhttps://login.example/a1`)
}
