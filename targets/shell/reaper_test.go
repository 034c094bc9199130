package shell

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"termgate/targets/local"
	"termgate/targets/targettest"
)

// runLine runs a line to its end.
func runLine(t *testing.T, s *Session, line string) {
	t.Helper()
	run, err := s.Start(t.Context(), Command{Line: line, Dir: s.State().Dir, Stdout: io.Discard, Stderr: io.Discard})
	must(t, err)
	<-run.Done()
	must(t, run.Finish().Err)
}

func pidIn(t *testing.T, file string) (pid int) {
	t.Helper()
	targettest.Await(t, file+" to be written", func() bool {
		text, _ := os.ReadFile(file)
		pid = number(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

func isAlive(t *testing.T, h *Host, pid int) bool {
	t.Helper()
	table, err := h.processes(t.Context())
	must(t, err)
	return slices.Contains(pids(table), pid)
}

// An account that is at its process limit cannot fork. The kernel adds the page
// faults of each child to its parent's count, so that count shows any fork.
func TestEndingProcessesTakesNoFork(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it takes /proc")
	}
	t.Parallel()
	s, dir := openSession(t)
	childFaults := func() string {
		pid, err := s.host.reaper.ask(t.Context(), "printf $$")
		must(t, err)
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%s/stat", pid))
		must(t, err)
		return strings.Fields(string(stat))[10]
	}
	before := childFaults()

	runLine(t, s, `sh -c 'trap "" HUP TERM; echo $$ > job; exec sleep 300' &`)
	run, err := s.Start(t.Context(), Command{Line: "sh -c 'echo $$ > child; exec sleep 300'", Dir: dir, Stdout: io.Discard, Stderr: io.Discard})
	must(t, err)
	job, child := pidIn(t, dir+"/job"), pidIn(t, dir+"/child")
	_, err = run.Kill(t.Context())
	must(t, err)
	run.Finish()
	_, err = s.host.reaper.ask(t.Context(), "end_watched") // as when termgate dies
	must(t, err)

	targettest.Await(t, "both to end", func() bool { return !isAlive(t, s.host, job) && !isAlive(t, s.host, child) })
	if after := childFaults(); after != before {
		t.Errorf("the reaper's children made %s page faults, and then %s", before, after)
	}
}

func TestClosingWithoutProc(t *testing.T) {
	t.Parallel()
	targettest.Need(t, "ps")
	for name, c := range map[string]struct {
		setup       string
		endsHandler bool
	}{
		"a ps that shows ignored signals": {":", true},
		"the ps of macOS":                 {`ps() { case $* in *sigignore*) set -- -A -o pid= -o pgid= -o state= ;; esac; command ps "$@"; }`, false},
	} {
		t.Run(name, func(t *testing.T) {
			if c.endsHandler && runtime.GOOS == "darwin" {
				t.Skip("this ps does not")
			}
			t.Parallel()
			s, dir := openSession(t)
			_, err := s.host.reaper.ask(t.Context(), "proc=/nonexistent; "+c.setup)
			must(t, err)
			runLine(t, s, `sh -c 'echo $$ > plain; exec sleep 300' &
				sh -c 'trap "" HUP TERM; echo $$ > stubborn; exec sleep 300' &
				command nohup sh -c 'echo $$ > kept; exec sleep 300' &`)
			plain, stubborn, kept := pidIn(t, dir+"/plain"), pidIn(t, dir+"/stubborn"), pidIn(t, dir+"/kept")
			defer func() { _ = syscall.Kill(kept, syscall.SIGKILL) }()
			s.Close()
			targettest.Await(t, "the plain job to end", func() bool { return !isAlive(t, s.host, plain) })
			if c.endsHandler {
				targettest.Await(t, "the stubborn job to end", func() bool { return !isAlive(t, s.host, stubborn) })
			} else {
				must(t, syscall.Kill(stubborn, syscall.SIGKILL))
			}
			if !isAlive(t, s.host, kept) {
				t.Error("the nohup job was ended")
			}
		})
	}
}

// hostWithProfile returns a host whose logins read a profile that starts a process
// that never ends, and the file that gets its id.
func hostWithProfile(t *testing.T) (*Host, string) {
	home := t.TempDir()
	must(t, os.WriteFile(home+"/.profile", []byte("export HALF=1\nsh -c 'echo $$ > ~/pid; exec sleep 300'\n"), 0o644))
	host := NewHost(local.New(local.Options{Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "SHELL=/bin/sh"}}), true)
	t.Cleanup(func() { host.Close() })
	return host, home + "/pid"
}

func TestAProfileThatBlocksIsSkipped(t *testing.T) {
	t.Parallel()
	host, file := hostWithProfile(t)
	host.profileTimeout = 3 * time.Second
	s, err := host.Open(t.Context(), Options{})
	must(t, err)
	defer s.Close()
	if vars := s.State().Vars; len(s.Notices) != 1 || !strings.Contains(s.Notices[0], "within 3s") || vars["HALF"] != "" || vars["PAGER"] != "cat" {
		t.Errorf("got %q and %q", s.Notices, vars)
	}
	targettest.Await(t, "the profile to end", func() bool { return !isAlive(t, host, pidIn(t, file)) })
}

func TestOpenEndsWithItsContext(t *testing.T) {
	t.Parallel()
	host, file := hostWithProfile(t)
	host.profileTimeout = time.Hour
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opened := make(chan error)
	go func() {
		_, err := host.Open(ctx, Options{})
		opened <- err
	}()
	pid := pidIn(t, file)
	cancel()
	if err := <-opened; err == nil {
		t.Error("it opened")
	}
	targettest.Await(t, "the profile to end", func() bool { return !isAlive(t, host, pid) })
}
