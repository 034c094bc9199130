package httpapi_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"termgate/gateway"
	"termgate/gateway/httpapi"
	"termgate/policy"
	"termgate/targets/targettest"
)

func outputOf(events []gateway.Event) string {
	var text strings.Builder
	for _, event := range events {
		text.WriteString(event.Text)
	}
	return text.String()
}

func TestStreamFollowsARun(t *testing.T) {
	r := start(t, policy.Confirm)
	events := r.subscribe(operatorToken, "/stream")
	id := r.run(agentToken, "touch made; echo early; sleep 600").ID
	r.expect(200, operatorToken, "POST /approvals/"+id, `{"approve": true}`)
	r.call(agentToken, "terminal_execute", "id", id, "wait_seconds", "0")
	seen := events(ofType(gateway.EventOutput))
	contains(t, outputOf(seen), "early")
	r.call(operatorToken, "terminal_control", "id", id, "action", "cancel")

	var types []gateway.EventType
	for _, event := range append(seen, events(ofType(gateway.EventFinish))...) {
		types = append(types, event.Type)
	}
	if got := fmt.Sprint(slices.Compact(types)); got != "[plan approval start output finish]" {
		t.Errorf("got the events %s", got)
	}
}

func TestStreamOfOneSession(t *testing.T) {
	r := start(t, policy.Trusted)
	session := parse[gateway.SessionInfo](t, r.expect(200, agentToken, "POST /sessions", `{"session": "wanted"}`))
	events := r.subscribe(agentToken, "/stream?session_id="+session.ID)
	r.run(agentToken, "echo noise")
	r.run(agentToken, "echo signal", "session", "wanted")
	if got := outputOf(events(ofType(gateway.EventFinish))); got != "signal\n" {
		t.Errorf("got the output %q", got)
	}
}

func TestSubscribersLeaveNothingBehind(t *testing.T) {
	r := start(t, policy.Trusted)
	r.expect(200, "", "GET /health", "")
	before := goleak.IgnoreCurrent()
	for range 20 {
		r.open(agentToken, "GET /stream", nil, "Last-Event-ID", "not a number").Body.Close()
	}
	goleak.VerifyNone(t, before)
}

func TestWatchOutlastsARestart(t *testing.T) {
	port := targettest.FreePort(t)
	onPort := func(o *httpapi.Options) { o.Port = port }
	r := start(t, policy.Trusted, onPort)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	output, ended := &syncBuffer{}, make(chan error, 1)
	remote, err := httpapi.NewRemote(r.url+"/", operatorToken)
	must(t, err)
	go func() {
		ended <- remote.Watch(ctx, func(e gateway.Event) { fmt.Fprint(output, e.Text) }, func(up bool) { fmt.Fprintln(output, up) })
	}()
	for _, word := range []string{"before", "after"} {
		eventually(t, "the watcher", func() bool {
			return strings.Contains(r.expect(200, operatorToken, "GET /metrics", ""), "\ntermgate_streams 1\n")
		})
		r.run(agentToken, "echo "+word)
		eventually(t, word, func() bool { return strings.Contains(output.String(), word) })
		r.stop()
		r = serve(t, r.Fixture, onPort)
	}
	cancel()
	must(t, <-ended)
	contains(t, output.String(), "true\nbefore\nfalse\ntrue\nafter\n")
}

func TestWatchSaysWhyItCannot(t *testing.T) {
	r := start(t, policy.Trusted)
	watch := func(address, token string) string {
		remote, err := httpapi.NewRemote(address, token)
		if err != nil {
			return err.Error()
		}
		return fmt.Sprint(remote.Watch(t.Context(), func(gateway.Event) {}, func(bool) {}))
	}
	contains(t, watch(r.url, "wrong"), "401", "token")
	contains(t, watch(r.url+"/x", agentToken), "404", "--url")
	contains(t, watch("localhost:8000", agentToken), "--url")
	r.stop()
	contains(t, watch(r.url, agentToken), "termgate serve")
}
