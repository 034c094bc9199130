package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/sync/semaphore"

	"termgate/gateway"
)

const (
	// Requests in flight are weighed by their size, and by at least minWeight.
	// That lets about 2,000 small ones through, or four of the largest.
	minWeight = 32 << 10
	// lastWords is how long calls may take to finish once the input has ended, so
	// that requests piped in by a script get their answers.
	lastWords = 500 * time.Millisecond
)

// ServeStdio serves one client until its input, its output or ctx ends.
//
// It stands in for mcp-go's stdio server, which buffers a line of any length,
// and stalls pings and cancellations once its workers are busy.
func (s *Server) ServeStdio(ctx context.Context, caller gateway.Caller, in io.Reader, out io.Writer) error {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	c := &stdioClient{
		id: rand.Text(), out: out, hangUp: hangUp,
		notifications: make(chan mcp.JSONRPCNotification, 64), answers: map[string]chan []byte{},
	}
	if err := s.mcp.RegisterSession(ctx, c); err != nil {
		return err
	}
	defer s.mcp.UnregisterSession(ctx, c.id)
	go c.forwardNotifications(ctx)

	capacity := 4 * max(s.options.RequestBytes, 16<<20)
	loop := stdioLoop{
		server: s, client: c, caller: caller, room: semaphore.NewWeighted(capacity),
		lines: bufio.NewReaderSize(in, 64<<10), ended: make(chan error, 1),
	}
	go loop.read(s.mcp.WithContext(ctx, c))
	select {
	case <-ctx.Done():
		if cause := context.Cause(ctx); errors.Is(cause, errOutput) {
			return cause
		}
		return nil
	case err := <-loop.ended:
		grace, cancel := context.WithTimeout(ctx, lastWords)
		defer cancel()
		_ = loop.room.Acquire(grace, capacity) // what is still in flight is cancelled with the gateway
		return err
	}
}

var errOutput = errors.New("writing to the client")

type stdioLoop struct {
	server *Server
	client *stdioClient
	caller gateway.Caller
	room   *semaphore.Weighted
	lines  *bufio.Reader
	err    error // what the input ended with
	ended  chan error
	// ahead is closed once the last call of a tool, if any, has its place in its session.
	ahead chan struct{}
}

// read routes messages until the input ends.
func (l *stdioLoop) read(ctx context.Context) {
	limit := l.server.options.RequestBytes
	for ctx.Err() == nil && l.err == nil {
		var line []byte
		var tooLong bool
		line, tooLong, l.err = readLine(l.lines, limit)
		switch line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); {
		case tooLong:
			l.client.refuse(leadingID(line), mcp.INVALID_REQUEST, fmt.Sprintf("the request is over the limit of %d bytes: copy_file moves files of any size", limit))
		case len(line) > 0:
			if answer := l.dispatch(ctx, line); answer != nil {
				go answer()
			}
		}
	}
	if errors.Is(l.err, io.EOF) {
		l.err = nil
	}
	l.ended <- l.err
}

// readLine returns the next line or, if that is over limit, only its start.
func readLine(r *bufio.Reader, limit int64) (line []byte, tooLong bool, err error) {
	var parts [][]byte
	for size := int64(0); ; {
		part, err := r.ReadSlice('\n')
		if size += int64(len(part)); size <= limit+1 || parts == nil {
			parts = append(parts, bytes.Clone(part))
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if tooLong = size > limit+1; tooLong || len(parts) == 1 {
			return parts[0], tooLong, err
		}
		return bytes.Join(parts, nil), false, err
	}
}

// leadingID returns the id of a message that is cut short, if it comes before the cut.
func leadingID(start []byte) json.RawMessage {
	d := json.NewDecoder(bytes.NewReader(start))
	if _, err := d.Token(); err != nil {
		return nil
	}
	for {
		var value json.RawMessage
		key, err := d.Token()
		if err != nil || d.Decode(&value) != nil {
			return nil
		}
		if key == "id" {
			return value
		}
	}
}

// dispatch routes one message. It never waits for a call, so that cancellations
// and answers always get through, but returns what will answer it.
func (l *stdioLoop) dispatch(ctx context.Context, message []byte) (answer func()) {
	s, c := l.server, l.client
	var e envelope
	err := json.Unmarshal(message, &e)
	switch syntax := new(json.SyntaxError); {
	case errors.As(err, &syntax):
		c.refuse(nil, mcp.PARSE_ERROR, "the line is not JSON ("+err.Error()+"): send one JSON-RPC message on each line")
	case message[0] != '{':
		c.refuse(nil, mcp.INVALID_REQUEST, "a message is a JSON object: send one on each line, and no batches")
	case e.Method == cancelledMethod:
		s.inFlight.cancel(c.id, e.Params.RequestID)
	case e.Method == "" && c.takeAnswer(e.ID, message):
	case e.ID == nil || e.Method == "" || e.Method == string(mcp.MethodInitialize) || e.Method == string(mcp.MethodPing):
		// These are quick, and what follows may depend on them.
		if reply := s.mcp.HandleMessage(ctx, message); reply != nil && (e.Method != "" || !isResponse(message)) {
			c.send(reply)
		}
	default:
		return l.admit(ctx, e, len(message), func(ctx context.Context) mcp.JSONRPCMessage { return s.mcp.HandleMessage(ctx, message) })
	}
	return nil
}

// admit takes in a request of some size, or refuses it and returns nil.
func (l *stdioLoop) admit(ctx context.Context, e envelope, size int, handle func(context.Context) mcp.JSONRPCMessage) (answer func()) {
	weight := max(int64(size), minWeight)
	if l.server.inFlight.has(l.client.id, e.ID) {
		// An answer with this id would pass for the first request's.
		l.client.refuse(nil, mcp.INVALID_REQUEST, fmt.Sprintf("a request with the id %.100s is in flight: give each its own", e.ID))
		return nil
	}
	if !l.room.TryAcquire(weight) {
		l.client.refuse(e.ID, mcp.INTERNAL_ERROR, "too many calls are in flight: wait for some to be answered")
		return nil
	}
	cancelled, remove := l.server.inFlight.add(l.client.id, e.ID)
	ahead, submitted := l.ahead, func() {}
	if e.Method == string(mcp.MethodToolsCall) {
		placed := make(chan struct{})
		l.ahead, submitted = placed, sync.OnceFunc(func() { close(placed) })
	}
	return func() {
		defer l.room.Release(weight)
		if ahead != nil {
			<-ahead
		}
		reply := handle(withOrigin(ctx, origin{caller: l.caller, cancelled: cancelled, submitted: submitted}))
		submitted()
		if remove(); reply != nil && cancelled.Err() == nil {
			l.client.send(reply)
		}
	}
}

func isResponse(message []byte) bool {
	var r struct{ Result, Error json.RawMessage }
	return json.Unmarshal(message, &r) == nil && (r.Result != nil || r.Error != nil)
}
