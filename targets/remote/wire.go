package remote

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// A wire carries a link's encrypted bytes: over TCP, a ProxyCommand or a jump
// host. It is as much of a [net.Conn] as x/crypto/ssh uses.
type wire struct {
	io.ReadWriteCloser
	// reads grows whenever bytes arrive, which shows that the peer is there.
	reads atomic.Uint64
	// dead is closed at the first sign of the end, before any channel sees it.
	dead chan struct{}
	die  func()
}

func newWire(carrier io.ReadWriteCloser) *wire {
	dead := make(chan struct{})
	return &wire{ReadWriteCloser: carrier, dead: dead, die: sync.OnceFunc(func() { close(dead) })}
}

func (w *wire) Close() error {
	w.die()
	return w.ReadWriteCloser.Close()
}

func (w *wire) Read(p []byte) (int, error) {
	n, err := w.ReadWriteCloser.Read(p)
	if n > 0 {
		w.reads.Add(1)
	}
	if err != nil {
		w.die()
	}
	return n, err
}

func (*wire) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*wire) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*wire) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*wire) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*wire) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

func dialTCP(ctx context.Context, r *route) (io.ReadWriteCloser, error) {
	var dialer net.Dialer
	if r.bindAddress != "" {
		local, err := net.ResolveTCPAddr(r.network, net.JoinHostPort(r.bindAddress, "0"))
		if err != nil {
			return nil, err
		}
		dialer.LocalAddr = local
	}
	conn, err := dialer.DialContext(ctx, r.network, r.endpoint())
	if err != nil {
		return nil, err
	}
	return acknowledgePromptly(conn.(*net.TCPConn)), nil
}

// openTunnel has a jump host connect to r (RFC 4254, section 7.2).
func openTunnel(ctx context.Context, bastion *pool, r *route) (*stream, error) {
	port, err := strconv.ParseUint(r.port, 10, 16)
	if err != nil {
		return nil, err
	}
	c, err := bastion.open(ctx, "direct-tcpip", ssh.Marshal(struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}{r.host, uint32(port), "127.0.0.1", 65535}))
	if err != nil {
		return nil, err
	}
	return newStream(c), nil
}
