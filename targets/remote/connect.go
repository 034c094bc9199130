package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	maxHandshakes = 8 // for one connection, to a server that keeps dropping them
	firstBackoff  = 25 * time.Millisecond
)

// errDropped marks a connection that was closed before the server showed its
// key, which is how sshd sheds load. Nothing was sent on it, so it can be retried.
var errDropped = errors.New("closed the connection before the key exchange")

// connect logs in to a host.
func (d *Dialer) connect(ctx context.Context, r *route) (*link, error) {
	expected, err := d.knownHosts.expect(r)
	if err != nil {
		return nil, err
	}
	if len(expected.accepted) == 0 {
		return nil, unknownHostError{expected}
	}
	return d.negotiate(ctx, r, expected.algorithms(), expected.verify)
}

// A keyCheck decides whether a handshake may go on to authentication.
type keyCheck func(context.Context, ssh.PublicKey) error

// negotiate runs paced handshakes until one is not dropped.
func (d *Dialer) negotiate(ctx context.Context, r *route, hostKeyAlgorithms []string, check keyCheck) (l *link, err error) {
	bastion, leaveBastion := d.ride(r.jump)
	defer func() {
		if l == nil {
			leaveBastion()
			return
		}
		go func() {
			l.watch(d.options.DeadLinkTimeout)
			leaveBastion()
		}()
	}()
	gate, leaveGate := d.pacer.join(r.jump.identity() + r.gate)
	defer leaveGate()

	for attempt := range maxHandshakes {
		if attempt > 0 {
			backoff := firstBackoff << (attempt - 1)
			select {
			case <-time.After(backoff/2 + rand.N(backoff/2)):
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
		}
		if err := d.pacer.take(ctx, gate, func() bool {
			l, err = d.handshake(ctx, r, bastion, hostKeyAlgorithms, check)
			return errors.Is(err, errDropped)
		}); err != nil {
			return nil, err
		}
		if !errors.Is(err, errDropped) {
			return l, err
		}
	}
	return nil, fmt.Errorf("%w, %d times; it may be overloaded (MaxStartups) or be blocking this address", err, maxHandshakes)
}

// handshake makes one attempt to connect and log in.
func (d *Dialer) handshake(ctx context.Context, r *route, bastion *pool, hostKeyAlgorithms []string, check keyCheck) (*link, error) {
	outer := ctx
	ctx, cancel := context.WithTimeoutCause(ctx, d.options.ConnectTimeout, timeoutError(d.options.ConnectTimeout))
	defer cancel()

	var carrier io.ReadWriteCloser
	var err error
	switch {
	case bastion != nil:
		// The jump host has time limits of its own, whose errors name it.
		if carrier, err = openTunnel(outer, bastion, r); err != nil {
			return nil, fmt.Errorf("cannot reach %s through the jump host %s: %w", r, r.jump.name, err)
		}
	case r.proxyCommand != "":
		if carrier, err = startProxy(r.proxyCommand, d.options); err != nil {
			return nil, fmt.Errorf("cannot start the ProxyCommand of %s: %w", r, err)
		}
	default:
		if carrier, err = dialTCP(ctx, r); err != nil {
			return nil, unreachable(ctx, r, err)
		}
	}
	w := newWire(carrier)
	keep := context.AfterFunc(ctx, func() { w.Close() })

	var (
		keys    *keyring
		verdict atomic.Pointer[error] // of check, which runs on another goroutine
	)
	conn, channels, requests, err := ssh.NewClientConn(w, r.endpoint(), &ssh.ClientConfig{
		Config:            r.algorithms.config(),
		User:              r.user,
		HostKeyAlgorithms: hostKeyAlgorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			err := check(ctx, key)
			verdict.Store(&err)
			return err
		},
		// x/crypto tries only one method of a kind, so this one has every key.
		Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
			keys = loadKeyring(ctx, r)
			return keys.signers, nil
		})},
	})
	if err == nil {
		l := &link{client: ssh.NewClient(conn, channels, requests), wire: w, env: r.env}
		if keep() {
			return l, nil
		}
	}
	switch checked := verdict.Load(); {
	case checked != nil && *checked != nil:
		return nil, *checked
	case ctx.Err() != nil && keys != nil:
		return nil, fmt.Errorf("logging in to %s: %w; check that the agent is not waiting for a confirmation", r, context.Cause(ctx))
	case ctx.Err() != nil:
		return nil, unreachable(ctx, r, err)
	case keys != nil:
		return nil, keys.refusal(r, err)
	case checked != nil && strings.Contains(err.Error(), "unable to authenticate"):
		return nil, fmt.Errorf("%s does not let %s log in with a key, and termgate sends no passwords; turn on PubkeyAuthentication there", r, r.user)
	case checked != nil:
		return nil, fmt.Errorf("logging in to %s as %s: %w", r, r.user, err)
	}
	return nil, earlyFailure(r, w, err)
}

// earlyFailure explains a handshake that ended before the server showed its key.
func earlyFailure(r *route, w *wire, err error) error {
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	if !hungUp {
		return fmt.Errorf("cannot agree on a connection with %s: %w; check the port, and the algorithms in the ssh config", r, err)
	}
	if p, ok := w.ReadWriteCloser.(*proxy); ok && w.reads.Load() == 0 {
		// The exception is an `ssh -W` that was itself dropped.
		if complaint := p.complaint(); !strings.Contains(complaint, "exchange_identification") {
			return fmt.Errorf("the ProxyCommand of %s ended without reaching it, saying %s; check that `ssh %s` works", r, oneLine(complaint), r.name)
		}
	}
	return fmt.Errorf("%s %w", r, errDropped)
}

func unreachable(ctx context.Context, r *route, err error) error {
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		<-ctx.Done() // a dial can see the deadline pass before ctx does
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fmt.Errorf("cannot connect to %s: %w; check the address, and that the host is up and runs SSH there", r, err)
}

type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("no answer within %v", time.Duration(e)) }
