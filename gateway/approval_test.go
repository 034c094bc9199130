package gateway_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/receipt/redact"
	"termgate/targets/targettest"
)

// approve says yes as a person would, and executes the plan.
func (w *world) approve(r gateway.Result, wait gateway.Wait) gateway.Result {
	w.Helper()
	must(w, w.Ledger.Decide(w.want(r, receipt.AwaitingApproval).ID, true, "someone", "cli"))
	return w.Gateway.Execute(w.Context(), agent, r.ID, wait)
}

func (w *world) request(r gateway.Result) ledger.Request {
	w.Helper()
	request, err := w.Ledger.Request(w.want(r, receipt.AwaitingApproval).ID)
	must(w, err)
	return request
}

func answering(approved bool, err error) gateway.Wait {
	return gateway.Wait{For: time.Minute, Prompt: func(context.Context, ledger.Request) (bool, error) { return approved, err }}
}

func TestApproval(t *testing.T) {
	on(t, []string{"local"}, inMode(policy.Confirm), func(w *world) {
		touch := gateway.Command{Line: "touch made"}
		w.sub("is used once", func(w *world) {
			r := w.want(w.run("echo x >> log; echo ran"), receipt.AwaitingApproval)
			w.contains(r.Notice, "terminal_execute", r.ID)
			w.want(w.Gateway.Execute(w.Context(), agent, r.ID, hasty), receipt.AwaitingApproval)
			var calls sync.WaitGroup
			for range 5 {
				calls.Go(func() { w.contains(w.Gateway.Execute(w.Context(), agent, r.ID, patient).Stdout, "ran") })
			}
			must(w, w.Ledger.Decide(r.ID, true, "someone", "cli"))
			if calls.Wait(); w.content("log") != "x\n" || w.receipt(r.ID).Approval.Who != "someone" {
				w.Errorf("the log holds %q", w.content("log"))
			}
			w.want(w.run("echo x >> log; echo ran"), receipt.AwaitingApproval)
		})
		w.sub("a denial is recorded unasked", func(w *world) {
			r := w.do(touch)
			must(w, w.Ledger.Decide(r.ID, false, "someone", "cli"))
			targettest.Await(w, "the receipt", func() bool { _, err := w.Gateway.Receipt(agent, r.ID); return err == nil })
			w.refused(w.Gateway.Execute(w.Context(), agent, r.ID, patient), receipt.Denied, "someone")
			w.absent("made")
		})
		w.sub("a cancelled plan cannot be approved", func(w *world) {
			r := w.want(w.control(w.do(touch), gateway.Cancel), receipt.Cancelled)
			if err := w.Ledger.Decide(r.ID, true, "someone", "cli"); err == nil {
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
			w.want(w.send(gateway.Command{Line: "export NAME=one"}, answering(true, nil)), receipt.Succeeded)
			r := w.run(`touch "$NAME"`)
			w.send(gateway.Command{Line: "export NAME=two"}, answering(true, nil))
			w.refused(w.approve(r, patient), receipt.Error, "plan it again")

			w.want(w.send(gateway.Command{Line: "unexported=one"}, answering(true, nil)), receipt.Succeeded)
			r = w.run(`touch "./two$unexported"`)
			w.send(gateway.Command{Line: "exit"}, answering(true, nil))
			w.refused(w.approve(r, patient), receipt.Error, "plan it again")

			w.write("inside/file", "")
			must(w, os.Symlink("inside", w.path("link")))
			r = w.run("touch link/made")
			must(w, errors.Join(os.Remove(w.path("link")), os.Symlink(w.State, w.path("link"))))
			w.want(w.approve(r, patient), receipt.Denied)
			w.absent("one", "two", "link/made")
		})
		w.sub("outlasts a busy session", func(w *world) {
			r := w.do(touch)
			ahead := w.start(gateway.Command{Line: "echo ready; sleep 300"}, "ready")
			w.refused(w.approve(r, patient), receipt.Error, ahead.ID, "kept")
			w.contains(w.read(r.ID).Notice, "terminal_execute with this id runs it")
		})
		w.sub("by the client's prompt", func(w *world) {
			w.refused(w.send(touch, answering(false, nil)), receipt.Denied, "elicitation: false")
			w.want(w.send(touch, answering(true, errors.New("no prompt"))), receipt.AwaitingApproval)
			unlisted := gateway.Caller{Name: "unlisted"}
			w.want(w.Gateway.Run(w.Context(), unlisted, gateway.Command{Line: "touch " + w.path("made")}, answering(true, nil)), receipt.AwaitingApproval)
			w.absent("made")
			if r := w.want(w.send(touch, answering(true, nil)), receipt.Succeeded); w.receipt(r.ID).Approval.How != "elicitation" {
				w.Errorf("got %+v", w.receipt(r.ID).Approval)
			}
		})
		w.sub("a slow yes still counts", func(w *world) {
			yes := make(chan struct{})
			r := w.send(touch, gateway.Wait{Prompt: func(context.Context, ledger.Request) (bool, error) { <-yes; return true, nil }})
			close(yes)
			w.want(w.Gateway.Execute(w.Context(), agent, w.want(r, receipt.AwaitingApproval).ID, patient), receipt.Succeeded)
		})
		w.sub("the approver sees all but secrets", func(w *world) {
			env := map[string]string{"API_TOKEN": "v4lue-of-the-token", "STAGE": "prod"}
			shown := w.request(w.do(gateway.Command{Line: "./deploy v4lue-of-the-token", Stdin: "the input", Env: env})).Describe()
			w.contains(shown, "./deploy "+redact.Mark, "any word masked", "the input", "prod", w.dir)
			w.notStored("v4lue-of-the-token")
		})
		w.sub("no secret of the caller's choosing hides anything", func(w *world) {
			w.write("dir-1/file", "")
			w.do(gateway.Command{Line: "true", Env: map[string]string{"X_TOKEN": "touch hidden1", "Y_TOKEN": "mktemp", "Z_TOKEN": "dir-1", "DB_PASSWORD": "test123"}})
			for _, hiding := range []gateway.Command{
				{Line: "echo hi; touch hidden1"}, {Line: "sh", Stdin: "touch hidden1"}, {Line: `sh -c "$A"`, Env: map[string]string{"A": "touch hidden1"}},
			} {
				w.refused(w.do(hiding), receipt.Denied, `"$X_TOKEN"`)
			}
			w.refused(w.run("mktemp"), receipt.Denied, "Y_TOKEN")
			file := gateway.File{Path: "file"}
			w.refused(w.Gateway.WriteFile(w.Context(), agent, file, "touch hidden1", nil, patient), receipt.Denied, "X_TOKEN")
			w.notStored("hidden1")
			w.contains(w.request(w.do(gateway.Command{Line: "mkdir test1234", Dir: "dir-1"})).Describe(), "mkdir "+redact.Mark+"4", "any word masked", w.path("dir-1"))
		})
		w.sub("reads meanwhile spoil only a plan that they may affect", func(w *world) {
			for line, want := range map[string]receipt.Status{"touch plain": receipt.Succeeded, "touch ./x$f": receipt.Error} {
				r := w.want(w.run(line), receipt.AwaitingApproval)
				w.prints("for f in a; do echo $f; done", "a\n")
				must(w, w.Ledger.Decide(r.ID, true, "someone", "cli"))
				w.want(w.Gateway.Execute(w.Context(), agent, r.ID, patient), want)
			}
		})
	})
}

func TestPlansLapse(t *testing.T) {
	on(t, []string{"local"}, func(o *gateway.Options) { o.Mode, o.Limits.Approval = policy.Confirm, 50*time.Millisecond }, func(w *world) {
		read, err := w.Gateway.Plan(w.Context(), agent, gateway.Command{Line: "true"})
		must(w, err)
		write, err := w.Gateway.Plan(w.Context(), agent, gateway.Command{Line: "touch made"})
		must(w, err)
		w.refused(w.Gateway.Execute(w.Context(), agent, write.ID, patient), receipt.Denied, "again")
		w.refused(w.Gateway.Execute(w.Context(), agent, read.ID, patient), receipt.Error, "lapsed")
	})
}

func TestAPlanRunsNothingUntilExecuted(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		plan, err := w.Gateway.Plan(w.Context(), agent, gateway.Command{Line: "echo x >> log"})
		if must(w, err); plan.Decision != policy.Allow || plan.Cwd != w.dir || len(w.receipts()) != 0 {
			w.Errorf("got %+v", plan)
		}
		w.absent("log")
		w.refused(w.read(plan.ID), receipt.Error, "terminal_execute")
		for range 2 {
			w.want(w.Gateway.Execute(w.Context(), agent, plan.ID, patient), receipt.Succeeded)
		}
		if _, err := w.Gateway.Preview(w.Context(), agent, gateway.Command{Line: "sudo true"}); err != nil {
			w.Error(err)
		}
		if waiting, _ := w.Ledger.Waiting(); w.content("log") != "x\n" || len(waiting) != 0 || len(w.receipts()) != 1 {
			w.Errorf("the log holds %q, and %d plans wait", w.content("log"), len(waiting))
		}
	})
}

func TestNothingRunsUnrecorded(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		must(w, w.Ledger.Close())
		r := w.run("touch made")
		w.refused(r, receipt.Error, "ledger")
		w.absent("made")
		if err := w.Gateway.Close(); err == nil || !strings.Contains(err.Error(), "not stored") {
			w.Errorf("closing with a receipt unstored: %v", err)
		}
	})
}

func TestAPlanThatIsHandedBackHoldsItsSession(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		plan, err := w.Gateway.Plan(w.Context(), agent, gateway.Command{Line: "echo $$ > began; sleep 300"})
		must(w, err)
		w.want(w.Gateway.Execute(w.Context(), agent, plan.ID, hasty), receipt.Running)
		w.pid("began")
		w.refused(w.run("true"), receipt.Error, plan.ID)
	})
}
