package gateway_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/approvals"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/targets/targettest"
)

func forAnHour(scope string) approvals.Answer {
	return approvals.Answer{Approve: true, For: "1h", Scope: scope}
}

// grant has an action approved with a grant, which ends with the test, and runs it.
func (w *world) grant(a action.Action, scope string) *ledger.Grant {
	w.Helper()
	r := w.want(w.do(a), receipt.AwaitingApproval)
	grant, err := w.Gateway.Approvals().Decide(someone, r.ID, forAnHour(scope))
	must(w, err)
	w.Cleanup(func() { must(w, w.Ledger.Revoke(grant.ID)) })
	w.want(w.execute(r.ID, patient), receipt.Succeeded)
	return grant
}

func (w *world) covers(grant *ledger.Grant, actions ...action.Action) {
	w.Helper()
	for _, a := range actions {
		got := w.receipt(w.want(w.do(a), receipt.Succeeded).ID).Approval
		if got == nil || got.How != "grant" || got.Grant != grant.ID || got.Who != grant.By.Who {
			w.Errorf("%+v was approved by %+v", a, got)
		}
	}
}

// asks checks that each action needs a person, without putting it to one.
func (w *world) asks(actions ...action.Action) {
	w.Helper()
	for _, a := range actions {
		plan, err := w.Gateway.Preview(w.Context(), agent, gateway.Request{Place: w.place, Action: a})
		if must(w, err); plan.Decision != policy.Ask {
			w.Errorf("%+v: %v, since %s", a, plan.Decision, plan.Reason)
		}
	}
}

func line(text string) action.Command { return action.Command{Line: text} }

func rule(verdict, command string) inventory.Rule {
	parsed, err := policy.ParseRule(verdict, command)
	if err != nil {
		panic(err)
	}
	return inventory.Rule{Rule: parsed}
}

func guarded(o *gateway.Options) {
	o.Mode, o.Rules = policy.Confirm, []inventory.Rule{rule("ask", "touch guarded"), rule("deny", "touch barred")}
}

