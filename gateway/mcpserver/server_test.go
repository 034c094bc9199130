package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"termgate/gateway"
	"termgate/gateway/approvals"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/recipes"
	"termgate/targets/targettest"
)

var (
	promptingLinks = []link{{"stdio", "2025-11-25"}, {"stdio", "2026-07-28"}, {"mcp", "2025-06-18"}, {"mcp", "2026-07-28"}}
	everyLink      = append([]link{{"stdio", "2024-11-05"}, {"mcp", "2025-03-26"}, {"mcp", "2025-11-25"}, {"sse", "2024-11-05"}}, promptingLinks...)
)

func TestTheOfficialClient(t *testing.T) {
	overEachLink(t, everyLink, policy.Trusted, func(r *rig, l link) {
		client := r.connect(l, nil)
		tools, err := client.ListTools(r.Context(), nil)
		must(r, err)
		if len(tools.Tools) != len(r.server.tools) {
			r.Errorf("%d tools are listed", len(tools.Tools))
		}
		for _, tool := range tools.Tools {
			if _, err := policy.ParseRule("deny", tool.Name+" *"); err == nil {
				r.Errorf("a rule may name the tool %s, and would never match", tool.Name)
			}
		}
		r.execute(client, `{"command": "export A=kept; echo text > 'a b.txt'"}`)
		got := r.execute(client, `{"command": "echo $A; echo note >&2; (exit 7)"}`)
		if got.Stdout != "kept\n" || got.Stderr != "note\n" || *got.ExitCode != 7 || got.IsError ||
			!regexp.MustCompile(`^failed, exit 7, .*id `+got.ID+`.*\nstdout:\nkept\nstderr:\nnote\n$`).MatchString(got.Text) {
			r.Errorf("got %+v", got)
		}
		if got := r.execute(client, `{"command": "sudo true"}`); got.Status != receipt.AwaitingApproval || got.IsError {
			r.Errorf("a client without a prompt got %+v", got)
		}

		for uri, want := range map[string]string{"workspace:///": "a b.txt\t5\n", "workspace:///a%20b.txt": "text\n", "receipt:///" + got.ID: `"exit_code":7`} {
			if read, err := client.ReadResource(r.Context(), &sdk.ReadResourceParams{URI: uri}); err != nil || !strings.Contains(read.Contents[0].Text, want) {
				r.Errorf("%s: %v, %s", uri, err, encode(read))
			}
		}
		if _, err := client.ReadResource(r.Context(), &sdk.ReadResourceParams{URI: "workspace:///" + strings.Repeat("%2E%2E/", 20) + "usr/"}); err == nil {
			r.Error("a resource leads out of the workspace")
		}
		if prompt, err := client.GetPrompt(r.Context(), &sdk.GetPromptParams{Name: "inspect_workspace"}); err != nil || len(prompt.Messages) != 1 {
			r.Errorf("the prompt: %v, %v", prompt, err)
		}
	})
}

func TestTheClientsOwnPrompt(t *testing.T) {
	overEachLink(t, promptingLinks, policy.Confirm, func(r *rig, l link) {
		client := r.connect(l, &sdk.ClientOptions{ElicitationHandler: func(_ context.Context, req *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			answer := regexp.MustCompile(`touch (\w+)`).FindStringSubmatch(req.Params.Message)[1]
			if answer == "decline" || answer == "cancel" {
				return &sdk.ElicitResult{Action: answer}, nil
			}
			return &sdk.ElicitResult{Action: "accept", Content: map[string]any{approveField: answer == "yes"}}, nil
		}})
		for answer, want := range map[string]receipt.Status{"yes": receipt.Succeeded, "no": receipt.Denied, "decline": receipt.Denied, "cancel": receipt.AwaitingApproval} {
			if got := r.execute(client, `{"command": "touch `+answer+`"}`); got.Status != want || r.exists(answer) != (answer == "yes") {
				r.Errorf("%s: got %+v", answer, got)
			}
		}
	})
}

