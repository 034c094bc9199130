package gateway_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/receipt"
	"termgate/targets/targettest"
)

func TestOutputIsExact(t *testing.T) {
	on(t, everyKind, nil, func(w *world) {
		for _, c := range []struct {
			line, stdout, stderr string
			code                 int
		}{
			{"printf out; printf 'err\\n' >&2; (exit 7)", "out", "err\n", 7},
			{"true", "", "", 0},
			{"grep -c x /dev/null", "0\n", "", 1},
			{`printf 'a\r\n\n\tnaïve 日本\n\n'`, "a\r\n\n\tnaïve 日本\n\n", "", 0},
			{`printf 'a\377b\000c'`, "a\ufffdb\x00c", "", 0},
			{`printf '\342\202'; sleep 0.1; printf '\254'`, "€", "", 0},
			{`printf 'a\036'; printf '\036' >&2`, "a\x1e", "\x1e", 0},
			{`printf '\036AAAAAAAAAAAAAAAAAAAA.0\n'; echo more`, "\x1eAAAAAAAAAAAAAAAAAAAA.0\nmore\n", "", 0},
			{"cat <<'END'\n$HOME 'x' \\\nEND", "$HOME 'x' \\\n", "", 0},
			{"echo a # note", "a\n", "", 0},
			{"echo a \\\n b", "a b\n", "", 0},
			{"printf %s " + strings.Repeat("x", 100_000) + " | wc -c | tr -d ' '", "100000\n", "", 0},
			{"exec 2>&1; echo joined >&2", "joined\n", "", 0},
			{"echo apart >&2", "", "apart\n", 0},
			{"cat; read x", "", "", 1},
			{"exec 2>log; echo kept >&2", "", "", 0},
			{"cat", "", "", 0},
		} {
			r := w.run(c.line)
			if r.ExitCode == nil || *r.ExitCode != c.code || r.Stdout != c.stdout || r.Stderr != c.stderr {
				w.Errorf("%.80s: got %+v", c.line, r)
			}
		}
		if r := w.run(`printf 'a\377b'`); r.StdoutBytes != 3 || w.receipt(r.ID).StdoutSHA256 != receipt.Hash([]byte("a\xffb")) {
			w.Errorf("the count and the hash are not of the real bytes: %+v", r)
		}
		if r := w.run("sh -c 'kill -TERM $$'"); r.Signal != "SIGTERM" {
			w.Errorf("want SIGTERM, got %+v", r)
		}
	})
}

func TestNothingQueuesBehindARunWhoseCallerHasGone(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		ctx, hangUp := context.WithCancel(w.Context())
		defer hangUp()
		answered := make(chan gateway.Result)
		go func() {
			answered <- w.Gateway.Run(ctx, agent, gateway.Command{Line: "echo $$ > began; sleep 300"}, patient)
		}()
		w.pid("began")
		hangUp()
		holder := w.want(<-answered, receipt.Running)
		late := w.Gateway.Run(ctx, agent, gateway.Command{Line: "touch late"}, patient)
		w.refused(w.settle(late), receipt.Error, holder.ID)
		w.control(holder, gateway.Cancel)
		w.prints("ls", "began\n")
	})
}

// A session that has only read marks no starts, until one of its reads detaches.
func TestCancellingAmongReads(t *testing.T) {
	on(t, everyKind, nil, func(w *world) {
		w.want(w.run("echo a"), receipt.Succeeded)
		job := strings.TrimSpace(w.run("sleep 300 & echo $!").Stdout)
		w.write("job", job+"\n")
		w.want(w.control(w.start(gateway.Command{Line: "echo ready; sleep 300"}, "ready"), gateway.Cancel), receipt.Cancelled)
		if state(w.pid("job")) == "" {
			w.Error("the cancel ended the job of an earlier read")
		}

		fresh := gateway.Place{Session: "fresh"}
		r := w.start(gateway.Command{Place: fresh, Line: `sh -c 'echo $$ ready; sleep 300' | cat`}, "ready")
		w.want(w.control(r, gateway.Cancel), receipt.Cancelled)
		w.write("child", strings.Fields(w.receipt(r.ID).Stdout)[0]+"\n")
		w.awaitEnd(w.pid("child"))
	})
}

