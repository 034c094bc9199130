package gateway_test

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/approvals"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/receipt/redact"
	"termgate/targets/targettest"
)

// someone is a person at the command line.
var someone = approvals.Principal{Caller: gateway.Caller{Name: "someone"}, Channel: approvals.CommandLine}

// decide answers as another process would, through the ledger alone.
func (w *world) decide(id string, approve bool) error {
	return w.Ledger.Decide(id, ledger.Decision{Approver: ledger.Approver{Who: "someone", How: "cli"}, Approved: approve}, nil)
}

// approve says yes as a person would, and executes the plan.
func (w *world) approve(r gateway.Result, wait gateway.Wait) gateway.Result {
	w.Helper()
	must(w, w.decide(w.want(r, receipt.AwaitingApproval).ID, true))
	return w.execute(r.ID, wait)
}

func (w *world) request(r gateway.Result) ledger.Request {
	w.Helper()
	request, err := w.Ledger.Request(w.want(r, receipt.AwaitingApproval).ID)
	must(w, err)
	return request
}

func answering(approved bool, err error) gateway.Wait {
	return gateway.Wait{For: time.Minute, Prompt: func(context.Context, ledger.Request) (approvals.Answer, error) {
		return approvals.Answer{Approve: approved}, err
	}}
}

func TestApproval(t *testing.T) {
	on(t, []string{"local"}, inMode(policy.Confirm), func(w *world) {
		touch := action.Command{Line: "touch made"}
		w.sub("is used once", func(w *world) {
			r := w.want(w.run("echo x >> log; echo ran"), receipt.AwaitingApproval)
			w.want(w.execute(r.ID, hasty), receipt.AwaitingApproval)
			var calls sync.WaitGroup
			for range 5 {
				calls.Go(func() { w.contains(w.execute(r.ID, patient).Stdout, "ran") })
			}
			must(w, w.decide(r.ID, true))
			if calls.Wait(); w.content("log") != "x\n" || w.receipt(r.ID).Approval.Who != "someone" {
				w.Errorf("the log holds %q", w.content("log"))
			}
			w.want(w.run("echo x >> log; echo ran"), receipt.AwaitingApproval)
		})
		w.sub("a denial is recorded unasked", func(w *world) {
			r := w.do(touch)
			must(w, w.decide(r.ID, false))
			targettest.Await(w, "the receipt", func() bool { _, err := w.Gateway.Receipt(agent, r.ID); return err == nil })
			w.refused(w.execute(r.ID, patient), reason.PersonDenied, "someone")
			w.absent("made")
		})
		w.sub("a cancelled plan cannot be approved", func(w *world) {
			r := w.want(w.control(w.do(touch), gateway.Cancel), receipt.Cancelled)
			if err := w.decide(r.ID, true); err == nil {
				w.Error("it was approved")
			}
		})
		w.sub("runs where it was shown", func(w *world) {
			w.write("sub/file", "")
			r := w.do(touch)
			w.prints("cd sub", "")
			w.want(w.approve(r, patient), receipt.Succeeded)
			w.absent("sub/made")
		})
		w.sub("does not outlive what it rests on", func(w *world) {
			w.want(w.send(action.Command{Line: "export NAME=one"}, answering(true, nil)), receipt.Succeeded)
			r := w.run(`touch "$NAME"`)
			w.send(action.Command{Line: "export NAME=two"}, answering(true, nil))
			w.refused(w.approve(r, patient), reason.PlanChanged)

			w.want(w.send(action.Command{Line: "unexported=one"}, answering(true, nil)), receipt.Succeeded)
			r = w.run(`touch "./two$unexported"`)
			w.send(action.Command{Line: "exit"}, answering(true, nil))
			w.refused(w.approve(r, patient), reason.PlanChanged)

			w.write("inside/file", "")
			must(w, os.Symlink("inside", w.path("link")))
			r = w.run("touch link/made")
			must(w, errors.Join(os.Remove(w.path("link")), os.Symlink(w.State, w.path("link"))))
			w.want(w.approve(r, patient), receipt.Denied)
			w.absent("one", "two", "link/made")
		})
		w.sub("outlasts a busy session", func(w *world) {
			r := w.do(touch)
			ahead := w.start(action.Command{Line: "echo ready; sleep 300"}, "ready")
			w.refused(w.approve(r, patient), reason.SessionBusy, ahead.ID)
			w.want(w.read(r.ID), receipt.Planned)
			w.control(ahead, gateway.Cancel)
			w.want(w.execute(r.ID, patient), receipt.Succeeded)
		})
		w.sub("by the client's prompt", func(w *world) {
			w.refused(w.send(touch, answering(false, nil)), reason.PersonDenied, "elicitation: false")
			w.want(w.send(touch, answering(true, errors.New("no prompt"))), receipt.AwaitingApproval)
			unlisted := gateway.Caller{Name: "unlisted"}
			w.want(w.Gateway.Run(w.Context(), unlisted, w.here("touch "+w.path("made")), answering(true, nil)), receipt.AwaitingApproval)
			w.absent("made")
			if r := w.want(w.send(touch, answering(true, nil)), receipt.Succeeded); w.receipt(r.ID).Approval.How != "elicitation" {
				w.Errorf("got %+v", w.receipt(r.ID).Approval)
			}
		})
		w.sub("a slow yes still counts", func(w *world) {
			yes := make(chan struct{})
			r := w.send(touch, gateway.Wait{Prompt: func(context.Context, ledger.Request) (approvals.Answer, error) {
				<-yes
				return approvals.Answer{Approve: true}, nil
			}})
			close(yes)
			w.want(w.execute(w.want(r, receipt.AwaitingApproval).ID, patient), receipt.Succeeded)
		})
		w.sub("the approver sees all but secrets", func(w *world) {
			env := map[string]string{"API_TOKEN": "v4lue-of-the-token", "STAGE": "prod"}
			shown := w.request(w.do(action.Command{Line: "./deploy v4lue-of-the-token", Stdin: "the input", Env: env})).Describe()
			w.contains(shown, "./deploy "+redact.Mark, "any word masked", "the input", "prod", w.dir)
			w.notStored("v4lue-of-the-token")
		})
		w.sub("no secret of the caller's choosing hides anything", func(w *world) {
			w.write("dir-1/file", "")
			w.do(action.Command{Line: "true", Env: map[string]string{"X_TOKEN": "touch hidden1", "Y_TOKEN": "mktemp", "Z_TOKEN": "dir-1", "DB_PASSWORD": "test123"}})
			for _, hiding := range []action.Command{
				{Line: "echo hi; touch hidden1"}, {Line: "sh", Stdin: "touch hidden1"}, {Line: `sh -c "$A"`, Env: map[string]string{"A": "touch hidden1"}},
			} {
				w.refused(w.do(hiding), reason.PolicyDenied, `"$X_TOKEN"`)
			}
			w.refused(w.run("mktemp"), reason.PolicyDenied, "Y_TOKEN")
			w.refused(w.send(action.Write{Path: "file", Content: "touch hidden1"}, patient), reason.PolicyDenied, "X_TOKEN")
			w.notStored("hidden1")
			w.contains(w.request(w.do(action.Command{Line: "mkdir test1234", Dir: "dir-1"})).Describe(), "mkdir "+redact.Mark+"4", "any word masked", w.path("dir-1"))
		})
		w.sub("reads meanwhile spoil only a plan that they may affect", func(w *world) {
			for line, want := range map[string]receipt.Status{"touch plain": receipt.Succeeded, "touch ./x$f": receipt.Error} {
				r := w.want(w.run(line), receipt.AwaitingApproval)
				w.prints("for f in a; do echo $f; done", "a\n")
				must(w, w.decide(r.ID, true))
				w.want(w.execute(r.ID, patient), want)
			}
		})
	})
}

