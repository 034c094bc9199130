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
	trusted, err := d.knownHosts.trustedFor(r)
	if err != nil {
		return nil, err
	}
	if len(trusted.accepted) == 0 {
		return nil, unknownHostError{trusted}
	}
	return d.negotiate(ctx, r, trusted.algorithms(), trusted.verify)
}

// A keyCheck decides whether a handshake may go on to authentication.
type keyCheck func(context.Context, ssh.PublicKey) error

// negotiate runs handshakes, each in its turn, until one is not dropped.
func (d *Dialer) negotiate(ctx context.Context, r *route, hostKeyAlgorithms []string, check keyCheck) (l *link, err error) {
	jumpHost, releaseJumpHost := d.acquireJumpHost(r.jump)
	defer func() {
		if l == nil {
			releaseJumpHost()
			return
		}
		go func() {
			l.watch(d.options.DeadLinkTimeout)
			releaseJumpHost()
		}()
	}()
	queue, leaveQueue := d.limiter.join(r.jump.identity() + r.queueName)
	defer leaveQueue()

	for attempt := range maxHandshakes {
		if attempt > 0 {
			backoff := firstBackoff << (attempt - 1)
			select {
			case <-time.After(backoff/2 + rand.N(backoff/2)):
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
		}
		queueErr := d.limiter.run(ctx, queue, func() bool {
			l, err = d.handshake(ctx, r, jumpHost, hostKeyAlgorithms, check)
			return errors.Is(err, errDropped)
		})
		if queueErr != nil {
			return nil, queueErr
		}
		if !errors.Is(err, errDropped) {
			return l, err
		}
	}
	return nil, fmt.Errorf("%w, %d times; it may be overloaded (MaxStartups) or be blocking this address", err, maxHandshakes)
}

// handshake makes one attempt to connect and log in.
func (d *Dialer) handshake(ctx context.Context, r *route, jumpHost *pool, hostKeyAlgorithms []string, check keyCheck) (*link, error) {
	outer := ctx
	ctx, cancel := context.WithTimeoutCause(ctx, d.options.ConnectTimeout, timeoutError(d.options.ConnectTimeout))
	defer cancel()

	var carrier io.ReadWriteCloser
	var err error
	switch {
	case jumpHost != nil:
		// The jump host has time limits of its own, whose errors name it.
		carrier, err = openTunnel(outer, jumpHost, r)
		if err != nil {
			return nil, fmt.Errorf("cannot reach %s through the jump host %s: %w", r, r.jump.name, err)
		}
	case r.proxyCommand != "":
		carrier, err = startProxy(r.proxyCommand, d.options)
		if err != nil {
			return nil, fmt.Errorf("cannot start the ProxyCommand of %s: %w", r, err)
		}
	default:
		carrier, err = dialTCP(ctx, r)
		if err != nil {
			return nil, unreachable(ctx, r, err)
		}
	}
	w := newTransport(carrier)
	stopClosing := context.AfterFunc(ctx, func() { w.Close() })

	var (
		keys        *keyring
		checkResult atomic.Pointer[error] // of check, which runs on another goroutine
	)
	conn, channels, requests, err := ssh.NewClientConn(w, r.endpoint(), &ssh.ClientConfig{
		Config:            r.algorithms.config(),
		User:              r.user,
		HostKeyAlgorithms: hostKeyAlgorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			err := check(ctx, key)
			checkResult.Store(&err)
			return err
		},
		// x/crypto tries only one method of a kind, so this one has every key.
		Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
			keys = loadKeyring(ctx, r)
			return keys.signers, nil
		})},
	})
	if err == nil {
		l := &link{client: ssh.NewClient(conn, channels, requests), transport: w, env: r.env}
		if stopClosing() {
			return l, nil
		}
	}
	switch checked := checkResult.Load(); {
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
func earlyFailure(r *route, w *transport, err error) error {
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	if !hungUp {
		return fmt.Errorf("cannot agree on a connection with %s: %w; check the port, and the algorithms in the ssh config", r, err)
	}
	if p, ok := w.ReadWriteCloser.(*proxy); ok && w.reads.Load() == 0 {
		// The exception is an `ssh -W` that was itself dropped.
		stderr := p.stopAndReadStderr()
		if !strings.Contains(stderr, "exchange_identification") {
			return fmt.Errorf("the ProxyCommand of %s ended without reaching it, saying %s; check that `ssh %s` works", r, oneLine(stderr), r.name)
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
