package httpapi_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"termgate/gateway"
	"termgate/gateway/advisor"
	"termgate/gateway/httpapi"
	"termgate/policy"
	"termgate/receipt"
)

func TestBadInputNamesItsCause(t *testing.T) {
	r := start(t, policy.Trusted, func(o *httpapi.Options) { o.RequestBytes = 1 << 10 })
	big := `{"name": "` + strings.Repeat("x", 2<<10) + `"}`
	for _, c := range []struct {
		route, body string
		status      int
		want        string
	}{
		{"POST /mcp/call_tool", `{"name": `, 400, "JSON"},
		{"POST /mcp/call_tool", `[]`, 400, "JSON object"},
		{"POST /mcp/call_tool", `{"name": "list_targets"} {}`, 400, "not one JSON object"},
		{"POST /mcp/call_tool", ``, 400, "name"},
		{"POST /mcp/call_tool", `{"name": "nope"}`, 404, "nope"},
		{"POST /mcp/call_tool", big, 413, "1024 bytes"},
		{"POST /mcp", big, 413, "1024 bytes"},
		{"POST /approvals/nope", `{"approve": false, "approve": true}`, 400, "twice"},
		{"POST /sessions", `{"hots": "web-1"}`, 400, "hots"},
		{"POST /sessions", `{"host": "not a host"}`, 422, "host"},
		{"GET /stream?session_id=nope", ``, 404, "nope"},
		{"DELETE /sessions/nope", ``, 404, "nope"},
		{"POST /approvals/nope", `{"approve": true}`, 404, "nope"},
		{"POST /approvals/nope", `{"approve": "yes"}`, 400, "approve"},
		{"POST /approvals/nope", `{}`, 400, "approve"},
		{"GET /receipts/nope", ``, 404, "nope"},
		{"GET /receipts?hots=a", ``, 400, "hots"},
		{"GET /receipts?q=%zz", ``, 400, "query"},
		{"GET /receipts?status=fine", ``, 400, "succeeded"},
		{"GET /receipts?limit=1001", ``, 400, "1000"},
		{"GET /receipts?since=monday", ``, 400, "since"},
		{"POST /receipts/validate", `{"id": `, 400, "JSON"},
		{"POST /receipts/redact", `{"a": 1}`, 422, "valid"},
		{"POST /chat", `{"message": " "}`, 400, "message"},
		{"POST /chat", `{"message": "hi"}`, 503, "DEEPSEEK_API_KEY"},
		{"PUT /sessions", ``, 405, "GET, POST"},
		{"GET /nowhere", ``, 404, "/nowhere"},
		{"POST /register", `{}`, 404, "Authorization: Bearer TOKEN"},
		{"GET /assets/views", ``, 404, "no file"},
		{"GET /assets/..%2findex.html", ``, 404, "index.html"},
		{"GET /schemas/nope", ``, 404, "receipt-1.0.json"},
	} {
		contains(t, r.expect(c.status, operatorToken, c.route, c.body), c.want)
	}

	unsized := r.open(agentToken, "POST /mcp/call_tool", io.MultiReader(strings.NewReader(big)))
	defer unsized.Body.Close()
	if unsized.StatusCode != http.StatusRequestEntityTooLarge {
		t.Errorf("a chunked body over the limit got status %d", unsized.StatusCode)
	}
}

func TestCatalogsAndInfo(t *testing.T) {
	r := start(t, policy.Trusted)
	contains(t, r.expect(200, agentToken, "POST /mcp/list_tools", ""), "write_to_terminal")
	contains(t, r.expect(200, agentToken, "GET /mcp/info", ""), "termgate")
	contains(t, r.expect(200, agentToken, "POST /mcp/call_tool", `{"name": "list_targets"}`), "local")
	contains(t, r.expect(200, readerToken, "GET /hosts", ""), `"mode":"inspect"`)

	must(t, os.Mkdir(filepath.Join(r.Home, "recipes"), 0o700))
	must(t, os.WriteFile(filepath.Join(r.Home, "recipes", "broken.json"), []byte("{"), 0o600))
	contains(t, r.expect(200, agentToken, "GET /recipes", ""), `"steps"`, "broken.json")
}

