package remote

import (
	"bytes"
	"io"
	"sync"

	"golang.org/x/crypto/ssh"
)

const (
	// Most streams are idle, and wait with a small buffer. A busy one borrows a
	// large one, which also has x/crypto adjust the window less often.
	idleBufferSize = 2 << 10
	busyBufferSize = 256 << 10
)

var busyBuffers = sync.Pool{New: func() any { return new([busyBufferSize]byte) }}

// A stream is a channel whose Close takes effect at once. On a bare channel,
// reads and writes stay blocked until the server confirms the close. OpenSSH
// does that only when the process has ended, and a dead link never does.
type stream struct {
	io.Reader
	channel ssh.Channel
	outputs []*io.PipeWriter

	chunks      chan []byte // to send
	sent        chan error  // the outcome of each
	writing     sync.Mutex
	inputClosed chan struct{}
	closeInput  func()
	closeOnce   sync.Once
}

func newStream(c ssh.Channel) *stream {
	s := &stream{channel: c, chunks: make(chan []byte), sent: make(chan error, 1), inputClosed: make(chan struct{})}
	s.closeInput = sync.OnceFunc(func() { close(s.inputClosed) })
	s.Reader = s.readUntilClosed(c)
	go s.send()
	return s
}

// send does the writing that may block, and follows it with the end of input.
func (s *stream) send() {
	for {
		select {
		case chunk := <-s.chunks:
			_, err := s.channel.Write(chunk)
			s.sent <- err
		case <-s.inputClosed:
			_ = s.channel.CloseWrite() // a channel that is gone has no input either
			return
		}
	}
}

// readUntilClosed returns a reader of source that also ends when the stream is closed.
func (s *stream) readUntilClosed(source io.Reader) io.Reader {
	r, w := io.Pipe()
	s.outputs = append(s.outputs, w)
	go func() {
		defer w.Close()
		copyOnce := func(buffer []byte) (busy, ok bool) {
			n, readErr := source.Read(buffer)
			if n == 0 {
				return false, readErr == nil
			}
			_, writeErr := w.Write(buffer[:n])
			return n >= idleBufferSize, writeErr == nil
		}
		idle := make([]byte, idleBufferSize)
		for busy, ok := false, true; ok; {
			if !busy {
				busy, ok = copyOnce(idle)
				continue
			}
			large := busyBuffers.Get().(*[busyBufferSize]byte)
			busy, ok = copyOnce(large[:])
			busyBuffers.Put(large)
		}
	}()
	return r
}

// Write returns when p has been sent, or the stream is closed. Its only error
// is [io.ErrClosedPipe], as on a local pipe.
//
// A send that is under way when the stream closes counts as written, as bytes
// left in a pipe do. It may be what ended the process, and so caused the close.
func (s *stream) Write(p []byte) (written int, err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	for written < len(p) {
		if isClosed(s.inputClosed) {
			return written, io.ErrClosedPipe
		}
		// The send can outlive this call, so it gets a copy.
		chunk := bytes.Clone(p[written:min(len(p), written+busyBufferSize)])
		select {
		case s.chunks <- chunk:
		case <-s.inputClosed:
			return written, io.ErrClosedPipe
		}
		select {
		case err := <-s.sent:
			if err != nil {
				return written, io.ErrClosedPipe
			}
		case <-s.inputClosed:
		}
		written += len(chunk)
	}
	return written, nil
}

// Close ends the stream in both directions.
func (s *stream) Close() error {
	s.closeOnce.Do(func() {
		s.closeInput()
		for _, w := range s.outputs {
			w.Close()
		}
		go s.channel.Close() // blocks while the link is congested
	})
	return nil
}

// input is the writing half of a stream.
type input struct {
	stream *stream
	link   *link
}

func (in input) Write(p []byte) (int, error) {
	in.link.readsAtWrite.Store(in.link.transport.reads.Load())
	return in.stream.Write(p)
}

// Close sends the end of input, after what has been written.
func (in input) Close() error {
	in.stream.closeInput()
	return nil
}
