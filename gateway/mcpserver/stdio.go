package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"termgate/gateway"
	"termgate/gateway/internal/quota"
)

const (
	maxStdioCalls = 2048 // in flight
	// drainTimeout is how long calls may take to finish once the input has ended,
	// so that requests piped in by a script get their replies.
	drainTimeout = 500 * time.Millisecond
)

// ServeStdio serves one client until its input, its output or ctx ends.
func (s *Server) ServeStdio(ctx context.Context, caller gateway.Caller, in io.Reader, out io.Writer) error {
	c, hangUp := s.connect(ctx, caller, func(message []byte) error {
		_, err := out.Write(append(message, '\n'))
		return err
	})
	defer hangUp()

	calls := quota.New(maxStdioCalls, quota.NewRoom(s.options.RequestBytes))
	ended := make(chan error, 1)
	go func() { ended <- readLines(c, calls, in) }()
	select {
	case <-c.ctx.Done():
		if cause := context.Cause(c.ctx); errors.Is(cause, errOutput) {
			return cause
		}
		return nil
	case err := <-ended:
		grace, cancel := context.WithTimeout(c.ctx, drainTimeout)
		defer cancel()
		calls.Drain(grace) // what is still in flight is cancelled with the gateway
		return err
	}
}

// readLines routes messages until the input or the connection ends.
func readLines(c *connection, calls *quota.Quota, in io.Reader) error {
	lines := bufio.NewReaderSize(in, 64<<10)
	limit := c.server.options.RequestBytes
	for c.ctx.Err() == nil {
		line, tooLong, err := readLine(lines, limit)
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if tooLong {
			reason := fmt.Sprintf("the request is over the limit of %d bytes: copy_file moves files of any size", limit)
			c.client.send(refusal(leadingID(line), mcp.INVALID_REQUEST, reason))
		} else if len(line) > 0 {
			routeLine(c, calls, line)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// routeLine returns at once, unless a large call must wait for room.
func routeLine(c *connection, calls *quota.Quota, line []byte) {
	m, refused := c.parse(line)
	if refused != nil {
		c.client.send(refused)
		return
	}
	if !m.isCall() {
		c.handleNow(m)
		return
	}
	ticket := calls.Admit()
	if ticket == nil {
		reason := fmt.Sprintf("%d calls are in flight, which is the limit: wait for some to be answered", maxStdioCalls)
		c.client.send(refusal(m.ID, mcp.INTERNAL_ERROR, reason))
		return
	}
	if err := ticket.Reserve(c.ctx, int64(len(line))); err != nil {
		ticket.Release() // the connection has ended
		return
	}
	c.startCall(m, ticket)
	runtime.Gosched() // or the call would wait behind the next read, which blocks this thread
}

// readLine returns the next line or, if that is over limit, only its start.
func readLine(r *bufio.Reader, limit int64) (line []byte, tooLong bool, err error) {
	var parts [][]byte
	var size int64
	for {
		part, err := r.ReadSlice('\n')
		size += int64(len(bytes.TrimSuffix(part, []byte("\n"))))
		if size <= limit || parts == nil {
			parts = append(parts, bytes.Clone(part))
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case size > limit || len(parts) == 1:
			return parts[0], size > limit, err
		default:
			return bytes.Join(parts, nil), false, err
		}
	}
}