func TestSessions(t *testing.T) {
	r := start(t, policy.Trusted)
	contains(t, r.expect(200, agentToken, "GET /sessions", ""), `"sessions":[]`)
	session := parse[gateway.SessionInfo](t, r.expect(200, agentToken, "POST /sessions", `{"session": "work"}`))
	contains(t, r.expect(200, agentToken, "GET /sessions", ""), session.ID, `"work"`)
	r.expect(404, otherToken, "DELETE /sessions/"+session.ID, "")
	r.expect(200, operatorToken, "DELETE /sessions/"+session.ID, "")
	lacks(t, r.expect(200, agentToken, "GET /sessions", ""), session.ID)
}

func TestApprovals(t *testing.T) {
	r := start(t, policy.Confirm)
	yes, no := r.run(agentToken, "touch yes"), r.run(agentToken, "touch no")
	r.expect(403, agentToken, "POST /approvals/"+yes.ID, `{"approve": true}`)
	contains(t, r.expect(200, operatorToken, "GET /approvals", ""), yes.ID, "touch no")
	listing := r.open(operatorToken, "GET /approvals", nil)
	listing.Body.Close()
	r.expect(304, operatorToken, "GET /approvals", "", "If-None-Match", listing.Header.Get("ETag"))
	r.expect(200, operatorToken, "POST /approvals/"+yes.ID, `{"approve": true}`)
	lacks(t, r.expect(200, operatorToken, "GET /approvals", "", "If-None-Match", listing.Header.Get("ETag")), yes.ID)
	r.expect(200, operatorToken, "POST /approvals/"+no.ID, `{"approve": false}`)
	r.expect(409, operatorToken, "POST /approvals/"+no.ID, `{"approve": true}`)

	for id, want := range map[string]receipt.Status{yes.ID: receipt.Succeeded, no.ID: receipt.Denied} {
		if got := r.call(agentToken, "terminal_execute", "id", id); got.Status != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
	contains(t, r.expect(200, agentToken, "GET /receipts/"+yes.ID, ""), `"how":"console"`, `"who":"operator"`)
}

func TestReceipts(t *testing.T) {
	r := start(t, policy.Trusted)
	first, second := r.run(agentToken, "echo '<needle> & é'").ID, r.run(agentToken, "false").ID
	for query, want := range map[string][]string{
		"": {second, first}, "q=NEEDLE": {first}, "status=Failed&host=local": {second}, "limit=1": {second},
		"before=2": {first}, "until=2001-01-01T00:00:00Z": nil, "host=": {second, first},
	} {
		var got []string
		for _, each := range parse[struct{ Receipts []receipt.Receipt }](t, r.expect(200, agentToken, "GET /receipts?"+query, "")).Receipts {
			got = append(got, each.ID)
		}
		if !slices.Equal(got, want) {
			t.Errorf("?%s: got %v, want %v", query, got, want)
		}
	}

	file := r.expect(200, agentToken, "GET /receipts/"+first, "")
	redacted := r.expect(200, agentToken, "POST /receipts/redact", file)
	lacks(t, redacted, "needle")
	resaved := "\uFEFF" + strings.Replace(file, "{", "{\r\n\t", 1) + "\r\n"
	for _, body := range []string{file, resaved, redacted, `{"receipt": ` + file + `}`, `{"id": "` + first + `"}`} {
		contains(t, r.expect(200, agentToken, "POST /receipts/validate", body), `"valid":true`)
	}
	contains(t, r.expect(200, agentToken, "POST /receipts/validate", file), `"checked":"body"`)
	contains(t, r.expect(200, agentToken, "POST /receipts/validate", `{"id": "`+first+`"}`), `"checked":"ledger"`)
	forged := strings.Replace(file, "needle", "noodle", 1)
	for _, body := range []string{
		forged, `{"status": "failed", ` + file[1:], `{}`, `{"id": null}`, `{"id": "x", "id": "` + first + `"}`,
		`{"receipt": ` + forged + `, "receipt": ` + file + `}`, `{"receipt": ` + file + `, "status": "failed"}`,
	} {
		contains(t, r.expect(200, agentToken, "POST /receipts/validate", body), `"valid":false`, `"reason"`)
		r.expect(422, agentToken, "POST /receipts/redact", body)
	}

	contains(t, r.expect(200, agentToken, "GET /receipts/"+first+"/output", ""), "<needle> & é\n")
	lacks(t, r.expect(200, agentToken, "GET /receipts/"+first+"/output?stream=stderr", ""), "needle")
	r.expect(400, agentToken, "GET /receipts/"+first+"/output?stream=stdin", "")
	r.expect(404, otherToken, "GET /receipts/"+first+"/output", "")
	long := r.run(agentToken, "seq 9000 >&2").ID
	contains(t, r.expect(200, agentToken, "GET /receipts/"+long+"/output?stream=stderr", ""), "\n4500\n")
	contains(t, r.expect(200, agentToken, "GET /receipts?limit=1", ""), `"next":3`)
	lacks(t, r.expect(200, agentToken, "GET /receipts?before=3", ""), `"next"`)
}

// advised gives the server an advisor whose model always proposes one command.
func advised(t testing.TB) func(*httpapi.Options) {
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"choices": [{"message": {"content": "Try this.\nCMD: echo advised-$((6*7)) | tee made"}, "finish_reason": "stop"}]}`)
	}))
	t.Cleanup(model.Close)
	return func(o *httpapi.Options) {
		o.Advisor = advisor.New(advisor.Options{APIKey: "test-key", BaseURL: model.URL, Gateway: o.Gateway})
	}
}

func TestChatAnswersWithTheCallersPlans(t *testing.T) {
	r := start(t, policy.Trusted, advised(t))
	answer := parse[struct {
		Message string
		Plans   []gateway.Plan
	}](t, r.expect(200, agentToken, "POST /chat", `{"message": "make a file", "session": "advice"}`))
	contains(t, answer.Message, "Try this.")
	if got := r.call(agentToken, "terminal_execute", "id", answer.Plans[0].ID); got.Stdout != "advised-42\n" || got.Session != "advice" {
		t.Errorf("got %+v", got)
	}
	r.expect(204, agentToken, "DELETE /chat", "")
}

func TestScenariosAreJudgedAsTheySay(t *testing.T) {
	r := start(t, policy.Inspect)
	list := parse[struct {
		Scenarios []struct{ ID, Command string }
	}](t, r.expect(200, "", "GET /demo/scenarios", ""))
	want := map[string]receipt.Status{
		"read": receipt.Succeeded, "streams": receipt.Failed, "live": receipt.Running,
		"write": receipt.Denied, "data": receipt.Succeeded, "masking": receipt.Succeeded,
	}
	if len(list.Scenarios) != len(want) {
		t.Errorf("got %d scenarios, want %d", len(list.Scenarios), len(want))
	}
	for _, each := range list.Scenarios {
		wait := "20"
		if want[each.ID] == receipt.Running {
			wait = "0"
		}
		got := r.run(operatorToken, each.Command, "session", each.ID, "wait_seconds", wait)
		if got.Status != want[each.ID] {
			t.Errorf("%s: got %+v, want %s", each.ID, got, want[each.ID])
		}
		lacks(t, got.Stdout, "made-up")
	}
}

func TestMetrics(t *testing.T) {
	r := start(t, policy.Confirm)
	r.run(agentToken, "echo hi")
	r.run(agentToken, "touch made")
	r.expect(404, agentToken, "GET /receipts/some-id", "")
	r.subscribe(agentToken, "/stream")
	text := r.expect(200, operatorToken, "GET /metrics", "")
	contains(t, text,
		`termgate_http_requests_total{route="/mcp/call_tool",code="200"} 2`, `{route="/receipts/{id}",code="404"} 1`,
		`termgate_plans_total{decision="ask"} 1`, `termgate_runs_total{status="succeeded"} 1`,
		"\ntermgate_approvals_waiting 1\n", "\ntermgate_sessions 1\n", "\ntermgate_streams 1\n")
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	if err != nil || len(problems) > 0 {
		t.Errorf("Prometheus's own linter: %v %v", problems, err)
	}
}
