package ledger

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"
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
// minutes and 3 GB of disk; -short leaves it out.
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
				{"list", func() { must(l.Search(Filter{})) }},
				{"list-oldest-host", func() { must(l.Search(Filter{Host: "old"})) }},
				{"list-absent-text", func() { must(l.Search(Filter{Text: "absent"})) }},
				{"verify", func() { must(l.Verify("", nil)) }},
				{"export", func() { must(l.Export(io.Discard, 0, nil)) }},
			} {
				b.Run(c.name, func(b *testing.B) {
					defer reportPeakHeap(b)()
					for b.Loop() {
						c.do()
					}
				})
			}
			b.Run("prune", func(b *testing.B) { benchmarkPrune(b, l.owner.stateDir) })
		})
	}
}

// benchmarkPrune removes all receipts from a copy of a ledger, while another
// handle records runs in it.
func benchmarkPrune(b *testing.B, from string) {
	var slowest time.Duration
	for b.Loop() {
		b.StopTimer()
		dir := b.TempDir()
		check(os.CopyFS(dir, os.DirFS(from)))
		l, pruner := openIn(b, dir), openIn(b, dir)
		syscall.Sync()
		b.StartTimer()
		slowest = max(slowest, slowestRunDuringPrune(l, pruner))
		check(errors.Join(l.Close(), pruner.Close(), os.RemoveAll(dir)))
	}
	b.ReportMetric(float64(slowest.Milliseconds()), "slowest-run-ms")
}

func slowestRunDuringPrune(l, pruner *Ledger) time.Duration {
	span := must(l.Span())
	done := make(chan error, 1)
	go func() { done <- pruner.Prune(span.Last, receipt.Approval{How: "cli"}, nil) }()
	var slowest time.Duration
	for len(done) == 0 {
		begun := time.Now()
		run(l, "echo ok", true)
		slowest = max(slowest, time.Since(begun))
		time.Sleep(10 * time.Millisecond)
	}
	check(<-done)
	return slowest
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
