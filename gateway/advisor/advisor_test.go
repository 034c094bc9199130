package advisor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sashabaranov/go-openai"

	"termgate/gateway"
	"termgate/gateway/advisor"
	"termgate/gateway/gatewaytest"
	"termgate/policy"
	"termgate/receipt/redact"
)

const key = "the-advisors-own-key"

var agent = gateway.Caller{Name: "agent"}

// A mock behaves as DeepSeek's documentation says: it checks the key and the
// model, sends blank lines before its answer, and thinks aloud beside it.
type mock struct {
	mu       sync.Mutex
	refusals []int // statuses to answer with first
	content  string
	finish   string
	prompts  []string // the messages of each request, as text
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var request openai.ChatCompletionRequest
	err := json.NewDecoder(r.Body).Decode(&request)
	var prompt strings.Builder
	for _, message := range request.Messages {
		fmt.Fprintf(&prompt, "%s: %s\n", message.Role, message.Content)
	}
	m.prompts = append(m.prompts, prompt.String())
	refuse := func(status int) {
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error": {"message": %q}}`, "refused "+r.Header.Get("Authorization"))
	}
	switch {
	case r.URL.Path != "/chat/completions":
		http.NotFound(w, r)
	case r.Header.Get("Authorization") != "Bearer "+key:
		refuse(http.StatusUnauthorized)
	case err != nil || (request.Model != "deepseek-flash" && request.Model != "deepseek-v4-pro"):
		refuse(http.StatusBadRequest)
	case len(m.refusals) > 0:
		refuse(m.refusals[0])
		m.refusals = m.refusals[1:]
	default:
		fmt.Fprintf(w, "\n\n"+`{"choices": [{"message": {"content": %q, "reasoning_content": "CMD: only a thought"}, "finish_reason": %q}]}`, m.content, m.finish)
	}
}

func (m *mock) lastPrompt() string { return m.prompts[len(m.prompts)-1] }

type rig struct {
	*gatewaytest.Fixture
	*mock
	t    *testing.T
	opts advisor.Options
	*advisor.Advisor
}

func start(t *testing.T, mode policy.Mode) *rig {
	r := &rig{t: t, mock: &mock{content: "Fine.", finish: "stop"}, Fixture: gatewaytest.New(t, func(o *gateway.Options) { o.Mode = mode })}
	server := httptest.NewServer(r.mock)
	t.Cleanup(server.Close)
	r.opts = advisor.Options{APIKey: key + "\r\n", BaseURL: server.URL + "/", Gateway: r.Gateway, Secrets: []string{"the-operators-token"}}
	r.Advisor = advisor.New(r.opts)
	return r
}

func (r *rig) say(caller gateway.Caller, message, reply string) (string, []gateway.Plan) {
	r.t.Helper()
	r.content = reply
	answer, plans, err := r.Chat(r.t.Context(), caller, gateway.Place{}, message)
	if err != nil {
		r.t.Fatal(err)
	}
	return answer, plans
}

func check(t *testing.T, text string, present bool, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) != present {
			t.Errorf("want %q present: %v, in %.3000q", part, present, text)
		}
	}
}

func TestProposalsWaitAndTheirOutcomesFeedTheNextTurn(t *testing.T) {
	r := start(t, policy.Trusted)
	_, plans := r.say(agent, "make a file", "Try this.\nCMD: touch made; printf 'DB_PASSWORD=%s\\n' hunter$((11*2))x; seq 100000\nCMD: echo later-$((6*7))")
	if _, err := os.Stat(filepath.Join(r.Workspace, "made")); len(plans) != 2 || err == nil {
		t.Fatalf("got %d plans, and for the file %v", len(plans), err)
	}
	r.Gateway.Execute(t.Context(), agent, plans[0].ID, gateway.Wait{For: time.Minute})
	r.say(agent, "and now?", "Fine.")
	check(t, r.lastPrompt(), true, "user: make a file", "assistant: Try this.", `"status":"succeeded"`, redact.Mark, `99999\n100000`)
	check(t, r.lastPrompt(), false, "hunter22x", "later-42", "only a thought")
	if size := len(r.lastPrompt()); size > 6<<10 {
		t.Errorf("the prompt has %d bytes", size)
	}

	r.Gateway.Execute(t.Context(), agent, plans[1].ID, gateway.Wait{For: time.Minute})
	r.say(agent, "and now?", "Fine.")
	if prompt := r.lastPrompt(); strings.Count(prompt, "later-42") != 1 || strings.Count(prompt, `99999\n`) != 1 {
		t.Errorf("each outcome should be told once: %q", prompt)
	}
}

func TestADenialIsToldToTheModel(t *testing.T) {
	r := start(t, policy.Inspect)
	r.say(agent, "make a file", "CMD: touch made")
	r.say(agent, "why not?", "Fine.")
	check(t, r.lastPrompt(), true, `"status":"denied"`, `"reason"`)
}

