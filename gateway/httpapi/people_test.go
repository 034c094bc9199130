package httpapi_test

import (
	"io"
	"net/http"
	"testing"

	"termgate/gateway"
	"termgate/gateway/approvals"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/httpapi"
	"termgate/gateway/inventory"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/demohost"
)

var alice, bob, carol, audit, aliceAgent = tokenOf("alice"), tokenOf("bob"), tokenOf("carol"), tokenOf("audit"), tokenOf("alice-agent")

// demoHosts returns web-1, and db-1, which takes peer approval.
func demoHosts(t testing.TB, home string) []inventory.Host {
	host, err := demohost.Start(gatewaytest.Dir(t))
	must(t, err)
	t.Cleanup(func() { host.Close() })
	must(t, host.Enroll(home))
	return []inventory.Host{
		{Name: "web-1", Address: "127.0.0.1", Port: host.Port, Groups: []string{"web"}},
		{Name: "db-1", Address: "127.0.0.1", Port: host.Port, PeerApproval: true},
	}
}

// team starts a gateway in confirm mode, of whose hosts bob has only web-1.
func team(t *testing.T) *rig {
	t.Parallel()
	home := gatewaytest.Dir(t)
	return serve(t, gatewaytest.NewAt(t, home, func(o *gateway.Options) {
		o.Mode, o.Hosts = policy.Confirm, demoHosts(t, home)
		o.Members = []inventory.Member{
			member(gateway.Caller{Name: "alice", Person: "alice", Operator: true}),
			member(gateway.Caller{Name: "bob", Person: "bob", Operator: true, Hosts: []string{"@web"}}),
			member(gateway.Caller{Name: "carol", Person: "carol", Operator: true}),
			member(gateway.Caller{Name: "audit", Person: "audit", Operator: true, Viewer: true}),
			member(gateway.Caller{Name: "alice-agent", Person: "alice", Elicitation: true}),
		}
	}))
}

const yes, no, routine = `{"approve": true}`, `{"approve": false}`, `{"approve": true, "for": "1h", "scope": "routine"}`

func (r *rig) wants(status receipt.Status, got gateway.Result) gateway.Result {
	r.t.Helper()
	if got.Status != status {
		r.t.Fatalf("want %s, got %+v", status, got)
	}
	return got
}

// grant has an operator give alice's agent a grant for routine work on a host.
func (r *rig) grant(token, host string) (id string) {
	r.t.Helper()
	plan := r.wants(receipt.AwaitingApproval, r.run(aliceAgent, "touch first", "host", host)).ID
	id = parse[struct{ Grant struct{ ID string } }](r.t, r.expect(http.StatusOK, token, "POST /approvals/"+plan, routine)).Grant.ID
	r.wants(receipt.Succeeded, r.call(aliceAgent, "terminal_execute", "id", plan))
	return id
}

func TestPeerApproval(t *testing.T) {
	r := team(t)
	id := r.run(aliceAgent, "touch made", "host", "deploy@DB-1").ID
	for _, token := range []string{alice, bob, audit, operatorToken, aliceAgent} {
		r.expect(http.StatusForbidden, token, "POST /approvals/"+id, yes)
	}
	for _, p := range []approvals.Principal{
		{Caller: gateway.Caller{Name: "root"}, Channel: approvals.CommandLine},
		{Caller: gateway.Caller{Name: "alice-agent", Entry: "alice-agent"}, Channel: approvals.Elicitation},
	} {
		if _, err := r.Gateway.Approvals().Decide(p, id, approvals.Answer{Approve: true}); err == nil {
			t.Fatalf("%+v approved", p)
		}
	}
	contains(t, r.expect(http.StatusOK, alice, "GET /approvals/"+id, ""), `"barred":"alice may not approve`)
	lacks(t, r.expect(http.StatusOK, carol, "GET /approvals", ""), "barred")
	r.expect(http.StatusOK, carol, "POST /approvals/"+id, yes)
	r.wants(receipt.Succeeded, r.call(aliceAgent, "terminal_execute", "id", id))
	contains(t, r.expect(http.StatusOK, audit, "GET /receipts/"+id, ""), `"who":"carol"`)

	own := r.run(carol, "touch own", "hosts", "web-1,db-1").ID
	r.expect(http.StatusForbidden, carol, "POST /approvals/"+own, yes)
	r.expect(http.StatusOK, carol, "POST /approvals/"+own, no)

	copied := r.call(aliceAgent, "copy_file", "from_host", "db-1", "from", ".env", "to_host", "web-1", "to", "copy").ID
	r.expect(http.StatusForbidden, alice, "POST /approvals/"+copied, yes)
	r.expect(http.StatusForbidden, bob, "POST /approvals/"+copied, yes)
}

