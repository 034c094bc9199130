package httpapi_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"termgate/gateway"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/httpapi"
	"termgate/gateway/inventory"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/targettest"
)

// fleet starts a gateway with the hosts web-1 to web-N of the group web, and one that is down.
func fleet(t testing.TB, mode policy.Mode, size int, changes ...func(*httpapi.Options)) *rig {
	home := gatewaytest.Dir(t)
	return serve(t, gatewaytest.NewAt(t, home, func(o *gateway.Options) {
		o.Mode = mode
		listClients(o)
		host := demoHosts(t, home)[0]
		for i := range size {
			host.Name = fmt.Sprint("web-", i+1)
			o.Hosts = append(o.Hosts, host)
		}
		o.Hosts = append(o.Hosts, inventory.Host{Name: "down", Address: "127.0.0.1", Port: targettest.FreePort(t)})
	}), changes...)
}

// ask leaves plans waiting, whose commands end in file-01, file-02 and so on.
func (r *rig) ask(count int) (ids []string) {
	for i := range count {
		ids = append(ids, r.wants(receipt.AwaitingApproval, r.run(agentToken, fmt.Sprintf("touch file-%02d", i+1))).ID)
	}
	return ids
}

// approved checks which plans have a yes that is not yet used.
func (r *rig) approved(want ...string) {
	r.t.Helper()
	requests, err := r.Ledger.Approved()
	must(r.t, err)
	var got []string
	for _, request := range requests {
		got = append(got, request.ID)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		r.t.Fatalf("approved: %v, want %v", got, want)
	}
}

func (r *rig) write(name, content string) {
	r.t.Helper()
	must(r.t, os.WriteFile(filepath.Join(r.Workspace, name), []byte(content), 0o600))
}

// awaitGo is a command that waits until the test writes the file go.
func (r *rig) awaitGo() string {
	return fmt.Sprintf("until [ -e %s/go ]; do sleep 0.05; done", r.Workspace)
}

func TestConsoleDecidesMidList(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Confirm)
	ids := r.ask(30)
	p := r.console(operatorToken, "approvals")
	p.keys("jjjjjjjjj")
	for _, name := range []string{"file-10", "file-11"} {
		p.see(".approval.armed", name)
		p.keys("a")
		p.see(".toasts", "Approved on local: touch "+name)
	}
	r.approved(ids[9], ids[10])
	p.see(".run[data-status=approved]", "file-11")

	p.visit("grants")
	p.back()
	p.see(".approval.armed", "file-12")
	r.expect(http.StatusOK, operatorToken, "POST /approvals/"+ids[11], no)
	contains(t, p.text(".approval.gone", "Nothing is selected"), "file-12", `refused by "operator"`)
	p.count(".selected", 0)
	p.keys("a")
	p.see(".toasts", "No plan is selected")
	if evaluate[float64](p, "scrollY") < 1000 {
		t.Error("the page jumped to the top")
	}
	p.keys("j")
	p.see(".approval.selected", "file-13")
	r.approved(ids[9], ids[10])
}

func TestConsoleKeysActOnlyOnWhatIsSeen(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Confirm)
	ids := r.ask(12)
	p := r.console(operatorToken, "approvals")
	p.keys("\t")
	p.until(`document.activeElement.matches(".approve")`)
	p.keys("jjjj\r")
	p.see(".approval.armed", "file-05")
	for _, key := range []string{"\r", "a"} {
		p.until(`(e => (e.focus(), e))(document.querySelector(".selected .approve"))`)
		p.keys(kb.PageDown + kb.PageDown)
		p.until(`document.querySelector(".selected").getBoundingClientRect().bottom < 0`)
		p.keys(key)
		p.see(".toasts", "off the screen")
	}
	p.see(".approval.armed", "file-05")
	r.approved()
	p.keys("a")
	p.see(".toasts", "touch file-05")
	r.approved(ids[4])

	// A second click finds the decided plan still there, and not the next.
	button := shown(".approval", "file-07") + `.querySelector(".approve")`
	click := p.pointAt(button)
	settle()
	click()
	p.see(".approval.gone", "You approved this")
	settle()
	click()
	r.approved(ids[4], ids[6])
}