// A client that no person attends, such as `claude -p`, dismisses every prompt.
func TestAfterADismissedPromptExecuteWaits(t *testing.T) {
	overEachLink(t, promptingLinks, policy.Confirm, func(r *rig, l link) {
		var prompts atomic.Int32
		waiting := make(chan string, 100)
		client := r.connect(l, &sdk.ClientOptions{
			ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
				prompts.Add(1)
				return &sdk.ElicitResult{Action: "cancel"}, nil
			},
			ProgressNotificationHandler: func(_ context.Context, n *sdk.ProgressNotificationClientRequest) {
				waiting <- n.Params.ProgressToken.(string)
			},
		})
		for _, id := range []string{r.execute(client, `{"command": "touch a"}`).ID, r.callTool("terminal_plan", `{"command": "touch b"}`).ID} {
			var approving sync.WaitGroup
			approving.Go(func() {
				for token := ""; token != id; { // progress comes once the call has waited for a second
					select {
					case token = <-waiting:
					case <-r.Context().Done():
						return
					}
				}
				person := approvals.Principal{Caller: gateway.Caller{Name: "ann", Operator: true}, Channel: approvals.Console}
				if _, err := r.Gateway.Approvals().Decide(person, id, approvals.Answer{Approve: true}); err != nil {
					r.Error(err)
				}
			})
			params := &sdk.CallToolParams{Name: "terminal_execute", Arguments: map[string]any{"id": id}}
			params.SetProgressToken(id)
			result, err := client.CallTool(r.Context(), params)
			must(r, err)
			if got := r.decode(encode(result)); got.Status != receipt.Succeeded {
				r.Fatalf("got %+v", got)
			}
			approving.Wait()
		}
		if prompts.Load() != 2 {
			r.Errorf("two plans made %d prompts", prompts.Load())
		}
	})
}

func TestAMissingResource(t *testing.T) {
	t.Parallel()
	w := newRig(t, policy.Trusted).wire()
	for _, uri := range []string{"workspace:///none", "workspace:///none/", "receipt:///none", "other:///"} {
		for meta, code := range map[string]string{"": "-32002", ", " + modernMeta: "-32602"} {
			w.send(`{"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": {"uri": "` + uri + `"` + meta + `}}`)
			w.expect(`"code":` + code)
		}
	}
}

func TestThePromptOffersGrantsAndTakesAReason(t *testing.T) {
	overEachLink(t, promptingLinks, policy.Confirm, func(r *rig, l link) {
		client := r.connect(l, &sdk.ClientOptions{ElicitationHandler: func(_ context.Context, req *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			first := strings.Contains(req.Params.Message, "touch first")
			if first && !regexp.MustCompile(`(?s)own words\) To test.*program: touch \*`).MatchString(req.Params.Message) {
				r.Errorf("the prompt reads %s", req.Params.Message)
			}
			return &sdk.ElicitResult{Action: "accept", Content: map[string]any{approveField: first, "for": "30m", "scope": "program", "reason": "Use touch"}}, nil
		}})
		r.execute(client, `{"command": "touch first", "intent": "To test"}`)
		r.execute(client, `{"command": "touch second"}`)
		if got := r.execute(client, `{"command": "mkdir third"}`); !strings.HasSuffix(got.Reason, "denied it: Use touch") || !r.exists("second") {
			r.Errorf("got %+v", got)
		}
	})
}

func TestProgressAndCancellation(t *testing.T) {
	overEachLink(t, []link{{"stdio", "2025-11-25"}, {"stdio", "2026-07-28"}, {"mcp", "2025-11-25"}, {"mcp", "2026-07-28"}, {"sse", "2024-11-05"}}, policy.Trusted, func(r *rig, l link) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		client := r.connect(l, &sdk.ClientOptions{ProgressNotificationHandler: func(_ context.Context, n *sdk.ProgressNotificationClientRequest) {
			if n.Params.Message == "latest" {
				cancel()
			}
		}})
		params := &sdk.CallToolParams{Name: "execute_command", Arguments: map[string]any{"command": "echo first; echo latest; sleep 300", "wait_seconds": 60}}
		params.SetProgressToken("token")
		if _, err := client.CallTool(ctx, params); err == nil {
			r.Fatal("no progress came")
		}
		r.awaitReceipt(receipt.Cancelled)
	})
}

