package gateway_test

import (
	"testing"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/approvals"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
)

func (w *world) reloadMode(mode policy.Mode) {
	w.Reload(func(inv *inventory.Inventory) { inv.Mode = mode })
}

func TestStricterSettingsHoldForWhatHasNotStarted(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		w.prints("export KEPT=yes", "")
		planned := w.plan(w.here("touch planned"))
		w.reloadMode(policy.Confirm)
		w.refused(w.execute(planned.ID, patient), reason.PlanChanged)

		waiting := w.run("touch waiting")
		w.grant(line("touch first"), "routine")
		w.Reload(func(inv *inventory.Inventory) {
			inv.Rules = []inventory.Rule{rule("deny", "touch waiting"), rule("ask", "mkdir *")}
		})
		w.refused(w.approve(waiting, patient), reason.PolicyDenied)
		w.asks(line("mkdir made"))

		w.reloadMode(policy.Inspect)
		w.refused(w.run("touch granted"), reason.PolicyDenied)
		w.prints("echo $KEPT", "yes\n")
		w.absent("planned", "waiting", "granted")
	})
}

func TestALooserModeFreesAConfinedSession(t *testing.T) {
	on(t, []string{"local"}, inMode(policy.Inspect), func(w *world) {
		w.prints("true", "")
		w.reloadMode(policy.Trusted)
		w.prints("mkdir sub && cd sub", "")
		w.prints("pwd", w.path("sub")+"\n")
	})
}

func TestAHostThatHasMovedGetsNothingThatWasPlannedBefore(t *testing.T) {
	on(t, []string{"builtin"}, nil, func(w *world) {
		w.write("sub/file", "")
		w.prints("export A=1", "")
		planned := w.plan(w.here("touch planned"))
		w.Reload(func(inv *inventory.Inventory) { inv.Hosts[0].Workspace = w.path("sub") })
		w.refused(w.execute(planned.ID, patient), reason.PlanChanged, "workspace")
		w.refused(w.run("touch made"), reason.SessionReset, "configuration")
		w.prints("pwd", w.path("sub")+"\n")

		planned = w.plan(w.here("touch planned"))
		w.Reload(func(inv *inventory.Inventory) { inv.Hosts[0].Name = "renamed" })
		w.refused(w.execute(planned.ID, patient), reason.PolicyDenied, "not among")
	})
}

func TestRemovingPeople(t *testing.T) {
	ann := gateway.Caller{Name: "ann", Entry: "ann", Person: "ann", Operator: true}
	ben := gateway.Caller{Name: "ben", Entry: "ben", Operator: true}
	ci := gateway.Caller{Name: "ci", Entry: "ci", Person: "ann"}
	list := func(callers ...gateway.Caller) func(*inventory.Inventory) {
		return func(inv *inventory.Inventory) {
			inv.Mode, inv.Members, inv.Hosts[0].PeerApproval = policy.Confirm, nil, false
			for _, c := range callers {
				inv.Members = append(inv.Members, inventory.Member{Caller: c})
			}
		}
	}
	on(t, []string{"builtin"}, nil, func(w *world) {
		run := func(text string) gateway.Result { return w.Gateway.Run(w.Context(), ci, w.here(text), patient) }
		demoted := ann
		demoted.Viewer = true
		for _, change := range []func(*inventory.Inventory){
			list(ben, ci), list(demoted, ben, ci), func(inv *inventory.Inventory) { inv.Hosts[0].PeerApproval = true },
		} {
			w.Reload(list(ann, ben, ci))
			unused := w.want(run("touch unused"), receipt.AwaitingApproval) // so no earlier grant has come back
			_, err := w.Gateway.Approvals().Decide(approvals.Principal{Caller: ann, Channel: approvals.Console}, unused.ID, forAnHour("routine"))
			must(w, err)
			w.want(run("touch granted"), receipt.Succeeded)
			w.Reload(change)
			w.refused(w.Gateway.Execute(w.Context(), ci, unused.ID, patient), reason.Lapsed, "void", "ann may not")
			w.want(run("touch granted"), receipt.AwaitingApproval)
		}

		theirs := w.want(w.Gateway.Run(w.Context(), ci, w.here("sleep 300"), hasty), receipt.Running)
		waiting := w.Gateway.Run(w.Context(), ci, across("touch made", "local"), patient)
		others := w.start(action.Command{Line: "echo ready; sleep 300"}, "ready")
		w.Reload(list(ann, ben))
		for _, id := range []string{theirs.ID, waiting.ID} {
			w.refused(w.Gateway.Execute(w.Context(), ben, id, patient), reason.Cancelled, "removed")
		}
		w.want(w.execute(others.ID, hasty), receipt.Running)
		w.refused(run("true"), reason.PolicyDenied, "no longer listed")
	})
}

func TestARolloutUnderAGrantMeetsANewRule(t *testing.T) {
	w := rolloutWorld(t, inMode(policy.Confirm))
	first := w.want(w.submit(across("touch first", "h0", "h1", "h2"), patient), receipt.AwaitingApproval)
	_, err := w.Gateway.Approvals().Decide(someone, first.ID, forAnHour("routine"))
	must(w, err)
	r := w.want(w.submit(inBatches("echo $$ > began; until [ -e go ]; do sleep 0.05; done", 1, 5, "h0", "h1", "h2"), hasty), receipt.Running)
	w.pid("h0/began")
	barred := rule("deny", "sleep *")
	barred.Hosts = []string{"h1"}
	w.Reload(func(inv *inventory.Inventory) { inv.Rules = []inventory.Rule{barred} })
	w.write("h0/go", "")
	w.write("h2/go", "")
	w.ended(w.execute(r.ID, patient), "succeeded denied succeeded")
	w.absent("h1/began")
}
