package targettest_test

import (
	"errors"
	"runtime"
	"syscall"
	"testing"

	"termgate/targets/shell"
	"termgate/targets/targettest"
)

func TestEndingARun(t *testing.T) {
	on(t, everyKind, func(r *rig) {
		r.sub("the tree ends and earlier jobs stay", func(r *rig) {
			r.run("export KEPT=yes; sleep 300 & echo $! > old; (sleep 300 & echo $! > orphan); (" + untilGo + "; sleep 300 & echo $! > young; wait) &")
			run := r.start(shell.Command{Line: `touch go; (sleep 300 & echo $! > reparented); sh -c 'sleep 300 & echo $! > child; echo early; wait'; touch after`}, "early")
			earlier := []int{r.pid("old"), r.pid("orphan"), r.pid("young")}
			run.kill("TERM")
			if state(r.pid("reparented")) != "" || state(r.pid("child")) != "" {
				r.Error("a process of the run is left")
			}
			for _, pid := range earlier {
				if s := state(pid); s == "" || s == "T" {
					r.Errorf("an earlier job, %d of %v, is in state %q", pid, earlier, s)
				}
			}
			r.prints(`echo "$PWD $KEPT"`, r.dir+" yes\n")
			r.absent("after")
		})
		// A session that has only read marks no starts, until one of its reads detaches.
		r.sub("among reads", func(r *rig) {
			r.start(read(`sh -c 'echo $$ > child; echo ready; sleep 300' | cat`), "ready").kill("TERM")
			r.awaitEnd(r.pid("child"))

			r = r.open(shell.Options{})
			r.expect(read("echo a"), "a\n")
			r.do(shell.Command{Line: "sleep 300 & echo $! > job", Inert: true})
			r.start(read("sh -c 'echo ready; sleep 300'"), "ready").kill("TERM")
			if state(r.pid("job")) == "" {
				r.Error("the job of an earlier read was ended")
			}
		})
		r.sub("TERM comes before KILL", func(r *rig) {
			run := r.start(shell.Command{Line: `sh -c 'trap "echo term" TERM; echo $$ > pid; echo ready; while :; do sleep 0.1; done'; touch after`}, "ready")
			r.contains(run.kill("KILL").stdout, "term")
			if state(r.pid("pid")) != "" {
				r.Error("it still runs")
			}
			r.absent("after")
		})
		r.sub("a loop in the shell itself", func(r *rig) {
			r.start(shell.Command{Line: "echo early; trap '' TERM; while :; do :; done"}, "early").kill("TERM")
			r.prints("pwd", r.dir+"\n")
		})
		r.sub("endless output", func(r *rig) {
			r.start(read("yes"), "y\ny\n").kill("TERM")
			r.prints("echo next", "next\n")
		})
		r.sub("pause and resume", func(r *rig) {
			run := r.start(shell.Command{Line: "sh -c 'echo $$ > pid; echo ready; " + untilGo + "'; echo through; sleep 300"}, "ready")
			must(r, run.Pause(r.Context()))
			// A shell that waits for a stopped child of vfork is in state D.
			if s := state(r.pid("pid")); s != "T" && s != "D" {
				r.Errorf("paused, but in state %q", s)
			}
			r.write("go", "")
			must(r, run.Resume(r.Context()))
			run.await("through")
			must(r, run.Pause(r.Context()))
			run.kill("TERM")
			r.prints("echo next", "next\n")
		})
	})
}

func TestClosing(t *testing.T) {
	// Closing the host leaves the work to the reaper, as termgate's death does.
	for name, end := range map[string]func(r *rig){
		"session": func(r *rig) { r.session.Close() },
		"host":    func(r *rig) { must(r, r.host.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			on(t, everyKind, func(r *rig) {
				nohup := targettest.Need(r, "nohup")
				r.run(`sh -c 'trap "" HUP TERM; echo $$ > job; exec sleep 300' & ` + nohup + " sh -c 'echo $$ > kept; exec sleep 300' >/dev/null 2>&1 &")
				job, kept := r.pid("job"), r.pid("kept")
				defer func() { _ = syscall.Kill(kept, syscall.SIGKILL) }()
				end(r)
				r.awaitEnd(job)
				if state(kept) == "" {
					r.Error("the nohup job was ended")
				}
			})
		})
	}
}

func TestAClosedSessionStartsNothing(t *testing.T) {
	on(t, bothKinds, func(r *rig) {
		r.session.Close()
		if _, err := r.session.Start(r.Context(), read("true")); !errors.Is(err, shell.ErrLost) || !r.session.Lost() {
			r.Errorf("got %v", err)
		}
	})
}

func needProc(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it takes /proc")
	}
}

func TestANohupJobCanPrintAfterTheClose(t *testing.T) {
	needProc(t)
	on(t, everyKind, func(r *rig) {
		r.run(targettest.Need(r, "nohup") + " sh -c 'echo $$ > began; " + untilGo + "; seq 99999 && seq 99999 >&2; echo $? > status' &")
		job := r.pid("began")
		r.session.Close()
		r.write("go", "")
		r.awaitEnd(job)
		if got := r.content("status"); got != "0\n" {
			r.Errorf("its status is %q", got)
		}
	})
}

func TestNohupHoldsForAProgramThatUndoesIt(t *testing.T) {
	needProc(t)
	python := targettest.Need(t, "python3")
	on(t, everyShell, func(r *rig) {
		r.run("PATH=$PATH:/usr/bin")
		r.run("nohup " + python + ` -c 'import os, signal, time; signal.signal(1, signal.SIG_DFL); print(os.getpid(), flush=True); time.sleep(300)' > pid 2>&1 &`)
		pid := r.pid("pid")
		defer func() { _ = syscall.Kill(pid, syscall.SIGKILL) }()
		r.session.Close()
		if state(pid) == "" {
			r.Error("it was ended")
		}
	})
}
