package httpapi_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"termgate/gateway"
	"termgate/policy"
	"termgate/receipt"
)

type snapshot struct {
	Runs []gateway.RunState
	Tag  string
}

func TestEventsFollowOnFromASnapshot(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Trusted)
	id := r.run(agentToken, `n=0; until [ -e stop ]; do n=$((n+1)); echo $n; sleep 0.02; done`, "wait_seconds", "0").ID
	events := r.subscribe(operatorToken, "/stream")
	early := events(ofType(gateway.EventOutput))
	state := parse[snapshot](t, r.expect(http.StatusOK, operatorToken, "GET /snapshot", "")).Runs[0]
	later := events(func(e gateway.Event) bool { return e.End > state.Output[0].End })
	r.run(agentToken, "touch stop", "session", "other")
	rest := events(func(e gateway.Event) bool { return e.ID == id && e.Type == gateway.EventFinish })

	text, have := state.Output[0].Text, state.Output[0].End
	for _, e := range slices.Concat(early, later, rest) {
		if e.End > have {
			text, have = text+e.Text, e.End
		}
	}
	if want := r.call(agentToken, "terminal_execute", "id", id).Stdout; text != want || state.Status != receipt.Running {
		t.Errorf("a run that was %s printed %q, and its watcher has %q", state.Status, want, text)
	}
}

func TestASnapshotKeepsToAnOperatorsHosts(t *testing.T) {
	r := team(t)
	r.run(aliceAgent, "echo both", "hosts", "web-1,db-1")
	r.grant(carol, "db-1")
	r.run(aliceAgent, "touch waiting", "host", "local")
	approved := r.run(aliceAgent, "touch approved", "host", "local").ID
	r.expect(http.StatusOK, carol, "POST /approvals/"+approved, yes)

	all := r.expect(http.StatusOK, audit, "GET /snapshot", "")
	contains(t, all, "db-1", "touch waiting", "routine", fmt.Sprintf(`"approved":[{"id":%q`, approved))
	limited := r.expect(http.StatusOK, bob, "GET /snapshot", "")
	contains(t, limited, "web-1", `both\n`)
	lacks(t, limited, "db-1", "touch", "routine")
	lacks(t, r.expect(http.StatusOK, audit, "GET /snapshot?since="+parse[snapshot](t, all).Tag, ""), `"runs"`, `"approvals"`)
}

func TestWatchingATerminalChangesNothing(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Trusted)
	events := r.subscribe(operatorToken, "/stream")
	const line = `until [ -e go ]; do sleep 0.02; done; printf '%s=%s draft' DB_PASSWORD "hunter$((1111*2))"; until [ -e stop ]; do sleep 0.02; done; printf '\r\033[Kfinal'`
	id := r.run(agentToken, line, "tty", "true", "wait_seconds", "0").ID
	r.run(agentToken, "touch go", "session", "other")
	lacks(t, outputOf(events(func(e gateway.Event) bool { return strings.Contains(e.Text, "draft") })), "hunter2222")
	r.run(agentToken, "touch stop", "session", "other")
	events(func(e gateway.Event) bool { return e.ID == id && e.Type == gateway.EventFinish })
	if got := r.call(agentToken, "terminal_execute", "id", id).Stdout; strings.TrimSpace(got) != "final" {
		t.Errorf("the caller got %q", got)
	}
}
