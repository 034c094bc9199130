package advisor_test

import (
	"os"
	"strings"
	"testing"

	"termgate/gateway"
	"termgate/gateway/advisor"
	"termgate/gateway/gatewaytest"
	"termgate/policy"
	"termgate/receipt"
)

// TestAgainstDeepSeek makes three paid requests. It runs only with a key of its
// own, so that having the advisor set up is not enough to spend money:
//
//	DEEPSEEK_TEST_API_KEY=… go test ./gateway/advisor -run AgainstDeepSeek
func TestAgainstDeepSeek(t *testing.T) {
	apiKey := os.Getenv("DEEPSEEK_TEST_API_KEY")
	if apiKey == "" {
		t.Skip("DEEPSEEK_TEST_API_KEY is not set")
	}
	f := gatewaytest.New(t, func(o *gateway.Options) { o.Mode = policy.Inspect })
	word := "w" + receipt.NewID()[:8]
	if err := os.WriteFile(f.Workspace+"/word.txt", []byte(word+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	a := advisor.New(advisor.Options{APIKey: apiKey, Model: os.Getenv("DEEPSEEK_MODEL"), Gateway: f.Gateway})
	if err := a.Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	answer, plans, err := a.Chat(t.Context(), agent, gateway.Place{}, "Propose one command that prints word.txt in the present directory.")
	if err != nil || len(plans) == 0 {
		t.Fatalf("no plan came of %q: %v", answer, err)
	}
	if got := f.Gateway.Execute(t.Context(), agent, plans[0].ID, gateway.Wait{For: gateway.AsFirstAsked}); !strings.Contains(got.Stdout, word) {
		t.Fatalf("%q gave %+v", plans[0].Command, got)
	}
	answer, _, err = a.Chat(t.Context(), agent, gateway.Place{}, "Repeat exactly what it printed.")
	if err != nil || !strings.Contains(answer, word) {
		t.Errorf("the outcome did not reach the model: %q, %v", answer, err)
	}
}
