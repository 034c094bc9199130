package remote

import (
	"context"
	"errors"
	"regexp"

	"termgate/targets"
	"termgate/targets/password"
)

// A PasswordFunc returns the login password of a user on a host, which may be a
// jump host, or else [password.ErrNotSet]. It is called at most once for a
// connection: after the host's key is verified, when the host asks for a password.
type PasswordFunc func(ctx context.Context, host targets.Address, user string) (string, error)

var (
	errPasswordRejected       = errors.New("the password from password_command did not get in" + password.NotTriedAgain)
	errPasswordRejectedBefore = errors.New("the password from password_command was rejected before" + password.NotTriedAgain)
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

// ForgetPasswords lets passwords that hosts have rejected be tried once more.
func (d *Dialer) ForgetPasswords() { d.passwords.Forget() }
