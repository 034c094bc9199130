package httpapi_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"termgate/gateway/httpapi"
	"termgate/policy"
)

// BenchmarkSSEClients holds 200 clients on one token, each making calls in a
// shell of its own as fast as it can, for a minute. The heap is that of the
// server and the clients together, with every connection open and no call in flight.
//
//	go test ./gateway/httpapi -run '^$' -bench SSEClients -benchtime 1x
func BenchmarkSSEClients(b *testing.B) {
	const clients, rounds, round = 200, 6, 10 * time.Second
	r := start(b, policy.Trusted, func(o *httpapi.Options) { o.Log = slog.New(slog.DiscardHandler) })
	client := &http.Client{Transport: bearer{&http.Transport{MaxIdleConnsPerHost: clients}}}
	sessions := make([]*mcp.ClientSession, clients)
	for i := range sessions {
		sessions[i] = connect(b, &mcp.SSEClientTransport{Endpoint: r.url + "/sse", HTTPClient: client})
		defer sessions[i].Close()
	}

	var calls, failures atomic.Int64
	var heaps []float64
	for b.Loop() {
		for range rounds {
			var group sync.WaitGroup
			end := time.Now().Add(round)
			for i, session := range sessions {
				group.Go(func() {
					for time.Now().Before(end) {
						word := fmt.Sprint(calls.Add(1))
						got, err := execute(b.Context(), session, fmt.Sprint("client-", i), "echo "+word)
						if got != word+"\n" && failures.Add(1) == 1 {
							b.Errorf("echo %s: got %q, %v", word, got, err)
						}
					}
				})
			}
			group.Wait()
			heaps = append(heaps, liveHeapMiB())
		}
	}
	b.Logf("live heap after each %v, in MiB: %.1f", round, heaps)
	b.ReportMetric(float64(calls.Load())/b.Elapsed().Seconds(), "calls/s")
	b.ReportMetric(float64(failures.Load()), "errors")
	b.ReportMetric(heaps[len(heaps)-1]-heaps[len(heaps)/2-1], "MiB-grown-in-second-half")
}

func liveHeapMiB() float64 {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go in two steps
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc) / (1 << 20)
}
