package gateway_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/receipt"
	"termgate/targets/targettest"
)

var seed = flag.Uint64("seed", 1, "seed of TestChaos")

// TestChaos has several agents share a few sessions, and do at random all that
// can be done to a run, while the link to the host is cut now and then.
func TestChaos(t *testing.T) {
	var relay *targettest.Relay
	w := sshWorld(t, func(u *targettest.User) *targettest.Server {
		server := u.OpenSSH(t, "direct")
		relay = u.Relay(t, "box", server)
		return server
	}, func(w *world, o *gateway.Options) { o.Workspace, o.Role = w.server.Home, gateway.OneClient })
	t.Log("seed", *seed)

	var mu sync.Mutex
	runs := map[string]string{} // the mark that each leaves, by id
	var ids []string
	var agents sync.WaitGroup
	for a := range uint64(6) {
		agents.Go(func() {
			random := rand.New(rand.NewPCG(*seed, a))
			for step := range 50 {
				place := gateway.Place{Host: []string{"", "box"}[random.IntN(2)], Session: fmt.Sprint(random.IntN(2))}
				wait := gateway.Wait{For: time.Duration(random.IntN(60)) * time.Millisecond}
				mu.Lock()
				id := "none"
				if back := random.IntN(4); len(ids) > back {
					id = ids[len(ids)-1-back]
				}
				mu.Unlock()
				switch n := random.IntN(20); {
				case n < 8:
					mark := fmt.Sprint(a, "-", step)
					body := []string{"true", "exit 1", "sleep 0.05", "seq 20000", "sh -c 'echo $$ >> pids; exec sleep 300'", "sleep 300 & echo $! >> pids"}[random.IntN(6)]
					ctx, end := context.WithCancelCause(t.Context())
					cause := []error{gateway.ErrCancelled, context.Canceled}[random.IntN(2)]
					timer := time.AfterFunc(time.Duration(random.IntN(200))*time.Millisecond, func() { end(cause) })
					r := w.Gateway.Run(ctx, agent, gateway.Request{Place: place, Action: action.Command{Line: "echo " + mark + " >> marks; " + body, TTY: n == 0}}, wait)
					timer.Stop()
					end(nil)
					mu.Lock()
					runs[r.ID], ids = mark, append(ids, r.ID)
					mu.Unlock()
				case n < 11:
					w.Gateway.Read(t.Context(), agent, gateway.Read{ID: id}, wait)
				case n < 18:
					w.Gateway.Control(t.Context(), agent, id, []gateway.Control{gateway.Pause, gateway.Resume, gateway.Cancel}[random.IntN(3)])
				case n == 18:
					_ = w.Gateway.CloseSession(t.Context(), agent, place) // it may not be open
				case random.IntN(3) == 0:
					relay.Cut()
				}
			}
		})
	}
	agents.Wait()
	for _, host := range []string{"", "box"} {
		w.place = gateway.Place{Host: host, Session: "afterwards"}
		// The news of the last cut may still be on its way.
		targettest.Await(t, cmp.Or(host, "local")+" to work", func() bool { return w.run("echo fine").Stdout == "fine\n" })
	}
	must(t, w.Gateway.Close())

	marks := "\n" + w.content("marks")
	stored := map[string]int{}
	for _, r := range w.receipts() {
		stored[r.ID]++
		mark, ours := runs[r.ID]
		ran := strings.Count(marks, "\n"+mark+"\n")
		if ours && (ran > 1 || ran == 1 && r.Status == receipt.Error || ran == 0 && r.Status == receipt.Succeeded) {
			t.Errorf("%s ran %d times, and is recorded as %s: %s", r.Command, ran, r.Status, r.Reason)
		}
	}
	for id := range runs {
		if stored[id] != 1 {
			t.Errorf("run %s has %d receipts", id, stored[id])
		}
	}
	for field := range strings.FieldsSeq(w.content("pids")) {
		pid, _ := strconv.Atoi(field)
		w.awaitEnd(pid)
	}
	_, err := w.Ledger.Verify("", nil)
	must(t, err)
}