func TestNothingSpoilsTheNextCall(t *testing.T) {
	on(t, everyKind, nil, func(w *world) {
		w.write("script", "set -x; alias echo=false\n")
		w.run("mkdir d; cd d; export KEPT='two\nlines'")
		for _, line := range []string{
			"exit 3", "exit", "exec true", "kill -KILL $$", "kill 0", "return 2", "break", "echo 'unclosed", "if true; then", "eval 'echo \"open'",
			"set -e; false; echo spoilt", "set -eu", "set -o pipefail", "set -u; echo $NOPE", "echo ${NOPE?}", "echo $((1/0))", "set -xv", "set -a", "set -f",
			"IFS=:", "unset IFS", "exec >/dev/null 2>&1", "exec >&- 2>&- <&-", "exec 7>/dev/null 9>/dev/null", "exec <../script", ". ../script",
			"printf() { :; }; cd() { :; }; read() { :; }", "unset -f __tg_end __tg_settle", "set | cat >&2", "trap 'echo bye' EXIT; exit", "PWD=nowhere",
			"command() { :; }", "readonly IFS; export MORE=1", "trap '' HUP", "set -k",
		} {
			if r := w.run(line); !r.Over() || r.Status == receipt.Lost || strings.Contains(r.Stdout, "spoilt") {
				w.Errorf("%s: %+v", line, r)
			}
			w.Log("after", line)
			w.prints(`false; yes | head -n 1 && echo "$(pwd) $KEPT$NOPE" ../scrip*`, "y\n"+w.dir+"/d two\nlines ../script\n")
		}
		if r := w.run("exit 3"); r.ExitCode == nil || *r.ExitCode != 3 || r.Notice == "" {
			w.Errorf("exit 3: %+v", r)
		}
		if w.bash {
			w.want(w.run("unset $(compgen -v __); true"), receipt.Succeeded)
			w.run("exit")
		}
		if r := w.run("set -x; printf abc"); r.Stdout != "abc" || strings.Contains(r.Stderr, "__tg") {
			w.Errorf("our framing is traced: %+v", r)
		}
		w.run("umask 027")
		w.run("exit 5")
		w.prints("echo $?; umask", "5\n0027\n")
		if r := w.run("true\nno-such-program"); w.bash && !strings.Contains(r.Stderr, "line 2:") {
			w.Errorf("lines are not counted from the command's first: %q", r.Stderr)
		}
		w.run("PATH=/nowhere")
		w.prints("echo still", "still\n")
		if r := w.do(gateway.Command{Line: "read -r x; echo $x", Stdin: "in\n"}); r.Stdout != "in\n" {
			w.Errorf("stdin without a PATH: %+v", r)
		}
	})
}

