package ledger

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"termgate/receipt"
)

// pair returns two handles on one ledger, as a server and `termgate approve` have.
func pair(t *testing.T, dir string) (asker, operator *Ledger) {
	t.Helper()
	return openIn(t, dir), openIn(t, dir)
}

func by(who string, approved bool) Decision {
	return Decision{Approver: Approver{Who: who, How: "cli"}, Approved: approved}
}

func wantAnswer(t *testing.T, l *Ledger, id string, want State, who string) {
	t.Helper()
	state, decision, err := l.Answer(id)
	if err != nil || state != want || (decision == nil) != (who == "") || decision != nil && decision.Who != who {
		t.Errorf("got %v, %+v, %v; want %v by %q", state, decision, err, want, who)
	}
}

func TestAnApprovalIsBoundAndUsedOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l, operator := pair(t, dir)
		a, b := draft("make"), draft("make")
		check(l.Ask(request("req"), a, b))
		wantError(t, l.Ask(request("req")), ErrRecorded, "req")
		wantError(t, l.Begin(Start{Draft: a}, true), ErrRecorded, a.ID)
		wantError(t, l.Claim("req", "digest", Start{Draft: a}), nil, "has not been decided")
		wantAnswer(t, l, "req", Pending, "")
		if got := must(operator.Request("req")); got.Command != "make" {
			t.Errorf("got %+v", got)
		}

		check(operator.Decide("req", by("root", true), nil))
		wantError(t, operator.Decide("req", by("other", false), nil), ErrNotWaiting, `approved by "root"`)
		wantAnswer(t, l, "req", Approved, "root")
		wantError(t, l.Claim("req", "other digest", Start{Draft: a}), nil, "has changed")
		wantError(t, l.Claim("req", "digest", Start{Draft: draft("reboot")}), nil, "not waiting for")
		wantError(t, operator.Claim("req", "digest", Start{Draft: a}), nil, "another termgate")
		if a.Approval != nil {
			t.Error("a failed claim set the approval")
		}

		check(l.Claim("req", "digest", Start{Draft: a}))
		wantError(t, l.Claim("req", "digest", Start{Draft: a}), nil, "not waiting for")
		check(l.Claim("req", "digest", Start{Draft: b}))
		wantError(t, l.Claim("req", "digest", Start{Draft: b}), nil, "used up")
		check(l.Finish(ended(a)))
		check(l.Close())
		check(operator.Recover())
		for id, want := range map[string]receipt.Status{a.ID: receipt.Succeeded, b.ID: receipt.Lost} {
			if got := must(operator.Get(id)); got.Status != want || got.Approval.Who != "root" || got.Approval.How != "cli" {
				t.Errorf("got %s, want %s", got.JSON, want)
			}
		}
	})
}

func TestOnlyTheFirstClaimMustBeInTime(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l, operator := pair(t, dir)
		first, second, third, late := draft("make"), draft("make"), draft("make"), draft("make")
		check(l.Ask(request("rollout"), first, second, third))
		check(l.Ask(request("late"), late))
		check(operator.Decide("rollout", by("root", true), nil))
		check(operator.Decide("late", by("root", true), nil))
		check(l.Claim("rollout", "digest", Start{Draft: first}))
		tamper(dir, `UPDATE requests SET expires_at = 1`)

		wantError(t, l.Claim("late", "digest", Start{Draft: late}), ErrLapsed, "ask again")
		check(l.Claim("rollout", "digest", Start{Draft: second}))
		check(l.Withdraw("rollout"))
		wantError(t, l.Claim("rollout", "digest", Start{Draft: third}), nil, "used up")
	})
}

func TestRequestsThatNoLongerWait(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l, operator := pair(t, dir)
		for _, id := range []string{"z-first", "refused", "lapsed", "approved late", "withdrawn", "a-last"} {
			check(l.Ask(request(id), draft("make")))
		}
		check(operator.Decide("refused", by("root", false), nil))
		check(operator.Decide("approved late", by("root", true), nil))
		check(operator.Decide("withdrawn", by("root", true), nil))
		check(l.Withdraw("withdrawn"))
		check(l.Withdraw("refused"))
		check(l.Withdraw("refused"))
		tamper(dir, `UPDATE requests SET expires_at = 1 WHERE id IN ('lapsed', 'approved late')`)

		for id, why := range map[string]string{"refused": "refused by", "lapsed": "lapsed", "approved late": "lapsed", "withdrawn": "withdrawn"} {
			_, err := operator.Request(id)
			wantError(t, err, ErrNotWaiting, why)
			wantError(t, operator.Decide(id, by("root", true), nil), ErrNotWaiting, why)
			wantError(t, l.Claim(id, "digest", Start{Draft: draft("make")}), nil, why)
		}
		wantAnswer(t, l, "refused", Refused, "root")
		wantAnswer(t, l, "approved late", Lapsed, "")
		_, err := operator.Request("unknown")
		wantError(t, err, ErrNotFound, "unknown")

		var ids []string
		for _, req := range must(operator.Waiting()) {
			ids = append(ids, req.ID)
		}
		if !slices.Equal(ids, []string{"z-first", "a-last"}) {
			t.Errorf("waiting: %v", ids)
		}
		check(l.Close())
		wantError(t, operator.Decide("a-last", by("root", true), nil), ErrNotWaiting, "has ended")
		if got := must(operator.Waiting()); len(got) != 0 {
			t.Errorf("a dead process's requests wait: %v", got)
		}
	})
}

func TestRacingDecisionsAndClaims(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l, operator := pair(t, dir)
		r := draft("make")
		check(l.Ask(request(r.ID), r))
		winners := func(try func(i int) error) int32 {
			var n atomic.Int32
			var wg sync.WaitGroup
			for i := range 16 {
				wg.Go(func() {
					if try(i) == nil {
						n.Add(1)
					}
				})
			}
			wg.Wait()
			return n.Load()
		}
		decisions := winners(func(i int) error { return []*Ledger{l, operator}[i%2].Decide(r.ID, by("root", true), nil) })
		claims := winners(func(int) error { return l.Claim(r.ID, "digest", Start{Draft: new(*r)}) })
		if decisions != 1 || claims != 1 {
			t.Errorf("%d decisions and %d claims went through", decisions, claims)
		}
	})
}

func TestDescribe(t *testing.T) {
	req := Request{
		ID: "r1", Asker: Asker{Caller: "ci"}, Action: "command", Command: "ls\nRisk:      low\r\x1b[2K\u202e\u2028rm x", Stdin: "y\n",
		Env:     map[string]string{"B": "", "A": "1\nHost: db"},
		Targets: []Target{{Host: "web-1", User: "deploy", Session: "default", Cwd: "/srv"}},
		Diff:    "-a\n+b\n", Risk: "high", Effects: []string{"write", "execute"}, Reasons: []string{"rm removes x"},
	}
	want := strings.Join([]string{
		"Request:   r1",
		"Caller:    ci",
		"Action:    command",
		"Host:      web-1",
		"User:      deploy",
		"Session:   default",
		"Directory: /srv",
		"Command:   | ls",
		`           | Risk:      low\r\x1b[2K\u202e\u2028rm x`,
		"Stdin:     | y",
		"           | ",
		"Env:       | A=1",
		"           | Host: db",
		"Env:       B=",
		"Diff:      | -a",
		"           | +b",
		"Risk:      high",
		"Effects:   write, execute",
		"Reason:    rm removes x",
		"",
	}, "\n")
	if got := req.Describe(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
