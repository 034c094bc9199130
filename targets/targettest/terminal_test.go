package targettest_test

import (
	"strings"
	"testing"

	"termgate/targets/shell"
	"termgate/targets/targettest"
)

func (run *running) typeIn(text string) {
	run.rig.Helper()
	must(run.rig, run.Terminal.Type(run.rig.Context(), text))
}

func (run *running) exits(code int) result {
	run.rig.Helper()
	got := run.wait()
	if got.Err != nil || got.Code != code {
		run.rig.Errorf("want status %d, got %+v", code, got)
	}
	return got
}

func TestTerminals(t *testing.T) {
	on(t, everyKind, func(r *rig) {
		r.sub("a prompt and Ctrl-C", func(r *rig) {
			r.run("export WHO=me")
			run := r.start(tty(`test -t 0 && printf '\033[1mName?\033[0m '; read n; sh -c "echo hi $n, $WHO in $PWD; exec sleep 300"; touch after`), "Name?")
			run.typeIn("you\n")
			run.await("Name? you\nhi you, me in " + r.dir + "\n")
			run.typeIn("\x03")
			run.exits(128 + 2)
			r.absent("after")
		})
		r.sub("a progress bar is its last state", func(r *rig) {
			if got := r.begin(tty(`printf '10%%\r50%%\r100%%\n'; echo err >&2; exit 3`)).exits(3); got.stdout != "100%\nerr\n" {
				r.Errorf("got %+v", got)
			}
		})
		r.sub("the terminal stays open until the status has been read", func(r *rig) {
			run := r.start(tty("echo $$ > pid; echo ready; read first; exit 3"), "ready")
			run.typeIn("a line\nand one that is left unread\n")
			<-run.Done()
			targettest.Await(r, "the shell to wait", func() bool { return state(r.pid("pid")) == "S" })
			run.exits(3)
			r.awaitEnd(r.pid("pid"))
		})
		r.sub("echo", func(r *rig) {
			run := r.begin(tty("echo 1:; read x; stty -echo; echo 2:; read x; stty -icanon; echo 3:; read x"))
			for i, want := range []shell.Echo{shell.EchoOn, shell.EchoOff, shell.EchoByProgram} {
				run.await(string(rune('1'+i)) + ":")
				if got := run.Terminal.Echo(r.Context()); got != want {
					r.Errorf("want %v, got %v", want, got)
				}
				run.typeIn("\n")
			}
			run.exits(0)
		})
		r.sub("pause and kill", func(r *rig) {
			run := r.start(tty("sh -c 'echo $$ > pid; echo ready; exec sleep 300'; touch after"), "ready")
			must(r, run.Pause(r.Context()))
			if state(r.pid("pid")) != "T" {
				r.Error("it is not stopped")
			}
			run.kill("TERM")
			if state(r.pid("pid")) != "" {
				r.Error("it still runs")
			}
			r.absent("after")
		})
		r.sub("a trace shows none of our code", func(r *rig) {
			if got := r.do(tty("set -x; true")); strings.Contains(got.stdout, "__tg") {
				r.Errorf("got %q", got.stdout)
			}
		})
	})
}

func TestRealPrograms(t *testing.T) {
	on(t, bothKinds, func(r *rig) {
		r.sub("a REPL", func(r *rig) {
			run := r.start(tty(targettest.Need(r, "python3")+" -q"), ">>> ")
			run.typeIn("print(6 * 7)\n")
			run.await("42\n>>> ")
			run.typeIn("\x04")
			run.exits(0)
		})
		r.sub("vi", func(r *rig) {
			r.write("note", "first line\n")
			run := r.start(tty(targettest.Need(r, "busybox")+" vi note"), "first line")
			run.typeIn("osecond line")
			run.await("first line\nsecond line\n~")
			run.typeIn("\x1b")
			run.await("- note [Modified]")
			run.typeIn(":wq\n")
			run.exits(0)
			if got := r.content("note"); got != "first line\nsecond line\n" {
				r.Errorf("the file holds %q", got)
			}
		})
		r.sub("top", func(r *rig) {
			run := r.start(tty(targettest.Need(r, "top")), "PID")
			run.typeIn("q")
			if got := run.exits(0); strings.Contains(got.stdout, "\x1b") {
				r.Errorf("escape codes in %q", got.stdout)
			}
		})
	})
}

func TestANohupJobOutlivesItsTerminal(t *testing.T) {
	targettest.Need(t, "nohup")
	on(t, bothKinds, func(r *rig) {
		// The job is past its nohup when the line ends, so only the reaper could end it.
		r.begin(tty("nohup sh -c 'touch began; " + untilGo + "; echo $$ > alive' >/dev/null 2>&1 & until [ -e began ]; do sleep 0.02; done; (exit 3)")).exits(3)
		r.write("go", "")
		r.pid("alive")
	})
}
