package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/targets/targettest"
)

func TestChangesUnderCutsAndKills(t *testing.T) {
	t.Parallel()
	changesUnderCutsAndKills(t, 40)
}

func BenchmarkChangesUnderCutsAndKills(b *testing.B) {
	for b.Loop() {
		changesUnderCutsAndKills(b, 1000)
	}
}

// changesUnderCutsAndKills sends changes four at a time, to a host and to this
// machine. At a random moment of each round it cuts the link, kills termgate, or both.
func changesUnderCutsAndKills(t testing.TB, changes int) {
	const sessions = 4
	user, marks := targettest.NewUser(t), t.TempDir()
	relay := user.Relay(t, "box", user.OpenSSH(t, "direct", "SetEnv TMPDIR="+t.TempDir(), "MaxSessions 30"))
	a := accountAt(t, user.Home)
	random := rand.New(rand.NewPCG(2, 7))
	c := a.stdio()
	replies := bufio.NewScanner(c.out)
	replies.Buffer(nil, 1<<20)
	replies.Scan()
	call := func(tool string, arguments map[string]any) {
		must(t, c.send("tools/call", map[string]any{"name": tool, "arguments": arguments}))
	}

	for round := range changes / sessions {
		for i := range sessions {
			n := round*sessions + i
			command := fmt.Sprintf("echo >> %s/%d; seq %d; sleep 0.%02d; seq %[3]d; (exit %[5]d)", marks, n, linesOf(n), random.IntN(20), n%3)
			call("execute_command", map[string]any{"command": command, "host": []string{"box", "local"}[i/3], "session": fmt.Sprint(n)})
		}
		for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			if _, err := os.Stat(fmt.Sprint(marks, "/", round*sessions)); err == nil {
				break // the others are about to start, or have
			}
		}
		time.Sleep(time.Duration(random.IntN(100)*random.IntN(2)) * time.Millisecond)
		fault := random.IntN(3)
		if fault > 0 {
			relay.Cut()
		}
		if fault == 2 {
			for range sessions {
				replies.Scan()
			}
		} else {
			must(t, c.cmd.Process.Kill())
			_ = c.cmd.Wait() // it reports the kill
			c = a.stdio()
			replies = bufio.NewScanner(c.out)
			replies.Buffer(nil, 1<<20)
			replies.Scan()
		}
		targettest.Await(t, "the runs to end", func() bool {
			call("list_targets", nil)
			replies.Scan()
			return !strings.Contains(replies.Text(), `"run":`)
		})
		for i := range sessions {
			call("close_session", map[string]any{"host": []string{"box", "local"}[i/3], "session": fmt.Sprint(round*sessions + i)})
			replies.Scan()
		}
	}
	must(t, c.in.Close())
	must(t, c.cmd.Wait())

	ran := 0
	for _, r := range a.receipts() {
		var n int
		_, err := fmt.Sscanf(strings.TrimPrefix(r.Command, "echo >> "+marks+"/"), "%d", &n)
		must(t, err)
		times, _ := os.ReadFile(filepath.Join(marks, fmt.Sprint(n)))
		if r.ReasonCode == string(reason.Unreachable) && len(times) == 0 {
			continue
		}
		var want strings.Builder
		for i := range 2 * linesOf(n) {
			fmt.Fprintln(&want, i%linesOf(n)+1)
		}
		if ran++; len(times) != 1 || r.ExitCode == nil || *r.ExitCode != n%3 || r.StdoutSHA256 != receipt.Hash([]byte(want.String())) {
			t.Errorf("change %d ran %d times, and is %s with %d of %d bytes: %s", n, len(times), r.Status, r.StdoutBytes, want.Len(), r.Reason)
		}
	}
	files, err := os.ReadDir(marks)
	must(t, err)
	if t.Logf("%d of %d changes ran", ran, changes); len(files) != ran || ran < changes/2 {
		t.Errorf("%d changes ran, and %d have a receipt that says so", len(files), ran)
	}
}

func linesOf(change int) int { return 1 + change*7919%30_000 }
