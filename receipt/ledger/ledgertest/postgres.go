// Package ledgertest starts a real PostgreSQL server for tests.
package ledgertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"termgate/targets/targettest"
)

// A Server is PostgreSQL on a scratch directory and a port of loopback.
type Server struct {
	Port          int
	programs, dir string
	account       *syscall.Credential // set for root, as whom it refuses to run
	process       *exec.Cmd
}

var shared struct {
	sync.Mutex
	*Server
}

// Postgres returns the server that a package's tests share. Its TestMain calls [Close].
func Postgres(t testing.TB) *Server {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.Server == nil {
		shared.Server = newServer(t)
	}
	return shared.Server
}

// Close removes the shared server, if there is one.
func Close() {
	if s := shared.Server; s != nil {
		s.Crash()
		os.RemoveAll(s.dir)
	}
}

func newServer(t testing.TB) *Server {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 && os.Getenv("CI") == "" {
		t.Skip("PostgreSQL is not installed")
	} else if len(found) == 0 {
		t.Fatal("PostgreSQL is not installed")
	}
	dir, err := os.MkdirTemp("", "termgate-postgres-") //nolint:usetesting // It outlasts the test.
	check(t, err)
	s := &Server{Port: targettest.FreePort(t), programs: filepath.Dir(found[len(found)-1]), dir: dir}
	if os.Getuid() == 0 {
		account, err := user.Lookup("postgres")
		check(t, err)
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		check(t, os.Chown(dir, uid, gid))
		s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	if out, err := s.command("initdb", "-U", "postgres", "-A", "trust", "-N", "--no-locale", "-E", "UTF8", dir).CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Start(t)
	return s
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.programs, program), args...)
	cmd.Dir, cmd.SysProcAttr = "/", &syscall.SysProcAttr{Credential: s.account}
	return cmd
}

// Start starts the server, and waits until it takes connections.
func (s *Server) Start(t testing.TB) {
	t.Helper()
	// A test's crash is that of the server alone, so its files need no sync first.
	s.process = s.command("postgres", "-D", s.dir, "-p", strconv.Itoa(s.Port), "-k", "", "-h", "127.0.0.1", "-c", "max_connections=200", "-c", "fsync="+fsync(t))
	check(t, s.process.Start())
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := Exec(s.url("postgres"), `SELECT 1`)
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// fsync is on for benchmarks, which must pay what a real commit costs.
func fsync(t testing.TB) string {
	_, measured := t.(*testing.B)
	return strconv.FormatBool(measured)
}

// Crash ends the server without a checkpoint.
func (s *Server) Crash() {
	_ = s.process.Process.Signal(syscall.SIGQUIT) // It may have ended.
	_ = s.process.Wait()
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/%s?sslmode=disable", s.Port, database)
}

// Empty returns the URL of a new schema, which is quicker to make than a database.
func (s *Server) Empty(t testing.TB) string {
	t.Helper()
	name := "t" + strings.ToLower(rand.Text())
	check(t, Exec(s.url("postgres"), `CREATE SCHEMA `+name))
	return s.url("postgres") + "&search_path=" + name
}

// Exec runs SQL at a ledger's URL, as someone with psql would.
func Exec(url, sql string) error {
	ctx := context.Background()
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return err
	}
	delete(config.RuntimeParams, "lease")
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
