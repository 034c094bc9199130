package ledger

import (
	"testing"
	"time"
)

func TestASessionIsAbandonedOnlyByTheDead(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		first, second, third := openIn(t, dir), openIn(t, dir), openIn(t, dir)
		build := Session{Scope: "serve", Caller: "ci", Host: "web-1", User: "deploy", Name: "build"}
		expired, otherCaller := build, build
		expired.Name, otherCaller.Caller = "expired", "alice"
		want := func(s Session, abandoned bool, when string) {
			t.Helper()
			if got, _, err := third.AbandonedSession(s); err != nil || got != abandoned {
				t.Errorf("%s: %+v is abandoned: %v, %v", when, s, got, err)
			}
		}
		later := time.Now().Add(time.Hour)
		check(first.NoteSession(build, later))
		check(first.NoteSession(expired, later))
		check(first.NoteSession(expired, time.Now()))
		check(second.NoteSession(build, later))
		want(build, false, "while its owners live")

		check(first.Close())
		want(build, true, "after one has ended")
		want(expired, false, "after its time")
		want(otherCaller, false, "for another caller")

		check(third.ForgetSession(build))
		want(build, false, "once forgotten")
		check(second.Close())
		want(build, true, "after the owner that was alive then has ended")

		check(third.NoteAdoption(otherCaller, "r1", later))
		if abandoned, run, err := third.AbandonedSession(otherCaller); !abandoned || run != "r1" {
			t.Errorf("after an adoption: %v, %q, %v", abandoned, run, err)
		}
		check(third.ForgetSession(otherCaller))
		want(otherCaller, false, "once its adoption is forgotten")

		check(third.Recover())
		if names := must(third.column(`SELECT name FROM sessions`)); len(names) != 1 {
			t.Errorf("left after a sweep: %v", names)
		}
	})
}
