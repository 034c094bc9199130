package shell

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"termgate/targets"
)

const (
	// A look-up can hang for good, as on a dead mount, and then keeps its resolver.
	// A session can take only a share of a pool's.
	maxResolvers         = 64
	maxLookupsPerSession = 32
	maxIdleResolvers     = 4

	// stallDelay is how long no look-up may end before another resolver is started.
	stallDelay = 100 * time.Millisecond
	// refuseDelay is how long a look-up waits at a limit.
	refuseDelay = time.Second
)

var errTooManyHung = errors.New("too many earlier look-ups or file tools are still at work, or have hung as they do on a dead mount: wait, or mend the mount")

// resolvers is a pool of the shells that look paths up and read files. It grows
// only while those that it has are stalled, so a burst of quick look-ups needs just one.
type resolvers struct {
	ctx    context.Context // the host's
	target targets.Target
	reaper *reaper
	shell  dialect

	slots    semaphore // one for each resolver, until its processes are gone
	idle     chan *resolver
	answered atomic.Int64
}

type resolver struct {
	*helper
	watch *watch // nil for one of root's, which the reaper cannot end
}

func newResolvers(ctx context.Context, target targets.Target, reaper *reaper, shell dialect) *resolvers {
	return &resolvers{ctx: ctx, target: target, reaper: reaper, shell: shell, slots: make(semaphore, maxResolvers), idle: make(chan *resolver, maxIdleResolvers)}
}

// A share is the resolvers that one session may have at a time.
type share struct {
	slots    semaphore
	released atomic.Int64
}

func newShare() *share { return &share{slots: make(semaphore, maxLookupsPerSession)} }

// acquire waits for a slot for as long as others are being released.
func (s *share) acquire(ctx context.Context) error {
	for {
		released := s.released.Load()
		waiting, cancel := context.WithTimeoutCause(ctx, refuseDelay, errTooManyHung)
		err := s.slots.acquire(waiting)
		cancel()
		if !errors.Is(err, errTooManyHung) || s.released.Load() == released {
			return err
		}
	}
}

func (s *share) release() {
	s.released.Add(1)
	s.slots.release()
}

// A loan is a resolver that one caller has to itself. It holds a slot of its share
// until the resolver is back or gone, which may be long after the caller has left.
type loan struct {
	*resolver
	pool  *resolvers // nil for one of root's
	share *share
}

func (p *resolvers) borrow(ctx context.Context, share *share) (*loan, error) {
	if err := share.acquire(ctx); err != nil {
		return nil, err
	}
	r, err := p.take(ctx)
	if err != nil {
		share.release()
		return nil, err
	}
	return &loan{r, p, share}, nil
}

// giveBack ends the loan, and the resolver too unless it has answered all that it was asked.
func (l *loan) giveBack(answered bool) {
	if !answered || l.pool == nil {
		go func() {
			l.end()
			l.share.release()
		}()
		return
	}
	l.share.release()
	l.pool.answered.Add(1)
	select {
	case l.pool.idle <- l.resolver:
	default:
		go l.end()
	}
}

// ask runs script in a resolver, and returns its output.
func (p *resolvers) ask(ctx context.Context, share *share, script string) ([]byte, error) {
	l, err := p.borrow(ctx, share)
	if err != nil {
		return nil, err
	}
	out, err := l.ask(ctx, script)
	l.giveBack(err == nil)
	return out, err
}

// take returns a resolver that no one else uses.
func (p *resolvers) take(ctx context.Context) (*resolver, error) {
	var stalled time.Duration
	for {
		if len(p.slots) == 0 || stalled > 0 {
			select {
			case p.slots <- struct{}{}:
				return p.start(ctx)
			default:
			}
		}
		if stalled >= refuseDelay {
			return nil, errTooManyHung
		}
		answered := p.answered.Load()
		select {
		case r := <-p.idle:
			if r.alive() {
				return r, nil
			}
			go r.end()
		case <-time.After(stallDelay):
			stalled += stallDelay
			if p.answered.Load() != answered {
				stalled = 0
			}
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// start starts a resolver in the slot that the caller has taken.
func (p *resolvers) start(ctx context.Context) (*resolver, error) {
	shell, err := startHelper(ctx, p.target, p.shell, fileScripts())
	if err != nil {
		p.slots.release()
		return nil, err
	}
	stop := context.AfterFunc(p.ctx, shell.link.close)
	go func() {
		<-shell.link.gone
		stop()
		p.slots.release()
	}()
	r := &resolver{shell, p.reaper.watch(shell.pid, "")}
	if err := r.watch.confirm(ctx); err != nil {
		go r.end()
		return nil, err
	}
	return r, nil
}

// end returns once the resolver's processes are gone, or the host is closed.
// The kernel may hold on to one that has hung, even after SIGKILL.
func (r *resolver) end() {
	if r.watch != nil {
		r.watch.endProcesses()
	}
	_ = r.link.process.Stdin.Close() // for when the reaper is gone; it fails if the resolver is
	<-r.link.gone
}
