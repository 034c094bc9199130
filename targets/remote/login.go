package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"termgate/targets/password"
)

// The methods of authentication that a login can use.
const (
	methodKey         = "publickey"
	methodInteractive = "keyboard-interactive"
	methodPassword    = "password"
)

var (
	errNoMethodLeft = errors.New("no way to log in is left")
	errCannotAnswer = errors.New("the question cannot be answered")
)

// A login authenticates one connection, and notes what happened so that a
// failure can be explained. x/crypto calls it only once the host's key has been
// verified, and from one goroutine.
type login struct {
	ctx       context.Context
	dialer    *Dialer
	route     *route
	transport *transport

	keys        *keyring // loaded when the server first asks for a key
	keysOffered int
	started     map[string]bool // the other methods, since the last partial success

	password     string
	passwordErr  error                 // why no password is sent, or no further one
	passwordSent func(password.Answer) // set until the host has answered it

	allowed  []string // the methods that the server would take next
	passed   []string // those that it has accepted as one of several factors
	question string   // the last one that could not be answered
	printed  string   // the end of the server's banners and instructions
	waitsFor string   // set during a step on this machine that can hang
}

// nextMethod is an [ssh.ClientAuthCallback].
func (l *login) nextMethod(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	if isClosed(l.transport.dead) {
		return nil, io.ErrUnexpectedEOF
	}
	if len(state.PartialSuccessMethods) > len(l.passed) {
		l.settlePassword(password.Accepted)
		l.started, l.question = map[string]bool{}, ""
	}
	l.settlePassword(password.Rejected)
	l.allowed, l.passed = state.AllowedMethods, state.PartialSuccessMethods

	for _, method := range l.route.authMethods {
		if !slices.Contains(l.allowed, method) || l.started[method] {
			continue
		}
		switch method {
		case methodKey:
			// One key at a time, since x/crypto gives up a list when one cannot sign.
			if key := l.nextKey(state.Metadata.SessionID()); key != nil {
				return ssh.PublicKeys(key), nil
			}
		case methodInteractive:
			// Even without a password: some servers ask nothing, and the others say what they want.
			l.started[method] = true
			if l.passwordErr == nil || errors.Is(l.passwordErr, password.ErrNotSet) {
				return ssh.KeyboardInteractive(l.answer), nil
			}
		case methodPassword:
			l.started[method] = true
			if l.preparePassword() {
				return ssh.Password(l.password), nil
			}
		}
	}
	return nil, errNoMethodLeft
}

func (l *login) nextKey(sessionID []byte) ssh.Signer {
	if l.keys == nil {
		l.waitFor("the agent", func() {
			l.keys = loadKeyring(l.ctx, l.route, l.transport.preamble.binding(sessionID))
		})
	}
	if l.keysOffered == len(l.keys.signers) {
		return nil
	}
	l.keysOffered++
	return watchedSigner{l.keys.signers[l.keysOffered-1], l}
}

// A watchedSigner tells its login of a signature that hangs or is refused.
type watchedSigner struct {
	ssh.AlgorithmSigner
	login *login
}

func (s watchedSigner) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (signature *ssh.Signature, err error) {
	s.login.waitFor("the agent, which may want a confirmation or a touch", func() {
		signature, err = s.AlgorithmSigner.SignWithAlgorithm(random, data, algorithm)
	})
	if err != nil {
		keys := s.login.keys
		keys.problems = append(keys.problems, fmt.Sprintf("it would take %s, but the agent refused to sign with that key; "+
			"check how it was added (`ssh-add -c`, `-h`)", ssh.FingerprintSHA256(s.PublicKey())))
	}
	return signature, err
}

// answer is an [ssh.KeyboardInteractiveChallenge]. It answers one question for
// the password, and no other.
func (l *login) answer(name, instruction string, questions []string, echoed []bool) ([]string, error) {
	_ = l.notePrinted(name + " " + instruction)
	if len(questions) == 0 {
		return nil, nil
	}
	if len(questions) > 1 || l.passwordSent != nil || !asksForPassword(questions[0], echoed[0]) {
		l.question = strings.Join(questions, " ")
		return nil, errCannotAnswer
	}
	if !l.preparePassword() {
		_ = l.notePrinted(questions[0])
		return nil, errCannotAnswer
	}
	return []string{l.password}, nil
}

// preparePassword reports whether l.password may be sent now.
func (l *login) preparePassword() bool {
	if l.password == "" && l.passwordErr == nil {
		l.waitFor("password_command", func() { l.password, l.passwordErr = l.fetchPassword() })
	}
	if l.passwordErr == nil {
		l.waitFor("another host to try the password", func() {
			l.passwordSent, l.passwordErr = l.dialer.passwords.Begin(l.ctx, l.route.keyName(), l.route.user, l.password)
		})
		if errors.Is(l.passwordErr, password.ErrRejected) {
			l.passwordErr = errPasswordRejectedBefore
		}
	}
	return l.passwordErr == nil
}

func (l *login) fetchPassword() (string, error) {
	fetch := l.dialer.options.Password
	if fetch == nil {
		return "", password.ErrNotSet
	}
	return fetch(l.ctx, l.route.address, l.route.user)
}

// settlePassword records the host's answer to the password, if one is awaited.
func (l *login) settlePassword(outcome password.Answer) {
	if l.passwordSent == nil {
		return
	}
	l.passwordSent(outcome)
	l.passwordSent = nil
	if outcome == password.Rejected {
		l.passwordErr = errPasswordRejected
	}
}

// finish is called when the handshake has ended with err.
func (l *login) finish(err error) {
	switch {
	case err == nil:
		l.settlePassword(password.Accepted)
	case l.ctx.Err() != nil:
		l.settlePassword(password.Unanswered)
	default:
		l.settlePassword(password.Rejected) // some servers answer a wrong one by hanging up
	}
}

// waitFor runs a step. If the time runs out during it, waitsFor stays set.
func (l *login) waitFor(what string, step func()) {
	if l.ctx.Err() == nil {
		l.waitsFor = what
	}
	step()
	if l.ctx.Err() == nil {
		l.waitsFor = ""
	}
}

// notePrinted is an [ssh.BannerCallback]. It keeps the end, since what matters
// comes after the legal notice.
func (l *login) notePrinted(text string) error {
	words := []rune(strings.Join(strings.Fields(l.printed+" "+l.withoutPassword(text)), " "))
	l.printed = string(words[max(0, len(words)-maxQuoted):])
	return nil
}

func (l *login) withoutPassword(text string) string {
	if l.password == "" {
		return text
	}
	return strings.ReplaceAll(text, l.password, "[password]")
}
