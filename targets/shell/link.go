package shell

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"sync"
	"time"

	"termgate/targets"
)

// A frame is a line that our shell code prints among a command's output:
// the byte 0x1e, a random tag, a kind, and text. A command never learns the tag
// that ends its run, so nothing that it prints can pass for a frame.
type frame struct {
	kind byte
	text string
}

const (
	frameStart = 0x1e
	tagLength  = 16 // 80 random bits

	kindBegin     = 'B' // output starts; the newest process ids
	kindNoDir     = 'N' // the directory cannot be entered
	kindDir       = 'D'
	kindExports   = 'E' // the umask; the variables that follow replace all others
	kindVariable  = 'V'
	kindFunctions = 'F' // their names; then the declarations of variables with attributes
	kindSSHPath   = 'C' // the PATH of `ssh HOST COMMAND`
	kindHome      = 'H'
	kindTemp      = 'T'
	kindWorkspace = 'W'
	kindShell     = 'S' // the shell's process id, and its version if it is bash
	kindTerminal  = 'P' // the name of the pty
	kindMore      = '+' // another line of the frame before
	kindEnd       = '.' // the exchange is over; the exit status
	kindExit      = 'X' // the shell itself has ended; its status
)

func newTag() string { return rand.Text()[:tagLength] }

// ErrLost means that the connection or the session's processes went away, and
// what the shell was doing is unknown.
var ErrLost = errors.New("the connection to the shell was lost")

var errExited = errors.New("the shell has exited")

// An exchange is one request to a shell and all that comes back for it.
type exchange struct {
	begin, end string       // tags
	sinks      [2]io.Writer // get what stdout and stderr carry between the tags
	began      chan struct{}
	done       chan struct{}

	open  [2]bool // each belongs to its stream's pump
	ended [2]bool // guarded by link.mu

	// Set before began is closed.
	marks   string // the text of the frame that began the output
	beganAt time.Time
	// Set before done is closed.
	frames []frame
	lost   bool
}

func newExchange(stdout, stderr io.Writer) *exchange {
	return &exchange{
		begin: newTag(), end: newTag(), sinks: [2]io.Writer{stdout, stderr},
		began: make(chan struct{}), done: make(chan struct{}),
	}
}

// beginNow begins the output without waiting for a frame. x has not been sent.
func (x *exchange) beginNow() {
	x.open = [2]bool{true, true}
	x.record(frame{kind: kindBegin})
}

func (x *exchange) record(f frame) {
	switch {
	case f.kind == kindMore && len(x.frames) > 0:
		x.frames[len(x.frames)-1].text += "\n" + f.text
	case f.kind == kindBegin && !closed(x.began):
		x.marks, x.beganAt = f.text, time.Now()
		close(x.began)
	default:
		x.frames = append(x.frames, f)
	}
}

func find(frames []frame, kind byte) (text string, ok bool) {
	for _, f := range frames {
		if f.kind == kind {
			return f.text, true
		}
	}
	return "", false
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// A link holds exchanges with a process, one at a time. It reads the streams
// all the while, and drops what arrives outside an exchange: login noise, and
// what background jobs print between runs.
type link struct {
	process *targets.Process
	streams int
	gone    chan struct{} // closed when the streams have ended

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
	pumps.Go(func() { l.pump(0, process.Stdout) })
	go func() {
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

// call is a whole exchange. If ctx ends first, the link is closed, since the
// shell's state is unknown.
func (l *link) call(ctx context.Context, x *exchange, script string) error {
	if err := l.send(x, script); err != nil {
		return err
	}
	return l.await(ctx, x)
}

func (l *link) await(ctx context.Context, x *exchange) error {
	select {
	case <-x.done:
	case <-ctx.Done():
		l.close()
		return context.Cause(ctx)
	}
	if x.lost {
		return ErrLost
	}
	if _, exited := find(x.frames, kindExit); exited {
		return errExited
	}
	return nil
}

// revive returns the line that has the leader start a new shell. The new exit
// tag keeps a late frame of the old shell from being taken for the new one's.
func (l *link) revive() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.exitTag
	l.exitTag, l.exited = newTag(), false
	return "\n" + old + " " + l.exitTag + "\n"
}

func (l *link) hasExited() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.exited
}

// expectExit waits for the leader to report a shell that has been killed, even
// if its run had ended by then, so that the next run is not sent to it.
func (l *link) expectExit(ctx context.Context) {
	ctx, cancel := context.WithTimeoutCause(ctx, termGrace, errImpatient)
	defer cancel()
	l.mu.Lock()
	x := l.current
	l.mu.Unlock()
	if x == nil || l.await(ctx, x) == nil {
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
		filled := held+n == len(buffer)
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
		if data = after; len(line) > 1+tagLength {
			l.take(stream, x, string(line[1:1+tagLength]), frame{line[1+tagLength], string(line[2+tagLength:])})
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

func (l *link) take(stream int, x *exchange, tag string, f frame) {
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
