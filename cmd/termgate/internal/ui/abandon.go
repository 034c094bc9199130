package ui

import (
	"bytes"
	"context"
	"errors"
	"time"
)

// finalWriteTimeout is how long a write may still take once termgate has been told to stop.
const finalWriteTimeout = time.Second

// AbandonWritesAfter keeps a reader that has stopped reading, such as a pager, from holding
// up the shutdown that begins when ctx ends, and with it a run's receipt.
func (t *Terminal) AbandonWritesAfter(ctx context.Context) {
	for _, s := range []*Stream{t.Out, t.Err} {
		s.to = abandonableWriter{s, ctx.Done()}
	}
}

// An abandonableWriter writes from a goroutine that it can leave behind. Standard output
// takes no deadline unless it is made non-blocking, for the whole pipeline.
type abandonableWriter struct {
	stream   *Stream
	stopping <-chan struct{}
}

func (w abandonableWriter) Write(p []byte) (int, error) {
	if err := w.stream.Err(); err != nil {
		return 0, err
	}
	var n int
	done := make(chan error, 1)
	go func(p []byte) {
		var err error
		n, err = w.stream.file.Write(p)
		done <- err
	}(bytes.Clone(p))
	select {
	case err := <-done:
		return n, err
	case <-w.stopping:
	}
	select {
	case err := <-done:
		return n, err
	case <-time.After(finalWriteTimeout):
		return 0, errors.New("stopped with output that no one was reading")
	}
}
