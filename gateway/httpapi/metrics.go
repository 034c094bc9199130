package httpapi

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"termgate/gateway"
)

// metricsCaller sees every caller's events and sessions.
var metricsCaller = gateway.Caller{Name: "operator", Operator: true}

// metrics are written in Prometheus's text format without its client library,
// whose initialisers would slow every start of the program, stdio's included.
// Labels come from fixed sets and never from a request.
type metrics struct {
	requests, plans, runs counters
	streams, dropped      atomic.Int64
}

// counters is a family of counters, by their labels.
type counters struct {
	mu     sync.Mutex
	counts map[string]int64
}

func (c *counters) add(labels string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int64{}
	}
	c.counts[labels]++
}

func (c *counters) snapshot() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.counts)
}

func (m *metrics) countRequest(route string, status int) {
	m.requests.add(fmt.Sprintf(`{route=%q,code="%d"}`, strings.TrimSuffix(route, "{$}"), status))
}

func (m *metrics) countEvent(event gateway.Event) {
	if event.Relayed { // Its own gateway counts it.
		return
	}
	switch event.Type {
	case gateway.EventPlan:
		m.plans.add(fmt.Sprintf("{decision=%q}", event.Decision))
	case gateway.EventFinish:
		m.runs.add(fmt.Sprintf("{status=%q}", event.Status))
	}
}

func (s *Server) serveMetrics(w http.ResponseWriter, _ *http.Request, caller gateway.Caller) error {
	if len(caller.Hosts) > 0 {
		return refuse(http.StatusForbidden, "the metrics cover all hosts, and %s is limited to some", caller.Name)
	}
	waiting, err := s.opts.Ledger.Waiting()
	if err != nil {
		return err
	}
	sessions := s.opts.Gateway.Sessions(metricsCaller)
	running := 0
	for _, session := range sessions {
		if session.Run != nil {
			running++
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)

	var text strings.Builder
	family := func(name, kind, help string, samples map[string]int64) {
		fmt.Fprintf(&text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
		for _, labels := range slices.Sorted(maps.Keys(samples)) {
			fmt.Fprintf(&text, "%s%s %d\n", name, labels, samples[labels])
		}
	}
	gauge := func(name, help string, value int64) { family(name, "gauge", help, map[string]int64{"": value}) }
	m := &s.metrics
	family("termgate_http_requests_total", "counter", "Requests answered.", m.requests.snapshot())
	family("termgate_plans_total", "counter", "Plans judged.", m.plans.snapshot())
	family("termgate_runs_total", "counter", "Runs that have ended, refused ones included.", m.runs.snapshot())
	family("termgate_events_dropped_total", "counter", "Events that a slow subscriber missed.", map[string]int64{"": m.dropped.Load()})
	gauge("termgate_sessions", "Open sessions.", int64(len(sessions)))
	gauge("termgate_runs_active", "Runs that are running or paused.", int64(running))
	gauge("termgate_approvals_waiting", "Plans that wait for a person.", int64(len(waiting)))
	gauge("termgate_streams", "Open event streams and MCP streams.", m.streams.Load())
	gauge("go_goroutines", "Goroutines that exist.", int64(runtime.NumGoroutine()))
	gauge("go_memstats_heap_inuse_bytes", "Heap memory in use.", int64(memory.HeapInuse))

	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, err = io.WriteString(w, text.String())
	return err
}
