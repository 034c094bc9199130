package gateway_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
)

func TestNoChangeRunsInASessionThatARestartHasReset(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		w.write("cache/file", "")
		for session, line := range map[string]string{"moved": "mkdir release; cd release", "exported": "export STAGE=1", "read": "cd cache", "planned": "cd cache", "plain": "ls >/dev/null"} {
			w.place.Session = session
			w.prints(line, "")
		}
		must(w, w.Restart(w))
		for _, w.place.Session = range []string{"moved", "exported"} {
			w.refused(w.run("rm -r cache"), reason.SessionReset, "restarted")
			w.prints("touch cache/again", "")
		}
		w.place.Session = "planned"
		if _, err := w.Gateway.Plan(w.Context(), agent, w.here("rm -r cache")); reason.Of(err) != reason.SessionReset {
			w.Errorf("a plan got %v", err)
		}
		w.place.Session = "read"
		w.contains(w.prints("pwd", w.dir+"\n").Notice, "restarted")
		w.place.Session = "plain"
		w.prints("rm -r cache", "")
	})
}

func TestAReplacedLedgerVoidsPlansAndMissesNoRun(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		plan, approved := w.plan(w.here("touch planned")), w.run("sudo touch approved")
		must(w, w.decide(approved.ID, true))
		must(w, os.RemoveAll(w.State))
		w.refused(w.execute(plan.ID, patient), reason.Lapsed)
		w.refused(w.execute(approved.ID, patient), reason.Lapsed)
		w.absent("planned", "approved")
		ran := w.prints("touch made", "")
		must(w, w.Restart(w))
		if _, err := w.Ledger.Verify("", nil); err != nil || w.receipt(ran.ID).Status != receipt.Succeeded {
			w.Errorf("the new ledger: %v", err)
		}
	})
}

func TestARefusalIsSmall(t *testing.T) {
	on(t, []string{"local"}, func(o *gateway.Options) { o.Hosts = []inventory.Host{{Name: "listed"}} }, func(w *world) {
		huge := strings.Repeat("x", 1<<20)
		for name, request := range map[string]gateway.Request{
			"cwd":     {Action: action.Command{Line: "true", Dir: huge}},
			"command": {Action: action.Command{Line: "curl http://example.invalid/" + huge[:200_000]}},
			"env":     {Action: action.Command{Line: "true", Env: map[string]string{huge[:100_000] + "-": "x"}}},
			"host":    {Place: gateway.Place{Host: huge, User: huge}, Action: action.Command{Line: "true"}},
			"session": {Place: gateway.Place{Session: huge}, Action: action.Command{Line: "true"}, Intent: huge},
			"path":    {Action: action.Read{Path: huge}},
		} {
			r := w.submit(request, patient)
			reply, _ := json.Marshal(r)
			if stored := w.receipt(r.ID).JSON; !r.IsError() || len(reply) > 8<<10 || len(stored) > 12<<10 {
				w.Errorf("%s is %s, with a reply of %d bytes and a receipt of %d", name, r.Status, len(reply), len(stored))
			}
		}
		w.refused(w.submit(across("true", "a", "b"), patient), reason.PolicyDenied, "denied on 2 of 2")
	})
}

func TestOneCallerCannotUseUpAnothersShare(t *testing.T) {
	on(t, []string{"local"}, func(o *gateway.Options) {
		o.Limits.Sessions, o.Limits.SessionsPerCaller, o.Limits.SpoolBytes, o.Limits.SpoolBytesPerCaller = 4, 2, 8<<20, 4<<20
	}, func(w *world) {
		as := func(caller gateway.Caller, session, line string) gateway.Result {
			request := gateway.Request{Place: gateway.Place{Session: session}, Action: action.Command{Line: line}}
			return w.Gateway.Run(w.Context(), caller, request, patient)
		}
		plan, kept := w.plan(w.here("echo planned")), w.run("seq 100000")
		greedy := gateway.Caller{Name: "greedy"}
		for i := range 12 {
			w.want(as(greedy, fmt.Sprint(i%2), "head -c 1000000 /dev/zero"), receipt.Succeeded)
		}
		w.refused(as(greedy, "third", "true"), reason.LimitReached)
		w.want(as(agent, "second", "true"), receipt.Succeeded)
		w.refused(as(gateway.Caller{Name: "late"}, "", "true"), reason.LimitReached)
		w.want(as(operator, "", "true"), receipt.Succeeded)

		w.want(w.execute(plan.ID, patient), receipt.Succeeded)
		w.contains(w.Gateway.Read(w.Context(), agent, gateway.Read{ID: kept.ID, Offset: new(int64(288_888))}, hasty).Stdout, "50000\n")
	})
}

func TestAnApprovalOutlastsALinkThatCanBeMadeAgain(t *testing.T) {
	w := newFarWorld(t, "bash", inMode(policy.Confirm))
	r := w.run("python3 -c 'print(42)'")
	w.relay.Refuse()
	w.refused(w.approve(r, patient), reason.Unreachable, "is kept")
	w.relay.Resume()
	w.shows(w.execute(r.ID, patient), "42\n")
}

func TestEventsTellTheStepsOfARun(t *testing.T) {
	on(t, []string{"local"}, inMode(policy.Confirm), func(w *world) {
		var mu sync.Mutex
		var steps []string
		defer w.Gateway.Subscribe(operator, func(e gateway.Event) {
			mu.Lock()
			defer mu.Unlock()
			steps = append(steps, strings.TrimSpace(fmt.Sprint(e.Type, " ", e.Approval, e.ReasonCode)))
		})()
		w.send(action.Command{Line: "touch made; echo made"}, answering(true, nil))
		w.send(action.Command{Line: "touch made"}, answering(false, nil))
		want := []string{"plan", "approval waiting", "approval approved", "start", "output", "finish", "plan", "approval waiting", "approval denied", "finish person_denied"}
		if !slices.Equal(steps, want) {
			w.Errorf("got %q", steps)
		}
	})
}

func TestATimeoutEndsALookUpThatHangs(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		w.prints("git init -q . && rm .git/config && mkfifo .git/config", "")
		w.refused(w.do(action.Command{Line: "git status", Timeout: time.Second}), reason.TimedOut, "nothing was run")
	})
}
