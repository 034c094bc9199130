package httpapi_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"termgate/policy"
	"termgate/receipt"
)

func TestConsoleFindsReceipts(t *testing.T) {
	t.Parallel()
	r := fleet(t, policy.Trusted, 2)
	write := r.call(otherToken, "write_file", "path", "notes", "content", "new line\n").ID
	both := r.run(agentToken, "echo both", "hosts", "@web")
	for i := range 70 {
		r.run(agentToken, fmt.Sprintf("echo number-%02d", i))
	}
	p := r.console(operatorToken, "receipts")
	p.press("Search older")
	p.count(".receipt-row", 73)
	if row := p.text(".receipt-row", "number-05"); !regexp.MustCompile(`\d\d:\d\d:\d\d GMT\+9`).MatchString(row) {
		t.Errorf("no seconds or zone in %q", row)
	}
	p.until(`(e => (e.scrollIntoView(), window.left = scrollY))(` + shown(".receipt-row", "number-05") + `) > 1000`)
	p.press("number-05")
	p.see(".command", "number-05")
	p.back()
	p.count(".receipt-row", 73)
	p.until("scrollY === left")

	p.fill("caller", "other")
	p.count(".receipt-row", 1)
	p.fill("caller", " ")
	p.fill("host", "WEB")
	p.count(".receipt-row", 2)
	p.reload()
	p.count(".receipt-row", 2)
	p.press("echo both")
	p.press(both.ID) // its parent
	p.until(fmt.Sprintf(`document.querySelector("[name=q]")?.value === %q`, both.ID))
	p.count(".receipt-row", 2)
	p.fill("q", write)
	p.count(".receipt-row", 1)
	p.press("notes")
	p.see("ins", "+new line")

	p.visit("receipts")
	inTokyo := time.Now().Add(-time.Minute).UTC().Add(9 * time.Hour).Format("2006-01-02T15:04:05")
	for _, step := range []struct {
		field string
		rows  int
	}{{"since", 50}, {"until", 0}} {
		p.until(fmt.Sprintf(`(e => (e.value = %q, e.dispatchEvent(new Event("input", {bubbles: true}))))(%s)`, inTokyo, shown("[name="+step.field+"]", "")))
		p.reload()
		p.seeNo("p", "Loading")
		p.count(".receipt-row", step.rows)
	}
}

func TestConsoleRefusesAnAgent(t *testing.T) {
	t.Parallel()
	p := openTab(t, start(t, policy.Trusted).url)
	p.fill("token", agentToken+"\r")
	p.see("[role=alert]", "belongs to agent, an agent")
	p.signIn(operatorToken)
}

// TestConsoleScreens visits every page of a busy gateway on a phone. With
// CONSOLE_SCREENSHOTS set to a directory, it saves each there in both sizes and themes.
func TestConsoleScreens(t *testing.T) {
	t.Parallel()
	r := fleet(t, policy.Confirm, 13, advised(t))
	r.write("notes", "old line\n")
	decide := func(id, answer string) string {
		r.expect(http.StatusOK, operatorToken, "POST /approvals/"+id, answer)
		return id
	}
	edit := decide(r.call(agentToken, "write_file", "path", "notes", "content", "new line\n", "intent", "Bring the notes up to date").ID, yes)
	r.call(agentToken, "terminal_execute", "id", edit)
	r.run(agentToken, "ls no-such-file", "hosts", "@web,down", "batch_size", "5", "max_failures", "5")
	decide(r.run(otherToken, "mkdir cache").ID, `{"approve": true, "for": "30m", "scope": "program"}`)
	r.run(agentToken, "echo first\necho second\nsleep 600", "session", "build", "wait_seconds", "0")
	r.wants(receipt.AwaitingApproval, r.run(agentToken, "touch first", "intent", "Mark the release"))
	r.run(agentToken, "touch everywhere", "hosts", "@web", "batch_size", "5")
	r.ask(2)
	r.expect(http.StatusOK, operatorToken, "POST /chat", `{"message": "make a file"}`)

	p := r.console(operatorToken, "run")
	p.fill("command", "tee made\r")
	p.see(".plan", "Needs approval")
	p.do(chromedp.EmulateViewport(390, 800))
	for _, page := range []string{"approvals", "sessions", "run", "receipts", "receipts/" + edit, "activity", "recipes", "demo", "chat", "grants"} {
		evaluate[any](p, fmt.Sprintf("location.hash = '#/%s'", page))
		name, _, _ := strings.Cut(page, "/")
		p.see(`nav a[aria-current][href="#/`+name+`"]`, "")
		p.seeNo("p", "Loading")
		if evaluate[bool](p, "document.documentElement.scrollWidth > innerWidth") {
			t.Errorf("%s scrolls sideways on a phone", page)
		}
		p.photograph(strings.Replace(page, "s/"+edit, "", 1))
	}

	p.visit("approvals")
	contains(t, p.text(".run", "session build"), "echo first\necho second\n")
	contains(t, p.text(".approval", "everywhere"), "web-1\nweb-2\n")
	p.see(".approval.armed", "touch first")
	p.keys("g")
	p.photograph("grant")
	p.press("Deny")
	p.see(".toasts", "Denied")
	p.until(`document.querySelector(".toasts").getBoundingClientRect().bottom <= document.querySelector(".brand").getBoundingClientRect().bottom`)
	p.photograph("toast")
}

func (p *tab) photograph(name string) {
	dir := os.Getenv("CONSOLE_SCREENSHOTS")
	if dir == "" {
		return
	}
	for _, width := range []int64{1360, 390} {
		for _, theme := range []string{"dark", "light"} {
			p.do(chromedp.EmulateViewport(width, 1000))
			evaluate[any](p, fmt.Sprintf("document.documentElement.dataset.theme = %q", theme))
			picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
			must(p.t, err)
			must(p.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, theme)), picture, 0o600))
		}
	}
}
