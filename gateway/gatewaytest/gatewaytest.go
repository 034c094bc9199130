// Package gatewaytest makes real gateways on scratch directories, for tests.
package gatewaytest

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/policy"
	"termgate/receipt/ledger"
	"termgate/targets/local"
	"termgate/targets/remote"
)

// A test binary that confines a shell is started again to do so, as termgate is.
func init() { local.Init() }

// A Fixture is a gateway and what surrounds it. It is closed when the test ends.
type Fixture struct {
	Gateway   *gateway.Gateway
	Ledger    *ledger.Ledger
	Workspace string
	Home      string
	State     string
}

// New returns a gateway in trusted mode, unless change, which may be nil, says otherwise.
func New(t testing.TB, change func(*gateway.Options)) *Fixture {
	t.Helper()
	return NewAt(t, Dir(t), change)
}

// NewAt is [New] for a given home directory, such as that of an SSH user.
func NewAt(t testing.TB, home string, change func(*gateway.Options)) *Fixture {
	t.Helper()
	f := &Fixture{Workspace: Dir(t), Home: home, State: filepath.Join(home, ".local/state/termgate")}
	var err error
	if f.Ledger, err = ledger.Open(f.State); err != nil {
		t.Fatal(err)
	}
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	options := gateway.Options{
		Ledger: f.Ledger, Log: slog.New(slog.DiscardHandler),
		Local:  local.New(local.Options{Env: env, Home: home, StateDir: f.State}),
		Dialer: remote.NewDialer(remote.Options{Home: home}),
		Mode:   policy.Trusted, Workspace: f.Workspace, Protected: []string{f.State},
		SpoolDir: filepath.Join(f.State, "spool"), SessionIdle: 20 * time.Minute, Limits: gateway.DefaultLimits(),
	}
	if change != nil {
		change(&options)
	}
	if f.Gateway, err = gateway.New(options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(f.Gateway.Close(), f.Ledger.Close()); err != nil {
			t.Error(err)
		}
	})
	return f
}

// Dir returns the real path of a new scratch directory.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return dir
}
