// Package gateway is the one path that every action takes: plan, policy,
// approval, bounded run, signed receipt. It knows nothing of MCP or HTTP.
//
// A request becomes a batch, which has one run for each host. One goroutine owns
// each run, and [run.perform] is its whole path. A call only waits for runs and
// reads their snapshots, so a run does not depend on the call that made it.
package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"termgate/gateway/approvals"
	"termgate/gateway/inventory"
	"termgate/gateway/notify"
	"termgate/gateway/output"
	"termgate/gateway/passwords"
	"termgate/gateway/reason"
	"termgate/gateway/sessions"
	"termgate/receipt/ledger"
	"termgate/targets"
)

// A Caller is who is asking.
type Caller = inventory.Caller

// ErrCancelled, as the cause of a call's context, cancels the call's run. Any
// other end of the context only ends the waiting.
var ErrCancelled = reason.Cancelled.Errorf("the client cancelled the call")

var errShutdown = reason.Shutdown.Errorf("termgate is shutting down")

// A Role says whom a process serves, and so what the next one takes over.
type Role int

// The roles.
const (
	OneCommand Role = iota // a person's command line
	OneClient              // a stdio client, which ends with the process unless that crashes
	Server                 // clients that outlive the process
)

// Options configure a [Gateway]. All are required unless they say otherwise.
type Options struct {
	inventory.Inventory
	Role   Role
	Ledger *ledger.Ledger
	Local  targets.Target
	Dialer sessions.Dialer
	Log    *slog.Logger

	// Notifier tells people of plans that wait, and of changes that fail. Optional.
	Notifier *notify.Notifier
	// Peers are the other gateways that serve the same callers. Optional.
	Peers Peers
	// Secrets are values that are masked wherever they appear. Optional.
	Secrets []string
	// Withheld names the user's variables that local commands do not inherit. Optional.
	Withheld []string
	// SpoolDir is a private directory for output that is kept for paging.
	SpoolDir string
}

// Peers is what a gateway must know of the others on its ledger.
type Peers interface {
	// IsHome reports whether this is the gateway that holds a caller's sessions.
	IsHome(caller string) bool
	// Agreed returns why this gateway may start nothing, if that is so.
	Agreed() error
}

type alone struct{}

func (alone) IsHome(string) bool { return true }
func (alone) Agreed() error      { return nil }

// scope names the processes that take each other's place for their callers.
func (o Options) scope() string {
	switch o.Role {
	case Server:
		return "serve"
	case OneClient:
		return "stdio " + o.Ledger.Machine() + o.Workspace
	}
	return ""
}

// A Gateway runs the actions of all callers. It is safe for concurrent use.
type Gateway struct {
	role      Role
	scope     string
	inventory atomic.Pointer[inventory.Inventory]
	ledger    *ledger.Ledger
	log       *slog.Logger
	peers     Peers
	digestKey []byte // keeps a plan's digest from confirming a guess at its secrets

	sessions  *sessions.Manager
	approvals *approvals.Approvals
	spool     *output.Spool
	secrets   *output.Vault
	passwords *passwords.Source
	batches   *retention
	recorder  *recorder
	events    broker

	ctx      context.Context
	stop     context.CancelCauseFunc
	admit    sync.RWMutex // read-locked to add to runs, locked to stop
	adopting sync.Mutex   // so that a run that the ledger gives to this process is found here
	runs     sync.WaitGroup
	close    func() error
}

// New returns a gateway, which owns the local target from now on.
func New(o Options) *Gateway {
	limits := o.Limits
	g := &Gateway{
		role: o.Role, scope: o.scope(), ledger: o.Ledger, log: o.Log, peers: cmp.Or[Peers](o.Peers, alone{}), digestKey: []byte(rand.Text()),
		secrets:  output.NewVault(o.Secrets),
		recorder: &recorder{ledger: o.Ledger, log: o.Log, notifier: o.Notifier},
		spool: output.NewSpool(o.SpoolDir, output.Limits{
			Total: limits.SpoolBytes, PerCaller: limits.SpoolBytesPerCaller, PerRun: limits.KeptBytes, Read: max(limits.ReplyBytes, eventBytes),
			Ends: archivedEnds,
		}),
	}
	g.inventory.Store(&o.Inventory)
	g.passwords = passwords.New(g.Inventory, g.secrets.AddOwn)
	g.approvals = approvals.New(approvals.Options{Ledger: o.Ledger, Log: o.Log, Inventory: g.Inventory, Serves: o.Role == Server, Notifier: o.Notifier})
	g.batches = newRetention(g.spool, g.Inventory)
	g.sessions = sessions.New(sessions.Options{
		Local: o.Local, Dialer: o.Dialer, Ledger: o.Ledger, Log: o.Log, Inventory: g.Inventory, Scope: g.scope, Withheld: o.Withheld,
		OnOpen:  g.sessionOpened,
		OnClose: g.batches.releaseOutput,
	})
	g.ctx, g.stop = context.WithCancelCause(context.Background())
	g.runs.Go(g.trimArchive)
	g.tryToAdopt()
	if o.Role == Server {
		g.reviewApprovals() // its grants are older than its settings
		g.runs.Go(g.adoptLoop)
	}
	g.close = sync.OnceValue(g.shutDown)
	return g
}

func (g *Gateway) sessionOpened(caller string, vars map[string]string) {
	g.secrets.Of(caller).Learn(vars)
	if g.role == Server {
		g.tryToAdopt() // its caller may come from a server that has just ended
	}
}

// Inventory returns the hosts and limits in force.
func (g *Gateway) Inventory() *inventory.Inventory { return g.inventory.Load() }

// Approvals returns where people answer.
func (g *Gateway) Approvals() *approvals.Approvals { return g.approvals }

// Close cancels all runs, writes their receipts, and ends all sessions. A server's
// changes go on instead, as do adopted ones. Further calls return the same.
func (g *Gateway) Close() error { return g.close() }

func (g *Gateway) shutDown() error {
	g.admit.Lock()
	g.stop(errShutdown)
	g.admit.Unlock()
	g.runs.Wait()
	unstored := g.recorder.close() // first, since a target keeps what has no receipt
	err := g.sessions.Close(errShutdown, g.role != Server)
	g.batches.close()
	return errors.Join(err, unstored)
}
