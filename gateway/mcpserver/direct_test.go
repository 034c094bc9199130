package mcpserver

import (
	"context"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"

	"termgate/policy"
)

func request(id, params string) string {
	return `{"jsonrpc": "2.0", "id": ` + id + `, "method": "tools/call", "params": ` + params + `}`
}

func TestADirectCallIsAnsweredAsTheLibraryWould(t *testing.T) {
	t.Parallel()
	r := newRig(t, policy.Inspect)
	ctx := withOrigin(t.Context(), origin{caller: agent, cancelled: context.Background()})
	varying := regexp.MustCompile(`\b[a-z][0-9a-z]{15}\b|\d+ ms|,"duration_ms":\d+`)
	steady := func(reply mcp.JSONRPCMessage) (value any) {
		must(t, json.Unmarshal(varying.ReplaceAll(encode(reply), nil), &value))
		return value
	}
	for _, message := range []string{
		request(`1`, `{"name": "execute_command", "arguments": {"command": "printf '<a>\\377\\0'; echo b >&2; false"}}`),
		request(`"a\"b"`, `{"name": "execute_command", "arguments": {"command": "touch made"}, "_meta": {"progressToken": 1, "other": {}}}`),
		request(`-3`, `{"name": "terminal_plan", "arguments": "{\"command\": \"ls\"}", "_meta": null}`),
		request(`0`, `{"name": "execute_command", "arguments": null}`),
		request(`5`, `{"name": "execute_command", "arguments": []}`),
		request(`6`, `{"name": "list_targets"}`),
	} {
		call := r.server.readDirect([]byte(message))
		if call == nil {
			t.Errorf("not direct: %s", message)
			continue
		}
		if got, want := steady(r.server.answerDirect(ctx, call)), steady(r.server.mcp.HandleMessage(ctx, []byte(message))); !reflect.DeepEqual(got, want) {
			t.Errorf("%s\ngot  %v\nwant %v", message, got, want)
		}
	}
}

func TestAllElseIsLeftToTheLibrary(t *testing.T) {
	t.Parallel()
	r := newRig(t, policy.Inspect)
	plain := toolCall(1, "true", "")
	for _, message := range []string{
		toolCall(1, "true", ", "+modernMeta), toolCall(1, "true", `, "requestState": "x"`), toolCall(1, "true", `, "task": {}`),
		toolCall(1, "true", `, "name": "list_targets"`), request(`1`, `{"name": "none"}`), request(`1`, `[]`),
		request(`null`, `{"name": "list_targets"}`), request(`1.5`, `{"name": "list_targets"}`), request(`{}`, `{"name": "list_targets"}`),
		strings.Replace(plain, `"id": 1,`, "", 1), strings.Replace(plain, "2.0", "1.0", 1), strings.Replace(plain, "method", "Method", 1),
		strings.Replace(plain, "tools/call", "prompts/get", 1), plain + plain,
	} {
		if r.server.readDirect([]byte(message)) != nil {
			t.Errorf("direct: %s", message)
		}
	}
}
