package httpapi_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"termgate/gateway/advisor"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/httpapi"
	"termgate/gateway/inventory"
	"termgate/policy"
	"termgate/receipt"
	"termgate/recipes"
	"termgate/targets/targettest"
)

// relayed opens the console through a network that the test can break.
func (r *rig) relayed(page string) (*tab, *targettest.Relay) {
	port, err := strconv.Atoi(r.url[strings.LastIndex(r.url, ":")+1:])
	must(r.t, err)
	relay := targettest.NewRelay(r.t, port)
	p := openTab(r.t, fmt.Sprintf("http://127.0.0.1:%d/#/%s", relay.Port, page))
	p.signIn(operatorToken)
	return p, relay
}

func TestConsoleLoadsDuringARun(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Trusted)
	r.run(agentToken, `echo complaint >&2; seq 5000; n=5000; while :; do n=$((n+1)); echo $n; sleep 0.02; done`, "wait_seconds", "0")
	p := r.console(operatorToken, "sessions")
	for range 5 {
		p.see(".run[data-status=running] .stderr", "complaint")
		p.see(".gap", "KiB not shown")
		p.until(`document.querySelectorAll(".stdout").length > 2`)
		lines := strings.Fields(evaluate[string](p, `[...document.querySelectorAll(".stdout")].map(e => e.textContent).join("")`))[1:]
		first, err := strconv.Atoi(lines[0])
		must(t, err)
		if last := lines[len(lines)-1]; last != strconv.Itoa(first+len(lines)-1) {
			t.Fatalf("%d lines go from %d to %s", len(lines), first, last)
		}
		p.reload()
	}
}

func TestConsoleReconnects(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Trusted)
	ends := r.run(agentToken, "echo begun; "+r.awaitGo()+"; seq 9000", "session", "ends", "wait_seconds", "0").ID
	pauses := r.run(agentToken, "sleep 600", "session", "pauses", "wait_seconds", "0").ID
	p, network := r.relayed("sessions")
	p.see(".terminal", "begun")
	network.Refuse()
	p.see(".link-state", "Not live")
	r.write("go", "")
	r.wants(receipt.Succeeded, r.call(agentToken, "terminal_execute", "id", ends, "wait_seconds", "20"))
	r.wants(receipt.Paused, r.call(agentToken, "terminal_control", "id", pauses, "action", "pause"))
	network.Resume()
	p.see(".run[data-status=paused]", "sleep 600")
	contains(t, p.text(".run[data-status=succeeded]", "9000\n"), "KiB not shown")

	p.see(".host .pill", "trusted")
	r.Reload(func(inv *inventory.Inventory) { inv.Mode = policy.Inspect })
	p.see(".host .pill", "inspect")

	network.Silence() // as a server that hangs
	p.see(".link-state", "Not live")
	p.see("[role=alert]", "What is shown is from")
	network.Resume()
	network.Cut()
	p.see(".link-state", "Live")
}

func TestConsoleShowsEveryHostOfARollout(t *testing.T) {
	t.Parallel()
	r := fleet(t, policy.Confirm, 12)
	// Two hosts of the second batch fail.
	line := fmt.Sprintf("cd %s; mkdir $(for n in 1 2 3 4 5 6; do [ ! -e $n ] && mkdir $n 2>/dev/null && echo $n.ok && break; done) && %s", r.Workspace, r.awaitGo())
	id := r.wants(receipt.AwaitingApproval, r.run(agentToken, line, "hosts", "@web", "batch_size", "4")).ID
	p := r.console(operatorToken, "approvals")
	contains(t, p.text(".approval.armed", "12 hosts"), "Batch 3 of 3", "web-12", "stop once it has failed on a host")
	p.keys("a")
	p.see(".run[data-status=approved]", "waits for agent")
	r.call(agentToken, "terminal_execute", "id", id, "wait_seconds", "0")
	contains(t, p.text(".run", "4 running"), "8 planned", "Batch 1 of 3")
	r.write("go", "")
	for _, then := range []func(){func() {}, p.reload} {
		then()
		p.see(".run", "4 skipped")
		contains(t, p.text(".run", "2 failed"), "6 succeeded", "exit 1")
		p.count(".chip", 12)
	}
	evaluate[any](p, `document.querySelector(".chip.bad").click()`)
	p.see(".run .stderr", "missing operand")

	// The hosts do not push the runs off the first screen.
	p.visit("sessions")
	p.count(".host", 14)
	p.until(`document.querySelector(".run").getBoundingClientRect().top < 300`)
}

func TestConsoleShowsALinkThatIsDown(t *testing.T) {
	t.Parallel()
	user := targettest.NewUser(t)
	link := user.Relay(t, "far", user.OpenSSH(t, "box"))
	r := serve(t, gatewaytest.NewAt(t, user.Home, nil))
	r.run(agentToken, "touch made; echo begun; "+r.awaitGo(), "host", "far", "wait_seconds", "0")
	p := r.console(operatorToken, "sessions")
	p.see(".terminal", "begun")
	link.Refuse()
	p.see(".run .notice", "The link to far is down")
	p.reload()
	p.see(".run .pill", "link down")
	p.see(".session .pill", "link down")
	r.write("go", "")
	link.Resume()
	p.see(".run[data-status=succeeded]", "begun")
}

