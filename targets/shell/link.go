package shell

import (
	"bytes"
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"termgate/targets"
)

// A link holds exchanges with a process, one at a time. It reads the streams
// all the while, and drops what arrives outside an exchange: login noise, and
// what background jobs print between runs.
type link struct {
	process  *targets.Process
	streams  int
	gone     chan struct{} // closed when the streams have ended
	received atomic.Int64  // bytes, on both streams

	mu      sync.Mutex
	current *exchange
	exitTag string
	exited  bool
}

// newLink starts reading from process, with its first exchange under way.
func newLink(process *targets.Process, first *exchange, exitTag string) *link {
	l := &link{process: process, streams: 1, gone: make(chan struct{}), current: first, exitTag: exitTag}
	var pumps sync.WaitGroup
	if process.Stderr != nil {
		l.streams = 2
		pumps.Go(func() { l.pump(1, process.Stderr) })
	}
	go func() {
		l.pump(0, process.Stdout)
		pumps.Wait()
		process.Close()
		l.mu.Lock()
		defer l.mu.Unlock()
		close(l.gone)
		if x := l.current; x != nil {
			l.current, x.lost = nil, true
			close(x.done)
		}
	}()
	return l
}

// send starts an exchange. If it fails, the shell was sent nothing.
func (l *link) send(x *exchange, script string) error {
	l.mu.Lock()
	switch {
	case closed(l.gone):
		l.mu.Unlock()
		return ErrLost
	case l.exited:
		l.mu.Unlock()
		return errExited
	}
	l.current = x
	l.mu.Unlock()
	l.write(script)
	return nil
}

// write has no error: a failed write shows as the end of the streams. A long one
// may block until the shell reads it, which must not hold up the caller's timeout.
func (l *link) write(script string) {
	const fitsInPipe = 4 << 10
	if len(script) > fitsInPipe {
		go func() { _, _ = io.WriteString(l.process.Stdin, script) }()
	} else if script != "" {
		_, _ = io.WriteString(l.process.Stdin, script)
	}
}

// call is a whole exchange.
func (l *link) call(ctx context.Context, x *exchange, script string) error {
	if err := l.send(x, script); err != nil {
		return err
	}
	return l.waitOrClose(ctx, x)
}

// waitOrClose closes the link if ctx ends before x, since the shell's state is unknown.
func (l *link) waitOrClose(ctx context.Context, x *exchange) error {
	err := x.wait(ctx)
	if !closed(x.done) {
		l.close()
	}
	return err
}

// restartShell returns the line that has the leader start a new shell. The new exit
// tag keeps a late frame of the old shell from being taken for the new one's.
func (l *link) restartShell() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.exitTag
	l.exitTag, l.exited = newTag(), false
	return "\n" + old + " " + l.exitTag + "\n"
}

// dismiss has an idle shell and its leader exit. The reaper ends what this does not.
func (l *link) dismiss() {
	x := newExchange(nil, nil)
	if l.send(x, "exit\n"+l.currentExitTag()+"\n") == nil && waitAtMost(time.Second, x.done) {
		waitAtMost(50*time.Millisecond, l.gone) // a job of the login's may hold the streams
	}
}

func (l *link) currentExitTag() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.exitTag
}

func (l *link) setExitTag(tag string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.exitTag = tag
}

func (l *link) hasExited() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.exited
}

// expectExit waits for the leader to report a shell that has been killed, even
// if its run had ended by then, so that the next run is not sent to it.
func (l *link) expectExit(ctx context.Context) {
	ctx, cancel := context.WithTimeoutCause(ctx, termGrace, errStepTimeout)
	defer cancel()
	l.mu.Lock()
	x := l.current
	l.mu.Unlock()
	if x == nil || l.waitOrClose(ctx, x) == nil {
		_ = l.call(ctx, newExchange(nil, nil), "") // only an exit can end it
	}
}

func (l *link) close() { l.process.Close() }

// pump reads one stream to its end. Its buffer is large only while output is.
func (l *link) pump(stream int, r io.Reader) {
	const small, large = 2 << 10, 256 << 10
	buffer := make([]byte, small)
	held := 0
	for {
		n, err := r.Read(buffer[held:])
		l.received.Add(int64(n))
		filled := held+n == len(buffer)
		if held > tagLength && err == nil && !filled && bytes.IndexByte(buffer[held:held+n], '\n') < 0 {
			held += n // scanning a long frame again for each read would take quadratic time
			continue
		}
		rest, idle := l.scan(stream, buffer[:held+n])
		switch {
		case err != nil:
			return
		case len(rest) == len(buffer), filled && len(buffer) < large:
			buffer = make([]byte, 4*len(buffer))
		case idle && !filled && len(rest) < small && len(buffer) > small:
			buffer = make([]byte, small)
		}
		held = copy(buffer, rest)
	}
}

// scan passes data on, and returns the tail that may be the start of a frame.
func (l *link) scan(stream int, data []byte) (rest []byte, idle bool) {
	for {
		l.mu.Lock()
		x, tags := l.current, [3]string{l.exitTag}
		l.mu.Unlock()
		if x != nil {
			tags[1], tags[2] = x.begin, x.end
		}
		at := indexFrame(data, tags)
		if at > 0 && x != nil && x.open[stream] {
			_, _ = x.sinks[stream].Write(data[:at]) // a sink keeps its own failures
		}
		line, after, whole := bytes.Cut(data[at:], []byte{'\n'})
		if !whole {
			return data[at:], x == nil
		}
		data = after
		if len(line) > 1+tagLength {
			l.handleFrame(stream, x, string(line[1:1+tagLength]), frame{line[1+tagLength], string(line[2+tagLength:])})
		}
	}
}

// indexFrame returns where the first frame starts, or could start once more
// data has come, or else len(data).
func indexFrame(data []byte, tags [3]string) int {
	for at := 0; ; at++ {
		i := bytes.IndexByte(data[at:], frameStart)
		if i < 0 {
			return len(data)
		}
		at += i
		seen := data[at+1 : min(at+1+tagLength, len(data))]
		for _, tag := range tags {
			if tag != "" && tag[:len(seen)] == string(seen) {
				return at
			}
		}
	}
}

func (l *link) handleFrame(stream int, x *exchange, tag string, f frame) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f.kind == kindExit {
		if tag != l.exitTag {
			return
		}
		l.exited, x = true, l.current
	}
	if x == nil || x != l.current || x.ended[stream] || tag == x.begin && f.kind != kindBegin {
		return
	}
	x.open[stream] = f.kind == kindBegin
	if stream == 0 {
		x.record(f)
	}
	if f.kind == kindEnd || f.kind == kindExit {
		x.ended[stream] = true
		if x.ended[0] && x.ended[l.streams-1] {
			l.current = nil
			close(x.done)
		}
	}
}
