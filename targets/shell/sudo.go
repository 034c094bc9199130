package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync/atomic"

	"termgate/targets/password"
)

// Sudo says how sudo gets its password on a host.
type Sudo struct {
	// Password is called only once sudo has asked. It is nil if none is set.
	Password func(context.Context) (string, error)
	// Guard is shared by all hosts, and knows this one as Host.
	Guard *password.Guard
	Host  string
}

// ErrNoRootShell means that sudo, for reasons of its own, started no shell.
var ErrNoRootShell = errors.New("sudo started no shell as root")

var errSudoRejected = errors.New("the password from sudo_password_command was rejected" + password.NotTriedAgain)

// hostSudo is what a host keeps for sudo.
type hostSudo struct {
	starting semaphore
	holder   atomic.Pointer[holder] // replaced only under starting
	vetting  semaphore
}

func newHostSudo() hostSudo {
	return hostSudo{starting: make(semaphore, 1), vetting: make(semaphore, 1)}
}

// vetPassword returns a password that may be given to sudo. One that is new to the
// host is first tried alone, so that a wrong one meets no other sudo, here or elsewhere.
func (h *Host) vetPassword(ctx context.Context, sudo *Sudo) (string, error) {
	secret, err := sudo.Password(ctx)
	if err != nil {
		return "", err
	}
	if err := h.sudo.vetting.acquire(ctx); err != nil {
		return "", err
	}
	defer h.sudo.vetting.release()
	if sudo.Guard.Answer(sudo.Host, h.target.User(), secret) == password.Accepted {
		return secret, nil
	}
	// If sudo fails for another reason, the caller's own will say which.
	if _, err := h.tryPassword(ctx, sudo, secret); err != nil {
		return "", err
	}
	return secret, nil
}

// wrongPassword matches what sudo and sudo-rs say of one, unless they are set to insult.
var wrongPassword = regexp.MustCompile(`(?i)incorrect (password|authentication)|try again|authentication failed`)

// tryPassword returns what sudo has said, if it has failed but not for the password.
func (h *Host) tryPassword(ctx context.Context, sudo *Sudo, secret string) (complaint string, err error) {
	finish, err := sudo.Guard.Begin(ctx, sudo.Host, h.target.User(), secret)
	if errors.Is(err, password.ErrRejected) {
		return "", errSudoRejected
	} else if err != nil {
		return "", err
	}
	// A trial that was given up would leave its answer unknown, and be made again.
	// With no command to run, -S cannot leave the password in one's input.
	out, err := h.resolvers.ask(context.WithoutCancel(ctx), newShare(), call(`printf '%s\n'`, secret)+" | LC_ALL=C sudo -k -S -p '' -v 2>&1 && echo accepted")
	switch said := strings.TrimSpace(string(out)); {
	case strings.HasSuffix(said, "accepted"):
		finish(password.Accepted)
		return "", nil
	case wrongPassword.MatchString(said):
		finish(password.Rejected)
		return "", errSudoRejected
	default:
		finish(password.Unanswered)
		return cmp.Or(said, "it failed"), err
	}
}

func (h *Host) noteRejection(sudo *Sudo, secret string) error {
	sudo.Guard.Note(sudo.Host, h.target.User(), secret, password.Rejected)
	return errSudoRejected
}

// CheckSudo reports whether sudo takes the password. It runs nothing as root.
func (s *Session) CheckSudo(ctx context.Context, sudo *Sudo) error {
	secret, err := sudo.Password(ctx)
	if err != nil {
		return err
	}
	complaint, err := s.host.tryPassword(ctx, sudo, secret)
	if err == nil && complaint != "" {
		return fmt.Errorf("sudo said %q", complaint)
	}
	return err
}

// ExplainSudo returns the way out of a complaint of sudo's, if it knows one.
func ExplainSudo(complaint string) error {
	says := func(phrase string) bool { return strings.Contains(strings.ToLower(complaint), phrase) }
	switch {
	case !says("sudo"):
		return nil
	case says("you must have a tty"):
		return errors.New("sudoers sets requiretty for this account: run a command with tty: true, or have the operator unset that")
	case says("a terminal is required"), says("a password is required"), says("no tty present"), says("interactive authentication is required"):
		return errors.New("sudo wants a password, which it gets only on an SSH host for which the operator has set sudo_password_command, and only in a line that names sudo")
	}
	return nil
}

// startWithSudo starts a command whose sudo gets the password, for as long as it runs.
func (s *Session) startWithSudo(ctx context.Context, c Command) (run *Run, err error) {
	sudo := c.Sudo
	c.Sudo = nil
	if sudo.Password == nil {
		run, err = s.Start(ctx, c)
	} else {
		run, err = s.startWithPass(ctx, c, sudo)
	}
	if err == nil {
		run.root = &rootSignaller{host: s.host, sudo: sudo}
	}
	return run, err
}

func (s *Session) startWithPass(ctx context.Context, c Command, sudo *Sudo) (*Run, error) {
	p, err := s.host.newPass(ctx, sudo, s.currentLeader().watch.leader)
	if err != nil {
		return nil, err
	}
	run, err := s.Start(ctx, p.admit(c, s.State().Vars))
	if err != nil {
		_ = p.end(false) // no one has asked
		return nil, err
	}
	finish, leavesTicket := run.finish, skipsPath(c.Line)
	run.finish = func(outcome *Outcome) {
		defer finish(outcome)
		if errors.Is(outcome.Err, ErrAbandoned) { // it goes on, and the holder with it
			p.cancel()
			return
		}
		outcome.SudoErr = p.end(outcome.Code != 0)
		if leavesTicket && !errors.Is(outcome.Err, ErrLost) {
			_, _ = s.host.resolvers.ask(context.Background(), s.lookups, "sudo -K") // without a link there is nothing more to try
		}
	}
	return run, nil
}

// skipsPath reports whether a line may name sudo by its path, and so not meet
// scripts/sudo.sh. Such a sudo leaves a ticket.
func skipsPath(line string) bool { return strings.Contains(line, "/sudo") }

// admit returns c with what leads its sudo to the holder.
func (p *pass) admit(c Command, vars map[string]string) Command {
	env := map[string]string{"TERMGATE_SUDO": p.token}
	if skipsPath(c.Line) {
		// Without -A, sudo uses askpass only if DISPLAY is set, be it to nothing.
		env["SUDO_ASKPASS"], env["DISPLAY"] = p.holder.dir+"/askpass", vars["DISPLAY"]
	}
	maps.Copy(env, c.Env)
	if path, own := c.Env["PATH"]; own || c.Terminal {
		env["PATH"] = p.holder.dir + ":" + cmp.Or(path, vars["PATH"])
	} else {
		c.pathPrefix = p.holder.dir // which lets the line change the session's PATH
	}
	c.Env = env
	return c
}
