package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"termgate/receipt/ledger/ledgertest"
	"termgate/targets/demohost"
	"termgate/targets/local"
	"termgate/targets/targettest"
)

// TestMain puts this binary on PATH as termgate, so the tests drive the real main.
func TestMain(m *testing.M) {
	local.Init()
	testscript.Main(withPostgres{m}, map[string]func(){"termgate": main})
}

// withPostgres ends the tests' database after them, since testscript.Main does not return.
type withPostgres struct{ *testing.M }

func (m withPostgres) Run() int {
	defer ledgertest.Close()
	return m.M.Run()
}

// quickExit spares every process the race detector's second of sleep at exit.
const quickExit = "GORACE=atexit_sleep_ms=0"

func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, quickExit, "HOME="+env.WorkDir+"/home", "CONFIG="+env.WorkDir+"/home/.config/termgate")
			env.Cd = filepath.Join(env.WorkDir, "project")
			return errors.Join(os.MkdirAll(env.Cd, 0o700), os.MkdirAll(env.Getenv("CONFIG"), 0o700))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "capture": capture, "await": await, "demohost": startHost, "freeport": freePort(t),
		},
	})
}

// exits CODE ARGS... runs termgate and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec("termgate", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d, not %s", code, args[0])
	}
}

// capture VARIABLE REGEXP sets a variable to the first group of a match in stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("stdout has no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// await REGEXP ARGS... runs termgate until its stdout has a match.
func await(ts *testscript.TestScript, _ bool, args []string) {
	want := regexp.MustCompile(args[0])
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if ts.Exec("termgate", args[1:]...) == nil && want.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("no match for %s came", want)
}

// freeport VARIABLE sets a variable to a port of loopback that nothing listens on.
func freePort(t *testing.T) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv(args[0], strconv.Itoa(targettest.FreePort(t)))
	}
}

// demohost NAME starts a known host, whose home is $WORK/NAME/home, and lists it
// in the group web.
func startHost(ts *testscript.TestScript, _ bool, args []string) {
	host, err := demohost.Start(filepath.Join(ts.Getenv("WORK"), args[0]))
	ts.Check(err)
	ts.Defer(func() { host.Close() })
	ts.Check(host.Enroll(ts.Getenv("HOME")))
	path := filepath.Join(ts.Getenv("CONFIG"), "config.yaml")
	listed, _ := os.ReadFile(path) // there is none before the first host
	entry := fmt.Sprintf("- {name: %s, address: 127.0.0.1, port: %d, user: deploy, groups: [web]}\n", args[0], host.Port)
	ts.Check(os.WriteFile(path, []byte(cmp.Or(string(listed), "hosts:\n")+entry), 0o600))
}