func TestConsoleCancelsTheRunUnderThePointer(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Trusted)
	begin := func(token, session, command string) string {
		return r.run(token, command, "session", session, "wait_seconds", "0").ID
	}
	begin(agentToken, "ends", r.awaitGo())
	begin(agentToken, "grows", r.awaitGo()+"; seq 40; sleep 600")
	meant := begin(agentToken, "meant", "sleep 601")
	p := r.console(operatorToken, "sessions")
	click := p.pointAt(shown(".run", "sleep 601") + `?.querySelector(".danger")`)
	other := begin(otherToken, "new", "sleep 602")
	r.write("go", "")
	p.see(".run", "sleep 602")
	p.see(".run .terminal", "40")
	p.see(".run[data-status=succeeded]", "session ends")
	settle()
	click()
	p.see(".run[data-status=cancelled]", "sleep 601")
	r.wants(receipt.Cancelled, r.call(agentToken, "terminal_execute", "id", meant))

	// A finger gives no warning, so what has only just moved takes no tap.
	p.do(chromedp.MouseEvent("mouseMoved", 1, 1))
	evaluate[any](p, `new MutationObserver((_, observer) => {
		const button = `+shown(".run", "sleep 603")+`?.querySelector(".danger");
		if (button) observer.disconnect(), button.dispatchEvent(new MouseEvent("click", {detail: 1, bubbles: true}));
	}).observe(document.body, {childList: true, subtree: true})`)
	last := begin(otherToken, "last", "sleep 603")
	p.see(".toasts", "only just moved")
	for _, id := range []string{other, last} {
		r.wants(receipt.Running, r.call(otherToken, "terminal_execute", "id", id, "wait_seconds", "0"))
	}
}

func TestConsoleRunKeepsAllThatWasTyped(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Trusted)
	must(t, os.Mkdir(filepath.Join(r.Workspace, "sub"), 0o700))
	p := r.console(operatorToken, "run")
	evaluate[any](p, `document.querySelector("summary").click()`)
	typed := map[string]string{"command": "tee notes", "stdin": "the content", "env": "COLOUR=green", "cwd": r.Workspace + "/sub", "timeout": "90"}
	for field, text := range typed {
		p.fill(field, text)
	}
	p.press("Plan")
	contains(t, p.text(".plan", "Allowed"), "the content", "COLOUR=green", "/sub", "90 s")
	p.press("Execute")
	p.press("Receipt")
	p.see("h1", "Receipt")
	for _, comeBack := range []func(){p.back, p.reload} {
		comeBack()
		p.see(".run[data-status=succeeded] .terminal", "the content")
		for field, text := range typed {
			if got := p.value(field); got != text {
				t.Errorf("%s is %q, want %q", field, got, text)
			}
		}
	}

	for field, bad := range map[string]string{"env": "no equals sign", "host": "@nobody"} {
		p.press("Plan")
		p.see(".plan button", "Execute")
		p.fill(field, bad)
		p.press("Plan")
		p.see(".notice.bad", "No plan was made")
		p.seeNo("button", "Execute")
		p.fill(field, typed[field]+" ")
	}
}