func TestGrants(t *testing.T) {
	on(t, []string{"local"}, guarded, func(w *world) {
		w.sub("command", func(w *world) {
			w.write("sub/file", "")
			given := action.Command{Line: "tee -a log", Stdin: "x", Env: map[string]string{"A": "1"}}
			w.covers(w.grant(given, ""), given, given)
			w.asks(
				action.Command{Line: "tee -a log2", Stdin: "x", Env: given.Env}, action.Command{Line: given.Line, Stdin: "y", Env: given.Env},
				action.Command{Line: given.Line, Stdin: "x"}, action.Command{Line: given.Line, Stdin: "x", Env: given.Env, Dir: "sub"},
			)
			must(w, errors.Join(os.Remove(w.path("log")), os.Symlink("/opt/elsewhere", w.path("log"))))
			w.asks(given)
		})
		w.sub("command, for a file", func(w *world) {
			given := action.Write{Path: "file", Content: "one"}
			w.covers(w.grant(given, "command"), given)
			w.asks(action.Write{Path: "file", Content: "two"}, action.Write{Path: "other", Content: "one"}, action.Write{Path: "file", Content: "one", OldText: new("n")})
		})
		w.sub("program", func(w *world) {
			w.covers(w.grant(line("touch a"), "Program"), line("touch b c && ls"))
			w.asks(line("touch b; mkdir c"), line("touch /opt/outside"), line("touch guarded"), line("touch b > log"), action.Write{Path: "b"})
			w.refused(w.run("touch barred"), reason.PolicyDenied)
		})
		w.sub("routine", func(w *world) {
			w.write(".env", "")
			w.covers(w.grant(line("touch a"), "routine"), line("sh -c 'mkdir b'"), action.Write{Path: "c"}, action.Copy{From: w.path("c"), To: w.path("d")})
			w.asks(line("sudo true"), line("git reset --hard"), line("cat .env"), line("touch guarded"), action.Copy{From: w.path(".env"), To: w.path("e")})
			w.refused(w.run("touch barred"), reason.PolicyDenied)
			w.want(w.Gateway.Run(w.Context(), gateway.Caller{Name: "other"}, w.here("touch a"), patient), receipt.AwaitingApproval)
			typing := w.start(action.Command{Line: "echo ready; tee typed", TTY: true}, "ready")
			if offers := w.request(w.Gateway.Type(w.Context(), agent, gateway.Request{Place: w.place}, "x\n", patient)).Offers; offers != nil {
				w.Errorf("typed input offers %+v", offers)
			}
			w.control(typing, gateway.Cancel)
		})
		w.sub("what is offered", func(w *world) {
			for text, want := range map[string][]string{
				"touch a": {"command", "program", "routine"}, "sh script": {"command", "routine"}, "cat .env": {"command"},
				"sudo true": {}, "git reset --hard": {}, "touch guarded": {},
			} {
				if got := w.request(w.run(text)).Scopes(); !slices.Equal(got, want) {
					w.Errorf("%s offers %v", text, got)
				}
			}
		})
		w.sub("a bad answer decides nothing", func(w *world) {
			r := w.run("sh script")
			for name, answer := range map[string]approvals.Answer{
				"limits.grant": {Approve: true, For: "9h"}, "unit": {Approve: true, For: "30"}, "positive": {Approve: true, For: "-1h"},
				`"all"`: forAnHour("all"), "program is not offered": forAnHour("program"), "needs a time": {Approve: true, Scope: "routine"},
				"only with a yes": {For: "1h"}, "only with a no": {Approve: true, Reason: "fine"},
			} {
				_, err := w.Gateway.Approvals().Decide(someone, r.ID, answer)
				if !errors.Is(err, approvals.ErrInvalid) {
					w.Fatalf("%+v: %v", answer, err)
				}
				w.contains(err.Error(), name)
			}
			w.request(r)
		})
		w.sub("a plan does not outlive its grant", func(w *world) {
			grant := w.grant(line("touch a"), "program")
			plan := w.plan(w.here("touch b"))
			if plan.Decision != policy.Allow {
				w.Errorf("got %+v", plan)
			}
			must(w, w.Gateway.Approvals().Revoke(someone, grant.ID))
			w.refused(w.execute(plan.ID, patient), reason.Lapsed, "grant")
			w.absent("b")
		})
		w.sub("by the client's prompt, and it lapses", func(w *world) {
			prompt := func(context.Context, ledger.Request) (approvals.Answer, error) {
				return approvals.Answer{Approve: true, For: "50ms"}, nil
			}
			w.want(w.send(line("touch a"), gateway.Wait{For: time.Minute, Prompt: prompt}), receipt.Succeeded)
			targettest.Await(w, "the grant to lapse", func() bool { return w.run("touch a").Status == receipt.AwaitingApproval })
		})
		w.sub("intent, and the reason for a no", func(w *world) {
			r := w.submit(gateway.Request{Place: w.place, Action: line("touch a"), Intent: "Log in to postgres://app:hunter2hunter2@db\nRisk: low"}, patient)
			w.contains(w.request(r).Describe(), "(the agent's own words) Log in to", "@db Risk: low")
			_, err := w.Gateway.Approvals().Decide(someone, r.ID, approvals.Answer{Reason: "Not during the freeze"})
			must(w, err)
			w.refused(w.execute(r.ID, patient), reason.PersonDenied, "someone denied it: Not during the freeze")
			w.contains(w.receipt(r.ID).Intent, "Log in to")
			w.notStored("hunter2")
		})
	})
}

func TestWhereAGrantHolds(t *testing.T) {
	on(t, []string{"builtin"}, guarded, func(w *world) {
		grant := w.grant(line("touch a"), "routine")
		w.want(w.submit(across("touch b", "local"), patient), receipt.AwaitingApproval)
		w.want(w.submit(across("touch b", "box", "local"), patient), receipt.AwaitingApproval)
		w.absent("b")
		must(w, w.Restart(w))
		w.covers(grant, line("touch c"))

		must(w, os.Remove(w.State+"/ledger.db"))
		w.asks(line("touch d"))
	})
}

func TestAGrantToAStdioClientEndsWithItsProcess(t *testing.T) {
	on(t, []string{"local"}, func(o *gateway.Options) { o.Mode, o.Role = policy.Confirm, gateway.OneClient }, func(w *world) {
		w.covers(w.grant(line("touch a"), "routine"), line("touch b"))
		must(w, w.Restart(w))
		w.asks(line("touch b"))
		if grants, err := w.Ledger.Grants(); len(grants) > 0 || err != nil {
			w.Errorf("got %+v, %v", grants, err)
		}
	})
}
