package httpapi_test

import (
	"net/http"
	"strings"
	"testing"

	"termgate/gateway/httpapi"
	"termgate/policy"
	"termgate/receipt"
)

func TestEveryRouteHasItsAudience(t *testing.T) {
	r := start(t, policy.Trusted)
	for _, path := range []string{"/", "/assets/main.js", "/health", "/demo/scenarios", "/schemas/receipt-1.0.json", "/schemas/receipt-1.1.json", "/schemas/recipe-1.0.json"} {
		r.expect(http.StatusOK, "", "GET "+path, "")
		r.expect(http.StatusOK, "", "HEAD "+path, "")
	}
	operators := []string{"GET /snapshot", "GET /approvals", "GET /approvals/x", "POST /approvals/x", "GET /grants", "DELETE /grants/x", "GET /metrics"}
	for _, route := range append(operators,
		"POST /mcp", "GET /mcp", "DELETE /mcp", "GET /sse", "POST /message", "GET /mcp/info", "POST /mcp/list_tools",
		"POST /mcp/call_tool", "GET /whoami", "GET /hosts", "GET /recipes", "GET /sessions", "POST /sessions",
		"DELETE /sessions/x", "GET /stream", "GET /chat", "POST /chat", "DELETE /chat", "GET /receipts", "GET /receipts/x", "GET /receipts/x/output",
		"POST /receipts/validate", "POST /receipts/redact") {
		r.expect(http.StatusUnauthorized, "", route, "")
		r.expect(http.StatusUnauthorized, operatorToken+"x", route, "")
		r.expect(http.StatusUnauthorized, "", route+"?access_token="+operatorToken, "")
		r.expect(http.StatusUnauthorized, "", route, "", "Authorization", "Basic "+operatorToken)
	}
	for _, route := range operators {
		r.expect(http.StatusForbidden, agentToken, route, "")
		r.expect(http.StatusForbidden, otherToken, route, "")
	}
	contains(t, r.expect(http.StatusOK, "", "GET /whoami", "", "Authorization", "bearer  "+otherToken), `"name":"other","operator":false`)
	contains(t, r.log.String(), "level=WARN", "status=401")
	lacks(t, r.log.String(), operatorToken, agentToken)
}

func TestForeignHostsAndOrigins(t *testing.T) {
	r := start(t, policy.Trusted)
	port := r.url[strings.LastIndex(r.url, ":"):]
	for _, host := range []string{"localhost" + port, "LOCALHOST", "[::1]" + port, "127.0.0.1:1"} {
		r.expect(http.StatusOK, "", "GET /health", "", "Host", host)
	}
	for _, origin := range []string{r.url, "http://localhost" + port} {
		r.expect(http.StatusOK, "", "GET /health", "", "Origin", origin)
	}
	for _, route := range []string{"GET /", "POST /mcp", "GET /sse", "GET /nowhere"} {
		for _, host := range []string{"elsewhere.example", "localhost.elsewhere.example" + port, "192.0.2.1" + port} {
			r.expect(http.StatusForbidden, agentToken, route, "", "Host", host, "X-Forwarded-Host", "localhost")
		}
		for _, origin := range []string{"http://elsewhere.example" + port, "null", "", "http://127.0.0.1:1", "https://127.0.0.1" + port} {
			r.expect(http.StatusForbidden, agentToken, route, "", "Origin", origin)
		}
	}
}

func TestOnlyACallerUsesUpItsRate(t *testing.T) {
	r := start(t, policy.Trusted, func(o *httpapi.Options) { o.RequestsPerSecond = 1 })
	for range 50 {
		r.expect(http.StatusUnauthorized, "wrong", "GET /whoami", "")
	}
	r.expect(http.StatusOK, agentToken, "GET /whoami", "")
	eventually(t, "a refusal", func() bool {
		response := r.open(agentToken, "GET /whoami", nil)
		defer response.Body.Close()
		return response.StatusCode == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "1"
	})
	r.expect(http.StatusOK, operatorToken, "GET /whoami", "")
}

func TestClientsAreKeptApart(t *testing.T) {
	r := start(t, policy.Trusted)
	overheard := r.subscribe(otherToken, "/stream")
	private := r.run(agentToken, "export A=private; echo $A")
	if got := r.run(otherToken, `echo "[$A]"`); got.Stdout != "[]\n" {
		t.Errorf("another client's session printed %q", got.Stdout)
	}
	for _, event := range overheard(ofType("finish")) {
		if event.Caller != "other" {
			t.Errorf("overheard %+v", event)
		}
	}
	file := r.expect(http.StatusOK, operatorToken, "GET /receipts/"+private.ID, "")
	r.expect(http.StatusNotFound, otherToken, "GET /receipts/"+private.ID, "")
	r.expect(http.StatusNotFound, otherToken, "POST /receipts/redact", `{"id": "`+private.ID+`"}`)
	r.expect(http.StatusForbidden, otherToken, "POST /receipts/redact", file)
	lacks(t, r.expect(http.StatusOK, otherToken, "GET /receipts?caller=agent", ""), "private")
	contains(t, r.expect(http.StatusOK, operatorToken, "GET /receipts?caller=agent", ""), "private")
	lacks(t, r.expect(http.StatusOK, operatorToken, "GET /receipts?caller=other", ""), "private")
	lacks(t, r.expect(http.StatusOK, otherToken, "GET /sessions", ""), `"agent"`)
	contains(t, r.expect(http.StatusOK, operatorToken, "GET /sessions", ""), `"agent"`, `"other"`)

	if got := r.run(readerToken, "touch made"); got.Status != receipt.Denied {
		t.Errorf("a client in inspect mode: %+v", got)
	}
}
