package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/targettest"
)

const (
	untilGo       = "touch began; until [ -e go ]; do sleep 0.02; done"
	modernVersion = "2026-07-28"
)

// An httpClient posts straight to the handler, so that a test knows when that has returned.
type httpClient struct {
	*rig
	version, session string
}

func (r *rig) httpClient(version string) httpClient {
	c := httpClient{rig: r, version: version}
	if version != modernVersion {
		c.session = c.post(r.Context(), initialize(version)).Header().Get("Mcp-Session-Id")
	}
	return c
}

func initialize(version string) string {
	return `{"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": "` + version + `"}}`
}

func (c httpClient) post(ctx context.Context, body string, headers ...string) *httptest.ResponseRecorder {
	w, req := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/mcp", nil)
	headers = append(headers, "Content-Type", "application/json", "MCP-Protocol-Version", c.version, "Mcp-Session-Id", c.session)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	c.server.ServeStreamable(w, req, agent, []byte(body))
	return w
}

// begin makes a call, and returns once the command runs. end ends the request
// for a cause, and waits for its handler.
func (c httpClient) begin(tool, arguments string) (end func(cause error)) {
	params := fmt.Sprintf(`"name": %q, "arguments": %s`, tool, arguments)
	if c.version == modernVersion {
		params += ", " + modernMeta
	}
	ctx, cancel := context.WithCancelCause(c.Context())
	over := make(chan struct{})
	go func() {
		defer close(over)
		c.post(ctx, request("1", "{"+params+"}"), "Mcp-Method", "tools/call", "Mcp-Name", tool)
	}()
	targettest.Await(c, "the command to begin", func() bool { return c.exists("began") })
	return func(cause error) {
		cancel(cause)
		<-over
	}
}

func TestWhatAHangUpCancels(t *testing.T) {
	t.Parallel()
	const command = `{"command": "` + untilGo + `"}`
	for name, test := range map[string]struct {
		version string
		act     func(c httpClient)
		want    receipt.Status
	}{
		"the run that it started": {modernVersion, func(c httpClient) { c.begin("execute_command", command)(nil) }, receipt.Cancelled},
		"the plan that it executed": {modernVersion, func(c httpClient) {
			c.begin("terminal_execute", `{"id": "`+c.callTool("terminal_plan", command).ID+`"}`)(nil)
		}, receipt.Cancelled},
		"not a run that it reads": {modernVersion, func(c httpClient) {
			c.callTool("execute_command", `{"command": "`+untilGo+`", "wait_seconds": 0}`)
			c.begin("read_terminal_output", "{}")(nil)
		}, receipt.Succeeded},
		"nothing after the reply": {modernVersion, func(c httpClient) {
			ctx, hangUp := context.WithCancel(c.Context())
			defer hangUp()
			c.post(ctx, request("1", `{"name": "execute_command", "arguments": {"command": "`+untilGo+`", "wait_seconds": 0}, `+modernMeta+"}"),
				"Mcp-Method", "tools/call", "Mcp-Name", "execute_command")
		}, receipt.Succeeded},
		"nothing in a shutdown": {modernVersion, func(c httpClient) {
			end := c.begin("execute_command", command)
			c.server.Close()
			end(nil)
		}, receipt.Succeeded},
		"nothing if the server ends the request": {modernVersion, func(c httpClient) {
			c.begin("execute_command", command)(errors.New("the link to another gateway broke"))
		}, receipt.Succeeded},
		"nothing in an older protocol": {"2025-11-25", func(c httpClient) { c.begin("execute_command", command)(nil) }, receipt.Succeeded},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, policy.Trusted)
			test.act(r.httpClient(test.version))
			if test.want == receipt.Succeeded {
				must(t, os.WriteFile(filepath.Join(r.Workspace, "go"), nil, 0o600))
			}
			r.awaitReceipt(test.want)
		})
	}
}

func TestOnlyItsCallerCancelsAStatelessCall(t *testing.T) {
	t.Parallel()
	r := newRig(t, policy.Trusted)
	url := r.listen() + "/mcp"
	defer r.httpClient(modernVersion).begin("execute_command", `{"command": "`+untilGo+`"}`)(nil)
	_, err := post(t.Context(), url, cancellation(1), "Caller", "another")
	must(t, err)
	if listed := r.callTool("list_targets", "").Text; !strings.Contains(listed, "running") {
		t.Fatalf("another's cancellation ended the run: %s", listed)
	}
	_, err = post(t.Context(), url, cancellation(1))
	must(t, err)
	r.awaitReceipt(receipt.Cancelled)
}
