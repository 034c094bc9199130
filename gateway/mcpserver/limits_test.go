package mcpserver

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"termgate/gateway"
	"termgate/policy"
	"termgate/recipes"
)

const (
	hello = `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}`
	ping  = `{"jsonrpc": "2.0", "id": "p", "method": "ping"}`
)

// streamable sends one request of the streamable transport.
func (r *rig) streamable(method, caller, session, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(r.Context(), method, "/mcp", nil)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Mcp-Session-Id", session)
	response := httptest.NewRecorder()
	r.server.ServeStreamable(response, request, gateway.Caller{Name: caller}, []byte(body))
	return response
}

func (r *rig) openSession(caller string) string {
	return r.streamable(http.MethodPost, caller, "", hello).Header().Get("Mcp-Session-Id")
}

func liveHeap() int64 {
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc)
}

// It is not parallel, since it measures the heap.
func TestUnclosedSessionsAreCappedForEachCaller(t *testing.T) {
	r := newRig(t, policy.Inspect)
	others, inUse, unused := r.openSession("other"), r.openSession("a"), r.openSession("a")
	before := liveHeap()
	for range maxSessions - 2 {
		r.openSession("a")
	}
	if each := (liveHeap() - before) / maxSessions; each > 1<<10 {
		t.Errorf("a session takes %d bytes", each)
	}
	r.streamable(http.MethodPost, "a", inUse, ping)
	r.openSession("a")
	for _, step := range []struct {
		method, caller, session, body string
		want                          int
	}{
		{http.MethodPost, "a", unused, ping, http.StatusNotFound},
		{http.MethodPost, "a", "", ping, http.StatusNotFound},
		{http.MethodGet, "a", others, "", http.StatusNotFound},
		{http.MethodDelete, "a", others, "", http.StatusNotFound},
		{http.MethodPost, "other", others, ping, http.StatusOK},
		{http.MethodPost, "a", inUse, `{"jsonrpc": "2.0", "id": 9, "result": {"action": "accept"}}`, http.StatusAccepted},
		{http.MethodPost, "a", inUse, ping, http.StatusOK},
		{http.MethodDelete, "a", inUse, "", http.StatusOK},
		{http.MethodPost, "a", inUse, ping, http.StatusNotFound},
	} {
		if got := r.streamable(step.method, step.caller, step.session, step.body); got.Code != step.want {
			t.Errorf("%+v: got %d %s", step, got.Code, got.Body)
		}
	}
}

func TestErrorsStaySmall(t *testing.T) {
	t.Parallel()
	w := newRig(t, policy.Inspect).wire()
	session := w.openSession("a")
	huge := strings.NewReplacer(
		"TEXT", strings.Repeat("x", 200_000), "DIGITS", strings.Repeat("1", 200_000), "ITEMS", strings.Repeat("0,", 100_000))
	method := func(name, params string) string {
		return fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": %q, "params": %s}`, name, params)
	}
	for _, pattern := range []string{
		`TEXT`, `"TEXT"`, `{"TEXT": x}`, `[ITEMS 0]`, ping + "TEXT",
		`{"jsonrpc": "2.0", "id": "TEXT", "method": "ping"}`, `{"jsonrpc": "2.0", "ID": DIGITS, "method": "ping"}`,
		method("TEXT", "{}"), method("ping", `[ITEMS 0]`),
		method("resources/read", `{"uri": "TEXT"}`), method("prompts/get", `{"name": "TEXT"}`), method("logging/setLevel", `{"level": "TEXT"}`),
		method("tools/list", `{"_meta": {"io.modelcontextprotocol/protocolVersion": "TEXT"}}`),
		request("1", `{"name": "TEXT"}`), request("1", `{"name": DIGITS}`),
		request("1", `{"name": "list_targets", "arguments": {"TEXT": 1}}`),
		request("1", `{"name": "run_recipe", "arguments": {"name": "TEXT"}}`),
		request("1", `{"name": "terminal_receipt", "arguments": {"id": "TEXT"}}`),
		request("1", `{"name": "close_session", "arguments": {"host": "TEXT"}}`),
		request("1", `{"name": "terminal_plan", "arguments": {"command": "ls", "hosts": "ITEMS 0"}}`),
		request("1", `{"name": "terminal_plan", "arguments": {"command": "ls", "env": "[ITEMS 0]"}}`),
		request("1", `{"name": "terminal_plan", "arguments": [ITEMS 0]}`),
	} {
		w.send(huge.Replace(pattern))
		for _, reply := range []string{w.expect(), w.streamable(http.MethodPost, "a", session, huge.Replace(pattern)).Body.String()} {
			if len(reply) > 8<<10 || !strings.Contains(reply, `"error"`) {
				t.Errorf("%s: %d bytes: %.200s", pattern, len(reply), reply)
			}
		}
	}
}

func TestOnlyTheEnvelopeIsCut(t *testing.T) {
	t.Parallel()
	w := newRig(t, policy.Trusted).wire()
	long := strings.Repeat("x", 100_000)
	w.send(request("1", `{"_meta": {"icon": "`+long+`", "arguments": {}}, "arguments": {"command": "wc -c", "stdin": "`+long+`"}, "name": "execute_command"}`))
	w.expect(`100000\n`)
}

// The client reads nothing until it has sent everything, and the replies are more
// than a pipe holds.
func TestLargeCallsOnStdioWaitForRoom(t *testing.T) {
	t.Parallel()
	w := newRig(t, policy.Trusted).wire()
	const calls = 8
	stdin := strings.Repeat(`line\n`, int(w.server.options.RequestBytes)/10)
	for i := range calls {
		// The directory is a lock, which only one call at a time can take.
		arguments := fmt.Sprintf(`{"command": "mkdir lock && cat && rmdir lock", "session": "s%d", "stdin": "%s"}`, i, stdin)
		w.send(request(fmt.Sprint(i), `{"name": "execute_command", "arguments": `+arguments+`}`))
	}
	for range calls {
		w.expect(`"status":"succeeded"`)
	}
}

func TestCallsInFlightOnStdioAreCapped(t *testing.T) {
	t.Parallel()
	r := newRig(t, policy.Trusted)
	release := make(chan struct{})
	r.server.options.Recipes = func() ([]recipes.Recipe, error) {
		<-release
		return nil, nil
	}
	w := r.wire()
	for i := range maxStdioCalls + 1 {
		w.send(request(fmt.Sprint(i), `{"name": "run_recipe"}`))
	}
	w.expect(fmt.Sprintf(`"id":%d`, maxStdioCalls), "which is the limit")
	w.send(ping)
	w.expect(`"result":{}`)
	close(release)
	for range maxStdioCalls {
		w.expect("result")
	}
}
