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

	"termgate/targets"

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

// A connector holds what the attempts at one connection share.
type connector struct {
	dialer            *Dialer
	route             *route
	jumpHost          *pool
	hostKeyAlgorithms []string
	check             keyCheck
	// spent is how much of the connect timeout earlier attempts have used. Time in
	// the queue, or waiting for the jump host's own login, is not the host's fault.
	spent time.Duration
}

// negotiate returns a link on which the host's key has passed check.
func (d *Dialer) negotiate(ctx context.Context, r *route, hostKeyAlgorithms []string, check keyCheck) (*link, error) {
	jumpHost, releaseJumpHost := d.acquireJumpHost(r.jump)
	c := &connector{dialer: d, route: r, jumpHost: jumpHost, hostKeyAlgorithms: hostKeyAlgorithms, check: check}
	l, err := c.attemptUntilNotDropped(ctx)
	if err != nil {
		releaseJumpHost()
		return nil, err
	}
	go func() {
		l.watch(d.options.DeadLinkTimeout)
		releaseJumpHost()
	}()
	return l, nil
}

func (c *connector) attemptUntilNotDropped(ctx context.Context) (l *link, err error) {
	limiter := &c.dialer.limiter
	queue, leaveQueue := limiter.join(c.route.jump.identity() + c.route.queueName)
	defer leaveQueue()
	for attempts := 1; ; attempts++ {
		queueErr := limiter.run(ctx, queue, func() bool {
			l, err = c.attempt(ctx)
			return errors.Is(err, errDropped)
		})
		if queueErr != nil {
			return nil, queueErr
		}
		if !errors.Is(err, errDropped) {
			return l, err
		}

		backoff := firstBackoff << (attempts - 1)
		backoff = backoff/2 + rand.N(backoff/2)
		c.spent += backoff
		if attempts == maxHandshakes || c.spent >= c.route.connectTimeout {
			// Not wrapped, or a host behind this one would try all over again.
			return nil, fmt.Errorf("%s; after %d attempts, it may be overloaded (MaxStartups) or be blocking this address", err.Error(), attempts)
		}
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// attempt connects and logs in once.
func (c *connector) attempt(ctx context.Context) (*link, error) {
	r := c.route
	var carrier io.ReadWriteCloser
	var err error
	if c.jumpHost != nil {
		carrier, err = openTunnel(ctx, c.jumpHost, r)
		if err != nil {
			return nil, fmt.Errorf("cannot reach %s through the jump host %s: %w", r, r.jump.name, err)
		}
	}

	// As in ssh, a short ConnectTimeout does not hurry a host that has shown its key.
	began := time.Now()
	loginTimeout := c.dialer.stepTimeout(r)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	connectTimer := time.AfterFunc(r.connectTimeout-c.spent, func() { cancel(timeoutError(r.connectTimeout)) })
	defer connectTimer.Stop()
	ctx, cancelLogin := context.WithTimeoutCause(ctx, loginTimeout-c.spent, timeoutError(loginTimeout))
	defer cancelLogin()
	defer func() { c.spent += time.Since(began) }()

	switch {
	case carrier != nil:
	case r.proxyCommand != "":
		carrier, err = startProxy(r, c.dialer.options)
		if err != nil {
			return nil, fmt.Errorf("cannot start the ProxyCommand of %s: %w", r, err)
		}
	default:
		carrier, err = dialTCP(ctx, r, c.dialer.options)
		if err != nil {
			return nil, unreachable(ctx, r, err, "")
		}
	}
	return c.handshake(ctx, newTransport(carrier), func() { connectTimer.Stop() })
}

// handshake exchanges keys and logs in. It calls keyShown between the two.
func (c *connector) handshake(ctx context.Context, t *transport, keyShown func()) (*link, error) {
	r := c.route
	stopClosing := context.AfterFunc(ctx, func() { t.Close() })
	defer t.preamble.discard()

	var checkResult atomic.Pointer[error] // the check runs on another goroutine
	var hostKey atomic.Pointer[string]
	auth := &login{ctx: ctx, dialer: c.dialer, route: r, transport: t, started: map[string]bool{}}
	conn, channels, requests, err := ssh.NewClientConn(t, r.endpoint(), &ssh.ClientConfig{
		Config:            r.algorithms.config(),
		User:              r.user,
		HostKeyAlgorithms: c.hostKeyAlgorithms,
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			keyShown()
			hostKey.Store(new(fingerprintOf(key)))
			err := c.check(ctx, key)
			checkResult.Store(&err)
			return err
		},
		AuthCallback:   auth.nextMethod,
		BannerCallback: auth.notePrinted,
	})
	auth.finish(err)
	if err == nil {
		l := &link{client: ssh.NewClient(conn, channels, requests), transport: t, env: r.env, hostKey: *hostKey.Load()}
		if stopClosing() {
			return l, nil
		}
	}
	switch checked := checkResult.Load(); {
	case checked == nil:
		return nil, earlyFailure(ctx, r, t, err)
	case *checked != nil:
		return nil, *checked
	}
	if ctx.Err() == nil && !isHangUp(err) {
		return nil, loginError{auth.failure(err)}
	}
	return nil, auth.failure(err)
}

// A loginError is a server's refusal of the account.
type loginError struct{ error }

func (e loginError) Unwrap() []error { return []error{e.error, targets.ErrLogin} }

// fingerprintOf looks through a certificate, which may be renewed while its key stays.
func fingerprintOf(key ssh.PublicKey) string {
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	return ssh.FingerprintSHA256(key)
}

func isHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// earlyFailure explains a handshake that ended before the server showed its key.
func earlyFailure(ctx context.Context, r *route, t *transport, err error) error {
	var said, proxyStderr string
	text, _ := t.preamble.split()
	if strings.TrimSpace(text) != "" {
		said = ", after it said " + oneLine(text)
	}
	p, proxied := t.ReadWriteCloser.(*proxy)
	if proxied {
		proxyStderr = p.stopAndReadStderr()
	}
	if proxyStderr != "" {
		said += ", and the ProxyCommand said " + oneLine(proxyStderr)
	}

	switch {
	case ctx.Err() != nil:
		return unreachable(ctx, r, err, said)
	case !isHangUp(err):
		return fmt.Errorf("cannot agree on a connection with %s: %w%s; check the port, and the algorithms in the ssh config", r, err, said)
	case proxied && t.reads.Load() == 0 && !strings.Contains(proxyStderr, "exchange_identification"):
		// With that word, the command is an `ssh -W` that was itself dropped.
		return fmt.Errorf("the ProxyCommand of %s ended without reaching it, saying %s; check that `ssh %s` works", r, oneLine(proxyStderr), r.name)
	}
	return fmt.Errorf("%s %w%s", r, errDropped, said)
}

func unreachable(ctx context.Context, r *route, err error, said string) error {
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		<-ctx.Done() // a dial can see the deadline pass before ctx does
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	advice := append([]string{"check the address, and that the host is up and runs SSH there"}, r.ignored.connection...)
	return fmt.Errorf("cannot connect to %s: %w%s; %s", r, err, said, strings.Join(advice, "; "))
}

// stepTimeout bounds a login, and each later request that sets up a channel.
func (d *Dialer) stepTimeout(r *route) time.Duration {
	return max(r.connectTimeout, d.options.ConnectTimeout)
}

type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("no answer within %v", time.Duration(e)) }
