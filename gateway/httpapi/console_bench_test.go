package httpapi_test

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/heapprofiler"
	"github.com/chromedp/cdproto/memory"
	"github.com/chromedp/cdproto/performance"
	"github.com/chromedp/cdproto/runtime"

	"termgate/gateway/httpapi"
	"termgate/policy"
)

// BenchmarkConsole presses J and K on Approvals for a minute, with a session on
// each of 200 hosts, 100 plans that wait and 50 commands a second. A press is
// timed from its event's creation to the first task after the next frame.
//
//	go test ./gateway/httpapi -run '^$' -bench Console -benchtime 1x
func BenchmarkConsole(b *testing.B) {
	const hosts, rate, rounds, round = 200, 50, 6, 10 * time.Second
	r := fleet(b, policy.Confirm, hosts, func(o *httpapi.Options) { o.Log = slog.New(slog.DiscardHandler) })
	for i := range hosts {
		r.run(otherToken, "true", "host", fmt.Sprint("web-", i+1))
	}
	r.ask(100)
	p := r.console(operatorToken, "approvals")
	evaluate[any](p, `window.delays = []; addEventListener("keydown", ({timeStamp}) =>
		requestAnimationFrame(() => setTimeout(() => delays.push(performance.now() - timeStamp))))`)

	send(p, performance.Enable, performance.EnableParams{TimeDomain: "threadTicks"})

	var commands atomic.Int64
	var heaps []float64
	var nodes []int64
	for b.Loop() {
		for range rounds {
			var agents sync.WaitGroup
			end := time.Now().Add(round)
			agents.Go(func() {
				for tick := time.Tick(time.Second / rate); (<-tick).Before(end); {
					agents.Go(func() { r.run(otherToken, "seq 20", "host", fmt.Sprint("web-", commands.Add(1)%hosts+1)) })
				}
			})
			for press := 0; time.Now().Before(end); press++ {
				p.keys([]string{"j", "k"}[press/25%2])
				time.Sleep(150 * time.Millisecond)
			}
			agents.Wait()
			send(p, heapprofiler.CollectGarbage, struct{}{})
			heaps = append(heaps, send(p, runtime.GetHeapUsage, struct{}{}).UsedSize/(1<<20))
			nodes = append(nodes, send(p, memory.GetDOMCounters, struct{}{}).Nodes)
		}
	}
	delays := evaluate[[]float64](p, "delays")
	slices.Sort(delays)
	b.Logf("after each %v, the page's heap in MiB: %.1f, and its nodes: %d", round, heaps, nodes)
	b.ReportMetric(float64(commands.Load())/b.Elapsed().Seconds(), "commands/s")
	for _, metric := range send(p, performance.GetMetrics, struct{}{}).Metrics {
		if metric.Name == "TaskDuration" { // in processor time, which a busy machine does not stretch
			b.ReportMetric(100*metric.Value/b.Elapsed().Seconds(), "%-of-a-core-in-the-page")
		}
	}
	b.ReportMetric(delays[len(delays)/2], "ms-median-key")
	b.ReportMetric(delays[len(delays)*99/100], "ms-p99-key")
	b.ReportMetric(delays[len(delays)-1], "ms-slowest-key")
}
