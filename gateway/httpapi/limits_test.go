package httpapi_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/gateway/httpapi"
	"termgate/policy"
	"termgate/receipt"
)

// With fewDescriptors, the server holds 42 connections, and each caller may have
// 8 requests in flight, 6 of them streams.
const connectionLimit, requestLimit, streamLimit = 42, 8, 6

func fewDescriptors(o *httpapi.Options) { o.Descriptors = 80 }

// dial opens a connection that stays open, and sends text on it.
func (r *rig) dial(text string) net.Conn {
	r.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.url, "http://"))
	must(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	must(r.t, conn.SetDeadline(time.Now().Add(waitTimeout)))
	_, err = io.WriteString(conn, text)
	must(r.t, err)
	return conn
}

// head returns a request's first lines, without the blank one that ends them.
func head(route, token string) string {
	return route + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + token + "\r\n"
}

// statusOn reads the status of the next response on a connection.
func statusOn(t testing.TB, conn net.Conn) int {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // closing would wait for a stream's end
	must(t, err)
	return response.StatusCode
}

func (r *rig) status(token, route string) int {
	response := r.open(token, route, nil)
	response.Body.Close()
	return response.StatusCode
}

func (r *rig) checkServed(tokens ...string) {
	r.t.Helper()
	for _, token := range tokens {
		r.client.CloseIdleConnections()
		if got := r.run(token, "echo ok"); got.Status != receipt.Succeeded {
			r.t.Errorf("%s: got %+v", token, got)
		}
	}
}

func TestStreamsAreLimitedForEachCaller(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Inspect, fewDescriptors)
	routes := []string{"GET /stream", "GET /sse", "GET /mcp"}
	var first net.Conn
	for i := range 2 * connectionLimit {
		conn, want := r.dial(head(routes[i%3], agentToken)+"\r\n"), http.StatusTooManyRequests
		if i < streamLimit {
			first, want = conn, http.StatusOK
		}
		if got := statusOn(t, conn); got != want {
			t.Fatalf("stream %d: status %d, want %d", i, got, want)
		}
	}
	r.checkServed(agentToken, otherToken, operatorToken)
	for _, route := range routes {
		if other, operator := r.status(otherToken, route), r.status(operatorToken, route); other != http.StatusOK || operator != http.StatusOK {
			t.Errorf("%s: another caller got %d, and the operator %d", route, other, operator)
		}
	}
	first.Close()
	eventually(t, "the closed stream's place", func() bool { return r.status(agentToken, "GET /stream") == http.StatusOK })
}

func TestRequestsAreLimitedForEachCaller(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Inspect, fewDescriptors)
	for range requestLimit {
		// The server asks for the body once it has admitted the request.
		conn := r.dial(head("POST /mcp/call_tool", agentToken) + "Expect: 100-continue\r\nContent-Length: 100\r\n\r\n")
		if got := statusOn(t, conn); got != http.StatusContinue {
			t.Fatalf("status %d", got)
		}
	}
	contains(t, r.expect(http.StatusTooManyRequests, agentToken, "GET /whoami", ""), "8 requests")
	r.checkServed(otherToken, operatorToken)
}

func TestCallsOverSSECountUntilTheyAreAnswered(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Trusted, fewDescriptors)
	events := r.open(agentToken, "GET /sse", nil)
	defer events.Body.Close()
	var endpoint string
	_, err := fmt.Fscanf(events.Body, "event: endpoint\ndata: %s", &endpoint)
	must(t, err)
	for i := range requestLimit - 1 {
		const call = `{"jsonrpc": "2.0", "id": %d, "method": "tools/call", "params": {"name": "execute_command",
			"arguments": {"command": "until [ -e go ]; do sleep 0.05; done", "session": "s%[1]d", "wait_seconds": 300}}}`
		r.expect(http.StatusAccepted, agentToken, "POST "+endpoint, fmt.Sprintf(call, i))
	}
	r.expect(http.StatusTooManyRequests, agentToken, "GET /whoami", "")
	must(t, os.WriteFile(filepath.Join(r.Workspace, "go"), nil, 0o600))
	eventually(t, "the calls to end", func() bool { return r.status(agentToken, "GET /whoami") == http.StatusOK })
}

func TestPeersWithoutATokenHoldNothing(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"silent":      "",
		"half a head": "GET /health HTTP/1.1\r\n",
		"kept alive":  head("GET /health", "") + "\r\n",
		"half a body": head("POST /mcp", "wrong") + "Content-Length: 100\r\n\r\n{",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, policy.Inspect, fewDescriptors)
			next := r.subscribe(agentToken, "/stream")
			idle := r.dial(head("GET /whoami", otherToken) + "\r\n")
			statusOn(t, idle)
			oldest := r.dial(text)
			for range 2 * connectionLimit {
				r.dial(text)
			}
			r.checkServed(operatorToken, agentToken)
			next(ofType("finish"))
			if _, err := io.Copy(io.Discard, oldest); os.IsTimeout(err) {
				t.Error("the oldest stranger is still connected")
			}
			_, err := io.WriteString(idle, head("GET /whoami", otherToken)+"\r\n")
			must(t, err)
			if got := statusOn(t, idle); got != http.StatusOK {
				t.Errorf("a caller's idle connection got %d", got)
			}
		})
	}
}

