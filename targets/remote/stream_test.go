package remote

import (
	"errors"
	"io"
	"testing"

	"golang.org/x/crypto/ssh"
)

// A lateChannel delivers each write, and then is slow to say so. A real one is
// that slow only when the scheduler happens to make it so.
type lateChannel struct {
	ssh.Channel
	delivered chan string
	released  chan struct{}
}

func (lateChannel) Read([]byte) (int, error) { return 0, io.EOF }

func (lateChannel) Close() error      { return nil }
func (lateChannel) CloseWrite() error { return nil }

func (c lateChannel) Write(p []byte) (int, error) {
	c.delivered <- string(p)
	<-c.released
	return len(p), nil
}

func TestInputThatEndsTheProcessCountsAsWritten(t *testing.T) {
	c := lateChannel{delivered: make(chan string), released: make(chan struct{})}
	defer close(c.released)
	s := newStream(c)
	go func() {
		<-c.delivered
		s.Close()
	}()
	if n, err := io.WriteString(s, "yes\n"); n != 4 || err != nil {
		t.Errorf("the last input: wrote %d, %v", n, err)
	}
	if n, err := io.WriteString(s, "more\n"); n != 0 || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("input after the end: wrote %d, %v", n, err)
	}
}
