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

// A transport carries a link's encrypted bytes: over TCP, a ProxyCommand or a
// jump host. It is as much of a [net.Conn] as x/crypto/ssh uses.
type transport struct {
	io.ReadWriteCloser
	// reads grows whenever bytes arrive, which shows that the peer is there.
	reads    atomic.Uint64
	preamble preamble
	// dead is closed at the first sign of the end, before any channel sees it.
	dead     chan struct{}
	markDead func()
}

func newTransport(carrier io.ReadWriteCloser) *transport {
	dead := make(chan struct{})
	return &transport{ReadWriteCloser: carrier, dead: dead, markDead: sync.OnceFunc(func() { close(dead) })}
}

func (t *transport) Close() error {
	t.markDead()
	return t.ReadWriteCloser.Close()
}

func (t *transport) Read(p []byte) (int, error) {
	n, err := t.ReadWriteCloser.Read(p)
	if n > 0 {
		t.reads.Add(1)
		t.preamble.record(p[:n])
	}
	if err != nil {
		t.markDead()
	}
	return n, err
}

func (*transport) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*transport) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*transport) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*transport) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*transport) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

// openTunnel has a jump host connect to r (RFC 4254, section 7.2).
func openTunnel(ctx context.Context, jumpHost *pool, r *route) (*stream, error) {
	port, err := strconv.ParseUint(r.port, 10, 16)
	if err != nil {
		return nil, err
	}
	c, err := jumpHost.open(ctx, "direct-tcpip", ssh.Marshal(struct {
		Host       string
		Port       uint32
		OriginHost string
		OriginPort uint32
	}{r.host, uint32(port), "127.0.0.1", 65535}), r.connectTimeout)
	if err != nil {
		return nil, err
	}
	return newStream(c), nil
}
