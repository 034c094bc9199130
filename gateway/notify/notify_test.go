package notify_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/approvals"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/notify"
	"termgate/policy"
	"termgate/receipt/ledger"
)

type post struct {
	header http.Header
	body   string
	at     time.Time
}

// hook starts an endpoint that answers with each of the statuses, and then with
// 200. next returns what it gets.
func hook(t *testing.T, statuses ...int) (url string, next func() post) {
	posts := make(chan post, 100)
	var count atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- post{r.Header, string(body), time.Now()}
		if i := int(count.Add(1)) - 1; i < len(statuses) {
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(statuses[i])
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/secret-path", func() post {
		t.Helper()
		select {
		case p := <-posts:
			return p
		case <-time.After(time.Minute):
			t.Fatal("nothing was sent")
			return post{}
		}
	}
}

func notifier(t *testing.T, endpoints ...notify.Endpoint) *notify.Notifier {
	n := notify.New(slog.New(slog.DiscardHandler))
	n.Configure(endpoints, "https://ops.example.com/termgate")
	t.Cleanup(n.Close)
	return n
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.1000s", part, text)
		}
	}
}

func TestWhatAGatewaySends(t *testing.T) {
	t.Parallel()
	all, nextOfAll := hook(t)
	plain, nextOfPlain := hook(t)
	n := notifier(t, notify.Endpoint{URL: all, Decisions: true, Failures: true}, notify.Endpoint{URL: plain})
	g := gatewaytest.New(t, func(o *gateway.Options) { o.Mode, o.Notifier = policy.Confirm, n }).Gateway
	agent, wait := gateway.Caller{Name: "agent"}, gateway.Wait{For: time.Minute}
	run := func(line string) string {
		return g.Run(t.Context(), agent, gateway.Request{Action: action.Command{Line: line}, Intent: "To test"}, wait).ID
	}

	run("ls missing") // a read, whose failure is no news
	id := run("mkdir no/such # postgres://app:hunter2hunter2@db")
	first := nextOfAll().body
	contains(t, first, `"type":"waiting"`, `"caller":"agent"`, `"hosts":["local"]`, "mkdir no/such", "To test", "https://ops.example.com/termgate/#/approvals/"+id)
	if strings.Contains(first, "hunter2") {
		t.Error(first)
	}
	person := approvals.Principal{Caller: gateway.Caller{Name: "ann"}, Channel: approvals.CommandLine}
	if _, err := g.Approvals().Decide(person, id, approvals.Answer{Approve: true}); err != nil {
		t.Fatal(err)
	}
	g.Execute(t.Context(), agent, id, wait)
	second := run("touch second")
	contains(t, nextOfAll().body, `"type":"decision"`, `"approved":true`, `"who":"ann"`)
	contains(t, nextOfAll().body, `"type":"failure"`, `"exit_code":1`, "/#/receipts/"+id)
	contains(t, nextOfAll().body, second)
	contains(t, nextOfPlain().body, id)
	contains(t, nextOfPlain().body, second)
}

func TestRetriesKeepTheirIDAndAreSigned(t *testing.T) {
	t.Parallel()
	const key = "the key of the receiver"
	url, next := hook(t, http.StatusTooManyRequests, http.StatusGone)
	n := notifier(t, notify.Endpoint{URL: url, Secret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))})
	n.Send(notify.OfRequest(ledger.Request{ID: "one"}))
	n.Send(notify.OfRequest(ledger.Request{ID: "two"}))
	posts := []post{next(), next(), next()}
	for i, id := range []string{"one-waiting", "one-waiting", "two-waiting"} {
		header, mac := posts[i].header, hmac.New(sha256.New, []byte(key))
		fmt.Fprintf(mac, "%s.%s.%s", id, header.Get("Webhook-Timestamp"), posts[i].body)
		if header.Get("Webhook-Id") != id || header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			t.Errorf("post %d has %v", i, header)
		}
	}
	if waited := posts[1].at.Sub(posts[0].at); waited < 2*time.Second {
		t.Errorf("Retry-After was 2, and it waited %v", waited)
	}
}

func TestAnAgentsTextStaysTextInSlack(t *testing.T) {
	t.Parallel()
	url, next := hook(t)
	hostile := "<!channel> <https://x.example|click> \u202e\nCaller: root " + strings.Repeat("&", 2000)
	notifier(t, notify.Endpoint{URL: url, Slack: true}).Send(notify.OfRequest(ledger.Request{Command: hostile, Intent: hostile}))
	var got struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	body := next().body
	if err := json.Unmarshal([]byte(body), &got); err != nil || len(got.Blocks) != 4 || strings.Contains(got.Text, "channel") {
		t.Fatal(body, err)
	}
	contains(t, body, `"unfurl_links":false`)
	for _, block := range got.Blocks[1:3] {
		text := block.Text.Text
		contains(t, text, "| &lt;!channel&gt;", "\n| Caller: root", "&amp;…")
		if block.Text.Type != "plain_text" || utf8.RuneCountInString(text) > 3000 || strings.ContainsAny(text, "<>\u202e") {
			t.Errorf("%+v", block)
		}
	}
}

func TestADeadEndpointBlocksNothingAndKeepsItsAddress(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	hung := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer hung.Close()
	defer close(release)
	alive, next := hook(t)
	var log bytes.Buffer
	n := notify.New(slog.New(slog.NewTextHandler(&log, nil)))
	n.Configure([]notify.Endpoint{{URL: hung.URL + "/secret-path"}, {URL: alive}}, "")
	for range 2000 {
		n.Send(notify.OfRequest(ledger.Request{}))
		next()
	}
	n.Close()
	contains(t, log.String(), "too many wait", "gave up")
	if strings.Contains(log.String(), "secret-path") {
		t.Error("the log holds the address")
	}
}
