package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"termgate/targets/password"
)

// failure explains a login that ended with cause: what the server asked for,
// what can be done, and what the server printed.
func (l *login) failure(cause error) error {
	r := l.route
	var err error
	switch {
	case l.ctx.Err() != nil && l.waitsFor != "":
		err = fmt.Errorf("logging in to %s as %s: %w from %s", r, r.user, context.Cause(l.ctx), l.waitsFor)
	case l.ctx.Err() != nil:
		err = fmt.Errorf("%s holds the login of %s: %w", r, r.user, context.Cause(l.ctx))
	case errors.Is(cause, errNoMethodLeft):
		err = errors.New(l.refusal() + ": " + strings.Join(l.advice(), "; "))
	case strings.Contains(strings.ToLower(cause.Error()), "too many authentication failures"):
		err = fmt.Errorf("%s hung up on %s after too many failures: %s", r, r.user, strings.Join(l.adviceOnHangUp(), "; "))
	default:
		err = fmt.Errorf("%s ended the login of %s (%.500s)", r, r.user, l.withoutPassword(cause.Error()))
		if l.passwordErr != nil && !errors.Is(l.passwordErr, password.ErrNotSet) {
			err = fmt.Errorf("%w: %w", err, l.passwordErr)
		}
	}
	if l.printed != "" {
		err = fmt.Errorf("%w. It printed %s", err, oneLine(l.printed))
	}
	return err
}

func (l *login) refusal() string {
	r, allowed := l.route, fmt.Sprintf("%.200q", strings.Join(l.allowed, ", "))
	switch {
	case len(l.passed) > 0:
		return fmt.Sprintf("%s accepted %s for %s, and asks for another factor, by %s", r, strings.Join(l.passed, " and "), r.user, allowed)
	case l.keys == nil:
		return fmt.Sprintf("%s asks %s to log in by %s", r, r.user, allowed)
	}
	return fmt.Sprintf("%s accepted no key for %s (%d offered), and takes %s", r, r.user, l.keysOffered, allowed)
}

// advice says what stood in the way of each method that the server would take.
func (l *login) advice() []string {
	var advice []string
	if l.keys != nil && slices.Contains(l.allowed, methodKey) {
		advice = append(advice, l.keys.advice(l.route))
	}
	if l.question != "" {
		advice = append(advice, fmt.Sprintf("it asks %s, which only a person can answer", oneLine(l.withoutPassword(l.question))))
	}
	switch {
	case errors.Is(l.passwordErr, password.ErrNotSet):
		advice = append(advice, "to log in with a password, set password_command for this host in termgate's configuration")
	case l.passwordErr != nil:
		advice = append(advice, l.passwordErr.Error())
	}
	for _, method := range l.allowed {
		switch {
		case method == "gssapi-with-mic", method == "hostbased":
			advice = append(advice, "termgate does not support "+method)
		case slices.Contains(supportedMethods, method) && !slices.Contains(l.route.authMethods, method):
			advice = append(advice, "the ssh config turns "+method+" off")
		}
	}
	advice = append(advice, l.route.ignored.login...)
	if len(advice) == 0 {
		return []string{"look in the server's log for the cause"}
	}
	return distinctInOrder(advice)
}

func (l *login) adviceOnHangUp() []string {
	if l.passwordErr != nil && !errors.Is(l.passwordErr, password.ErrNotSet) {
		return []string{l.passwordErr.Error()}
	}
	advice := []string{fmt.Sprintf("it accepted no key of the %d offered; name the right one with IdentityFile and IdentitiesOnly", l.keysOffered)}
	if l.keys != nil {
		advice = append(advice, l.keys.problems...)
	}
	if slices.Contains(l.allowed, methodPassword) || slices.Contains(l.allowed, methodInteractive) {
		advice = append(advice, "to log in with password_command, set PubkeyAuthentication no for this host in the ssh config")
	}
	return advice
}

func distinctInOrder(texts []string) (kept []string) {
	for _, text := range texts {
		if !slices.Contains(kept, text) {
			kept = append(kept, text)
		}
	}
	return kept
}