func (r *rig) awaitReceipt(status receipt.Status) {
	r.Helper()
	targettest.Await(r, "a receipt that says "+string(status), func() bool {
		found, err := r.Ledger.Search(ledger.Filter{Status: status})
		return err == nil && len(found.Receipts) == 1
	})
}

const modernMeta = `"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"}, ` +
	`"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}`

func toolCall(id int, command, more string) string {
	return fmt.Sprintf(`{"jsonrpc": "2.0", "id": %d, "method": "tools/call", "params": {"name": "execute_command", "arguments": {"command": %q}%s}}`, id, command, more)
}

func cancellation(id int) string {
	return fmt.Sprintf(`{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": %d}}`, id)
}

func TestAnAnswerNeedsItsQuestion(t *testing.T) {
	t.Parallel()
	w := newRig(t, policy.Confirm).wire()
	const yes = `, "inputResponses": {"approve": {"action": "accept", "content": {"approve": true}}}, ` + modernMeta
	w.send(toolCall(1, "touch forged", yes+`, "requestState": "guess"`))
	w.expect("requestState is unknown")
	w.send(toolCall(2, "touch shown", yes))
	state := regexp.MustCompile(`"requestState":"\w+"`).FindString(w.expect("input_required"))
	w.send(toolCall(3, "touch swapped", yes+", "+state))
	w.expect("succeeded")
	w.send(toolCall(4, "touch again", yes+", "+state))
	w.expect("requestState is unknown")
	if !w.exists("shown") || w.exists("forged") || w.exists("swapped") || w.exists("again") {
		t.Error("something else ran than what was shown")
	}
}

func TestStdioSurvivesBadLines(t *testing.T) {
	t.Parallel()
	w := newRig(t, policy.Trusted).wire()
	w.send("\ufeff\r\n\nnot json")
	w.expect("-32700", "not JSON")
	w.send(`[{"jsonrpc": "2.0", "id": 1, "method": "ping"}]`)
	w.expect("-32600", "batches")
	w.send(`{"jsonrpc": "2.0", "id": "never asked", "error": {"code": 1, "message": "an answer gets no answer"}}`)
	w.send(toolCall(2, "touch made #"+strings.Repeat("x", 3<<20), ""))
	w.expect(`"id":2`, "over the limit")
	w.send(toolCall(3, "echo alive", "") + "\r")
	w.out.Close()
	w.expect(`"id":3`, `alive\n`)
	if w.exists("made") {
		t.Error("the oversized request ran")
	}
}

func TestAnIDThatIsInFlightIsRefused(t *testing.T) {
	t.Parallel()
	w := newRig(t, policy.Trusted).wire()
	w.send(toolCall(1, "until [ -e go ]; do sleep 0.02; done", ""))
	for _, era := range []string{"", ", " + modernMeta} {
		w.send(toolCall(1, "touch made", era))
		w.expect(`"id":null`, "in flight")
	}
	must(t, os.WriteFile(filepath.Join(w.Workspace, "go"), nil, 0o600))
	w.expect(`"id":1`, "succeeded")
	w.send(toolCall(1, "ls", ""))
	w.expect(`"stdout":"go\n"`)
}

func TestAPanicEndsOnlyItsCall(t *testing.T) {
	t.Parallel()
	r := newRig(t, policy.Trusted)
	r.server.options.Recipes = func() ([]recipes.Recipe, error) { panic("on purpose") }
	w := r.wire()
	w.send(request("1", `{"name": "run_recipe"}`))
	w.expect(`"isError":true`, "a fault of its own")
	w.send(toolCall(2, "true", ""))
	w.expect("succeeded")
}

func TestCallsSentTogetherRunInOrder(t *testing.T) {
	t.Parallel()
	w := newRig(t, policy.Trusted).wire()
	var calls []string
	var want string
	for i := range 40 {
		if i%7 == 3 {
			calls = append(calls, toolCall(i, " ", "")) // fails before it has a session
			continue
		}
		calls, want = append(calls, toolCall(i, fmt.Sprintf("echo %d >> log", i), "")), want+fmt.Sprintln(i)
	}
	w.send(strings.Join(calls, "\n"))
	for range calls {
		w.expect("result")
	}
	if got, _ := os.ReadFile(filepath.Join(w.Workspace, "log")); string(got) != want {
		t.Errorf("they ran as %q", got)
	}
}

