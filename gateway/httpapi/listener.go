package httpapi

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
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
