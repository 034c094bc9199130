package httpapi

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// bind listens on host. Clients differ in which loopback they take "localhost"
// to be, so that name gets both, where the machine has both.
func bind(host string, port int) ([]net.Listener, error) {
	both := strings.EqualFold(host, "localhost")
	if both {
		host = "127.0.0.1"
	}
	first, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --port or --host", err)
	}
	if !both {
		return []net.Listener{first}, nil
	}
	second, err := net.Listen("tcp", net.JoinHostPort("::1", portOf(first)))
	switch {
	case err == nil:
		return []net.Listener{first, second}, nil
	case errors.Is(err, syscall.EADDRINUSE):
		// Some clients would hand their tokens to whatever listens there.
		first.Close()
		return nil, fmt.Errorf("%w; choose another --port", err)
	default:
		return []net.Listener{first}, nil
	}
}

func portOf(l net.Listener) string { return strconv.Itoa(l.Addr().(*net.TCPAddr).Port) }

// spareTimeout is how long a new connection may stay silent. Clients dial spare
// ones and keep them, Go's for 90 s, and a POST fails for good if it is sent on
// one just as the server hangs up. net/http would allow only headerTimeout.
const spareTimeout = 100 * time.Second

// A patientListener counts the time for the first headers from their first byte.
type patientListener struct{ net.Listener }

func (l patientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &patientConn{TCPConn: conn.(*net.TCPConn)}, nil
}

type patientConn struct {
	*net.TCPConn
	begun bool
}

func (c *patientConn) Read(p []byte) (int, error) {
	if !c.begun {
		c.begun = true
		// These fail only on a closed connection, as the read then does.
		_ = c.SetReadDeadline(time.Now().Add(spareTimeout))
		defer func() { _ = c.SetReadDeadline(time.Now().Add(headerTimeout)) }()
	}
	return c.TCPConn.Read(p)
}
