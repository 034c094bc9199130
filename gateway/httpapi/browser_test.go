package httpapi_test

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// A tab is a page in a Chromium of its own. Anything that the page writes to
// its console fails the test, unless it is a request that the server refused.
type tab struct {
	t       *testing.T
	ctx     context.Context
	refused *syncBuffer
}

func openTab(t *testing.T, address string) *tab {
	t.Helper()
	scratch := t.TempDir()
	flags := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.Env("HOME="+scratch, "XDG_CONFIG_HOME="+scratch, "XDG_CACHE_HOME="+scratch),
		chromedp.WindowSize(1360, 860),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, name := range []string{"headless", "disable-gpu", "disable-quic", "no-first-run",
		"disable-background-networking", "disable-component-update", "disable-sync"} {
		flags = append(flags, chromedp.Flag(name, true))
	}
	allocator, endBrowser := chromedp.NewExecAllocator(context.Background(), flags...)
	ctx, endTab := chromedp.NewContext(allocator)
	p := &tab{t, ctx, &syncBuffer{}}

	messages, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range messages {
			switch {
			case err != nil:
				return
			case message.Source == "network":
				fmt.Fprintln(p.refused, message.URL)
			case message.Type != "debug":
				t.Errorf("the page's console: %v", message)
			}
		}
	}()
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // if it does not close, it is killed below
		endTab()
		endBrowser()
		<-read
	})
	p.do(chromedp.Navigate(address))
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, waitTimeout)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatalf("%v, on a page that says:\n%s", err, evaluate[string](p, "document.body.innerText"))
	}
}

func evaluate[T any](p *tab, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	must(p.t, err)
	return value
}

// shown is an expression for the first visible match of selector that holds text.
func shown(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.textContent.includes(%q))", selector, text)
}

// until waits for an expression to be true.
func (p *tab) until(expression string) {
	p.t.Helper()
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(20 * time.Millisecond) {
		// An error is a page between two loads.
		if holds, _ := chromedp.Run(p.ctx, chromedp.Evaluate[bool]("!!("+expression+")")); holds {
			return
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting for %s, on a page that says:\n%s", expression, evaluate[string](p, "document.body.innerText"))
		}
	}
}

func (p *tab) see(selector, text string) {
	p.t.Helper()
	p.until(shown(selector, text))
}

// press focuses a button or link and presses Enter, as a keyboard's user would.
func (p *tab) press(label string) {
	p.t.Helper()
	p.until(fmt.Sprintf("(e => (e?.focus(), e))(%s)", shown("main :is(button, a)", label)))
	p.keys("\r")
}

func (p *tab) keys(keys string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys))
}

// fill replaces the content of a field by typing.
func (p *tab) fill(name, text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("(e => (e?.focus(), e?.select(), e))(%s)", shown("[name="+name+"]", "")))
	p.keys(text)
}

// visit follows a link of the navigation.
func (p *tab) visit(name string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(`nav a[href="#/` + name + `"]`)))
	p.see(`nav a[aria-current][href="#/`+name+`"]`, "")
}

func (p *tab) signIn(token string) {
	p.t.Helper()
	p.fill("token", token+"\r")
	p.see(".link-state", "Live")
}
