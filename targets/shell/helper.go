package shell

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"termgate/targets"
)

// A helper is a shell of our own, started when it is first needed and again
// after it is lost. It serves one request at a time.
type helper struct {
	target targets.Target
	script func() string
	keeper *helper // ends its processes; nil for the keeper itself

	turn      chan struct{}
	busySince atomic.Pointer[time.Time]
	watch     *watch // guarded by turn

	mu      sync.Mutex
	link    *link
	stopped bool
}

// systemPath comes first for helpers, which are never confined, so that they do
// not run a program that someone left in the workspace.
const systemPath = "/usr/bin:/bin:/usr/sbin:/sbin"

// current returns the helper's shell if it has a live one.
func (h *helper) current() *link {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.link == nil || closed(h.link.gone) || h.link.hasExited() {
		return nil
	}
	return h.link
}

// ask runs script in the helper, and returns its output and the shell that ran it.
func (h *helper) ask(ctx context.Context, script string) ([]byte, *link, error) {
	select {
	case h.turn <- struct{}{}:
		h.busySince.Store(new(time.Now()))
		defer func() { h.busySince.Store(nil); <-h.turn }()
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}
	// A caller that gives up must not cost the others their helper.
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), patience, errImpatient)
	defer cancel()

	l, setup := h.current(), ""
	if l == nil {
		var err error
		if l, err = h.start(ctx); err != nil {
			return nil, nil, err
		}
		setup = "PATH=" + systemPath + ":$PATH\n" + h.script()
	}
	var out bytes.Buffer
	x := newExchange(&out, io.Discard)
	script = fmt.Sprintf("%sprintf '\\036%sB\\n'\n%s\nprintf '\\036%s.\\n' >&7; printf '\\036%[4]s.\\n'\n", setup, x.begin, script, x.end)
	if err := l.call(ctx, x, script); err != nil {
		if h.watch != nil {
			h.watch.release()
		}
		return nil, nil, err
	}
	return out.Bytes(), l, nil
}

func (h *helper) start(ctx context.Context) (*link, error) {
	h.mu.Lock()
	old, stopped := h.link, h.stopped
	h.mu.Unlock()
	if stopped {
		return nil, errors.New("termgate is shutting down")
	}
	if h.watch != nil {
		h.watch.release()
	}
	if old != nil {
		old.close()
	}
	l, leader, _, err := lead(ctx, h.target, nil, false)
	if err != nil {
		return nil, err
	}
	if h.keeper != nil {
		h.watch = &watch{keeper: h.keeper, leader: leader}
		if err := h.watch.renew(ctx); err != nil {
			l.close()
			return nil, err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.link = l
	return l, nil
}

// stop ends the helper's input, and gives it time to do what it does then.
func (h *helper) stop() {
	h.turn <- struct{}{}
	defer func() { <-h.turn }()
	h.mu.Lock()
	l := h.link
	h.stopped = true
	h.mu.Unlock()
	if l == nil {
		return
	}
	defer l.close()
	_ = l.process.Stdin.Close() // if this fails, the link is gone already
	select {
	case <-l.gone:
	case <-time.After(termGrace + time.Second):
	}
}

// A watch is the keeper's promise to end one process session.
type watch struct {
	keeper *helper
	leader int

	mu       sync.Mutex
	promised *link // the keeper's shell that made the promise
}

// renew makes sure that a live keeper knows the session.
func (w *watch) renew(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.promised != nil && w.promised == w.keeper.current() {
		return nil
	}
	_, keeper, err := w.keeper.ask(ctx, fmt.Sprint("watch ", w.leader))
	w.promised = keeper
	return err
}

// release ends the session's processes. A keeper that is gone has done that
// itself, and a new one is not asked: after a reboot the id is someone else's.
func (w *watch) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.promised != nil && w.promised == w.keeper.current() {
		_, _, _ = w.keeper.ask(context.Background(), fmt.Sprint("release ", w.leader)) // nothing more can be done
	}
	w.promised = nil
}