func TestConsoleCardsShowAllThatMatters(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Confirm)
	id := r.run(agentToken, "stty -echo; echo ready; sh", "tty", "true", "timeout_seconds", "120", "intent", "Open a shell",
		"env", `{"API_TOKEN": "never-shown-anywhere"}`).ID
	p := r.console(operatorToken, "approvals")
	contains(t, p.text(".approval.armed", "stty"), "Terminal\nyes", "Timeout\n2 min", "masked as a secret", "own words: Open a shell")
	p.keys("a")
	p.see(".empty", "Nothing is waiting")
	r.call(agentToken, "terminal_execute", "id", id, "wait_seconds", "0")
	p.see(".run .terminal", "ready") // though the agent has not read it

	input := r.wants(receipt.AwaitingApproval, r.call(agentToken, "write_to_terminal", "text", "touch unseen\n")).ID
	p.see(".approval.armed", "You cannot see this input")
	p.keys("a")
	p.see(".toasts", "Nothing was approved")
	r.approved()
	evaluate[any](p, `document.querySelector("[name=blind]").click()`)
	p.keys("a")
	p.see(".empty", "Nothing is waiting")
	r.approved(input)
}

func TestConsoleGrantsAndReasons(t *testing.T) {
	r := team(t)
	first := r.run(aliceAgent, "touch first", "host", "web-1").ID
	second := r.run(aliceAgent, "touch second", "host", "web-1").ID
	r.run(aliceAgent, "touch third", "host", "db-1")
	p := r.console(alice, "approvals/"+second)
	contains(t, p.text(".account", "alice"), "Operator of all hosts")
	contains(t, p.text(".approval", "third"), "someone other than the asker")
	p.see(".approval.armed", "touch second")
	p.keys("r")
	p.until(`document.activeElement.name === "reason"`)
	p.fill("reason", "use a draft\r")
	p.see(".toasts", "Denied")
	contains(t, r.wants(receipt.Denied, r.call(aliceAgent, "terminal_execute", "id", second)).Reason, "alice denied it: use a draft")

	p.keys("k")
	p.see(".approval.armed", "touch first")
	p.keys("g")
	contains(t, p.text(".panel", "will not be asked again"), "exactly this again: touch first", "touch * (where", "web-1")
	p.keys(kb.ArrowDown)
	p.press("Approve and grant")
	p.see(".toasts", "with a grant")
	r.wants(receipt.Succeeded, r.call(aliceAgent, "terminal_execute", "id", first))
	r.wants(receipt.Succeeded, r.run(aliceAgent, "touch again", "host", "web-1"))

	viewer := r.console(audit, "approvals")
	viewer.see("p", "You are a viewer")
	viewer.see(".approval", "third")
	viewer.seeNo("main button", "")
	viewer.visit("grants")
	viewer.see(".grant", "given by alice")
	viewer.seeNo("main button", "")
	viewer.visit("run")
	viewer.see(".empty", "A viewer runs nothing")

	p.visit("grants")
	p.press("Revoke")
	p.see(".empty", "No grant")
	r.wants(receipt.AwaitingApproval, r.run(aliceAgent, "touch later", "host", "web-1"))
}

func TestConsoleKeepsToAnOperatorsHosts(t *testing.T) {
	r := team(t)
	id := r.run(aliceAgent, "sleep 600", "hosts", "web-1,db-1", "wait_seconds", "0").ID
	p := r.console(bob, "sessions")
	p.see(".run", "1 running")
	lacks(t, p.text(".frame", "Operator of @web"), "db-1")
	p.press("Cancel")
	p.see(".run", "1 cancelled")
	r.wants(receipt.Running, r.call(aliceAgent, "terminal_execute", "id", id, "wait_seconds", "0"))
}

func TestConsoleNotifiesOfAPlan(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Confirm)
	p := r.console(operatorToken, "receipts")
	// Headless Chromium has nowhere to show one.
	evaluate[any](p, `void (window.Notification = class {
		static async requestPermission() { return (this.permission = "granted"); }
		constructor(title, {body}) { window.notified = Object.assign(this, {text: title + ": " + body}); }
	})`)
	evaluate[any](p, `document.querySelector("[title^=Notify]").click()`)
	p.see(".toasts", "You will be notified")
	r.ask(1)
	p.until(`window.notified?.text === "agent wants to run on local: touch file-01"`)
	evaluate[any](p, "notified.onclick()")
	p.see(".approval.selected", "file-01")
}