func TestConsoleRunLosesNothing(t *testing.T) {
	t.Parallel()
	r := fleet(t, policy.Confirm, 1)
	p := r.console(operatorToken, "run")
	p.fill("command", "seq 9000\r")
	p.press("Execute")
	p.see(".terminal", "9000")
	for range 110 {
		r.run(agentToken, "true")
	}
	r.run(agentToken, "echo last")
	p.visit("sessions")
	p.see(".terminal", "last")
	p.visit("run")
	p.see(".terminal", "9000")
	p.reload()
	p.press("Full output")
	p.press("Show all stdout")
	p.see(".terminal", "\n4500\n")

	p.visit("run")
	p.fill("command", "curl http://example.invalid\r")
	p.press("Receipt")
	p.see("section.card .pill", "denied")

	p.visit("run")
	for _, name := range []string{"abandoned", "discarded"} {
		p.fill("command", "touch "+name+"\r")
		p.see(".plan:has(.primary:not([hidden]))", name)
	}
	p.press("Discard")
	p.see(".run[data-status=cancelled]", "discarded")
	eventually(t, "the plans to go", func() bool {
		return !strings.Contains(r.expect(http.StatusOK, operatorToken, "GET /approvals", ""), "touch")
	})

	p.fill("host", "web-1, down")
	p.fill("command", "true\r")
	contains(t, p.text(".plan", "Unreachable"), "Allowed")
	p.seeNo(".pill", "Denied")
}

func TestConsoleActivityHidesNoFailure(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Confirm)
	denied := r.ask(1)[0]
	failed := r.run(agentToken, "false").ID
	for range 210 {
		r.run(agentToken, "true")
	}
	r.expect(http.StatusOK, operatorToken, "POST /approvals/"+denied, no)
	r.wants(receipt.Denied, r.call(agentToken, "terminal_execute", "id", denied))
	p := r.console(operatorToken, "activity")
	p.press("15m")
	p.until(`location.hash.endsWith("last=15m")`)
	p.see(".lane", "212 actions · 2 did not succeed")
	mark := func(id string) string { return fmt.Sprintf(`document.querySelector('.track a[href$=%q]')`, id) }
	p.until(`(e => (r => document.elementFromPoint(r.x + 4, r.y + 4))(e.getBoundingClientRect()) === e)(` + mark(failed) + `)`)
	p.until(mark(denied) + ".offsetWidth <= 8")
}

func TestConsoleFollowsARecipe(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Confirm)
	all, err := recipes.All("")
	must(t, err)
	slow := all[0]
	slow.ID, slow.Title, slow.Permissions = "slow", "Slow change", recipes.Permissions{Mode: "trusted", Writes: true}
	slow.Steps = []recipes.Step{{Name: "Count", Command: "echo x >> count; echo begun; " + r.awaitGo() + "; echo runs: $(wc -l < count)", ExpectedStatus: "succeeded"}}
	must(t, os.MkdirAll(filepath.Join(r.Home, "recipes"), 0o700))
	file, err := json.Marshal(slow)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(r.Home, "recipes/slow.json"), file, 0o600))
	p := r.console(operatorToken, "recipes")
	run := func(title string) {
		p.see("article", title)
		evaluate[any](p, shown("article", title)+`.querySelector("button").click()`)
	}
	approve := func() {
		p.see(".approval.armed", "count")
		p.keys("a")
		p.see(".empty", "Nothing is waiting")
		p.visit("recipes")
	}
	run("Slow change")
	p.press("Decide")
	approve()
	p.see(".run[data-status=running] .terminal", "begun")
	r.write("go", "")
	p.see(".notice.good", "every step ended as expected")
	p.see(".terminal", "runs: 1")

	// A verdict that no page came back for is not the answer to the next Run.
	waiting := r.wants(receipt.AwaitingApproval, r.call(operatorToken, "run_recipe", "name", "slow"))
	p.visit("approvals")
	approve()
	p.visit("sessions")
	p.see(".run[data-status=succeeded]", waiting.ID)
	p.seeNo(".session", waiting.ID)
	p.visit("recipes")
	run("Slow change")
	p.press("Decide")
	approve()
	p.see(".terminal", "runs: 3")

	r.Reload(func(inv *inventory.Inventory) { inv.Mode = policy.Trusted })
	run("read-only boundary")
	p.see(".notice.bad", "in trusted mode the decision is allow")
	r.Reload(func(inv *inventory.Inventory) { inv.Mode, inv.AllowNetwork = policy.Inspect, true })
	run("read-only boundary")
	p.see(".notice.bad", "A network call is refused")
}

func TestConsoleChatOutlastsThePage(t *testing.T) {
	t.Parallel()
	statuses := make(chan int, 1)
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(max(<-statuses, http.StatusOK))
		_, _ = io.WriteString(w, `{"choices": [{"message": {"content": "Try this.\nCMD: uptime"}, "finish_reason": "stop"}]}`)
	}))
	t.Cleanup(model.Close)
	defer close(statuses)
	r := fleet(t, policy.Trusted, 1, func(o *httpapi.Options) {
		o.Advisor = advisor.New(advisor.Options{APIKey: "test-key", BaseURL: model.URL, Gateway: o.Gateway})
	})
	p := r.console(operatorToken, "chat")
	p.fill("host", "web-1")
	p.fill("message", "is it busy?")
	for _, step := range []struct {
		status         int
		selector, text string
	}{{http.StatusPaymentRequired, ".notice.bad", "no balance"}, {http.StatusOK, ".plan dd", "web-1"}} {
		p.press("Send")
		p.see("p", "Waiting for the advisor")
		p.visit("sessions")
		statuses <- step.status
		p.visit("chat")
		p.see(step.selector, step.text)
		p.reload()
		p.see(step.selector, step.text)
	}
	p.see(".said.mine", "is it busy?")
	if host, message := p.value("host"), p.value("message"); host != "web-1" || message != "" {
		t.Errorf("the host is %q, and the message %q", host, message)
	}
	p.press("New conversation")
	p.see(".empty", "Ask about a host")
	contains(t, r.expect(http.StatusOK, operatorToken, "GET /chat", ""), `"turns":[]`)
}
