package remote

import (
	"io"
	"net"
	"syscall"
)

// loginBytes is more than a server sends up to its first command.
const loginBytes = 8 << 10

// withQuickAck saves up to 40 ms at several steps of a login. Until its
// first command, sshd holds a small packet back while an earlier one is not
// acknowledged (Nagle's algorithm), and Linux delays that acknowledgement.
func withQuickAck(conn *net.TCPConn) io.ReadWriteCloser {
	return &quickAckConn{TCPConn: conn}
}

type quickAckConn struct {
	*net.TCPConn
	received int
}

func (c *quickAckConn) Read(p []byte) (int, error) {
	// The kernel forgets the option, so it is set for each read. A failure costs only time.
	if c.received < loginBytes {
		if raw, err := c.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
		}
	}
	n, err := c.TCPConn.Read(p)
	c.received = min(c.received+n, loginBytes)
	return n, err
}
