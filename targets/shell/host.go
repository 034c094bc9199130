// Package shell keeps persistent shell sessions on a [targets.Target]. It is
// the same for this machine and for SSH hosts, and needs only a POSIX shell and
// the usual utilities on the other side.
//
// A session is a leader (scripts/leader.sh) and a living shell that is given
// each command as quoted data. Beside its sessions, a host has helper shells:
// the reaper, which signals processes and outlives termgate for long enough to
// end them, resolvers, which look up paths and read files, and a holder of sudo's password.
// A session that makes changes also has a journal (scripts/journal.sh), with which
// they outlive the link and termgate.
package shell

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"termgate/targets"
)

// stepTimeout bounds each step that is ours and not a command's, such as listing
// processes or resolving paths.
const stepTimeout = 20 * time.Second

var (
	errStepTimeout = fmt.Errorf("the target's shell did not answer within %v", stepTimeout)
	errHostClosed  = errors.New("termgate is shutting down")
)

// A Host runs sessions on one target.
type Host struct {
	target    targets.Target
	login     bool
	reaper    *reaper
	resolvers *resolvers
	globbers  *resolvers // in the sessions' shell, since shells differ in what a pattern matches
	sudo      hostSudo
	cancel    context.CancelCauseFunc // ends the helpers' work

	sweptAt atomic.Int64 // the second in which old journals were last looked for
	leaders sync.Map     // of the open sessions

	profileTimeout time.Duration // the least that a login's profile is given
	uploadDir      atomic.Int32  // the index in uploadDirs that last worked
}

// NewHost returns a host for target, which it will close. With login, sessions
// start with the environment of a login, and otherwise with the target's own.
func NewHost(target targets.Target, login bool) *Host {
	ctx, cancel := context.WithCancelCause(context.Background())
	reaper := newReaper(ctx, target)
	return &Host{
		target: target, login: login, reaper: reaper, cancel: cancel,
		resolvers: newResolvers(ctx, target, reaper, plainShell), globbers: newResolvers(ctx, target, reaper, sessionShell),
		profileTimeout: 10 * time.Second, sudo: newHostSudo(),
	}
}

// Close ends the processes of all sessions, except one that is running a change,
// and closes the target. It returns within seconds, whatever has hung.
func (h *Host) Close() error {
	h.stopHolder()
	h.cancel(errHostClosed)
	h.reaper.stop(h.releaseLeaders())
	return h.target.Close()
}

// releaseLeaders removes the journals of the idle sessions. It also lets those
// that have started no job end by themselves, and returns them: that spares the
// reaper a search of all the target's processes.
func (h *Host) releaseLeaders() (jobless []int) {
	var releasing sync.WaitGroup
	for key := range h.leaders.Range {
		switch l := key.(*leader); {
		case l.changing.Load():
		case l.mayHaveJobs.Load() || l.journal.Load() != nil:
			releasing.Go(func() { _ = h.removeJournal(l) }) // what stays is removed by a later session
		default:
			jobless = append(jobless, l.watch.leader)
			releasing.Go(l.link.dismiss)
		}
	}
	releasing.Wait()
	return jobless
}

// A semaphore is a lock, or a number of slots, that can be waited for with a context.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s semaphore) release() { <-s }

// waitAtMost reports whether done was closed within limit.
func waitAtMost(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
