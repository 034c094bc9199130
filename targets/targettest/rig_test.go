package targettest_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"termgate/targets"
	"termgate/targets/demohost"
	"termgate/targets/local"
	"termgate/targets/remote"
	"termgate/targets/shell"
	"termgate/targets/targettest"
)

func TestMain(m *testing.M) {
	local.Init()
	goleak.VerifyTestMain(m)
}

var (
	// Sessions run in dash on "dash", in busybox on "dropbear", and else in bash.
	everyKind  = []string{"local", "dash", "openssh", "dropbear", "demohost"}
	everyShell = []string{"local", "dash", "dropbear"}
	bothKinds  = []string{"local", "openssh"}
)

// A rig is a host, and one session on it.
type rig struct {
	*testing.T
	host    *shell.Host
	session *shell.Session
	home    string
	dir     string // where the session starts
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// scratch returns the real path of a new directory whose name a shell need not quote.
func scratch(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "termgate-test-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	return dir
}

// newRig makes a host of a kind, and opens no session yet.
func newRig(t *testing.T, kind string) *rig {
	t.Helper()
	switch kind {
	case "local":
		return localRig(t)
	case "dash":
		return localRig(t, "PATH="+targettest.PathWithoutBash(t))
	case "demohost":
		host, err := demohost.Start(scratch(t))
		must(t, err)
		t.Cleanup(func() { host.Close() })
		client := scratch(t)
		must(t, host.Enroll(client))
		return remoteRig(t, client, targets.Address{Host: "127.0.0.1", Port: host.Port, Direct: true}, host.Home)
	}
	user := targettest.NewUser(t)
	if kind == "dropbear" {
		return remoteRig(t, user.Home, targets.Address{Host: "box"}, user.Dropbear(t, "box").Home)
	}
	return remoteRig(t, user.Home, targets.Address{Host: "box"}, user.OpenSSH(t, "box").Home)
}

// localRig makes a host of this machine. The variables in env win over the usual ones.
func localRig(t *testing.T, env ...string) *rig {
	home := scratch(t)
	env = append([]string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}, env...)
	for i := range env {
		env[i] = strings.ReplaceAll(env[i], "~", home)
	}
	return rigOf(t, shell.NewHost(local.New(local.Options{Env: env, Home: home, StateDir: home + "/state"}), false), home)
}

func remoteRig(t *testing.T, clientHome string, address targets.Address, home string) *rig {
	t.Helper()
	target, err := remote.NewDialer(remote.Options{Home: clientHome}).Target(t.Context(), address)
	must(t, err)
	return rigOf(t, shell.NewHost(target, true), home)
}

func rigOf(t *testing.T, host *shell.Host, home string) *rig {
	t.Cleanup(func() { must(t, host.Close()) })
	return &rig{T: t, host: host, home: home, dir: home}
}

// on runs a test with a session on each kind of target.
func on(t *testing.T, kinds []string, test func(r *rig)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(newRig(t, kind).open(shell.Options{}))
		})
	}
}

// open returns a rig with a new session, in a new directory.
func (r *rig) open(options shell.Options) *rig {
	r.Helper()
	opened := *r
	var err error
	opened.dir, err = os.MkdirTemp(r.home, "case")
	must(r, err)
	options.Workspace = opened.dir
	if options.Confine != nil {
		options.Confine.Workspace = opened.dir
	}
	opened.session, err = r.host.Open(r.Context(), options)
	must(r, err)
	r.Cleanup(opened.session.Close)
	return &opened
}

// sub runs a subtest in a session and a directory of its own.
func (r *rig) sub(name string, test func(r *rig)) {
	r.Run(name, func(t *testing.T) {
		sub := *r
		sub.T = t
		test(sub.open(shell.Options{}))
	})
}

// An output keeps the first megabytes of a stream.
type output struct {
	mu   sync.Mutex
	text []byte
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.text) < 4<<20 {
		o.text = append(o.text, p...)
	}
	return len(p), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text)
}

// A running is a command that has been started.
type running struct {
	*shell.Run
	rig            *rig
	stdout, stderr output
}

