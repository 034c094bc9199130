package ledger

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"termgate/receipt"
)

func TestAnOrphanIsAdoptedOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		open := func() *Ledger {
			l, err := openAt(dir, true)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { l.Close() })
			return l
		}
		first, later := open(), time.Now().Add(time.Hour)
		err := errors.Join(
			first.Begin(Start{&receipt.Receipt{ID: "kept", Caller: "agent"}, &Handle{"serve", later, []byte("at first")}}, false),
			first.Amend("kept", &Handle{"serve", later, []byte("where")}),
			first.Begin(Start{&receipt.Receipt{ID: "stale"}, &Handle{"serve", time.Now(), nil}}, false),
		)
		wantError(t, first.Amend("never begun", &Handle{"serve", later, nil}), ErrNotFound, "never begun")
		if orphans, _ := open().Adopt("serve", nil); err != nil || len(orphans) > 0 {
			t.Fatalf("%v; adopted from a living process: %v", err, orphans)
		}
		first.Close()

		reader := open()
		if stale, _ := reader.Get("stale"); stale.Status != receipt.Lost {
			t.Errorf("a run that no one came for is %q", stale.Status)
		}
		if orphans, _ := reader.Adopt("local", nil); len(orphans) > 0 {
			t.Errorf("adopted from another scope: %v", orphans)
		}
		var adopted atomic.Int32
		var adopters sync.WaitGroup
		for _, l := range []*Ledger{open(), open(), open()} {
			adopters.Go(func() {
				orphans, err := l.Adopt("serve", nil)
				adopted.Add(int32(len(orphans)))
				if err != nil || len(orphans) > 0 && (orphans[0].Draft.Caller != "agent" || string(orphans[0].Handle.Body) != "where") {
					t.Errorf("got %+v, %v", orphans, err)
				}
			})
		}
		if adopters.Wait(); adopted.Load() != 1 {
			t.Errorf("it was adopted %d times", adopted.Load())
		}
	})
}

func TestAReservedRunIsSkippedIfItsProcessDies(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l, err := openAt(dir, true)
		if err != nil {
			t.Fatal(err)
		}
		var drafts []receipt.Receipt
		for _, id := range []string{"ended", "started", "waiting"} {
			drafts = append(drafts, receipt.Receipt{ID: id, Status: receipt.Skipped})
		}
		err = errors.Join(l.Finish(&receipt.Receipt{ID: "ended", Status: receipt.Error}), l.Reserve(drafts), l.Begin(Start{Draft: &receipt.Receipt{ID: "started"}}, false), l.Close())
		if err != nil {
			t.Fatal(err)
		}
		if l, err = openAt(dir, true); err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		for id, want := range map[string]receipt.Status{"ended": receipt.Error, "started": receipt.Lost, "waiting": receipt.Skipped} {
			if got, err := l.Get(id); got.Status != want {
				t.Errorf("%s is %q, %v", id, got.Status, err)
			}
		}
	})
}
