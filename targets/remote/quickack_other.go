//go:build !linux

package remote

import (
	"io"
	"net"
)

// withQuickAck has no portable way to do so; see the version for Linux.
func withQuickAck(conn *net.TCPConn) io.ReadWriteCloser { return conn }
