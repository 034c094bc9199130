package gateway_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/targets/targettest"
)

// What a shell session does, on every kind of target, is tested in targets/targettest.

func TestARunsReply(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		r := w.run("printf out; printf 'err\\n' >&2; mkdir d; cd d; (exit 7)")
		if r.ExitCode == nil || *r.ExitCode != 7 || r.Stdout != "out" || r.Stderr != "err\n" || r.Cwd != w.path("d") {
			w.Errorf("got %+v", r)
		}
		w.prints(`printf '\342\202'; sleep 0.1; printf '\254'`, "€")
		r = w.prints(`printf 'a\377b'`, "a\ufffdb")
		if r.StdoutBytes != 3 || w.receipt(r.ID).StdoutSHA256 != receipt.Hash([]byte("a\xffb")) {
			w.Errorf("the count and the hash are not of the real bytes: %+v", r)
		}
		if r := w.run("sh -c 'kill -TERM $$'"); r.Signal != "SIGTERM" {
			w.Errorf("want SIGTERM, got %+v", r)
		}
		if r := w.run("exit 3"); r.ExitCode == nil || *r.ExitCode != 3 || r.Notice == "" {
			w.Errorf("exit 3: %+v", r)
		}
	})
}

func TestNothingQueuesBehindARunWhoseCallerHasGone(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		ctx, hangUp := context.WithCancel(w.Context())
		defer hangUp()
		answered := make(chan gateway.Result)
		go func() {
			answered <- w.Gateway.Run(ctx, agent, w.here("echo $$ > began; sleep 300"), patient)
		}()
		w.pid("began")
		hangUp()
		holder := w.want(<-answered, receipt.Running)
		late := w.Gateway.Run(ctx, agent, w.here("touch late"), patient)
		w.refused(w.settle(late), reason.SessionBusy, holder.ID)
		w.control(holder, gateway.Cancel)
		w.prints("ls", "began\n")
	})
}

func TestSessions(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		w.sub("state stays in its session", func(w *world) {
			w.run("export A=1")
			w.prints(`echo "[$A]"`, "[1]\n")
			other := *w
			other.place.Session = "other"
			other.prints(`echo "[$A]"`, "[]\n")
			must(w, w.Gateway.CloseSession(w.Context(), agent, w.place))
			w.prints(`echo "[$A]"`, "[]\n")
		})
		w.sub("env and stdin", func(w *world) {
			if r := w.do(action.Command{Line: "echo $V; cat", Env: map[string]string{"V": "1"}, Stdin: "in"}); r.Stdout != "1\nin" {
				w.Errorf("got %+v", r)
			}
			for _, name := range []string{"A;touch pwned", "", "1A", "UID", "__tg_dir"} {
				w.refused(w.do(action.Command{Line: "touch pwned", Env: map[string]string{name: "1"}}), reason.InvalidRequest)
			}
			w.absent("pwned")
		})
		w.sub("a missing directory", func(w *world) {
			w.refused(w.do(action.Command{Line: "touch stray", Dir: "missing"}), reason.InvalidRequest, "missing", "cwd")
			w.absent("stray")
		})
		w.sub("calls take turns", func(w *world) {
			var calls sync.WaitGroup
			for i := range 20 {
				calls.Go(func() { w.prints(fmt.Sprintf("mkdir held && echo %d && rmdir held", i), fmt.Sprintln(i)) })
			}
			calls.Wait()
		})
		w.sub("a busy session", func(w *world) {
			r := w.start(action.Command{Line: "echo one; until [ -e go ]; do sleep 0.02; done; echo two; (exit 4)"}, "one\n")
			w.refused(w.run("touch queued"), reason.SessionBusy, r.ID)
			w.write("go", "")
			if end := w.want(w.settle(r), receipt.Failed); end.Stdout != "two\n" || *end.ExitCode != 4 {
				w.Errorf("got %+v", end)
			}
			w.run("true")
			w.absent("queued")
		})
		w.sub("closing cancels its run", func(w *world) {
			w.run("sleep 300 & echo $! > job")
			r := w.start(action.Command{Line: "echo ready; sleep 300"}, "ready")
			must(w, w.Gateway.CloseSession(w.Context(), agent, w.place))
			w.refused(w.read(r.ID), reason.SessionClosed)
			w.awaitEnd(w.pid("job"))
		})
	})
}

