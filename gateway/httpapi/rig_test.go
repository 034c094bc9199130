package httpapi_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/advisor"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/httpapi"
	"termgate/gateway/inventory"
	"termgate/gateway/mcpserver"
	"termgate/policy"
	"termgate/receipt"
	"termgate/recipes"
)

const (
	agentToken    = "the-token-of-the-agent"
	operatorToken = "the-token-of-the-operator"
	otherToken    = "the-token-of-the-other"  // a listed client
	readerToken   = "the-token-of-the-reader" // a listed client in inspect mode

	waitTimeout = 20 * time.Second
)

// A rig is a real gateway behind a running server.
type rig struct {
	*gatewaytest.Fixture
	t      testing.TB
	server *httpapi.Server
	url    string
	client *http.Client
	log    *syncBuffer
	stop   func()
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// member lists a caller, whose token is the-token-of-the-NAME.
func member(caller gateway.Caller) inventory.Member {
	caller.Entry = caller.Name
	return inventory.Member{Caller: caller, TokenSHA256: receipt.Hash([]byte(tokenOf(caller.Name)))}
}

func tokenOf(name string) string { return "the-token-of-the-" + name }

func listClients(o *gateway.Options) {
	o.Members = []inventory.Member{member(gateway.Caller{Name: "other"}), member(gateway.Caller{Name: "reader", Mode: policy.Inspect})}
}

func options(f *gatewaytest.Fixture, log *slog.Logger) httpapi.Options {
	all := func() ([]recipes.Recipe, error) { return recipes.All(filepath.Join(f.Home, "recipes")) }
	return httpapi.Options{
		Host:        "127.0.0.1",
		Credentials: httpapi.Credentials{AgentToken: agentToken, OperatorToken: operatorToken},
		Gateway:     f.Gateway,
		Ledger:      f.Ledger,
		MCP:         mcpserver.New(mcpserver.Options{Gateway: f.Gateway, Version: "test", Recipes: all, RequestBytes: httpapi.DefaultRequestBytes, Log: log}),
		Advisor:     advisor.New(advisor.Options{Gateway: f.Gateway}),
		Recipes:     all,
		Version:     "test",
		Log:         log,
	}
}

func start(t testing.TB, mode policy.Mode, changes ...func(*httpapi.Options)) *rig {
	t.Helper()
	return serve(t, gatewaytest.New(t, func(o *gateway.Options) {
		o.Mode = mode
		listClients(o)
	}), changes...)
}

func serve(t testing.TB, f *gatewaytest.Fixture, changes ...func(*httpapi.Options)) *rig {
	t.Helper()
	r := &rig{Fixture: f, t: t, log: &syncBuffer{}, client: &http.Client{Transport: &http.Transport{}}}
	opts := options(f, slog.New(slog.NewTextHandler(r.log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	for _, change := range changes {
		change(&opts)
	}
	server, err := httpapi.Listen(opts)
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- server.Serve(ctx) }()
	r.server, r.url = server, server.URL()
	r.stop = sync.OnceFunc(func() {
		r.client.CloseIdleConnections()
		cancel()
		if err := <-served; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
	t.Cleanup(r.stop)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open sends a request such as "GET /health". headers are names and values in turn.
func (r *rig) open(token, route string, body io.Reader, headers ...string) *http.Response {
	r.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.url+path, body)
	must(r.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := r.client.Do(request)
	must(r.t, err)
	return response
}

// expect sends a request, checks its status and returns its body. Every refusal
// must be a JSON error.
func (r *rig) expect(status int, token, route, body string, headers ...string) string {
	r.t.Helper()
	response := r.open(token, route, strings.NewReader(body), headers...)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(r.t, err)
	if response.StatusCode != status {
		r.t.Fatalf("%s %q: status %d, want %d: %.300s", route, headers, response.StatusCode, status, text)
	}
	if status >= http.StatusBadRequest && parse[struct{ Error string }](r.t, string(text)).Error == "" {
		r.t.Fatalf("%s: %s names no error", route, text)
	}
	return string(text)
}

func parse[T any](t testing.TB, text string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.300s", err, text)
	}
	return value
}

// call calls a tool with arguments that are names and values in turn.
func (r *rig) call(token, tool string, arguments ...string) gateway.Result {
	r.t.Helper()
	named := map[string]string{}
	for i := 0; i < len(arguments); i += 2 {
		named[arguments[i]] = arguments[i+1]
	}
	encoded, err := json.Marshal(named)
	must(r.t, err)
	text := r.expect(http.StatusOK, token, "POST /mcp/call_tool", fmt.Sprintf(`{"name": %q, "arguments": %s}`, tool, encoded))
	return parse[struct{ StructuredContent gateway.Result }](r.t, text).StructuredContent
}

func (r *rig) run(token, command string, arguments ...string) gateway.Result {
	r.t.Helper()
	return r.call(token, "execute_command", append(arguments, "command", command)...)
}

// subscribe opens an event stream. The function reads up to and including the
// next event that last accepts, and nothing is read between its calls.
func (r *rig) subscribe(token, path string) func(last func(gateway.Event) bool) []gateway.Event {
	r.t.Helper()
	response := r.open(token, "GET "+path, nil)
	r.t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, 1<<20)
	return func(last func(gateway.Event) bool) []gateway.Event {
		r.t.Helper()
		defer time.AfterFunc(waitTimeout, func() { response.Body.Close() }).Stop()
		var events []gateway.Event
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				events = append(events, parse[gateway.Event](r.t, data))
				if last(events[len(events)-1]) {
					return events
				}
			}
		}
		r.t.Fatalf("the stream ended after %d events: %v", len(events), lines.Err())
		return nil
	}
}

func ofType(want gateway.EventType) func(gateway.Event) bool {
	return func(e gateway.Event) bool { return e.Type == want }
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.2000q", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %.2000q", part, text)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// program finds the first of names that is installed.
func program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed", names[0])
	}
	t.Skipf("%s is not installed", names[0])
	return ""
}
