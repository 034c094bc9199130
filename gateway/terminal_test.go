package gateway_test

import (
	"strings"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/targettest"
)

func (w *world) tty(line, ready string) gateway.Result {
	w.Helper()
	return w.start(action.Command{Line: line, TTY: true}, ready)
}

func (w *world) typeIn(text string) gateway.Result {
	return w.Gateway.Type(w.Context(), agent, gateway.Request{Place: w.place}, text, patient)
}

func (w *world) press(letter string) gateway.Result {
	return w.Gateway.Key(w.Context(), agent, gateway.Request{Place: w.place}, letter, patient)
}

func TestTerminals(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		w.sub("a prompt and Ctrl-C", func(w *world) {
			w.run("export WHO=me")
			r := w.tty(`test -t 0 && printf '\033[1mName?\033[0m '; read n; echo "hi $n, $WHO in $PWD"; sleep 300; touch after`, "Name?")
			if all, want := r.Stdout+w.readUntil(w.typeIn("you\n"), w.dir+"\n"), "Name? you\nhi you, me in "+w.dir+"\n"; all != want {
				w.Errorf("want %q, got %q", want, all)
			}
			w.refused(w.press("ç"), reason.InvalidRequest)
			w.press("c")
			if end := w.want(w.settle(r), receipt.Failed); end.Signal != "SIGINT" {
				w.Errorf("got %+v", end)
			}
			if idle := w.typeIn("echo idle\n"); idle.Stdout != "idle\n" {
				w.Errorf("got %+v", idle)
			}
			w.absent("after")
		})
		w.sub("a password is never stored", func(w *world) {
			r := w.tty(`stty -echo; printf 'Word: '; read w; stty echo; echo "got $w"`, "Word:")
			w.readUntil(w.typeIn("swordfish-7\n"), "got swordfish-7")
			w.want(w.settle(r), receipt.Succeeded)

			r = w.tty("echo ready; until [ -e go ]; do sleep 0.02; done", "ready")
			w.write("go", "")
			targettest.Await(w, "the run to end", func() bool { _, err := w.Gateway.Receipt(agent, r.ID); return err == nil })
			for range 2 {
				w.refused(w.typeIn("touch too-late\n"), reason.InvalidRequest, "read_terminal_output")
			}
			w.absent("too-late")
			w.notStored("swordfish-7", "too-late")
		})
		w.sub("cancel and pause", func(w *world) {
			r := w.tty("echo ready; sleep 300; touch after", "ready")
			w.want(w.control(r, gateway.Pause), receipt.Paused)
			w.refused(w.typeIn("x"), reason.InvalidRequest, "terminal_control")
			w.want(w.control(r, gateway.Cancel), receipt.Cancelled)
			w.absent("after")
		})
		w.sub("no terminal", func(w *world) {
			w.start(action.Command{Line: "echo ready; sleep 300"}, "ready")
			w.refused(w.typeIn("x\n"), reason.InvalidRequest, "tty: true")
			w.want(w.press("Ctrl-C"), receipt.Cancelled)
		})
	})
}

func TestAPromptAnswersEarly(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		w.sub("a REPL", func(w *world) {
			r := w.send(action.Command{Line: targettest.Need(w, "python3") + " -q", TTY: true}, gateway.Wait{For: time.Hour})
			w.contains(w.want(r, receipt.Running).Stdout, ">>> ")
			w.readUntil(w.typeIn("print(6 * 7)\n"), "42")
			w.press("d")
			w.want(w.settle(r), receipt.Succeeded)
		})
		w.sub("what waits for a person answers early", func(w *world) {
			for _, shown := range []string{`\033[?1049hfull screen`, "Overwrite (y/n)", "Press Enter to go on"} {
				r := w.send(action.Command{Line: "printf '" + shown + "'; read -r x", TTY: true}, gateway.Wait{For: time.Hour})
				w.control(w.want(r, receipt.Running), gateway.Cancel)
			}
		})
	})
}

func TestTypedInputIsJudged(t *testing.T) {
	on(t, bothKinds, inMode(policy.Confirm), func(w *world) {
		r := w.approve(w.do(action.Command{Line: "echo ready; sh", TTY: true}), hasty)
		w.readUntil(r, "ready")
		typed := w.want(w.typeIn("touch made; echo do''ne\n"), receipt.AwaitingApproval)
		w.contains(w.request(typed).Describe(), "touch made", "echo ready; sh")
		w.absent("made")
		w.readUntil(w.approve(typed, patient), "done")
		if got := w.receipt(typed.ID); got.Action != "input" || !strings.Contains(got.Command, "touch made") || got.Approval == nil {
			w.Errorf("got %+v", got.Receipt)
		}
		// A harmless stand-in for a forbidden line, sent in two parts.
		w.approve(w.typeIn("term"), patient)
		w.want(w.typeIn("gate approve nothing\n"), receipt.Denied)
	})
}