func TestEndingARun(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		w.sub("a cancel spares the job of an earlier read", func(w *world) {
			w.write("job", w.run("sleep 300 & echo $!").Stdout)
			r := w.start(action.Command{Line: "sh -c 'echo ready; sleep 300'"}, "ready")
			if end := w.want(w.control(r, gateway.Cancel), receipt.Cancelled); end.Signal != "SIGTERM" || state(w.pid("job")) == "" {
				w.Errorf("got %+v", end)
			}
		})
		w.sub("a timeout", func(w *world) {
			r := w.do(action.Command{Line: "sleep 300", Timeout: 200 * time.Millisecond})
			w.refused(r, reason.TimedOut)
			if !r.IsError() {
				w.Error("a timeout is an error")
			}
			w.prints("pwd", w.dir+"\n")
		})
		w.sub("endless output", func(w *world) {
			r := w.start(action.Command{Line: "yes"}, "left out")
			if end := w.want(w.control(r, gateway.Cancel), receipt.Cancelled); len(end.Stdout) > 17_000 {
				w.Errorf("%d bytes in a reply", len(end.Stdout))
			}
		})
		w.sub("pause and resume", func(w *world) {
			r := w.start(action.Command{Line: "echo ready; until [ -e go ]; do sleep 0.02; done; echo through; sleep 300"}, "ready")
			w.want(w.control(r, gateway.Pause), receipt.Paused)
			w.write("go", "")
			w.want(w.read(r.ID), receipt.Paused)
			w.readUntil(w.want(w.control(r, gateway.Resume), receipt.Running), "through")
			w.want(w.control(r, gateway.Pause), receipt.Paused)
			w.want(w.control(r, gateway.Cancel), receipt.Cancelled)
			w.want(w.control(r, gateway.Resume), receipt.Cancelled)
			w.prints("echo next", "next\n")
		})
	})
}

func TestIdleSessionsExpire(t *testing.T) {
	on(t, bothKinds, func(o *gateway.Options) { o.Limits.SessionIdle = 100 * time.Millisecond }, func(w *world) {
		expire := func() {
			targettest.Await(w, "the session to expire", func() bool { return len(w.Gateway.Sessions(agent)) == 0 })
		}
		w.prints("export A=1; echo $$ > shell; sleep 0.8; echo $A", "1\n")
		w.awaitEnd(w.pid("shell"))
		w.contains(w.prints(`echo "[$A]"`, "[]\n").Notice, "expired")
		expire()
		w.refused(w.run("touch made"), reason.SessionReset)
		w.absent("made")
	})
}

func TestBadInputRunsNothing(t *testing.T) {
	on(t, []string{"local"}, func(o *gateway.Options) { o.Limits.Sessions = 2 }, func(w *world) {
		const touch = "touch made"
		for name, request := range map[string]gateway.Request{
			"command":         w.here(" \n"),
			"NUL":             w.here(touch + "\x00"),
			"timeout_seconds": {Action: action.Command{Line: touch, Timeout: 25 * time.Hour}},
			"quote":           w.here(touch + "; echo 'open"),
			"@nowhere":        across(touch, "local", "@nowhere"),
		} {
			r := w.submit(request, patient)
			w.refused(r, reason.InvalidRequest, name)
			if w.receipt(r.ID).Status != receipt.Error {
				w.Errorf("%s has no receipt of its own", name)
			}
		}
		w.refused(w.do(action.Command{Line: touch, Stdin: strings.Repeat("x", 8<<20+1)}), reason.LimitReached, "stdin")
		w.refused(w.run(touch+" #"+strings.Repeat("x", 256<<10)), reason.PolicyDenied)
		for _, place := range []gateway.Place{{User: "someone-else"}, {Host: "-oProxyCommand=x"}, {Host: "@web"}, {Session: "a\nb"}} {
			w.want(w.Gateway.Run(w.Context(), agent, gateway.Request{Place: place, Action: action.Command{Line: touch}}, patient), receipt.Error)
		}
		w.place.Session = "second"
		w.prints("true", "")
		w.place.Session = "third"
		w.refused(w.run(touch), reason.LimitReached, "close_session")
		w.absent("made")

		w.refused(w.read("nonsense"), reason.NotFound)
		w.refused(w.Gateway.Control(w.Context(), agent, "nonsense", "stop"), reason.InvalidRequest)
	})
}

