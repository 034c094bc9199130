package ledger

import (
	"os"
	"testing"
	"time"
)

func TestReload(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		awake, asleep, ended := must(openAt(dir, true)), must(openAt(dir, true)), must(openAt(dir, true))
		defer awake.Close()
		defer asleep.Close()
		listener, count := awake.Listen("awake"), 0
		reload := func() ReloadReport {
			count++
			return ReloadReport{Problem: "a typo"}
		}
		ask := func() *Ledger {
			guest := must(openAt(dir, false))
			t.Cleanup(func() { guest.Close() })
			check(guest.RequestReload())
			return guest
		}
		check(listener.Poll(reload))
		guest := ask()
		check(ended.Close())
		check(listener.Poll(reload))
		check(listener.Poll(reload))
		got := must(guest.Reloads())
		if count != 1 || len(got) != 2 || got[0].Answered || got[0].Name == "" || got[1].Name != "awake" || !got[1].Answered || got[1].Problem != "a typo" {
			t.Errorf("after %d reloads: %+v", count, got)
		}
		if guest.Registry() != nil {
			return
		}

		// Listening does not get in the way of a restore, and goes on after it.
		for _, suffix := range []string{"", logSuffix, indexSuffix} {
			check(os.Remove(awake.name + suffix))
		}
		check(listener.Poll(reload))
		awake.store.(*sqliteStore).stillSince = time.Time{}
		check(listener.Poll(reload))
		if exists(awake.name) {
			t.Fatal("listening made a ledger")
		}
		ask()
		check(listener.Poll(reload))
		awake.store.(*sqliteStore).stillSince = time.Time{}
		check(listener.Poll(reload))
		if count != 2 {
			t.Errorf("%d reloads", count)
		}
	})
}
