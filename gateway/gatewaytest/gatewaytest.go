// Package gatewaytest makes real gateways on scratch directories, for tests.
package gatewaytest

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/inventory"
	"termgate/policy"
	"termgate/receipt/ledger"
	"termgate/targets"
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

	options gateway.Options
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
	dialer := remote.NewDialer(remote.Options{Home: home, Password: func(ctx context.Context, host targets.Address, user string) (string, error) {
		return f.Gateway.Passwords().Login(ctx, host, user)
	}})
	f.options = gateway.Options{
		Inventory: inventory.Inventory{
			Mode: policy.Trusted, Workspace: f.Workspace, Protected: []string{f.State}, Aliases: dialer.Aliases, Limits: inventory.DefaultLimits(),
		},
		Role: gateway.Server, Ledger: f.Ledger, Log: slog.New(slog.DiscardHandler), Dialer: dialer, SpoolDir: filepath.Join(f.State, "spool"),
		Local: f.localTarget(),
	}
	if change != nil {
		change(&f.options)
	}
	f.Gateway = gateway.New(f.options)
	t.Cleanup(func() {
		f.endRuns()
		if err := errors.Join(f.Gateway.Close(), f.Ledger.Close()); err != nil {
			t.Error(err)
		}
	})
	return f
}

// endRuns cancels what still runs, since a change would outlive the gateway and the test.
func (f *Fixture) endRuns() {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	everyone := gateway.Caller{Name: "fixture", Operator: true}
	for _, session := range f.Gateway.Sessions(everyone) {
		if session.Run != nil {
			f.Gateway.Control(ctx, everyone, session.Run.ID, gateway.Cancel)
		}
	}
}

func (f *Fixture) localTarget() *local.Target {
	env := []string{"HOME=" + f.Home, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	return local.New(local.Options{Env: env, Home: f.Home, StateDir: f.State})
}

// Restart closes the gateway and its ledger, and opens new ones in their place.
// It returns the errors of closing.
func (f *Fixture) Restart(t testing.TB) error {
	t.Helper()
	closeErr := errors.Join(f.Gateway.Close(), f.Ledger.Close())
	book, err := ledger.Open(f.State)
	if err != nil {
		t.Fatal(err)
	}
	f.options.Ledger, f.options.Local = book, f.localTarget()
	f.Ledger, f.Gateway = book, gateway.New(f.options)
	return closeErr
}

// Beside returns a second gateway on the same ledger, whose options change may alter.
func (f *Fixture) Beside(t testing.TB, change func(*gateway.Options)) *Fixture {
	t.Helper()
	return NewAt(t, f.Home, func(o *gateway.Options) {
		o.Inventory, o.Role = f.options.Inventory, f.options.Role
		if change != nil {
			change(o)
		}
	})
}

// Reload puts a changed copy of the inventory in force. It outlasts a restart.
func (f *Fixture) Reload(change func(*inventory.Inventory)) {
	f.options.Hosts, f.options.Members = slices.Clone(f.options.Hosts), slices.Clone(f.options.Members)
	change(&f.options.Inventory)
	f.Gateway.Reload(f.options.Inventory, nil)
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