type result struct {
	shell.Outcome
	stdout, stderr string
}

func (r *rig) begin(c shell.Command) *running {
	r.Helper()
	run := &running{rig: r}
	c.Dir, c.Stdout, c.Stderr = cmp.Or(c.Dir, r.session.State().Dir), &run.stdout, &run.stderr
	var err error
	run.Run, err = r.session.Start(r.Context(), c)
	must(r, err)
	return run
}

// start begins a command, and returns once it has printed ready.
func (r *rig) start(c shell.Command, ready string) *running {
	r.Helper()
	run := r.begin(c)
	run.await(ready)
	return run
}

func (run *running) await(text string) {
	run.rig.Helper()
	targettest.Await(run.rig, fmt.Sprintf("%q to be printed", text), func() bool {
		if run.Terminal != nil {
			run.Terminal.Flush()
		}
		return strings.Contains(run.stdout.String(), text)
	})
}

func (run *running) wait() result {
	run.rig.Helper()
	select {
	case <-run.Done():
	case <-time.After(time.Minute):
		run.rig.Fatalf("the run has not ended, and printed %.500q", run.stdout.String())
	}
	outcome := run.Finish()
	return result{outcome, run.stdout.String(), run.stderr.String()}
}

// kill ends the run, and checks which signal that took.
func (run *running) kill(want string) result {
	run.rig.Helper()
	if signal, err := run.Kill(context.Background()); err != nil || signal != want {
		run.rig.Errorf("killing took %q (%v), want %q", signal, err, want)
	}
	return run.wait()
}

func (r *rig) do(c shell.Command) result {
	r.Helper()
	return r.begin(c).wait()
}

func (r *rig) run(line string) result {
	r.Helper()
	return r.do(shell.Command{Line: line})
}

// read is a command that promises to leave the shell as it is.
func read(line string) shell.Command {
	return shell.Command{Line: line, Inert: true, Foreground: true}
}

func tty(line string) shell.Command { return shell.Command{Line: line, Terminal: true} }

// expect checks that a command succeeds with exactly this output.
func (r *rig) expect(c shell.Command, stdout string) {
	r.Helper()
	if got := r.do(c); got.Err != nil || got.Code != 0 || got.stdout != stdout || got.stderr != "" {
		r.Errorf("%.200s: want %.200q, got %.500s", c.Line, stdout, fmt.Sprintf("%+v", got))
	}
}

func (r *rig) prints(line, stdout string) {
	r.Helper()
	r.expect(shell.Command{Line: line}, stdout)
}

func (r *rig) contains(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("want %q in %.1000q", part, text)
		}
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// write makes a file, which can be run.
func (r *rig) write(name, content string) {
	r.Helper()
	must(r, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	must(r, os.WriteFile(r.path(name), []byte(content), 0o755))
}

func (r *rig) content(name string) string {
	data, _ := os.ReadFile(r.path(name))
	return string(data)
}

func (r *rig) absent(name string) {
	r.Helper()
	if _, err := os.Lstat(r.path(name)); err == nil {
		r.Errorf("%s exists", name)
	}
}

// pid waits for a process id in a file.
func (r *rig) pid(name string) int {
	r.Helper()
	var pid int
	targettest.Await(r, name+" to be written", func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(r.content(name)))
		return pid > 0
	})
	return pid
}

// state returns the first letter of a process's state, or "" if it has ended.
func state(pid int) string {
	var out []byte
	if runtime.GOOS == "linux" { // which may have no ps
		out, _ = os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		out = out[bytes.LastIndexByte(out, ')')+1:]
	} else {
		out, _ = exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	}
	if text := strings.TrimSpace(string(out)); text != "" && text[0] != 'Z' {
		return text[:1]
	}
	return ""
}

func (r *rig) awaitEnd(pid int) {
	r.Helper()
	targettest.Await(r, fmt.Sprint("process ", pid, " to end"), func() bool { return state(pid) == "" })
}

// untilGo is shell code that waits for the test to write the file "go".
const untilGo = "until [ -e go ]; do sleep 0.02; done"