func TestADroppedStreamLosesNoOutput(t *testing.T) {
	t.Parallel()
	r := newRig(t, policy.Trusted)
	url := r.listen()
	endpoint, hangUp := openSSE(t, url)
	_, err := post(t.Context(), url+endpoint, toolCall(1, "echo first; touch began; until [ -e go ]; do sleep 0.02; done; echo second", ""))
	must(t, err)
	targettest.Await(t, "the command to begin", func() bool { return r.exists("began") })
	hangUp()
	targettest.Await(t, "the server to notice", func() bool {
		answer, err := post(t.Context(), url+endpoint, `{"jsonrpc": "2.0", "id": 2, "method": "ping"}`)
		return err == nil && answer.StatusCode >= 400
	})
	must(t, os.WriteFile(filepath.Join(r.Workspace, "go"), nil, 0o600))
	r.awaitReceipt(receipt.Succeeded)
	if got := r.callTool("read_terminal_output", ""); got.Stdout != "first\nsecond\n" {
		t.Errorf("got %+v", got)
	}
}

func TestACancellationRightBehindItsCall(t *testing.T) {
	t.Parallel()
	w := newRig(t, policy.Trusted).wire()
	w.send(toolCall(1, "sleep 300", "") + "\n" + cancellation(1))
	w.awaitReceipt(receipt.Cancelled)
	w.send(`{"jsonrpc": "2.0", "id": 2, "method": "ping"}`)
	w.expect(`"id":2`)
}

type answer struct {
	StatusCode int
	Header     http.Header
}

func post(ctx context.Context, url, body string, headers ...string) (answer, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return answer{response.StatusCode, response.Header}, err
}

// openSSE opens a stream, and returns where its messages go.
func openSSE(t *testing.T, url string) (endpoint string, hangUp func()) {
	t.Helper()
	events, err := http.Get(url + "/sse")
	must(t, err)
	hangUp = func() { events.Body.Close() }
	t.Cleanup(hangUp)
	if _, err := fmt.Fscanf(events.Body, "event: endpoint\ndata: %s", &endpoint); err != nil || events.Header.Get("Access-Control-Allow-Origin") != "" {
		t.Fatalf("%v, %v", err, events.Header)
	}
	return endpoint, hangUp
}

