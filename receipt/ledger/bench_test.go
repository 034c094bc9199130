package ledger

import (
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"termgate/receipt"
)

func BenchmarkBeginFinish(b *testing.B) {
	for name, sync := range map[string]bool{"read": false, "synced": true} {
		b.Run(name, func(b *testing.B) {
			l := openIn(b, b.TempDir())
			var times []time.Duration
			b.ReportAllocs()
			for b.Loop() {
				start := time.Now()
				run(l, "echo ok", sync)
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
		})
	}
}

func BenchmarkTwoHundredSyncedRuns(b *testing.B) {
	l := openIn(b, b.TempDir())
	for b.Loop() {
		var wg sync.WaitGroup
		for range 200 {
			wg.Go(func() { run(l, "echo ok", true) })
		}
		wg.Wait()
	}
}

func BenchmarkOpen(b *testing.B) {
	dir := b.TempDir()
	for name, next := range map[string]func() string{"first": receipt.NewID, "again": func() string { return "same" }} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				l := must(Open(filepath.Join(dir, next())))
				b.StopTimer()
				check(l.Close())
				b.StartTimer()
			}
		})
	}
}

// BenchmarkHistory shows what depends on the ledger's size. The million takes
// minutes and 1.4 GB of disk; -short leaves it out.
func BenchmarkHistory(b *testing.B) {
	for _, size := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			if size > 1000 && testing.Short() {
				b.Skip("too long for -short")
			}
			l := openIn(b, b.TempDir())
			var middle string
			fill(l, size, func(i int, r *receipt.Receipt) {
				if i < DefaultLimit {
					r.Host = "old"
				}
				if i == size/2 {
					middle = r.ID
				}
			})
			for _, c := range []struct {
				name string
				do   func()
			}{
				{"show", func() { must(l.Get(middle)) }},
				{"list", func() { must(l.List(Filter{})) }},
				{"list-oldest-host", func() { must(l.List(Filter{Host: "old"})) }},
				{"list-absent-text", func() { must(l.List(Filter{Text: "absent"})) }},
				{"verify", func() { must(l.Verify("", nil)) }},
				{"export", func() { check(l.Export(io.Discard)) }},
			} {
				b.Run(c.name, func(b *testing.B) {
					defer reportPeakHeap(b)()
					for b.Loop() {
						c.do()
					}
				})
			}
		})
	}
}

// reportPeakHeap samples the heap until the function that it returns is called.
func reportPeakHeap(b *testing.B) (stop func()) {
	runtime.GC()
	done, result := make(chan struct{}), make(chan uint64)
	go func() {
		var peak uint64
		for tick := time.Tick(50 * time.Millisecond); ; {
			var stats runtime.MemStats
			runtime.ReadMemStats(&stats)
			peak = max(peak, stats.HeapInuse)
			select {
			case <-tick:
			case <-done:
				result <- peak
				return
			}
		}
	}()
	return func() {
		close(done)
		b.ReportMetric(float64(<-result)/(1<<20), "peak-heap-MiB")
	}
}
