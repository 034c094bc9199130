package remote

import (
	"context"
	"crypto/sha256"
	"errors"
	"regexp"
	"sync"

	"termgate/targets"
)

// A PasswordFunc returns the login password of a user on a host, which may be a
// jump host, or else [ErrNoPassword]. It is called at most once for a
// connection: after the host's key is verified, when the host asks for a password.
type PasswordFunc func(ctx context.Context, host targets.Address, user string) (string, error)

// ErrNoPassword means that a host has no password_command.
var ErrNoPassword = errors.New("no password_command is set")

const notTriedAgain = ", and is not tried again until the command prints another or the configuration is reloaded"

var (
	errPasswordRejected       = errors.New("the password from password_command did not get in" + notTriedAgain)
	errPasswordRejectedBefore = errors.New("the password from password_command was rejected before" + notTriedAgain)
)

var (
	passwordPrompt = regexp.MustCompile(`(?i)\bpass(word|wort)\b|mot de passe|contraseña`)
	otherPrompt    = regexp.MustCompile(`(?i)^\W*(\w+ )?(new|one.?time|otp|oath|token)\b`)
)

// asksForPassword reports whether a keyboard-interactive question is for the
// account's password, and not for a one-time code or a new password.
func asksForPassword(question string, echoed bool) bool {
	return !echoed && passwordPrompt.MatchString(question) && !otherPrompt.MatchString(question)
}

// A passwordGuard keeps a wrong password from locking an account. Many hosts
// may count failures in one directory, so a password goes to one host at a time
// until one has accepted it, and to none once it has failed that trial.
type passwordGuard struct {
	mu      sync.Mutex
	records map[[sha256.Size]byte]*passwordRecord
}

// A passwordRecord is what is known of one password of one user.
type passwordRecord struct {
	// trial is held while a password that no host has accepted is being tried.
	trial chan struct{}

	// These are guarded by the guard's mutex.
	accepted   bool
	rejectedBy map[string]bool
}

// A passwordOutcome is a host's answer to a password.
type passwordOutcome int

const (
	passwordUnanswered passwordOutcome = iota
	passwordAccepted
	passwordRejected
)

// begin waits until a password may be sent to a host. The caller reports the
// host's answer to finish.
func (g *passwordGuard) begin(ctx context.Context, r *route, password string) (finish func(passwordOutcome), err error) {
	record := g.record(r.user, password)
	select {
	case record.trial <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	endTrial := sync.OnceFunc(func() { <-record.trial })
	host := r.keyName()

	g.mu.Lock()
	defer g.mu.Unlock()
	if record.rejectedBy[host] || !record.accepted && len(record.rejectedBy) > 0 {
		endTrial()
		return nil, errPasswordRejectedBefore
	}
	if record.accepted {
		endTrial()
	}
	return func(outcome passwordOutcome) {
		defer endTrial()
		g.mu.Lock()
		defer g.mu.Unlock()
		switch outcome {
		case passwordAccepted:
			record.accepted = true
		case passwordRejected:
			record.rejectedBy[host] = true
		}
	}, nil
}

func (g *passwordGuard) record(user, password string) *passwordRecord {
	key := sha256.Sum256([]byte(user + "\x00" + password))
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.records == nil {
		g.records = map[[sha256.Size]byte]*passwordRecord{}
	}
	if g.records[key] == nil {
		g.records[key] = &passwordRecord{trial: make(chan struct{}, 1), rejectedBy: map[string]bool{}}
	}
	return g.records[key]
}

// ForgetPasswords lets passwords that hosts have rejected be tried once more.
func (d *Dialer) ForgetPasswords() {
	d.passwords.mu.Lock()
	defer d.passwords.mu.Unlock()
	d.passwords.records = nil
}