func TestAnOperatorSeesNothingBeyondTheirHosts(t *testing.T) {
	r := team(t)
	events := r.subscribe(bob, "/stream")
	grant := r.grant(carol, "db-1")
	done := r.run(aliceAgent, "echo private", "host", "db-1").ID
	running := r.run(aliceAgent, "sleep 300 # private", "host", "db-1", "wait_seconds", "0").ID
	waiting := r.run(aliceAgent, "touch private", "hosts", "web-1,local").ID
	r.run(aliceAgent, "echo shared", "host", "web-1")

	for _, event := range events(ofType(gateway.EventFinish)) {
		if event.Host != "web-1" {
			t.Errorf("overheard %+v", event)
		}
	}
	for _, path := range []string{"/hosts", "/sessions", "/approvals", "/grants", "/receipts", "/receipts?host=db-1"} {
		lacks(t, r.expect(http.StatusOK, bob, "GET "+path, ""), "db-1", "private", "local")
	}
	lacks(t, r.expect(http.StatusOK, bob, "GET /receipts?q=private&limit=1", ""), "next")
	contains(t, r.expect(http.StatusOK, bob, "GET /receipts", ""), "shared")
	for _, route := range []string{"GET /receipts/" + done, "GET /receipts/" + done + "/output", "DELETE /grants/" + grant} {
		r.expect(http.StatusNotFound, bob, route, "")
	}
	for _, route := range []string{"GET /approvals/" + waiting, "POST /approvals/" + waiting, "GET /metrics"} {
		lacks(t, r.expect(http.StatusForbidden, bob, route, no), "private")
	}
	r.expect(http.StatusForbidden, bob, "POST /receipts/redact", r.expect(http.StatusOK, alice, "GET /receipts/"+done, ""))
	for _, id := range []string{done, running, waiting} {
		r.wants(receipt.Error, r.call(bob, "read_terminal_output", "id", id))
		r.wants(receipt.Error, r.call(bob, "terminal_control", "id", id, "action", "cancel"))
	}
	for _, host := range []string{"db-1", "db-1:1", "unlisted", "local"} {
		contains(t, r.wants(receipt.Denied, r.run(bob, "true", "host", host)).Reason, "may not reach")
	}
}

func TestAViewerOnlyLooks(t *testing.T) {
	r := team(t)
	grant := r.grant(bob, "web-1")
	running := r.run(aliceAgent, "sleep 300", "host", "web-1", "wait_seconds", "0").ID
	planned := r.call(aliceAgent, "terminal_plan", "command", "true").ID
	waiting := r.run(aliceAgent, "touch made").ID
	session := parse[struct{ Sessions []gateway.SessionInfo }](t, r.expect(http.StatusOK, audit, "GET /sessions", "")).Sessions[0].ID

	contains(t, r.expect(http.StatusOK, audit, "GET /grants", ""), grant)
	contains(t, r.expect(http.StatusOK, audit, "GET /hosts", ""), "db-1")
	r.expect(http.StatusOK, audit, "GET /metrics", "")
	for _, route := range []string{"POST /approvals/" + waiting, "DELETE /grants/" + grant, "POST /sessions", "DELETE /sessions/" + session, "POST /chat"} {
		contains(t, r.expect(http.StatusForbidden, audit, route, no), "viewer")
	}
	r.wants(receipt.Denied, r.run(audit, "true"))
	r.wants(receipt.Error, r.call(audit, "terminal_execute", "id", planned))
	r.wants(receipt.Error, r.call(audit, "terminal_control", "id", running, "action", "cancel"))
	r.wants(receipt.Running, r.call(audit, "read_terminal_output", "id", running, "wait_seconds", "0"))
}

func TestAChangedTokenEndsItsStreamsAndNoRun(t *testing.T) {
	r := team(t)
	running := r.run(aliceAgent, "sleep 300", "wait_seconds", "0").ID
	others := r.subscribe(carol, "/stream")
	events, calls := r.open(aliceAgent, "GET /stream", nil), r.open(aliceAgent, "GET /sse", nil)
	defer events.Body.Close()
	defer calls.Body.Close()

	contains(t, r.expect(http.StatusOK, carol, "GET /metrics", ""), "termgate_streams 3")
	r.Reload(func(inv *inventory.Inventory) { inv.Members[4].TokenSHA256 = receipt.Hash([]byte("new")) })
	r.server.Reload(httpapi.Credentials{AgentToken: agentToken})
	r.expect(http.StatusUnauthorized, aliceAgent, "GET /whoami", "")
	r.expect(http.StatusUnauthorized, operatorToken, "GET /whoami", "")
	_, err := io.Copy(io.Discard, io.MultiReader(events.Body, calls.Body))
	must(t, err)
	r.wants(receipt.Running, r.call("new", "read_terminal_output", "id", running, "wait_seconds", "0"))
	r.call("new", "terminal_control", "id", running, "action", "cancel")
	others(ofType(gateway.EventFinish))
}
