//go:build !linux

package remote

import (
	"io"
	"net"
)

// acknowledgePromptly has no portable way to do so; see the version for Linux.
func acknowledgePromptly(conn *net.TCPConn) io.ReadWriteCloser { return conn }
