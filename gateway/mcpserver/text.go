package mcpserver

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"termgate/gateway"
	"termgate/gateway/internal/quota"
	"termgate/gateway/reason"
	"termgate/gateway/reciperun"
	"termgate/receipt"
	"termgate/recipes"
)

// result holds the same facts twice, as data and as text, since many clients
// show the model only one of them.
func result(data any, text string, isError bool) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{mcp.NewTextContent(text)}, StructuredContent: data, IsError: isError}
}

// An outcome is the result of a call that made no run.
type outcome struct {
	Status     receipt.Status `json:"status"`
	Reason     string         `json:"reason,omitempty"`
	ReasonCode reason.Code    `json:"reason_code,omitempty"`
}

func failure(err error) *mcp.CallToolResult {
	o := outcome{receipt.Error, quota.ShortError(err), reason.Of(err)}
	return result(o, fmt.Sprintf("error: %s\nreason_code %s", o.Reason, o.ReasonCode), true)
}

func runResult(r gateway.Result) *mcp.CallToolResult {
	r = withHints(r)
	var t text
	t.run(r)
	return result(r, t.String(), r.IsError())
}

type text struct{ strings.Builder }

// line writes the facts that are not empty, as "label value, label value".
func (t *text) line(labelsAndValues ...string) {
	separator := ""
	for i := 0; i < len(labelsAndValues); i += 2 {
		if value := labelsAndValues[i+1]; value != "" {
			t.WriteString(separator + labelsAndValues[i] + value)
			separator = ", "
		}
	}
	if separator != "" {
		t.WriteByte('\n')
	}
}

func (t *text) stream(name, printed string) {
	if printed == "" {
		return
	}
	t.WriteString(name + ":\n" + printed)
	if !strings.HasSuffix(printed, "\n") {
		t.WriteByte('\n')
	}
}

func number[N int | int64](n *N) string {
	if n == nil {
		return ""
	}
	return fmt.Sprint(*n)
}

func (t *text) run(r gateway.Result) {
	var took string
	if r.ID != "" {
		took = fmt.Sprint(r.DurationMS, " ms")
	}
	t.line("", string(r.Status), "exit ", number(r.ExitCode), "", r.Signal, "", took, "id ", r.ID,
		"host ", r.Host, "session ", r.Session, "cwd ", r.Cwd, "next_offset ", number(r.NextOffset))
	t.body(r)
	for _, group := range r.Groups() {
		t.line("== ", strings.Join(group.Hosts, " "), "", string(group.Status), "exit ", number(group.ExitCode), "id ", strings.Join(group.IDs, " "))
		t.body(group.Result)
	}
}

func (t *text) body(r gateway.Result) {
	if r.Reason != "" {
		t.line("reason_code ", string(r.ReasonCode), "reason: ", r.Reason)
	}
	t.line("notice: ", r.Notice)
	t.stream("stdout", r.Stdout)
	t.stream("stderr", r.Stderr)
}

func planText(p gateway.Plan) string {
	var t text
	t.line("", p.Decision.String(), "effects ", fmt.Sprint(p.Effects), "risk ", p.Risk, "id ", p.ID, "host ", p.Host, "cwd ", p.Cwd)
	t.line("reason: ", p.Reason)
	t.line("notice: ", p.Notice)
	var rulings []string
	hosts := map[string][]string{}
	for _, each := range p.Plans {
		ruling := each.Decision.String() + ": " + each.Reason
		if hosts[ruling] = append(hosts[ruling], each.Host); len(hosts[ruling]) == 1 {
			rulings = append(rulings, ruling)
		}
	}
	for _, ruling := range rulings {
		t.line("== ", strings.Join(hosts[ruling], " "), "", ruling)
	}
	return t.String()
}

func targetList(targets []gateway.TargetInfo, sessions []gateway.SessionInfo) *mcp.CallToolResult {
	var t text
	for _, h := range targets {
		network := "off"
		if h.AllowNetwork {
			network = "on"
		}
		t.line("host ", h.Name, "mode ", string(h.Mode), "network ", network, "user ", h.User, "workspace ", h.Workspace, "groups ", strings.Join(h.Groups, " "))
	}
	for _, s := range sessions {
		t.line("session ", s.Name, "host ", s.Host, "user ", s.User, "cwd ", s.Cwd)
		if s.LinkDown {
			t.line("  ", "its link is down")
		}
		if s.Run != nil {
			t.line("  ", string(s.Run.Status), "id ", s.Run.ID, "command ", strconv.Quote(s.Run.Command))
		}
	}
	return result(struct {
		Targets  []gateway.TargetInfo  `json:"targets"`
		Sessions []gateway.SessionInfo `json:"sessions"`
	}{targets, sessions}, t.String(), false)
}

func recipeList(all []recipes.Recipe) *mcp.CallToolResult {
	var t text
	intents := map[string]string{}
	for _, recipe := range all {
		intents[recipe.ID] = recipe.Intent
		t.line(recipe.ID+": ", recipe.Intent)
	}
	return result(struct {
		Recipes map[string]string `json:"recipes"`
	}{intents}, t.String(), false)
}

func recipeResult(r reciperun.Result) *mcp.CallToolResult {
	var t text
	t.line("recipe ", r.Recipe, "", string(r.Status), "reason: ", r.Reason)
	for _, step := range r.Steps {
		t.line("== ", step.Name, "", step.Command)
		t.run(step.Result)
	}
	return result(r, t.String(), r.Status == receipt.Failed)
}