func TestMessagesAreMasked(t *testing.T) {
	r := start(t, policy.Trusted)
	r.say(agent, "is https://me:hunter22x@db.example right, or "+key+", or the-operators-token?", "No.")
	check(t, r.lastPrompt(), false, "hunter22x", key, "the-operators-token")
}

func TestHistoryIsBoundedAndPrivate(t *testing.T) {
	r := start(t, policy.Trusted)
	for i := range 30 {
		r.say(agent, fmt.Sprintf("turn-%d.", i), "Fine.")
	}
	check(t, r.lastPrompt(), true, "turn-9.")
	check(t, r.lastPrompt(), false, "turn-8.")
	r.say(gateway.Caller{Name: "operator", Operator: true}, "hello", "Fine.")
	check(t, r.lastPrompt(), false, "turn-")

	for range 10 {
		r.say(agent, strings.Repeat("long ", 6000), "Fine.")
	}
	if size := len(r.lastPrompt()); size > 100<<10 {
		t.Errorf("the prompt has %d bytes", size)
	}
	r.Forget(agent)
	r.say(agent, "hello", "Fine.")
	check(t, r.lastPrompt(), false, "long")
}

func TestOnlyWholeCommandsBecomePlans(t *testing.T) {
	r := start(t, policy.Trusted)
	answer, plans := r.say(agent, "go", "CMD: ls 1\nCMD: ls 2\nCMD: ls 3\nCMD: ls 4\nCMD: ls 5\nCMD: ls 6\nCMD: ls 7\nCMD: ls 8\nCMD: ls 9")
	if len(plans) != 8 || !strings.Contains(answer, "first 8") {
		t.Errorf("got %d plans and %q", len(plans), answer)
	}
	r.finish = "length"
	answer, plans = r.say(agent, "go", "CMD: ls\nCMD: rm -r build")
	if len(plans) != 1 || !strings.Contains(answer, "cut short") {
		t.Errorf("got %+v and %q", plans, answer)
	}
}

func TestFailuresNameTheWayOut(t *testing.T) {
	r := start(t, policy.Trusted)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // only then is a hang-up noticed
		<-r.Context().Done()
	}))
	defer silent.Close()

	for _, c := range []struct {
		want             string
		status, requests int
		refusals         []int
		change           func(*advisor.Options)
	}{
		{"set DEEPSEEK_API_KEY", 503, 0, nil, func(o *advisor.Options) { o.APIKey = "" }},
		{"check DEEPSEEK_API_KEY", 502, 1, nil, func(o *advisor.Options) { o.APIKey = "wrong" }},
		{"DEEPSEEK_MODEL", 502, 1, nil, func(o *advisor.Options) { o.Model = "deepseek-chat" }},
		{"DEEPSEEK_BASE_URL", 502, 1, nil, func(o *advisor.Options) { o.BaseURL += "nowhere" }},
		{"DEEPSEEK_BASE_URL", 502, 0, nil, func(o *advisor.Options) { o.BaseURL = "no address" }},
		{"timeout", 504, 0, nil, func(o *advisor.Options) { o.BaseURL = silent.URL }},
		{"balance", 502, 1, []int{402}, nil},
		{"rate limit", 429, 3, []int{429, 429, 429}, nil},
		{"overloaded", 502, 3, []int{500, 503, 503}, nil},
	} {
		opts, wait := r.opts, time.Minute
		if c.change != nil {
			c.change(&opts)
		}
		if opts.BaseURL == silent.URL {
			wait = 50 * time.Millisecond
		}
		r.refusals, r.prompts = c.refusals, nil
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		_, _, err := advisor.New(opts).Chat(ctx, agent, gateway.Place{}, "hello")
		cancel()
		failure, _ := errors.AsType[advisor.Error](err)
		if failure.HTTPStatus() != c.status || len(r.prompts) != c.requests {
			t.Errorf("%s: got %v with status %d after %d requests", c.want, err, failure.HTTPStatus(), len(r.prompts))
		}
		check(t, failure.Error(), true, c.want)
		check(t, failure.Error(), false, key)
	}
}

func TestAFailedTurnIsNotRemembered(t *testing.T) {
	r := start(t, policy.Trusted)
	r.content, r.finish = "", "length" // all of its tokens went on thinking
	if _, _, err := r.Chat(t.Context(), agent, gateway.Place{}, "lost question"); err == nil {
		t.Error("an empty reply was passed on")
	}
	r.finish, r.refusals = "stop", []int{http.StatusServiceUnavailable}
	r.say(agent, "hello", "Fine.")
	check(t, r.lastPrompt(), false, "lost question")
}

func TestCheck(t *testing.T) {
	r := start(t, policy.Trusted)
	if err := r.Check(t.Context()); err != nil {
		t.Error(err)
	}
	r.refusals = []int{http.StatusPaymentRequired}
	check(t, fmt.Sprint(r.Check(t.Context())), true, "balance")
	check(t, fmt.Sprint(advisor.New(advisor.Options{}).Check(t.Context())), true, "DEEPSEEK_API_KEY")
}