func TestATransportSessionIsItsCallers(t *testing.T) {
	t.Parallel()
	r := newRig(t, policy.Trusted)
	url := r.listen()
	hello, err := post(t.Context(), url+"/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}`)
	must(t, err)
	endpoint, _ := openSSE(t, url)
	for _, target := range []string{"/mcp", endpoint} {
		for caller, accepted := range map[string]bool{"": true, "another": false} {
			response, err := post(t.Context(), url+target, `{"jsonrpc": "2.0", "id": 2, "method": "ping"}`, "Mcp-Session-Id", hello.Header.Get("Mcp-Session-Id"), "Caller", caller)
			must(t, err)
			if (response.StatusCode < 300) != accepted || !accepted && response.Header.Get("Content-Type") != "application/json" {
				t.Errorf("%s as %q: %d", target, caller, response.StatusCode)
			}
		}
	}
}

func TestArgumentsAsClientsSendThem(t *testing.T) {
	t.Parallel()
	r := newRig(t, policy.Trusted)
	for arguments, want := range map[string]string{
		`{"command": "echo $A $B${C-}", "host": "", "session": null, "timeout_seconds": "30", "tty": "False", "env": {"A": 1.50, "B": true, "C": null}}`: "stdout:\n1.50 true\n",
		`{"command": "echo $A", "env": "{\"A\": \"x\"}", "wait_seconds": "", "hosts": "[\"local\"]"}`:                                                    "== local, succeeded",
		`{"command": "echo hi", "hosts": "local, LOCAL", "session": 7}`:                                                                                  "== local, succeeded",
		`"{\"command\": \"echo wrapped\", \"host\": \"\", \"hosts\": []}"`:                                                                               "stdout:\nwrapped\n",
	} {
		if got := r.callTool("execute_command", arguments); got.IsError || !strings.Contains(got.Text, want) {
			t.Errorf("%s: got %+v", arguments, got)
		}
	}
	for argument, named := range map[string]string{
		`"hostname": "box"`: "hostname", `"host": "box", "host": ""`: "twice", `"Host": "box"`: "Host", `"host": ["box"]`: "host must", `"tty": "yes"`: "tty must",
		`"wait_seconds": -1`: "wait_seconds must", `"timeout_seconds": "NaN"`: "timeout_seconds must", `"timeout_seconds": 1e30`: "timeout_seconds must",
		`"env": ["A=1"]`: "env must", `"env": {"A": {}}`: `"A" must`, `"hosts": [1]`: "hosts must", `"hosts": [""]`: "empty entry", `"hosts": []`: "hosts is empty",
	} {
		if got := r.callTool("execute_command", `{"command": "touch made", `+argument+`}`); !got.IsError || !strings.Contains(got.Text, named) || r.exists("made") {
			t.Errorf("%s: got %+v", argument, got)
		}
	}
	for tool, arguments := range map[string]string{"write_file": `{"path": "made"}`, "read_file": `{"path": "x", "limit": 1.5}`, "execute_command": `[]`, "run_recipe": `{"name": "none"}`} {
		if got := r.callTool(tool, arguments); !got.IsError || got.Reason == "" {
			t.Errorf("%s: got %+v", tool, got)
		}
	}
}

func TestEveryToolAnswers(t *testing.T) {
	t.Parallel()
	r := newRig(t, policy.Trusted)
	called := map[string]bool{}
	step := func(tool, arguments, want string) reply {
		t.Helper()
		got := r.callTool(tool, arguments)
		called[tool] = true
		if got.IsError != (want == "cancelled") || !strings.Contains(got.Text, want) {
			t.Errorf("%s: want %q in %+v", tool, want, got)
		}
		return got
	}
	step("write_file", `{"path": "d/a", "content": "one\ntwo\n"}`, "wrote 8 bytes")
	step("write_file", `{"path": "d/a", "content": "2", "old_text": "two"}`, "wrote 6 bytes")
	step("copy_file", `{"from": "d/a", "to": "d/b", "to_host": "local"}`, "d/b")
	step("list_directory", `{"depth": "2"}`, "d/b\t6")
	step("read_file", `{"path": "d/b", "offset": 2, "limit": 1}`, "stdout:\n2\n")
	step("search_files", `{"pattern": "o.e", "glob": "b"}`, "stdout:\nd/b:1:one\n")
	id := `{"id": "` + step("terminal_plan", `{"command": "cat d/a"}`, "allow, effects [read]").ID + `"`
	step("terminal_execute", id+"}", "one")
	step("read_terminal_output", id+`, "offset": 4}`, "next_offset 6\nstdout:\n2\n")
	step("terminal_receipt", id+"}", `"command":"cat d/a"`)
	id = `{"id": "` + step("execute_command", `{"command": "cat; sleep 300", "tty": true, "wait_seconds": 0}`, "running").ID + `"`
	step("write_to_terminal", `{"text": "typed\n"}`, "running")
	step("send_control_character", `{"letter": "d"}`, "running")
	step("list_targets", "{}", "sleep 300")
	step("terminal_control", id+`, "action": "Cancel"}`, "cancelled")
	step("close_session", "null", "closed")
	step("run_recipe", "{}", "read-only-boundary")
	step("run_recipe", `{"name": "log-inventory"}`, "inventory, succeeded")
	if len(called) != len(r.server.tools) {
		t.Errorf("%d of %d tools were called", len(called), len(r.server.tools))
	}
	if _, err := r.server.Call(t.Context(), agent, "approve", json.RawMessage("{}")); err == nil {
		t.Error("there is a tool that approves")
	}
}
