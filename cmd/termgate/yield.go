package main

import (
	"bytes"
	"context"
	"errors"
	"time"
)

// lastWords is how long a write may still take once termgate has been told to stop.
const lastWords = time.Second

// yieldTo keeps a reader that has stopped reading, such as a pager, from holding
// up the shutdown that begins when ctx ends, and with it a run's receipt.
func (u *ui) yieldTo(ctx context.Context) {
	for _, s := range []*stream{u.out, u.err} {
		s.to = yielding{s, ctx.Done()}
	}
}

// yielding writes from a goroutine that it can leave behind. Standard output
// takes no deadline unless it is made non-blocking, for the whole pipeline.
type yielding struct {
	stream   *stream
	stopping <-chan struct{}
}

func (y yielding) Write(p []byte) (int, error) {
	if err := y.stream.failure(); err != nil {
		return 0, err
	}
	var n int
	done := make(chan error, 1)
	go func(p []byte) {
		var err error
		n, err = y.stream.file.Write(p)
		done <- err
	}(bytes.Clone(p))
	select {
	case err := <-done:
		return n, err
	case <-y.stopping:
	}
	select {
	case err := <-done:
		return n, err
	case <-time.After(lastWords):
		return 0, errors.New("stopped with output that no one was reading")
	}
}
