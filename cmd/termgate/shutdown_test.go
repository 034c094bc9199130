package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"termgate/receipt"
	"termgate/targets/targettest"
)

const longCommand = "echo begun; : > started; sleep 600"

func (a *account) wantCancelled() {
	a.t.Helper()
	// A receipt that the next process had to write would say lost.
	if all := a.receipts(); len(all) != 1 || all[0].Status != receipt.Cancelled || all[0].Stdout != "begun\n" {
		a.t.Errorf("want one cancelled run with its output, got %+v", all)
	}
}

func TestStdioWritesItsReceiptsBeforeItEnds(t *testing.T) {
	t.Parallel()
	signal := func(s os.Signal) func(*client) error {
		return func(c *client) error { return c.cmd.Process.Signal(s) }
	}
	for name, end := range map[string]func(*client) error{
		"SIGTERM":      signal(syscall.SIGTERM),
		"SIGINT":       signal(syscall.SIGINT),
		"end of stdin": func(c *client) error { return c.in.Close() },
		"closed stdout": func(c *client) error {
			c.out.Close()
			return c.send("ping", struct{}{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAccount(t)
			c := a.stdio()
			must(t, c.execute(longCommand, "default"))
			a.awaitFile("started")
			must(t, end(c))
			if code := exitCodeOf(t, c.cmd); code != 0 && name != "closed stdout" || code < 0 {
				t.Errorf("it ended with %v", c.cmd.ProcessState)
			}
			a.wantCancelled()
		})
	}
}

// Any stdio process may adopt a run, but it is its own project's agent that may send it again.
func TestAnotherProjectAdoptsAChangeAndKeepsItsOwnSession(t *testing.T) {
	own := newAccount(t)
	other := accountAt(t, own.home)
	endsAs := func(a *account, command string, receipts int) receipt.Receipt {
		c := a.stdio()
		must(t, c.execute(command, "default"))
		targettest.Await(t, "its receipt", func() bool { return len(a.receipts()) == receipts })
		must(t, c.in.Close())
		exitCodeOf(t, c.cmd)
		return a.receipts()[receipts-1]
	}
	crashing := own.stdio()
	must(t, crashing.execute(": > started; until [ -e go ] || [ ! -e started ]; do sleep 0.05; done", "default"))
	own.awaitFile("started")
	must(t, crashing.cmd.Process.Kill())
	exitCodeOf(t, crashing.cmd)

	if got := endsAs(other, "touch mine", 1); got.Status != receipt.Succeeded {
		t.Errorf("in the other project: %+v", got)
	}
	adopter := other.stdio()
	must(t, os.WriteFile(own.workspace+"/go", nil, 0o600))
	targettest.Await(t, "the adopted run's receipt", func() bool { return len(own.receipts()) == 2 })
	if got := endsAs(own, "touch again", 3); got.ReasonCode != "session_reset" || !strings.Contains(got.Reason, own.receipts()[1].ID) {
		t.Errorf("in its own project: %+v", got)
	}
	must(t, adopter.in.Close())
	exitCodeOf(t, adopter.cmd)
}

func TestRunWritesItsReceiptWhenInterrupted(t *testing.T) {
	a := newAccount(t)
	cmd := a.command("run", "--", longCommand)
	must(t, cmd.Start())
	a.awaitFile("started")
	must(t, cmd.Process.Signal(syscall.SIGINT))
	if code := exitCodeOf(t, cmd); code != 1 {
		t.Errorf("the exit code is %d", code)
	}
	a.wantCancelled()
}

func TestRunEndsWithItsReader(t *testing.T) {
	a := newAccount(t)
	cmd := a.command("run", "--", "yes")
	var stderr transcript
	cmd.Stderr = &stderr
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	out.Close()
	if code := exitCodeOf(t, cmd); code != 141 || stderr.String() != "" {
		t.Errorf("the exit code is %d, after %q", code, stderr.String())
	}
	if all := a.receipts(); len(all) != 1 || all[0].Status != receipt.Cancelled {
		t.Errorf("want one cancelled run, got %+v", all)
	}
}

func TestRunCanBeStoppedWhileItsReaderIsStuck(t *testing.T) {
	a := newAccount(t)
	cmd := a.command("run", "--", "head -c 100000 /dev/zero; : > started; yes")
	_, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	a.awaitFile("started")
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	if code := exitCodeOf(t, cmd); code != 1 {
		t.Errorf("it ended with %v", cmd.ProcessState)
	}
	if all := a.receipts(); len(all) != 1 || all[0].Status != receipt.Cancelled {
		t.Errorf("want one cancelled run, got %.300v", fmt.Sprint(all))
	}
}

func TestServeIsWatchedAndEndsGracefully(t *testing.T) {
	a := newAccount(t)
	var log, events transcript
	server := a.command("--sse", "-h", "127.0.0.1", "-p", "0")
	server.Stderr = &log
	must(t, server.Start())
	log.await(t, "TERMGATE_OPERATOR_TOKEN=")
	find := func(pattern string) string { return regexp.MustCompile(pattern).FindStringSubmatch(log.String())[1] }
	address, agentToken := find(`(http://\S+)/mcp`), find(`AUTH_TOKEN=(\S+)`)

	watch := a.command("watch", "--url", address)
	watch.Env = append(watch.Env, find(`(TERMGATE_OPERATOR_TOKEN=\S+)`))
	watch.Stdout = &events
	must(t, watch.Start())
	call := func(command string) {
		body := fmt.Sprintf(`{"name": "execute_command", "arguments": {"command": %q, "wait_seconds": 1}}`, command)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, address+"/mcp/call_tool", strings.NewReader(body))
		must(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + agentToken}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		response.Body.Close()
	}
	targettest.Await(t, "the watcher to connect", func() bool {
		call("true")
		return strings.Contains(events.String(), "finish succeeded")
	})
	call("echo begun; sleep 600") // a read, which ends with the server
	events.await(t, "stdout │ begun")

	for _, cmd := range []*exec.Cmd{server, watch} {
		must(t, cmd.Process.Signal(syscall.SIGTERM))
		if code := exitCodeOf(t, cmd); code != 0 {
			t.Errorf("%v ended with %d", cmd.Args, code)
		}
	}
	if all := a.receipts(); all[len(all)-1].Status != receipt.Cancelled {
		t.Errorf("the last run is %+v", all[len(all)-1])
	}
}

