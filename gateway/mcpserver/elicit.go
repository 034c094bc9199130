package mcpserver

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"termgate/gateway"
	"termgate/gateway/approvals"
	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/receipt/ledger"
)

const (
	approveField = "approve"
	once         = "once"
)

func question(plan ledger.Request) mcp.ElicitationParams {
	fields := map[string]schema{
		approveField: {Type: "boolean", Description: "Run it"},
		"reason":     {Type: "string", Description: "If not, what to tell the agent"},
	}
	if len(plan.Offers) > 0 {
		fields["for"] = schema{Type: "string", Description: "Or grant it for a time", Enum: grantLengths(plan.LongestGrant())}
		fields["scope"] = schema{Type: "string", Description: "What such a grant covers", Enum: plan.Scopes()}
	}
	return mcp.ElicitationParams{
		Message:         "Let termgate do this?\n\n" + plan.Describe(),
		RequestedSchema: schema{Type: "object", Required: []string{approveField}, Properties: fields},
	}
}

// grantLengths starts with no grant, since a client may choose the first for its user.
func grantLengths(longest time.Duration) []string {
	lengths := []string{once}
	for _, minutes := range []time.Duration{10, 30, 60, 120, 240, 480} {
		lengths = append(lengths, approvals.FormatLength(min(minutes*time.Minute, longest)))
	}
	return slices.Compact(lengths)
}

// verdict reads an answer. Only an explicit yes approves, and a prompt that is
// dismissed leaves the plan to the console and the command line. A form sends
// all its fields, so those that do not go with the answer are passed over.
func verdict(result *mcp.ElicitationResult) (approvals.Answer, error) {
	switch {
	case result == nil || result.Action == mcp.ElicitationResponseActionCancel:
		return approvals.Answer{}, approvals.ErrDismissed
	case result.Action != mcp.ElicitationResponseActionAccept:
		return approvals.Answer{}, nil
	}
	content, _ := result.Content.(map[string]any)
	text := func(field string) string {
		value, _ := content[field].(string)
		return value
	}
	switch approved, given := content[approveField].(bool); {
	case !given:
		return approvals.Answer{}, approvals.ErrDismissed
	case !approved:
		return approvals.Answer{Reason: output.Abridge(text("reason"))}, nil
	case text("for") == "" || text("for") == once:
		return approvals.Answer{Approve: true}, nil
	}
	return approvals.Answer{Approve: true, For: text("for"), Scope: text("scope")}, nil
}

// prompts says how a client can be asked. Until 2026-07-28 the server sends the
// question as a request. From then on it goes out as the call's result, and the
// client calls again with the answer.
type prompts int

const (
	noPrompts prompts = iota
	byRequest
	inResult
)

func promptsOf(ctx context.Context) prompts {
	if server.IsModernRequest(ctx) {
		declared := server.RequestProtocolInfoFromContext(ctx).ClientCapabilities
		if declared != nil && showsForms(declared.Elicitation) {
			return inResult
		}
	} else if handshake := originOf(ctx).handshake; handshake != nil && handshake.forms.Load() {
		return byRequest
	}
	return noPrompts
}

func showsForms(can *mcp.ElicitationCapability) bool {
	return can != nil && (can.Form != nil || can.URL == nil)
}

func (s *Server) elicit(ctx context.Context, question mcp.ElicitationParams) (*mcp.ElicitationResult, error) {
	return s.mcp.RequestElicitation(ctx, mcp.ElicitationRequest{Params: question})
}

// withPrompt runs a tool with the client's own prompt at hand, if it has one.
func (s *Server) withPrompt(ctx context.Context, c call, t *tool) *mcp.CallToolResult {
	var later atomic.Pointer[ledger.Request]
	switch {
	case c.prompts == noPrompts:
	case c.prompts == byRequest:
		elicit := c.elicit
		c.wait.Prompt = func(ctx context.Context, plan ledger.Request) (approvals.Answer, error) {
			if plan.PeerApproval {
				return approvals.Answer{}, approvals.ErrDismissed
			}
			answer, err := elicit(ctx, question(plan))
			if err != nil {
				return approvals.Answer{}, err
			}
			return verdict(answer)
		}
	case !t.outlivesCall:
		c.wait.Prompt = func(_ context.Context, plan ledger.Request) (approvals.Answer, error) {
			if plan.PeerApproval {
				return approvals.Answer{}, approvals.ErrDismissed
			}
			later.Store(&plan)
			return approvals.Answer{}, gateway.ErrPromptLater
		}
	}
	result := t.run(ctx, c)
	if plan := later.Load(); plan != nil {
		return server.NewInputRequestBuilder(s.questions.add(*plan)).Elicit(approveField, question(*plan)).ToolResult()
	}
	return result
}

// resume goes on with the plan whose question a call answers. The call's own
// arguments play no part: the answer is to what was shown.
func (s *Server) resume(ctx context.Context, c call, t *tool) *mcp.CallToolResult {
	plan, ok := s.questions.take(c.trip.RequestState, c.caller)
	if !ok {
		return failure(reason.Lapsed.Errorf("requestState is unknown, used or lapsed: call the tool again without it"))
	}
	answer, err := verdict(server.ElicitationResponse(c.trip.InputResponses, approveField))
	if err != nil && !t.awaitsApproval {
		c.waitFor = new(time.Duration) // so that the agent can tell its user where to approve
	}
	c.id = plan
	c.wait.Prompt = func(context.Context, ledger.Request) (approvals.Answer, error) { return answer, err }
	return s.execute(ctx, c)
}

// questions are those that went out with a result, by a nonce that is good for
// one answer, from the caller that was asked.
type questions struct {
	mu   sync.Mutex
	open map[string]openQuestion
}

type openQuestion struct {
	plan, caller string
	expires      time.Time
}

func (q *questions) add(plan ledger.Request) (nonce string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.open == nil {
		q.open = map[string]openQuestion{}
	}
	maps.DeleteFunc(q.open, func(_ string, old openQuestion) bool { return old.plan == plan.ID || time.Now().After(old.expires) })
	nonce = rand.Text()
	q.open[nonce] = openQuestion{plan.ID, plan.Caller, plan.ExpiresAt}
	return nonce
}

func (q *questions) take(nonce string, caller gateway.Caller) (plan string, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	asked, ok := q.open[nonce]
	if ok = ok && asked.caller == caller.Name; ok {
		delete(q.open, nonce)
	}
	return asked.plan, ok
}