func TestPlansLapse(t *testing.T) {
	on(t, []string{"local"}, func(o *gateway.Options) { o.Mode, o.Limits.Approval = policy.Confirm, 50*time.Millisecond }, func(w *world) {
		read := w.plan(w.here("true"))
		write := w.plan(w.here("touch made"))
		w.refused(w.execute(write.ID, patient), reason.Lapsed)
		w.refused(w.execute(read.ID, patient), reason.Lapsed)
	})
}

func TestAPlanRunsNothingUntilExecuted(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		plan, err := w.Gateway.Plan(w.Context(), agent, w.here("echo x >> log"))
		if must(w, err); plan.Decision != policy.Allow || plan.Cwd != w.dir || len(w.receipts()) != 0 {
			w.Errorf("got %+v", plan)
		}
		w.absent("log")
		w.want(w.read(plan.ID), receipt.Planned)
		for range 2 {
			w.want(w.execute(plan.ID, patient), receipt.Succeeded)
		}
		if _, err := w.Gateway.Preview(w.Context(), agent, w.here("sudo true")); err != nil {
			w.Error(err)
		}
		if waiting, _ := w.Ledger.Waiting(); w.content("log") != "x\n" || len(waiting) != 0 || len(w.receipts()) != 1 {
			w.Errorf("the log holds %q, and %d plans wait", w.content("log"), len(waiting))
		}
	})
}

func TestNothingRunsUnrecorded(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		w.prints("true", "")
		must(w, w.Ledger.Close())
		w.refused(w.run("touch made"), reason.LedgerUnavailable)
		w.absent("made")
		if err := w.Restart(w); err == nil {
			w.Error("the gateway closed with a receipt unstored, and did not say so")
		}
	})
}

func TestAPlanThatIsHandedBackHoldsItsSession(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		plan := w.plan(w.here("echo $$ > began; sleep 300"))
		w.want(w.execute(plan.ID, hasty), receipt.Running)
		w.pid("began")
		w.refused(w.run("true"), reason.SessionBusy, plan.ID)
	})
}
