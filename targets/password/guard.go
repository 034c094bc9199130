package password

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync"
)

// NotTriedAgain ends the sentence about a password that was rejected.
const NotTriedAgain = ", and is not tried again until the command prints another or the configuration is reloaded"

// ErrRejected is why a [Guard] holds a password back.
var ErrRejected = errors.New("the password was rejected before")

// A Guard keeps a wrong password from locking an account. Many hosts may count
// failures in one directory, so a password goes to one host at a time until one
// has accepted it, and to none once it has failed that trial. The zero value is ready.
type Guard struct {
	mu      sync.Mutex
	records map[[sha256.Size]byte]*record
}

// A record is what is known of one password of one user.
type record struct {
	// trial is held while a password that no host has accepted is being tried.
	trial chan struct{}

	// These are guarded by the guard's mutex.
	accepted, rejected bool              // by any host
	answers            map[string]Answer // by host
}

// An Answer is what a host says to a password.
type Answer int

// The answers.
const (
	Unanswered Answer = iota
	Accepted
	Rejected
)

// Begin waits until a password may be sent to a host. The caller reports the
// host's answer to finish.
func (g *Guard) Begin(ctx context.Context, host, user, password string) (finish func(Answer), err error) {
	r := g.record(user, password)
	select {
	case r.trial <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	endTrial := sync.OnceFunc(func() { <-r.trial })

	g.mu.Lock()
	defer g.mu.Unlock()
	if r.answers[host] == Rejected || r.rejected && !r.accepted {
		endTrial()
		return nil, ErrRejected
	}
	if r.accepted {
		endTrial()
	}
	return func(answer Answer) {
		defer endTrial()
		g.Note(host, user, password, answer)
	}, nil
}

// Note records a host's answer.
func (g *Guard) Note(host, user, password string, answer Answer) {
	r := g.record(user, password)
	g.mu.Lock()
	defer g.mu.Unlock()
	if answer != Unanswered {
		r.answers[host] = answer
	}
	r.accepted, r.rejected = r.accepted || answer == Accepted, r.rejected || answer == Rejected
}

// Answer returns a host's last answer to a password.
func (g *Guard) Answer(host, user, password string) Answer {
	r := g.record(user, password)
	g.mu.Lock()
	defer g.mu.Unlock()
	return r.answers[host]
}

// Forget lets passwords that hosts have rejected be tried once more.
func (g *Guard) Forget() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.records = nil
}

func (g *Guard) record(user, password string) *record {
	key := sha256.Sum256([]byte(user + "\x00" + password))
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.records == nil {
		g.records = map[[sha256.Size]byte]*record{}
	}
	if g.records[key] == nil {
		g.records[key] = &record{trial: make(chan struct{}, 1), answers: map[string]Answer{}}
	}
	return g.records[key]
}
