package httpapi_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// chromium is the one browser that all tests share, since it is slow to start.
var chromium struct {
	sync.Mutex
	ctx context.Context
	end func()
}

func TestMain(m *testing.M) {
	m.Run()
	if chromium.end != nil {
		chromium.end()
	}
}

func startChromium(t testing.TB) context.Context {
	t.Helper()
	chromium.Lock()
	defer chromium.Unlock()
	if chromium.ctx != nil {
		return chromium.ctx
	}
	path := program(t, "chromium", "chromium-browser", "google-chrome")
	scratch, err := os.MkdirTemp("", "termgate-chromium-") //nolint:usetesting // It outlives the test.
	must(t, err)
	flags := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path),
		chromedp.Env("HOME="+scratch, "XDG_CONFIG_HOME="+scratch, "XDG_CACHE_HOME="+scratch, "TZ=Asia/Tokyo"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, name := range []string{"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-smooth-scrolling",
		"disable-background-networking", "disable-component-update", "disable-sync"} {
		flags = append(flags, chromedp.Flag(name, true))
	}
	allocator, kill := chromedp.NewExecAllocator(context.Background(), flags...)
	ctx, _ := chromedp.NewContext(allocator)
	chromium.end = func() {
		_ = chromedp.Cancel(ctx) // if it does not close, it is killed
		kill()
		os.RemoveAll(scratch)
	}
	must(t, chromedp.Do(ctx))
	chromium.ctx = ctx
	return ctx
}

// A tab is a page in a window of its own. Anything that the page writes to its
// console fails the test, unless it is a request that failed.
type tab struct {
	t       testing.TB
	ctx     context.Context
	refused *syncBuffer
}

func openTab(t testing.TB, address string) *tab {
	t.Helper()
	ctx, endTab := chromedp.NewContext(startChromium(t), chromedp.WithNewWindow(true))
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
		endTab()
		<-read
	})
	send(p, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	p.do(chromedp.EmulateViewport(1360, 860), chromedp.Navigate(address))
	return p
}

// console opens a page of the console, signed in.
func (r *rig) console(token, page string) *tab {
	r.t.Helper()
	p := openTab(r.t, r.url+"/#/"+page)
	p.signIn(token)
	return p
}

func send[Params, Result any](p *tab, command cdp.Command[Params, Result], params Params) Result {
	p.t.Helper()
	result, err := chromedp.Call(p.ctx, command, params)
	must(p.t, err)
	return result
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

func (p *tab) seeNo(selector, text string) {
	p.t.Helper()
	p.until("!" + shown(selector, text))
}

func (p *tab) count(selector string, want int) {
	p.t.Helper()
	p.until(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, want))
}

func (p *tab) text(selector, holding string) string {
	p.t.Helper()
	p.see(selector, holding)
	return evaluate[string](p, shown(selector, holding)+".innerText")
}

func (p *tab) value(field string) string {
	p.t.Helper()
	p.see("[name="+field+"]", "")
	return evaluate[string](p, shown("[name="+field+"]", "")+".value")
}

func (p *tab) back() { evaluate[any](p, "history.back()") }

func (p *tab) reload() {
	p.t.Helper()
	p.do(chromedp.Reload())
	p.see(".link-state", "Live")
}

// settle lets the time pass in which a list takes no click on what has moved.
func settle() { time.Sleep(700 * time.Millisecond) }

// pointAt moves the mouse onto an element, and returns what clicks there.
func (p *tab) pointAt(element string) (click func()) {
	p.t.Helper()
	p.until(element)
	at := evaluate[[2]float64](p, "(e => (e.scrollIntoView({block: 'nearest'}), e = e.getBoundingClientRect(), [e.x + e.width/2, e.y + e.height/2]))("+element+")")
	p.do(chromedp.MouseEvent("mouseMoved", at[0], at[1]))
	return func() { p.do(chromedp.MouseClickXY(at[0], at[1])) }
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

// fill replaces the content of a field by pasting, and presses Enter for a last \r.
func (p *tab) fill(name, text string) {
	p.t.Helper()
	p.until(fmt.Sprintf("(e => (e?.focus(), e?.select(), e))(%s)", shown("[name="+name+"]", "")))
	text, enter := strings.CutSuffix(text, "\r")
	send(p, input.InsertText, input.InsertTextParams{Text: text})
	if enter {
		p.keys("\r")
	}
}

// visit follows a link of the navigation.
func (p *tab) visit(name string) {
	p.t.Helper()
	evaluate[any](p, `document.querySelector('nav a[href="#/`+name+`"]').click()`)
	p.see(`nav a[aria-current][href="#/`+name+`"]`, "")
}

func (p *tab) signIn(token string) {
	p.t.Helper()
	p.fill("token", token+"\r")
	p.see(".link-state", "Live")
}
