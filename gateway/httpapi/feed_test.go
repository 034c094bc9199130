package httpapi

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"termgate/gateway"
)

// A pipeWriter blocks until its body is read, as a full socket does.
type pipeWriter struct {
	*httptest.ResponseRecorder
	body *io.PipeWriter
}

func (w pipeWriter) Write(p []byte) (int, error) { return w.body.Write(p) }

// stuckFeed returns a feed whose subscriber reads only when the test does, and
// the context that ends if the feed disconnects it.
func stuckFeed(t *testing.T, streams int) (*feed, *bufio.Scanner, context.Context) {
	ctx, disconnect := context.WithCancel(t.Context())
	reader, writer := io.Pipe()
	t.Cleanup(func() { reader.Close() })
	connected := make(chan struct{})
	f := newFeed(pipeWriter{httptest.NewRecorder(), writer}, disconnect, new(atomic.Int64), func() int { return streams })
	go f.serve(ctx, func() { close(connected) })
	<-connected
	return f, bufio.NewScanner(reader), ctx
}

func TestASlowSubscriberMissesOnlyOutputAndIsTold(t *testing.T) {
	for _, size := range []int{1, 16 << 10} {
		f, lines, _ := stuckFeed(t, 1)
		// The second round shows that catching up clears the backlog.
		for range 2 {
			const count = 2 * maxQueued
			output := gateway.Event{Type: gateway.EventOutput, ID: "run", Text: strings.Repeat("x", size)}
			for range count {
				f.offer(output)
			}
			f.offer(gateway.Event{Type: gateway.EventFinish, ID: "run"})

			var event gateway.Event
			var received, skipped int
			for event.Type != gateway.EventFinish && lines.Scan() {
				if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
					event = gateway.Event{}
					if err := json.Unmarshal([]byte(data), &event); err != nil {
						t.Fatal(err)
					}
					received, skipped = received+len(event.Text), skipped+int(event.Skipped)
				}
			}
			if received == 0 || received > maxBacklog || skipped == 0 || received+skipped != count*size {
				t.Errorf("of %d bytes, %d arrived and %d were reported as skipped", count*size, received, skipped)
			}
		}
	}
}

func TestACallersStreamsShareOneBacklog(t *testing.T) {
	f, _, ctx := stuckFeed(t, maxStreamsPerCaller)
	const size = 16 << 10
	for range 100 {
		f.offer(gateway.Event{Type: gateway.EventOutput, ID: "run", Text: strings.Repeat("x", size)})
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if ctx.Err() != nil || f.backlog*maxStreamsPerCaller > callerBacklog {
		t.Errorf("connection %v, with %d bytes queued", ctx.Err(), f.backlog)
	}
}

func TestASubscriberThatWouldMissMoreIsDisconnected(t *testing.T) {
	for _, size := range []int{1, 16 << 10} {
		f, _, ctx := stuckFeed(t, 1)
		for i := 0; i < 2*maxQueued && ctx.Err() == nil; i++ {
			f.offer(gateway.Event{Type: gateway.EventPlan, Command: strings.Repeat("x", size)})
		}
		if ctx.Err() == nil || f.backlog > maxBacklog+2*size {
			t.Errorf("commands of %d bytes: connection %v, with %d bytes queued", size, ctx.Err(), f.backlog)
		}
	}
}