// Each command leaves a file of its own, as proof that it ran. A tenth of the
// kills come during the start, and the rest amid a stream of commands.
func TestNoCommandRunsUnrecordedThroughKills(t *testing.T) {
	a := newAccount(t)
	var rounds errgroup.Group
	rounds.SetLimit(4)
	for round := range 30 {
		c := a.stdio()
		rounds.Go(func() error {
			defer func() { _ = c.cmd.Wait() }() // it reports the kill
			random := rand.New(rand.NewPCG(1, uint64(round)))
			for i := range 20 {
				if err := c.execute(fmt.Sprintf(": > ran-%d-%d", round, i), fmt.Sprint("s", i%2)); err != nil {
					return err
				}
			}
			replies := bufio.NewScanner(c.out)
			for range min(round%10, 1) * (2 + random.IntN(10)) {
				replies.Scan()
			}
			time.Sleep(time.Duration(random.Int64N(int64(5 * time.Millisecond))))
			return c.cmd.Process.Kill()
		})
	}
	must(t, rounds.Wait())

	adopter := a.stdio()
	replies := bufio.NewScanner(adopter.out)
	replies.Scan()
	targettest.Await(t, "the adopted runs to end", func() bool {
		must(t, adopter.send("tools/call", map[string]any{"name": "list_targets"}))
		return replies.Scan() && !strings.Contains(replies.Text(), `"run":`)
	})
	must(t, adopter.in.Close())
	must(t, adopter.cmd.Wait())

	statuses, recorded := map[receipt.Status]int{}, map[string][]receipt.Status{}
	for _, r := range a.receipts() {
		name := strings.TrimPrefix(r.Command, ": > ")
		recorded[name] = append(recorded[name], r.Status)
		statuses[r.Status]++
	}
	ran, err := os.ReadDir(a.workspace)
	must(t, err)
	for _, file := range ran {
		if got := recorded[file.Name()]; len(got) != 1 || got[0] != receipt.Succeeded {
			t.Errorf("%s has the receipts %v", file.Name(), got)
		}
	}
	t.Logf("%d commands ran; receipts: %v", len(ran), statuses)
	if len(ran) < 30 {
		t.Error("the kills did not land amid runs, so they prove nothing")
	}
}

func TestACommandThatEndedInTimeDoesNotTimeOut(t *testing.T) {
	a := newAccount(t)
	const timeout = 3 * time.Second
	cmd := a.command("run", "--timeout", timeout.String(), "--", ": > started; until [ -e go ]; do sleep 0.05; done; : > ended")
	must(t, cmd.Start())
	a.awaitFile("started")
	must(t, cmd.Process.Signal(syscall.SIGSTOP))
	must(t, os.WriteFile(a.workspace+"/go", nil, 0o600))
	a.awaitFile("ended")
	time.Sleep(timeout)
	must(t, cmd.Process.Signal(syscall.SIGCONT))
	if code := exitCodeOf(t, cmd); code != 0 {
		t.Errorf("it ended with %d, as %+v", code, a.receipts())
	}
}