func countCall(size int, command, session string) string {
	return fmt.Sprintf(`{"name": "execute_command", "arguments": {"command": %q, "session": %q, "wait_seconds": 300, "stdin": "%s"}}`,
		command, session, strings.Repeat("x", size))
}

func TestLargeBodiesWaitForTheirCallersRoom(t *testing.T) {
	t.Parallel()
	const size = 600_000
	r := start(t, policy.Trusted, func(o *httpapi.Options) { o.RequestBytes = 1 << 20 })
	var calls sync.WaitGroup
	for i := range 4 {
		// The directory is a lock, which only one call at a time can take.
		call := countCall(size, "mkdir lock && until [ -e go ]; do sleep 0.02; done && wc -c && rmdir lock", fmt.Sprint("s", i))
		var body io.Reader = strings.NewReader(call)
		if i%2 == 0 {
			body = io.MultiReader(body) // which is sent without a length
		}
		calls.Go(func() {
			response := r.open(agentToken, "POST /mcp/call_tool", body)
			defer response.Body.Close()
			reply, _ := io.ReadAll(response.Body) // what is missing shows below
			contains(t, string(reply), `"status":"succeeded"`, `600000\n`)
		})
	}
	eventually(t, "a call to begin", func() bool {
		_, err := os.Stat(filepath.Join(r.Workspace, "lock"))
		return err == nil
	})
	contains(t, r.expect(http.StatusOK, agentToken, "POST /mcp/call_tool", countCall(100, "wc -c", "small")), `100\n`)
	for _, token := range []string{otherToken, operatorToken} {
		contains(t, r.expect(http.StatusOK, token, "POST /mcp/call_tool", countCall(size, "wc -c", "")), `600000\n`)
	}
	must(t, os.WriteFile(filepath.Join(r.Workspace, "go"), nil, 0o600))
	calls.Wait()
}

// The bodies that wait share a connection with the one that is being read.
func TestLargeBodiesOverHTTP2(t *testing.T) {
	t.Parallel()
	dir, trust := certificate(t)
	r := start(t, policy.Trusted, func(o *httpapi.Options) {
		o.TLSCert, o.TLSKey, o.RequestBytes = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem"), 2<<20
	})
	r.client = &http.Client{Timeout: 3 * waitTimeout, Transport: &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true}}
	r.expect(http.StatusOK, "", "GET /health", "")
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			contains(t, r.expect(http.StatusOK, agentToken, "POST /mcp/call_tool", countCall(1_500_000, "wc -c", "")), `1500000\n`)
		})
	}
	calls.Wait()
}

func TestErrorsStaySmall(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Inspect)
	huge := strings.NewReplacer("TEXT", strings.Repeat("x", 200_000), "DIGITS", strings.Repeat("1", 200_000))
	check := func(route, body string, headers ...string) int {
		t.Helper()
		response := r.open(operatorToken, route, strings.NewReader(huge.Replace(body)), headers...)
		defer response.Body.Close()
		reply, err := io.ReadAll(response.Body)
		must(t, err)
		if len(reply) > 8<<10 {
			t.Errorf("%.50s %.50s: %d bytes: %.200s", route, body, len(reply), reply)
		}
		return response.StatusCode
	}
	for _, route := range []string{"/mcp", "/mcp/call_tool", "/sessions", "/chat", "/receipts/validate", "/receipts/redact", "/approvals/x"} {
		for _, body := range []string{
			`TEXT`, `{"TEXT": 1, "TEXT": 2}`, `{"name": "TEXT"}`, `{"host": "TEXT"}`, `{"session": "TEXT"}`, `{"id": "TEXT"}`,
			`{"seq": DIGITS, "id": "x"}`, `{"schema_version": "TEXT", "id": "x"}`,
		} {
			check("POST "+route, body)
		}
	}
	long := strings.Repeat("x", 20_000)
	for want, got := range map[int]int{
		http.StatusRequestEntityTooLarge:       check("POST /receipts/validate", "["+strings.Repeat("0,", 50_000)+"0]"),
		http.StatusRequestURITooLong:           check("GET /assets//"+long, ""),
		http.StatusBadRequest:                  check("POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "ping"}`, "Content-Type", "application/json", "Mcp-Protocol-Version", long),
		http.StatusRequestHeaderFieldsTooLarge: check("GET /health", "", "One", long, "Two", long, "Three", long),
	} {
		if got != want {
			t.Errorf("status %d, want %d", got, want)
		}
	}
}
