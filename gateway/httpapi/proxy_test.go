package httpapi_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"termgate/gateway"
	"termgate/gateway/httpapi"
	"termgate/policy"
	"termgate/targets/targettest"
)

// A bearer adds the agent's token to each request.
type bearer struct{ http.RoundTripper }

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+agentToken)
	return b.RoundTripper.RoundTrip(r)
}

func connect(t testing.TB, transport mcp.Transport) *mcp.ClientSession {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil)
	must(t, err)
	return session
}

// execute runs a command through the official client, and returns its output.
func execute(ctx context.Context, session *mcp.ClientSession, name, command string) (string, error) {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "execute_command", Arguments: map[string]string{"command": command, "session": name}})
	if err != nil {
		return "", err
	}
	fields, _ := result.StructuredContent.(map[string]any)
	if fields["status"] != "succeeded" {
		return "", fmt.Errorf("%s: %v", command, fields)
	}
	return fmt.Sprint(fields["stdout"]), nil
}

// checkTransports sets a variable over SSE, and reads it over streamable HTTP.
func checkTransports(t *testing.T, r *rig, endpoint string) {
	t.Helper()
	client := &http.Client{Transport: bearer{r.client.Transport}}
	legacy := connect(t, &mcp.SSEClientTransport{Endpoint: r.url + endpoint, HTTPClient: client})
	_, err := execute(t.Context(), legacy, "shared", "export A=kept")
	must(t, err)
	legacy.Close()

	streamable := connect(t, &mcp.StreamableClientTransport{Endpoint: r.url + "/mcp", HTTPClient: client})
	defer streamable.Close()
	if got, err := execute(t.Context(), streamable, "shared", "echo $A"); got != "kept\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTransportsOnAnotherEndpoint(t *testing.T) {
	checkTransports(t, start(t, policy.Trusted, func(o *httpapi.Options) { o.Endpoint = "events" }), "/events")
}

// under publishes the server under a path prefix, as a proxy that leaves the
// prefix on would.
func under(t testing.TB, prefix string) func(*httpapi.Options) {
	return func(o *httpapi.Options) {
		o.Port = targettest.FreePort(t)
		o.PublicURL = fmt.Sprintf("http://127.0.0.1:%d%s/", o.Port, prefix)
	}
}

func TestAPrefixThatTheProxyLeavesOn(t *testing.T) {
	r := start(t, policy.Trusted, under(t, "/tools/gate"))
	contains(t, r.expect(200, "", "GET ", ""), "<title>termgate</title>")
	r.expect(404, "", "GET health", "")
	checkTransports(t, r, "/sse")
}

// startNginx runs the server block of docs/http.md, changed only in its ports
// and in where its certificate is.
func startNginx(t *testing.T, dir string, port, upstream int) {
	nginx := program(t, "nginx", "/usr/sbin/nginx")
	docs, err := os.ReadFile("../../docs/http.md")
	must(t, err)
	_, block, _ := strings.Cut(string(docs), "```nginx\n")
	block, _, _ = strings.Cut(block, "```")
	block = strings.NewReplacer(
		"listen 443", fmt.Sprint("listen 127.0.0.1:", port), ":8000", fmt.Sprint(":", upstream), "/etc/ssl/termgate", dir,
	).Replace(block)
	config := `daemon off; master_process off; pid nginx.pid; events {}
		http { access_log off; client_body_temp_path tmp; proxy_temp_path tmp;
		fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;` + "\n" + block + "}"
	must(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(config), 0o600))

	process := exec.CommandContext(t.Context(), nginx, "-p", dir, "-c", "nginx.conf", "-e", "stderr")
	process.Stderr = t.Output()
	must(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // killed when the test's context ends
	eventually(t, "nginx", func() bool {
		connection, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && connection.Close() == nil
	})
}

func TestBehindNginx(t *testing.T) {
	dir, trust := certificate(t)
	upstream := targettest.FreePort(t)
	r := start(t, policy.Trusted, func(o *httpapi.Options) {
		o.Port, o.BehindProxy, o.PublicURL = upstream, true, "https://"+publicName+"/termgate"
	})
	port := targettest.FreePort(t)
	startNginx(t, dir, port, upstream)
	r.client.Transport = &http.Transport{
		TLSClientConfig: trust,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, fmt.Sprint("127.0.0.1:", port))
		},
	}

	checkTransports(t, r, "/sse")
	r.expect(200, "", "GET /assets/main.js", "", "Origin", "https://"+publicName)
	r.expect(403, "", "GET /", "", "Origin", "https://elsewhere.example")

	events := r.subscribe(agentToken, "/stream")
	r.run(agentToken, "echo early; sleep 600", "wait_seconds", "0")
	contains(t, outputOf(events(ofType(gateway.EventOutput))), "early")

	big := strings.Repeat("x", 2<<20) // over nginx's own default limit
	contains(t, r.run(agentToken, "wc -c", "stdin", big, "session", "big").Stdout, fmt.Sprint(len(big)))
}
