package mcpserver

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"termgate/gateway"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/internal/quota"
	"termgate/policy"
	"termgate/recipes"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var agent = gateway.Caller{Name: "agent", Elicitation: true}

type rig struct {
	*testing.T
	*gatewaytest.Fixture
	server *Server
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRig(t *testing.T, mode policy.Mode) *rig {
	f := gatewaytest.New(t, func(o *gateway.Options) { o.Mode = mode })
	s := New(Options{
		Gateway: f.Gateway, Version: "test", RequestBytes: 1 << 20, Log: slog.New(slog.DiscardHandler),
		Recipes: func() ([]recipes.Recipe, error) { return recipes.All(f.Home) },
	})
	return &rig{t, f, s}
}

func (r *rig) exists(name string) bool {
	_, err := os.Stat(filepath.Join(r.Workspace, name))
	return err == nil
}

// stdio serves a client on pipes, and returns the client's ends.
func (r *rig) stdio() (io.ReadCloser, io.WriteCloser) {
	serverIn, clientOut, err := os.Pipe()
	must(r, err)
	clientIn, serverOut, err := os.Pipe()
	must(r, err)
	served := make(chan struct{})
	go func() {
		defer close(served)
		defer serverOut.Close()
		_ = r.server.ServeStdio(context.Background(), agent, serverIn, serverOut)
	}()
	r.Cleanup(func() {
		clientOut.Close()
		<-served
		serverIn.Close()
		clientIn.Close()
	})
	return clientIn, clientOut
}

// listen serves the HTTP transports. The header Caller stands in for a token.
func (r *rig) listen() string {
	caller := func(req *http.Request) gateway.Caller {
		if name := req.Header.Get("Caller"); name != "" {
			return gateway.Caller{Name: name}
		}
		return agent
	}
	body := func(req *http.Request) []byte {
		data, _ := io.ReadAll(req.Body) // what is cut short is refused as malformed
		return data
	}
	calls := quota.New(100)
	mux := http.NewServeMux()
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, req *http.Request) {
		r.server.ServeStreamable(w, req, caller(req), body(req))
	})
	mux.HandleFunc("/sse", func(w http.ResponseWriter, req *http.Request) { r.server.ServeSSE(w, req, caller(req), "/x/message") })
	mux.HandleFunc("/x/message", func(w http.ResponseWriter, req *http.Request) {
		ticket := calls.Admit()
		defer ticket.Release()
		r.server.ServeMessage(w, req, caller(req), body(req), ticket)
	})
	listener := httptest.NewServer(mux)
	r.Cleanup(func() {
		r.server.Close()
		listener.CloseClientConnections()
		listener.Close()
	})
	return listener.URL
}

type link struct{ transport, version string }

// connect connects the official client.
func (r *rig) connect(l link, options *sdk.ClientOptions) *sdk.ClientSession {
	var transport sdk.Transport
	switch l.transport {
	case "stdio":
		in, out := r.stdio()
		transport = &sdk.IOTransport{Reader: in, Writer: out}
	case "sse":
		transport = &sdk.SSEClientTransport{Endpoint: r.listen() + "/sse"}
	default:
		transport = &sdk.StreamableClientTransport{Endpoint: r.listen() + "/mcp"}
	}
	client, err := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, options).
		Connect(context.Background(), transport, &sdk.ClientSessionOptions{ProtocolVersion: l.version})
	must(r, err)
	r.Cleanup(func() { client.Close() })
	if got := client.InitializeResult().ProtocolVersion; got != l.version {
		r.Fatalf("the protocol version is %s", got)
	}
	return client
}

func overEachLink(t *testing.T, links []link, mode policy.Mode, test func(r *rig, l link)) {
	t.Parallel()
	for _, l := range links {
		t.Run(l.transport+" "+l.version, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, mode), l)
		})
	}
}

type reply struct {
	gateway.Result
	Text    string
	IsError bool
}

func (r *rig) decode(result []byte) reply {
	var wire struct {
		Content           []struct{ Text string }
		StructuredContent gateway.Result
		IsError           bool
	}
	must(r, json.Unmarshal(result, &wire))
	return reply{wire.StructuredContent, wire.Content[0].Text, wire.IsError}
}

func (r *rig) execute(client *sdk.ClientSession, arguments string) reply {
	r.Helper()
	result, err := client.CallTool(r.Context(), &sdk.CallToolParams{Name: "execute_command", Arguments: json.RawMessage(arguments)})
	must(r, err)
	return r.decode(encode(result))
}

func (r *rig) callTool(tool, arguments string) reply {
	r.Helper()
	result, err := r.server.Call(r.Context(), agent, tool, json.RawMessage(arguments))
	must(r, err)
	return r.decode(result)
}

// A wire speaks JSON-RPC on stdio, line by line.
type wire struct {
	*rig
	in  *bufio.Reader
	out io.WriteCloser
}

func (r *rig) wire() wire {
	in, out := r.stdio()
	return wire{r, bufio.NewReader(in), out}
}

func (w wire) send(line string) {
	_, err := io.WriteString(w.out, line+"\n")
	must(w, err)
}

func (w wire) expect(parts ...string) string {
	w.Helper()
	line, err := w.in.ReadString('\n')
	must(w, err)
	for _, part := range parts {
		if !strings.Contains(line, part) {
			w.Fatalf("want %s in %.500s", part, line)
		}
	}
	return line
}

func request(id, params string) string {
	return `{"jsonrpc": "2.0", "id": ` + id + `, "method": "tools/call", "params": ` + params + `}`
}
