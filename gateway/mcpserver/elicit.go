package mcpserver

import (
	"context"
	"crypto/rand"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"termgate/gateway"
	"termgate/gateway/approvals"
	"termgate/gateway/reason"
	"termgate/receipt/ledger"
)

const approveField = "approve"

func question(plan ledger.Request) mcp.ElicitationParams {
	return mcp.ElicitationParams{
		Message: "Let termgate do this?\n\n" + plan.Describe(),
		RequestedSchema: schema{
			Type: "object", Required: []string{approveField},
			Properties: map[string]schema{approveField: {Type: "boolean", Description: "Run it, once"}},
		},
	}
}

// verdict reads an answer. Only an explicit yes approves, and a prompt that is
// dismissed leaves the plan to the console and the command line.
func verdict(answer *mcp.ElicitationResult) (approved bool, err error) {
	switch {
	case answer == nil || answer.Action == mcp.ElicitationResponseActionCancel:
		return false, approvals.ErrDismissed
	case answer.Action != mcp.ElicitationResponseActionAccept:
		return false, nil
	}
	content, _ := answer.Content.(map[string]any)
	approved, given := content[approveField].(bool)
	if !given {
		return false, approvals.ErrDismissed
	}
	return approved, nil
}

// showsForms reports whether the client has said that it can show a prompt.
func showsForms(ctx context.Context) bool {
	var can *mcp.ElicitationCapability
	if server.IsModernRequest(ctx) {
		if declared := server.RequestProtocolInfoFromContext(ctx).ClientCapabilities; declared != nil {
			can = declared.Elicitation
		}
	} else if handshake := originOf(ctx).handshake; handshake != nil {
		can = handshake.elicitation.Load()
	}
	return can != nil && (can.Form != nil || can.URL == nil)
}

// withPrompt runs a tool with the client's own prompt at hand, if it has one.
// Until 2026-07-28 the server sends the question as a request. From then on it
// goes out as the call's result, and the client calls again with the answer.
func (s *Server) withPrompt(ctx context.Context, c call, t *tool) *mcp.CallToolResult {
	var later atomic.Pointer[ledger.Request]
	switch {
	case !showsForms(ctx):
	case !server.IsModernRequest(ctx):
		c.wait.Prompt = func(ctx context.Context, plan ledger.Request) (bool, error) {
			answer, err := s.mcp.RequestElicitation(ctx, mcp.ElicitationRequest{Params: question(plan)})
			if err != nil {
				return false, err
			}
			return verdict(answer)
		}
	case !t.outlivesCall:
		c.wait.Prompt = func(_ context.Context, plan ledger.Request) (bool, error) {
			later.Store(&plan)
			return false, gateway.ErrPromptLater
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
func (s *Server) resume(ctx context.Context, c call, t *tool, trip mcp.MultiRoundTripParams) *mcp.CallToolResult {
	plan, ok := s.questions.take(trip.RequestState, c.caller)
	if !ok {
		return failure(reason.Lapsed.Errorf("requestState is unknown, used or lapsed: call the tool again without it"))
	}
	approved, err := verdict(server.ElicitationResponse(trip.InputResponses, approveField))
	if err != nil && !t.awaitsApproval {
		c.waitFor = new(time.Duration) // so that the agent can tell its user where to approve
	}
	c.id = plan
	c.wait.Prompt = func(context.Context, ledger.Request) (bool, error) { return approved, err }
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
