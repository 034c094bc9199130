package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/targets/targettest"
)

// waitTimeout bounds a wait for something that should come at once.
const waitTimeout = 2 * time.Minute

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An account is a scratch home and workspace in which to start termgate.
type account struct {
	t               testing.TB
	home, workspace string
	env             []string
}

func newAccount(t *testing.T, env ...string) *account {
	t.Parallel()
	return accountAt(t, t.TempDir(), env...)
}

func accountAt(t testing.TB, home string, env ...string) *account {
	a := &account{t: t, home: home, workspace: t.TempDir()}
	a.env = append([]string{quickExit, "HOME=" + a.home, "PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(), "APPROVAL_MODE=trusted"}, env...)
	return a
}

func (a *account) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(a.t.Context(), waitTimeout)
	a.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "termgate", args...)
	cmd.Dir, cmd.Env = a.workspace, a.env
	return cmd
}

func (a *account) has(name string) bool {
	_, err := os.Stat(filepath.Join(a.workspace, name))
	return err == nil
}

func (a *account) awaitFile(name string) {
	a.t.Helper()
	targettest.Await(a.t, name, func() bool { return a.has(name) })
}

// receipts verifies the ledger and returns what it holds, oldest first.
func (a *account) receipts() []receipt.Receipt {
	a.t.Helper()
	book, err := ledger.Open(filepath.Join(a.home, ".local/state/termgate"))
	must(a.t, err)
	defer book.Close()
	_, err = book.Verify("", nil)
	must(a.t, err)
	var lines bytes.Buffer
	_, err = book.Export(&lines, 0, func(broken *ledger.BrokenError) { a.t.Error(broken) })
	must(a.t, err)
	var all []receipt.Receipt
	for line := range bytes.Lines(lines.Bytes()) {
		var r receipt.Receipt
		must(a.t, json.Unmarshal(line, &r))
		all = append(all, r)
	}
	return all
}

func exitCodeOf(t testing.TB, cmd *exec.Cmd) int {
	t.Helper()
	if err := cmd.Wait(); !errors.As(err, new(*exec.ExitError)) {
		must(t, err)
	}
	return cmd.ProcessState.ExitCode()
}

// A transcript collects what a running process prints.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func (s *transcript) await(t testing.TB, text string) {
	t.Helper()
	targettest.Await(t, text, func() bool { return strings.Contains(s.String(), text) })
}

// A client writes MCP by hand, since it must misbehave in ways that an SDK will not.
type client struct {
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     io.ReadCloser
	lastID  int
	encoder *json.Encoder
}

func (a *account) stdio() *client {
	c := &client{cmd: a.command("stdio")}
	var err error
	c.in, err = c.cmd.StdinPipe()
	must(a.t, err)
	c.out, err = c.cmd.StdoutPipe()
	must(a.t, err)
	must(a.t, c.cmd.Start())
	c.encoder = json.NewEncoder(c.in)
	must(a.t, c.send("initialize", map[string]any{
		"protocolVersion": "2025-11-25", "capabilities": struct{}{}, "clientInfo": map[string]string{"name": "test", "version": "1"},
	}))
	return c
}

func (c *client) send(method string, params any) error {
	c.lastID++
	return c.encoder.Encode(map[string]any{"jsonrpc": "2.0", "id": c.lastID, "method": method, "params": params})
}

func (c *client) execute(command, session string) error {
	return c.send("tools/call", map[string]any{"name": "execute_command", "arguments": map[string]string{"command": command, "session": session}})
}
