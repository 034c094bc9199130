// Package gateway is the one path that every action takes: plan, policy,
// approval, bounded run, signed receipt. It knows nothing of MCP or HTTP.
//
// A request becomes a job, which has one run for each host (job.go, run.go).
// What a run does is its action: a command, typed input, or a file tool.
package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"termgate/gateway/output"
	"termgate/receipt"
	"termgate/targets"
	"termgate/targets/shell"
)

var (
	// ErrNotFound is the error for an id or session that is unknown, or is
	// another caller's.
	ErrNotFound = errors.New("not found")
	// ErrCancelled, as the cause of a call's context, cancels the call's run. Any
	// other end of the context only ends the waiting.
	ErrCancelled = errors.New("the client cancelled the call")

	errShutdown = errors.New("termgate is shutting down")
)

// A Gateway runs the actions of all callers. It is safe for concurrent use.
type Gateway struct {
	options   Options
	digestKey string // keeps a plan's digest from confirming a guess at its secrets
	spool     *output.Spool
	events    broker
	arrivals  arrivals
	local     *connection
	opening   chan struct{} // bounds the sessions that are being opened

	ctx     context.Context
	stop    context.CancelCauseFunc
	work    sync.WaitGroup
	closing sync.Once

	mu          sync.Mutex
	secrets     map[string]*secrets // by caller
	connections map[targets.Address]*connection
	sessions    map[sessionKey]*session
	farewells   map[sessionKey]farewell
	jobs        map[string]*job // by their own id, and by that of each run
	asking      map[*job]struct{}
	recipes     map[recipeKey]*recipeRun // until their verdict is reported
	recent      shelf                    // plans, and finished jobs whose output is in memory
	spooled     shelf                    // finished jobs whose output is on disk
	unrecorded  []*receipt.Receipt
}

// New returns a gateway, which owns the local target from now on.
func New(options Options) (*Gateway, error) {
	limits := options.Limits
	if limits.ReplyBytes < minReplyBytes {
		return nil, errors.New("the limit on a reply's output must be at least 1 KiB")
	}
	g := &Gateway{
		options:     options,
		secrets:     map[string]*secrets{},
		digestKey:   rand.Text(),
		spool:       output.NewSpool(options.SpoolDir, limits.SpoolBytes, limits.KeptBytes, max(limits.ReplyBytes, eventBytes)),
		local:       &connection{Host: shell.NewHost(options.Local, false), user: options.Local.User(), refs: 1},
		opening:     make(chan struct{}, maxOpening),
		connections: map[targets.Address]*connection{},
		sessions:    map[sessionKey]*session{},
		farewells:   map[sessionKey]farewell{},
		jobs:        map[string]*job{},
		asking:      map[*job]struct{}{},
		recipes:     map[recipeKey]*recipeRun{},
	}
	g.ctx, g.stop = context.WithCancelCause(context.Background())
	g.work.Go(g.tend)
	return g, nil
}

// Limits returns the limits in force.
func (g *Gateway) Limits() Limits { return g.options.Limits }

// spawn runs work that Close must wait for. Once the gateway is closing it runs
// the work in the caller's goroutine, where it will find its context ended.
func (g *Gateway) spawn(work func()) {
	g.mu.Lock()
	closing := g.ctx.Err() != nil
	if !closing {
		g.work.Go(work)
	}
	g.mu.Unlock()
	if closing {
		work()
	}
}

const tendPace = 500 * time.Millisecond

// tend does what is due with the passing of time.
func (g *Gateway) tend() {
	tick := time.NewTicker(tendPace)
	defer tick.Stop()
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-tick.C:
		}
		g.expireSessions()
		g.expireRecipes()
		for _, j := range g.waitingJobs() {
			j.checkAnswer()
		}
		_ = g.recordBacklog() // logged when it first failed
	}
}

func (g *Gateway) waitingJobs() []*job {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.asking))
}

// Close cancels all runs, writes their receipts, and ends all sessions.
// Calling it again does nothing.
func (g *Gateway) Close() (err error) {
	g.closing.Do(func() { err = g.shutDown() })
	return err
}

func (g *Gateway) shutDown() error {
	g.mu.Lock()
	g.stop(errShutdown)
	g.mu.Unlock()
	g.work.Wait()
	for _, j := range g.waitingJobs() {
		j.abort(errShutdown)
	}

	g.mu.Lock()
	sessions, connections := g.sessions, append(slices.Collect(maps.Values(g.connections)), g.local)
	g.sessions, g.connections = map[sessionKey]*session{}, map[targets.Address]*connection{}
	for g.spooled.len() > 0 {
		g.forget(g.spooled.pop())
	}
	g.mu.Unlock()

	failures := make([]error, len(connections))
	var closing sync.WaitGroup
	for i, c := range connections {
		closing.Go(func() { failures[i] = c.Close() })
	}
	closing.Wait()
	for _, s := range sessions {
		if s.shell != nil {
			s.shell.Close()
		}
	}
	return errors.Join(append(failures, g.recordBacklog())...)
}

func (c Caller) owns(name string) bool { return c.Operator || c.Name == name }
