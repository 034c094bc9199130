package gateway_test

import (
	"runtime"
	"strings"
	"testing"
)

// It is not parallel, since it weighs the whole heap.
func TestRefusedRequestsAreNotKeptWhole(t *testing.T) {
	w := newWorld(t, "local", nil)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const size, requests = 4 << 20, 8
	before := heap()
	for range requests {
		command := w.run(strings.Repeat("x", size))
		file := w.readFile(strings.Repeat("x", size), 0, 0)
		if !command.IsError() || !file.IsError() {
			t.Fatalf("got %s and %s", command.Status, file.Status)
		}
	}
	if kept := heap() - before; kept > size*requests/2 {
		t.Errorf("%d MiB are kept", kept>>20)
	}
}