func TestCallersAreKeptApart(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		ctx, other := w.Context(), gateway.Caller{Name: "other"}
		r := w.start(action.Command{Line: "export A=1; echo one; until [ -e go ]; do sleep 0.02; done; echo two"}, "one")
		for _, result := range []gateway.Result{
			w.Gateway.Read(ctx, other, gateway.Read{ID: r.ID}, hasty), w.Gateway.Execute(ctx, other, r.ID, hasty), w.Gateway.Control(ctx, other, r.ID, gateway.Cancel),
		} {
			w.refused(result, reason.NotFound)
		}
		if len(w.Gateway.Sessions(other)) != 0 || w.Gateway.Sessions(operator)[0].Run.ID != r.ID {
			w.Error("a session is visible to its caller and to the operator, and to no one else")
		}
		w.write("go", "")
		w.contains(w.Gateway.Execute(ctx, operator, r.ID, patient).Stdout, "one\ntwo\n")
		if end := w.settle(r); end.Stdout != "two\n" {
			w.Errorf("the operator's look moved the agent's place: %+v", end)
		}
		if _, err := w.Gateway.Receipt(other, r.ID); err == nil {
			w.Error("another caller got the receipt")
		}
		narrow := gateway.Caller{Name: "ci", Mode: "inspect"}
		w.want(w.Gateway.Run(ctx, narrow, w.here("touch made"), patient), receipt.Denied)
		narrow.Hosts = []string{"@web"}
		w.refused(w.Gateway.Run(ctx, narrow, w.here("true"), patient), reason.PolicyDenied)
	})
}

func TestShutdownCancelsAndRecords(t *testing.T) {
	on(t, bothKinds, func(o *gateway.Options) { o.Role = gateway.OneClient }, func(w *world) {
		w.run("sleep 300 & echo $! > job")
		waiting := w.want(w.run("sudo true"), receipt.AwaitingApproval)
		running := w.start(action.Command{Line: "sh -c 'echo $$ > pid; echo ready; exec sleep 300'"}, "ready")
		must(w, w.Gateway.Close())
		for _, r := range []gateway.Result{waiting, running} {
			if got := w.receipt(r.ID); got.Status != receipt.Cancelled {
				w.Errorf("got %+v", got.Receipt)
			}
		}
		if state(w.pid("pid")) != "" || state(w.pid("job")) != "" {
			w.Error("a process outlived the gateway")
		}
		w.want(w.run("touch late"), receipt.Cancelled)
		w.absent("late")
	})
}

func TestAReaderThatStalls(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		reader, writer := io.Pipe()
		r := w.send(action.Command{Line: "echo $PPID > leader; exec yes", Stdout: writer}, hasty)
		_, err := reader.Read(make([]byte, 1))
		must(w, err)
		ended := make(chan gateway.Result)
		go func() { ended <- w.control(r, gateway.Cancel) }()
		w.awaitEnd(w.pid("leader")) // the session is given up
		reader.Close()
		w.want(w.settle(<-ended), receipt.Cancelled) // the cancel may answer while that link is down
	})
}
