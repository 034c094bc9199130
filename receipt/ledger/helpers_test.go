package ledger

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"termgate/receipt"
	"termgate/receipt/ledger/ledgertest"
)

// TestMain lets the test binary stand in for another termgate process.
func TestMain(m *testing.M) {
	if role := os.Getenv("LEDGER_TEST_ROLE"); role != "" {
		roles[role](os.Getenv("LEDGER_TEST_DIR"))
		return
	}
	defer ledgertest.Close()
	m.Run()
}

// onEachStore runs a test of the conformance suite. A state directory that has a
// file named url stands for the PostgreSQL ledger there.
func onEachStore(t *testing.T, test func(t *testing.T, dir string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "odd ?#% name")) })
	t.Run("postgres", func(t *testing.T) { test(t, machineOf(t, ledgertest.Postgres(t).Empty(t), "")) })
}

// machineOf returns a new state directory for a URL, with the keys of another if that is given.
func machineOf(t testing.TB, url, other string) string {
	dir := t.TempDir()
	check(os.WriteFile(filepath.Join(dir, "url"), []byte(url), 0o600))
	if other != "" {
		check(must(receipt.LoadKeys(other)).Save(dir))
	}
	return dir
}

func urlOf(dir string) string {
	url, _ := os.ReadFile(filepath.Join(dir, "url"))
	return string(url)
}

func openAt(dir string, asOwner bool) (*Ledger, error) {
	if url := urlOf(dir); url != "" {
		return connect(url, dir, asOwner)
	}
	if asOwner {
		return Open(dir)
	}
	return OpenAsGuest(dir)
}

// child is the test binary in one of the roles.
type child struct {
	*exec.Cmd
	in  io.WriteCloser
	out *bufio.Scanner
}

func spawn(t *testing.T, role, dir string) child {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "LEDGER_TEST_ROLE="+role, "LEDGER_TEST_DIR="+dir, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	c := child{cmd, must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))}
	check(cmd.Start())
	t.Cleanup(c.kill)
	return c
}

func (c child) kill() {
	_ = c.Process.Kill() // It may have ended.
	_ = c.Wait()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %v with %q", err, kind, text)
	}
}

func openIn(t testing.TB, dir string) *Ledger {
	t.Helper()
	l, err := openAt(dir, true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(l.Close()) })
	return l
}

func draft(command string) *receipt.Receipt {
	return &receipt.Receipt{
		ID: receipt.NewID(), Action: "command", Caller: "local", Host: "local", User: "deploy", Session: "default", Cwd: "/srv/shop",
		Command: command, CommandSHA256: receipt.Hash([]byte(command)), Mode: "inspect", Risk: "low", Effects: []string{"read"},
		Decision: "allow", Confinement: "none", Status: receipt.Running, StartedAt: time.Now(),
	}
}

var okHash, emptyHash = receipt.Hash([]byte("ok\n")), receipt.Hash(nil)

func ended(r *receipt.Receipt) *receipt.Receipt {
	r.Status, r.ExitCode, r.Stdout, r.StdoutBytes, r.StdoutSHA256, r.StderrSHA256 = receipt.Succeeded, new(0), "ok\n", 3, okHash, emptyHash
	return r
}

func run(l *Ledger, command string, sync bool) *receipt.Receipt {
	r := draft(command)
	check(l.Begin(Start{Draft: r}, sync))
	check(l.Finish(ended(r)))
	return r
}

// fill appends n receipts. vary may change each first.
func fill(l *Ledger, n int, vary func(i int, r *receipt.Receipt)) {
	const batch = 50 // PostgreSQL ends a transaction that spends seconds on signing
	for first := 0; first < n; first += batch {
		check(l.write(false, func(t *tx) error {
			for i := first; i < min(n, first+batch); i++ {
				r := ended(draft(fmt.Sprint("echo ", i)))
				if vary != nil {
					vary(i, r)
				}
				must(l.append(t, *r))
			}
			return nil
		}))
	}
}

func request(id string) Request {
	return Request{ID: id, Command: "make", Digest: "digest", ExpiresAt: time.Now().Add(time.Hour)}
}

// tamper runs SQL on a ledger as someone with sqlite3 or psql would.
func tamper(dir, query string, args ...any) {
	if url := urlOf(dir); url != "" {
		check(ledgertest.Exec(url, query))
		return
	}
	db := must(openDB(filepath.Join(dir, File), ""))
	defer db.Close()
	must(db.Exec(query, args...))
}

func copyOf(t *testing.T, dir string) string {
	t.Helper()
	to := t.TempDir()
	check(os.CopyFS(to, os.DirFS(dir)))
	return to
}
