package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/r3labs/sse/v2"

	"termgate/gateway"
)

const (
	// A subscriber that is half of maxBacklog behind misses output. One that is so
	// far behind that it would miss other events too is disconnected, which tells
	// it to read the present state again.
	maxBacklog = 2 << 20
	// callerBacklog is what the backlogs of one caller's streams may add up to.
	// With many streams, each is allowed less than maxBacklog.
	callerBacklog = 32 << 20
	maxQueued     = 4096
	// Output leaves room in the queue for the events that follow it.
	maxQueuedOutput = maxQueued / 2

	keepAliveEvery = 3 * time.Second
	streamName     = "events"
)

// stream sends the caller its events as they happen.
func (s *Server) stream(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	id := r.URL.Query().Get("session_id")
	if id != "" && !slices.ContainsFunc(s.sessions(r, caller), func(open gateway.SessionInfo) bool { return open.ID == id }) {
		return noSession(id)
	}
	ctx, disconnect := context.WithCancel(r.Context())
	defer disconnect()

	streams := admissionOf(r).account.streams
	f := newFeed(w, disconnect, &s.metrics.dropped, func() int { return len(streams) })
	f.sessionID = id
	f.serve(ctx, func() {
		unsubscribe := s.opts.Gateway.Subscribe(caller, f.offer)
		context.AfterFunc(ctx, unsubscribe)
	})
	return nil
}

// A feed stands at both ends of one subscriber's queue: events enter through
// offer and leave through Write, so it knows how far behind the subscriber is.
type feed struct {
	http.ResponseWriter
	queue      *sse.Server
	sessionID  string // if set, the only session whose events are wanted
	connected  func()
	disconnect func()
	dropped    *atomic.Int64
	streams    func() int // how many the caller has open

	mu      sync.Mutex
	queued  int
	backlog int              // bytes queued
	skipped map[string]int64 // by run, bytes of output dropped and not yet reported
}

func newFeed(w http.ResponseWriter, disconnect func(), dropped *atomic.Int64, streams func() int) *feed {
	// An sse.Server waits for the slowest subscriber of a stream, so each
	// subscriber gets one to itself.
	queue := sse.New()
	queue.AutoReplay, queue.BufferSize = false, maxQueued
	queue.CreateStream(streamName)
	return &feed{ResponseWriter: w, queue: queue, disconnect: disconnect, dropped: dropped, streams: streams, skipped: map[string]int64{}}
}

// serve writes events until ctx ends. It calls connected when offers can begin.
func (f *feed) serve(ctx context.Context, connected func()) {
	defer f.queue.Close()
	go f.keepAlive(ctx)
	f.connected = connected
	request := &http.Request{URL: &url.URL{RawQuery: "stream=" + streamName}}
	f.queue.ServeHTTP(f, request.WithContext(ctx))
}

// offer queues an event, or drops it. It never blocks.
func (f *feed) offer(event gateway.Event) {
	if f.sessionID != "" && event.SessionID != f.sessionID {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	event.Skipped += f.skipped[event.ID]
	delete(f.skipped, event.ID)
	allowed := min(maxBacklog, callerBacklog/max(f.streams(), 1))
	if event.Type.IsText() && (f.backlog > allowed/2 || f.queued > maxQueuedOutput) {
		f.skipped[event.ID] = event.Skipped
		if event.Type == gateway.EventOutput { // a screen is no part of the output
			f.skipped[event.ID] += int64(len(event.Text))
		}
		f.dropped.Add(1)
		return
	}
	data, err := json.Marshal(event)
	if err != nil || f.backlog > allowed || !f.queue.TryPublish(streamName, &sse.Event{Event: []byte(event.Type), Data: data}) {
		f.dropped.Add(1)
		f.disconnect()
		return
	}
	f.queued++
	f.backlog += len(data)
}

// keepAlive stops proxies from closing a quiet stream, and lets each end find
// that the other is gone.
func (f *feed) keepAlive(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(keepAliveEvery):
			f.queue.TryPublish(streamName, &sse.Event{Comment: []byte("keep-alive")})
		}
	}
}

// WriteHeader is called once the queue has its reader and before the client
// hears anything, so subscribing here loses no event that the client can cause.
func (f *feed) WriteHeader(status int) {
	f.connected()
	f.ResponseWriter.WriteHeader(status)
}

// Write is given one line of an event at a time.
func (f *feed) Write(line []byte) (int, error) {
	if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
		f.mu.Lock()
		f.queued--
		f.backlog -= len(data) - len("\n")
		f.mu.Unlock()
	}
	return f.ResponseWriter.Write(line)
}

func (f *feed) Flush() { _ = http.NewResponseController(f.ResponseWriter).Flush() }
