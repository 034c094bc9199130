package httpapi_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/gatewaytest"
	"termgate/policy"
	"termgate/receipt"
)

// TestConsole is one operator's sitting, under a path prefix. Its parts build on each other.
func TestConsole(t *testing.T) {
	t.Parallel()
	r := start(t, policy.Confirm, under(t, "/gate"), advised(t))
	p := openTab(t, r.url)
	p.fill("token", "wrong\r")
	p.see("[role=alert]", "not known")
	p.signIn(operatorToken)
	p.see(".empty", "Nothing is waiting")

	approveWatchAndCancel(t, r, p)
	readTheReceipt(t, r, p)
	denyHostileText(t, r, p)
	planAndExecute(p)
	tryTheOtherPages(p)

	if got := p.refused.String(); got != r.url+"/whoami\n" {
		t.Errorf("failed requests, beside the wrong sign-in:\n%s", got)
	}
	r.stop()
	p.see(".link-state", "Not live")
}

func approveWatchAndCancel(t *testing.T, r *rig, p *tab) {
	id := r.run(agentToken, "mkfifo gate; echo first-$((6*7)); cat gate; sleep 600",
		"stdin", "the input", "env", `{"PLAIN": "shown", "API_TOKEN": "never-shown-anywhere"}`).ID
	p.see(".approval.armed", "mkfifo gate")
	card := evaluate[string](p, `document.querySelector(".approval").innerText`)
	contains(t, card, "agent", "local", filepath.Base(r.Workspace), "the input", "PLAIN=shown", "API_TOKEN=")
	lacks(t, card, "never-shown-anywhere")
	contains(t, evaluate[string](p, "document.title"), "(1)")
	p.keys("a")
	p.see(".empty", "Nothing is waiting")

	r.call(agentToken, "terminal_execute", "id", id, "wait_seconds", "0")
	p.see(".terminal", "first-42")
	must(t, os.WriteFile(filepath.Join(r.Workspace, "gate"), []byte("second\n"), 0o600))
	p.see(".terminal", "first-42\nsecond")

	// A page that opens in the middle of a run catches up.
	p.visit("sessions")
	p.reload()
	p.see(".terminal", "first-42\nsecond")
	p.see(".entry", "local / default")
	for _, step := range [][2]string{{"Pause", "paused"}, {"Resume", "running"}, {"Cancel", "cancelled"}} {
		p.press(step[0])
		p.see(".run .pill", step[1])
	}
	if got := r.call(agentToken, "read_terminal_output", "id", id); got.Status != receipt.Cancelled || !strings.Contains(got.Stdout, "second") {
		t.Errorf("the agent got %+v", got)
	}
}

func readTheReceipt(t *testing.T, r *rig, p *tab) {
	p.press("Receipt")
	for heading, text := range map[string]string{
		"Command": "mkfifo gate", "Output": "first-42", "Exit status": "cancelled",
		"Permission": "operator, through console", "Signature": "Ed25519",
	} {
		p.see("section.card", heading)
		contains(t, evaluate[string](p, shown("section.card h2", heading)+".parentElement.innerText"), text)
	}
	p.see(".exact", "the input")
	p.press("Validate")
	p.see(".notice.good", "Valid")

	downloads := t.TempDir()
	_, err := chromedp.CallBrowser(p.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads})
	must(t, err)
	p.press("Download redacted")
	var files []string
	eventually(t, "the download", func() bool {
		files, _ = filepath.Glob(filepath.Join(downloads, "*.redacted.json"))
		return len(files) == 1
	})
	saved, err := os.ReadFile(files[0])
	must(t, err)
	lacks(t, string(saved), "mkfifo")
	_, err = r.Ledger.Keys().Open(saved)
	must(t, err)

	p.visit("receipts")
	p.press("Validate a receipt file")
	p.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), files))
	p.see(".notice.good", "Valid")
	p.fill("receipt", "{}")
	p.press("Validate")
	p.see(".notice.bad", "Not valid")

	long := r.run(agentToken, "seq 9000").ID
	p.do(chromedp.Navigate(r.url + "/#/receipts/" + long))
	p.press("Download stdout")
	eventually(t, "the kept output", func() bool {
		saved, _ := os.ReadFile(filepath.Join(downloads, long+".stdout.txt"))
		return strings.Contains(string(saved), "\n4500\n")
	})
}

func denyHostileText(t *testing.T, r *rig, p *tab) {
	p.keys("1")
	r.run(agentToken, `printf '<b>bold</b>\033[31m\342\200\256'`)
	p.see(".terminal", "<b>bold</b>ESC[31mU+202E")

	// Another process's plan reaches the console through the ledger alone.
	other := gatewaytest.New(t, func(o *gateway.Options) { o.Mode, o.Ledger = policy.Confirm, r.Ledger })
	stdio := gateway.Caller{Name: "local"}
	id := other.Gateway.Run(t.Context(), stdio, gateway.Request{Action: action.Command{Line: "touch '<img src=x>\u202e\u200b\x1b[2K\r'"}}, gateway.Wait{}).ID
	p.see(".approval.armed .command", "touch '<img src=x>U+202EU+200BESC[2KCR'")
	if evaluate[bool](p, `!!document.querySelector("main :is(img, b)")`) {
		t.Error("text became markup")
	}
	p.keys("d")
	if got := other.Gateway.Execute(t.Context(), stdio, id, gateway.Wait{For: waitTimeout}); got.Status != receipt.Denied {
		t.Errorf("got %+v", got)
	}
}

func planAndExecute(p *tab) {
	p.visit("run")
	p.fill("command", "curl http://example.invalid\r")
	p.see(".plan", "Denied")
	p.see(".plan .notice", "network")
	p.fill("command", "echo mine-$((6*7)) | tee made\r")
	p.see(".plan", "Needs approval")
	p.press("Approve and execute")
	p.see(".run[data-status=succeeded] .terminal", "mine-42")

	p.visit("receipts")
	p.see(".receipt-row", "mkfifo")
	p.fill("q", "mine-42")
	p.until(`document.querySelectorAll(".receipt-row").length === 1`)
	p.see(".receipt-row", "tee made")
}

func tryTheOtherPages(p *tab) {
	p.visit("activity")
	p.see(".lane:has(.track a)", "local")

	p.visit("recipes")
	p.press("Run")
	p.see("article:has(a) .pill", "passed")

	p.visit("demo")
	p.press("Plan")
	p.press("Execute")
	p.see(".run[data-status=succeeded] .terminal", "made")

	p.visit("chat")
	p.fill("message", "make a file\r")
	p.see(".said", "Try this.")
	p.press("Approve and execute")
	p.see(".terminal", "advised-42")
}
