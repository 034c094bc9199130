package gateway_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/reason"
	"termgate/receipt"
)

func (w *world) page(id, stream string, offset int64) gateway.Result {
	return w.Gateway.Read(w.Context(), agent, gateway.Read{ID: id, Stream: stream, Offset: &offset}, hasty)
}

func TestAllOutputCanBePaged(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		var want strings.Builder
		for i := range 20_000 {
			fmt.Fprintln(&want, i, "日本語")
		}
		w.write("text", want.String())
		r := w.run("echo small; cat text >&2")
		if r.Stdout != "small\n" || r.Gaps[1][1] == 0 || !r.Truncated || len(r.Stderr) > 16<<10 || strings.ContainsRune(r.Stderr, '\ufffd') {
			w.Errorf("stdout is %q, and stderr has %d bytes", r.Stdout, len(r.Stderr))
		}
		var got strings.Builder
		for offset := int64(0); offset < r.StderrBytes; {
			page := w.want(w.page(r.ID, "stderr", offset), receipt.Succeeded)
			got.WriteString(page.Stderr)
			offset = *page.NextOffset
		}
		if got.String() != want.String() {
			w.Errorf("the pages have %d bytes of %d", got.Len(), want.Len())
		}
		w.refused(w.page(r.ID, "stderr", r.StderrBytes+1), reason.InvalidRequest, fmt.Sprint(r.StderrBytes))
		if left, _ := os.ReadDir(w.State + "/spool"); len(left) > 0 {
			w.Errorf("a crash would leave %v behind", left)
		}
		must(w, w.Gateway.CloseSession(w.Context(), agent, w.place))
		w.refused(w.page(r.ID, "stderr", 100), reason.NotFound)
	})
}

func TestFollowingNeitherRepeatsNorDrops(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		r := w.send(action.Command{Line: `for i in $(seq 20); do printf "$i \342\202"; sleep 0.02; printf '\254\n'; done`}, hasty)
		var want strings.Builder
		for i := range 20 {
			fmt.Fprintln(&want, i+1, "€")
		}
		if got := r.Stdout + w.settle(r).Stdout; got != want.String() {
			w.Errorf("got %q", got)
		}
	})
}

func TestEachCallThatExecutesAPlanGetsAllOfItsOutput(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		r := w.prints("echo ran", "ran\n")
		var calls sync.WaitGroup
		for range 8 {
			calls.Go(func() {
				for range 500 {
					if got := w.execute(r.ID, patient); got.Stdout != r.Stdout {
						w.Errorf("got %+v", got)
						return
					}
				}
			})
		}
		calls.Wait()
		if again := w.read(r.ID).Stdout; again != "" {
			w.Errorf("a read repeats %q", again)
		}
	})
}

func TestTheEndOfACall(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		for cause, want := range map[error]receipt.Status{gateway.ErrCancelled: receipt.Cancelled, context.Canceled: receipt.Succeeded} {
			w.sub(cause.Error(), func(w *world) {
				ctx, end := context.WithCancelCause(w.Context())
				defer end(nil)
				wait := gateway.Wait{For: time.Minute, Progress: func(line string) {
					if line == "latest" {
						end(cause)
					}
				}}
				r := w.Gateway.Run(ctx, agent, w.here("echo first; echo latest; until [ -e go ]; do sleep 0.02; done"), wait)
				if want == receipt.Succeeded {
					w.write("go", "")
				}
				w.contains(w.want(w.settle(r), want).Stdout, "first\nlatest\n")
			})
		}
	})
}

func TestOldRunsAreAnsweredFromTheirReceipts(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		first := w.prints("echo x >> log; echo first", "first\n")
		for range 40 {
			w.want(w.run("sudo "+strings.Repeat("x", 200<<10)+" '"), receipt.Error)
		}
		again := w.execute(first.ID, patient)
		if w.contains(again.Notice, "receipt"); again.Stdout != "first\n" || w.content("log") != "x\n" {
			w.Errorf("got %+v", again)
		}
	})
}