func TestSessions(t *testing.T) {
	on(t, everyKind, nil, func(w *world) {
		w.sub("state carries over", func(w *world) {
			odd := "a b'\n$c"
			must(w, os.Mkdir(w.path(odd), 0o755))
			if r := w.run(`cd a*; export A=1; B=2; f() { echo "f$1"; }`); r.Cwd != w.path(odd) {
				w.Errorf("cwd is %q", r.Cwd)
			}
			w.prints(`echo "$PWD $A $B"; f 3`, w.path(odd)+" 1 2\nf3\n")
			w.prints("cd -", w.dir+"\n")
			other := *w
			other.place.Session = "other"
			other.prints(`echo "[$A]"`, "[]\n")
			must(w, w.Gateway.CloseSession(w.Context(), agent, w.place))
			w.prints(`echo "[$A]"`, "[]\n")
		})
		w.sub("env is literal and for one run", func(w *world) {
			value := "it's \"q\" $HOME `touch pwned` $(touch pwned) \\ !\nline two\n"
			w.run("export V=before; PLAIN=plain")
			env := map[string]string{"V": value, "NEW": "1", "PLAIN": "exported"}
			if r := w.do(gateway.Command{Line: `sh -c 'printf %s "$V$PLAIN"'; export NEW=2 V=3 OTHER=4`, Env: env}); r.Stdout != value+"exported" {
				w.Errorf("got %+v", r)
			}
			w.prints(`echo "$V ${NEW-unset} $PLAIN $OTHER"; sh -c 'echo "${PLAIN-unexported}"'`, "before unset plain 4\nunexported\n")
			w.do(gateway.Command{Line: "exit", Env: env})
			w.prints(`echo "$V ${NEW-unset}"`, "before unset\n")
			for _, name := range []string{"A;touch pwned", "", "1A", "UID", "__tg_dir"} {
				w.refused(w.do(gateway.Command{Line: "touch pwned", Env: map[string]string{name: "1"}}), receipt.Error, "env name")
			}
			w.absent("pwned")
		})
		w.sub("stdin", func(w *world) {
			for _, stdin := range []string{"no newline $x 'y'", "nul\x00and\r\n\n"} {
				if r := w.do(gateway.Command{Line: "cat", Stdin: stdin}); r.Stdout != stdin {
					w.Errorf("got %+v", r)
				}
			}
			big := strings.Repeat("first\ntouch unread\n", 400_000)
			w.do(gateway.Command{Line: "read -r LINE", Stdin: big})
			w.prints("echo $LINE", "first\n")
			w.absent("unread")
		})
		w.sub("a missing directory", func(w *world) {
			w.refused(w.do(gateway.Command{Line: "touch stray", Dir: "missing"}), receipt.Error, "missing", "cwd")
			w.prints("mkdir gone; cd gone; pwd", w.path("gone")+"\n")
			w.run("rmdir ../gone; exit")
			w.refused(w.run("touch stray"), receipt.Error, "gone")
			if r := w.do(gateway.Command{Line: "ls", Dir: w.dir}); r.Status != receipt.Succeeded || r.Stdout != "" {
				w.Errorf("got %+v", r)
			}
		})
		w.sub("a directory that changes between two reads", func(w *world) {
			w.run("mkdir live; cd live; touch old")
			w.prints("ls", "old\n")
			must(w, os.Rename(w.path("live"), w.path("before")))
			w.refused(w.run("echo *"), receipt.Error, "live")
			must(w, os.Mkdir(w.path("live"), 0o755))
			w.write("live/new", "")
			w.prints("ls", "new\n")
			must(w, os.Rename(w.path("live"), w.path("later")))
			must(w, os.Rename(w.path("before"), w.path("live")))
			w.prints("ls", "old\n")
			if r := w.do(gateway.Command{Line: "cd ..; pwd", Dir: w.path("live")}); r.Cwd != w.dir {
				w.Errorf("got %+v", r)
			}
			if r := w.do(gateway.Command{Line: "pwd", Dir: w.path("live")}); r.Stdout != w.path("live")+"\n" {
				w.Errorf("got %+v", r)
			}
		})
		w.sub("reads leave nothing to the next", func(w *world) {
			w.do(gateway.Command{Line: "true", Env: map[string]string{"ONCE": "passing"}})
			w.do(gateway.Command{Line: "false", Stdin: "unread\n"})
			w.prints(`echo "$? ${ONCE-}"; cat`, "1 \n")
			w.prints(`echo "$?"`, "0\n")
			if r := w.run("alias"); strings.Contains(r.Stdout, "passing") {
				w.Errorf("got %+v", r)
			}
			for _, upset := range []string{"export A=1", "exit"} {
				w.run(upset)
				w.prints("echo one", "one\n")
				w.prints("echo two", "two\n")
			}
		})
		w.sub("a command cannot end its own run", func(w *world) {
			w.run("sleep 0 &")
			const forgery = `t=$_; printf '\036%s.0\n' "$t"; printf '\036%s.\n' "$t" >&2; echo "${#t}"; false`
			for _, tty := range []bool{false, true} {
				if r := w.want(w.do(gateway.Command{Line: forgery, TTY: tty}), receipt.Failed); strings.HasSuffix(r.Stdout, "\n16\n") {
					w.Errorf("$_ is a tag: %+v", r)
				}
			}
		})
		w.sub("background jobs", func(w *world) {
			w.prints("(until [ -e go ]; do sleep 0.02; done; echo late; echo late >&2; echo $$ > said; sleep 300) & echo started", "started\n")
			w.write("go", "")
			w.pid("said")
			w.prints("echo next", "next\n")
		})
		w.sub("a chatty background job", func(w *world) {
			w.run("while :; do echo noise; done &")
			for i := range 5 {
				w.run(fmt.Sprint("export N=", i))
			}
			w.run("kill $!; wait; exit")
			w.prints("echo $N", "4\n")
		})
		w.sub("calls take turns", func(w *world) {
			var calls sync.WaitGroup
			for i := range 20 {
				calls.Go(func() { w.prints(fmt.Sprintf("mkdir held && echo %d && rmdir held", i), fmt.Sprintln(i)) })
			}
			calls.Wait()
		})
		w.sub("a busy session", func(w *world) {
			r := w.start(gateway.Command{Line: "echo one; until [ -e go ]; do sleep 0.02; done; echo two; (exit 4)"}, "one\n")
			w.refused(w.run("touch queued"), receipt.Error, r.ID)
			w.write("go", "")
			if end := w.want(w.settle(r), receipt.Failed); end.Stdout != "two\n" || *end.ExitCode != 4 {
				w.Errorf("got %+v", end)
			}
			w.run("true")
			w.absent("queued")
		})
		w.sub("a nohup job can still print after the close", func(w *world) {
			if runtime.GOOS != "linux" {
				w.Skip("it takes /proc")
			}
			w.run(targettest.Need(w, "nohup") + ` sh -c 'echo $$ > began; until [ -e go ]; do sleep 0.02; done; seq 99999 && seq 99999 >&2; echo $? > status' &`)
			job := w.pid("began")
			must(w, w.Gateway.CloseSession(w.Context(), agent, w.place))
			w.write("go", "")
			if w.awaitEnd(job); w.content("status") != "0\n" {
				w.Errorf("its status is %q", w.content("status"))
			}
		})
		w.sub("closing ends its processes", func(w *world) {
			w.run("(trap '' HUP TERM; exec sleep 300) & echo $! > job; " + targettest.Need(w, "nohup") + " sh -c 'echo $$ > kept; exec sleep 300' >/dev/null 2>&1 &")
			job, kept := w.pid("job"), w.pid("kept")
			defer func() { _ = syscall.Kill(kept, syscall.SIGKILL) }()
			r := w.start(gateway.Command{Line: "echo ready; sleep 300"}, "ready")
			must(w, w.Gateway.CloseSession(w.Context(), agent, w.place))
			w.refused(w.read(r.ID), receipt.Cancelled, "closed")
			if w.awaitEnd(job); state(kept) == "" {
				w.Error("the nohup job was ended")
			}
		})
	})
}

func TestEndingARun(t *testing.T) {
	on(t, everyKind, nil, func(w *world) {
		w.sub("the tree ends and earlier jobs stay", func(w *world) {
			w.run("export KEPT=yes; sleep 300 & echo $! > old; (sleep 300 & echo $! > orphan); (until [ -e go ]; do sleep 0.02; done; sleep 300 & echo $! > young; wait) &")
			r := w.start(gateway.Command{Line: `touch go; (sleep 300 & echo $! > reparented); sh -c 'sleep 300 & echo $! > child; echo early; wait'; touch after`}, "early")
			earlier := []int{w.pid("old"), w.pid("orphan"), w.pid("young")}
			if end := w.want(w.control(r, gateway.Cancel), receipt.Cancelled); end.Signal != "SIGTERM" {
				w.Errorf("got %+v", end)
			}
			if state(w.pid("reparented")) != "" || state(w.pid("child")) != "" {
				w.Error("a process of the run is left")
			}
			for _, pid := range earlier {
				if s := state(pid); s == "" || s == "T" {
					w.Errorf("an earlier job, %d of %v, is in state %q", pid, earlier, s)
				}
			}
			w.prints(`echo "$PWD $KEPT"`, w.dir+" yes\n")
			w.absent("after")
		})
		w.sub("TERM comes before KILL", func(w *world) {
			r := w.start(gateway.Command{Line: `sh -c 'trap "echo term" TERM; echo $$ > pid; echo ready; while :; do sleep 0.1; done'; touch after`}, "ready")
			if end := w.want(w.control(r, gateway.Cancel), receipt.Cancelled); end.Signal != "SIGKILL" || !strings.Contains(end.Stdout, "term") || state(w.pid("pid")) != "" {
				w.Errorf("got %+v", end)
			}
			w.absent("after")
		})
		w.sub("a timeout in the shell itself", func(w *world) {
			r := w.do(gateway.Command{Line: "echo early; trap '' TERM; while :; do :; done", Timeout: 200 * time.Millisecond})
			if w.refused(r, receipt.TimedOut, "timeout_seconds"); !r.IsError() {
				w.Error("a timeout is an error")
			}
			w.prints("pwd", w.dir+"\n")
		})
		w.sub("endless output", func(w *world) {
			r := w.start(gateway.Command{Line: "yes"}, "left out")
			if r = w.want(w.control(r, gateway.Cancel), receipt.Cancelled); len(r.Stdout) > 17_000 {
				w.Errorf("%d bytes in a reply", len(r.Stdout))
			}
			w.prints("echo next", "next\n")
		})
		w.sub("pause and resume", func(w *world) {
			r := w.start(gateway.Command{Line: `sh -c 'echo $$ > pid; echo ready; until [ -e go ]; do sleep 0.02; done'; echo through; sleep 300`}, "ready")
			w.want(w.control(r, gateway.Pause), receipt.Paused)
			// A shell that waits for a stopped child of vfork is in state D.
			if s := state(w.pid("pid")); s != "T" && s != "D" {
				w.Errorf("paused, but in state %q", s)
			}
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

func TestUnattendedPrograms(t *testing.T) {
	targettest.Need(t, "git")
	on(t, bothKinds, nil, func(w *world) {
		git := "git -c user.name=T -c user.email=t@example.com "
		w.want(w.run("git init -q repo 2>/dev/null; cd repo; "+git+"commit -q --allow-empty -m first"), receipt.Succeeded)
		w.want(w.run(git+"commit --allow-empty"), receipt.Failed)
		w.contains(w.want(w.do(gateway.Command{Line: "git log --format='%n%n%n%n%n%n%n%n%n%n%s%w(1)%H %H %H %H %H %H %H %H'", TTY: true}), receipt.Succeeded).Stdout, "first")
	})
}

func TestIdleSessionsExpire(t *testing.T) {
	on(t, bothKinds, func(o *gateway.Options) { o.SessionIdle = 100 * time.Millisecond }, func(w *world) {
		expire := func() {
			targettest.Await(w, "the session to expire", func() bool { return len(w.Gateway.Sessions(agent)) == 0 })
		}
		w.prints("export A=1; echo $$ > shell; sleep 0.8; echo $A", "1\n")
		w.awaitEnd(w.pid("shell"))
		w.contains(w.prints(`echo "[$A]"`, "[]\n").Notice, "expired")
		expire()
		w.refused(w.run("touch made"), receipt.Error, "expired")
		w.absent("made")
	})
}

func TestBadInputRunsNothing(t *testing.T) {
	on(t, []string{"local"}, func(o *gateway.Options) { o.Limits.Sessions = 2 }, func(w *world) {
		const touch = "touch made"
		for word, c := range map[string]gateway.Command{
			"empty":           {Line: " \n"},
			"NUL":             {Line: touch + "\x00"},
			"stdin has":       {Line: touch, Stdin: strings.Repeat("x", 8<<20+1)},
			"timeout_seconds": {Line: touch, Timeout: 25 * time.Hour},
			"quote":           {Line: touch + "; echo 'open"},
			"group":           {Line: touch, Hosts: []string{"local", "@nowhere"}},
		} {
			r := w.do(c)
			if w.refused(r, receipt.Error, word); w.receipt(r.ID).Status != receipt.Error {
				w.Errorf("%s has no receipt of its own", word)
			}
		}
		w.refused(w.run(touch+" #"+strings.Repeat("x", 256<<10)), receipt.Denied, "limit")
		for _, place := range []gateway.Place{{User: "someone-else"}, {Host: "-oProxyCommand=x"}, {Host: "@web"}, {Session: "a\nb"}} {
			w.want(w.Gateway.Run(w.Context(), agent, gateway.Command{Place: place, Line: touch}, patient), receipt.Error)
		}
		w.place.Session = "second"
		w.prints("true", "")
		w.place.Session = "third"
		w.refused(w.run(touch), receipt.Error, "close_session")
		w.absent("made")

		w.refused(w.read("nonsense"), receipt.Error, "not found")
		w.refused(w.Gateway.Control(w.Context(), agent, "nonsense", "stop"), receipt.Error, "cancel")
	})
}

func TestCallersAreKeptApart(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		ctx, other := w.Context(), gateway.Caller{Name: "other"}
		r := w.start(gateway.Command{Line: "export A=1; echo one; until [ -e go ]; do sleep 0.02; done; echo two"}, "one")
		for _, result := range []gateway.Result{
			w.Gateway.Read(ctx, other, gateway.Read{ID: r.ID}, hasty), w.Gateway.Execute(ctx, other, r.ID, hasty), w.Gateway.Control(ctx, other, r.ID, gateway.Cancel),
		} {
			w.refused(result, receipt.Error, "not found")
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
		w.want(w.Gateway.Run(ctx, narrow, gateway.Command{Line: "touch made"}, patient), receipt.Denied)
		narrow.Hosts = []string{"@web"}
		w.refused(w.Gateway.Run(ctx, narrow, gateway.Command{Line: "true"}, patient), receipt.Denied, "may not reach")
	})
}

func TestShutdownCancelsAndRecords(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		w.run("sleep 300 & echo $! > job")
		waiting := w.want(w.run("sudo true"), receipt.AwaitingApproval)
		running := w.start(gateway.Command{Line: "sh -c 'echo $$ > pid; echo ready; exec sleep 300'"}, "ready")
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

func TestNohupHoldsForAProgramThatUndoesIt(t *testing.T) {
	targettest.Need(t, "python3")
	if runtime.GOOS != "linux" {
		t.Skip("the mark is read from /proc")
	}
	on(t, bothKinds, nil, func(w *world) {
		w.run(`nohup python3 -c 'import os, signal, time; signal.signal(1, signal.SIG_DFL); print(os.getpid(), flush=True); time.sleep(300)' > pid 2>&1 &`)
		pid := w.pid("pid")
		defer func() { _ = syscall.Kill(pid, syscall.SIGKILL) }()
		if must(w, w.Gateway.Close()); state(pid) == "" {
			w.Error("it was ended")
		}
	})
}

func TestAReaderThatStalls(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		reader, writer := io.Pipe()
		r := w.send(gateway.Command{Line: "echo $PPID > leader; exec yes", Stdout: writer}, hasty)
		_, err := reader.Read(make([]byte, 1))
		must(w, err)
		ended := make(chan gateway.Result)
		go func() { ended <- w.control(r, gateway.Cancel) }()
		w.awaitEnd(w.pid("leader")) // the session is given up
		reader.Close()
		w.want(<-ended, receipt.Cancelled)
	})
}
