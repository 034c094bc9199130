package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// termGrace is how long a process has between SIGTERM and SIGKILL.
const termGrace = 2 * time.Second

var (
	// ErrNoDir means that the command's directory could not be entered.
	ErrNoDir = errors.New("the directory cannot be entered")
	// ErrReadOnly means that the command's env names a variable that the session
	// has made read-only.
	ErrReadOnly = errors.New("env sets a variable that is read-only in this session")
	// ErrNoInput means that the command's stdin could not be stored.
	ErrNoInput = errors.New("the temporary file for stdin could not be written: send it again, and another place is tried")
	// ErrNotStarted means that the shell ended before it got to the command.
	ErrNotStarted = errors.New("the shell ended before the command started")

	errStillRuns = errors.New("could not be ended and still runs")
)

// A Run is a command that has been sent to a shell. Its methods are for one
// goroutine, which must call Finish once Done is closed.
type Run struct {
	// Confinement names what the kernel enforces on the command, or is empty.
	Confinement string
	// Terminal is the command's pty, if it has one. It is safe for concurrent use.
	Terminal *Terminal

	host   *Host
	link   *link // nil, as are the exchanges, if it was adopted
	x      *exchange
	output *exchange // x, or for a change the one on its journal's link
	change *change   // nil unless it is protected
	leader int
	shell  int // zero on a terminal, where the leader is all that must stay
	finish func(*Outcome)
	root   *rootSignaller // nil unless it may use sudo

	known   map[processID]bool // found to be the run's, wherever they have moved since
	stopped []int
}

// An Outcome is how a run ended.
type Outcome struct {
	Code int
	// NewShell means that the shell ended with the run, and its functions and
	// unexported variables with it.
	NewShell bool
	// Notice is what the agent should be told about this run, if anything.
	Notice string
	// SudoErr says why a sudo of the run got no password, or one that was wrong.
	SudoErr error
	// OutputMissing means that the end of the output could not be had.
	OutputMissing bool
	// Err matches ErrLost or ErrAbandoned if the outcome is unknown. Any other but
	// ErrTimedOut means that nothing ran.
	Err error
}

// Done is closed when the run is over and all of its output has been written.
func (r *Run) Done() <-chan struct{} {
	if r.change != nil {
		return r.change.done
	}
	return r.x.done
}

// Finish returns the outcome, and makes the session ready for the next run.
func (r *Run) Finish() Outcome {
	var outcome Outcome
	if c := r.change; c != nil && c.collected != nil {
		outcome = *c.collected
	} else {
		outcome = r.liveOutcome()
	}
	if r.change != nil {
		r.change.finish()
	}
	r.root.close()
	r.finish(&outcome)
	return outcome
}

func (r *Run) liveOutcome() (outcome Outcome) {
	if !r.x.lost {
		_ = r.continueStopped(context.Background()) // a pause may have caught the shell just after the end
	}
	_, noDir := find(r.x.frames, kindNoDir)
	_, noInput := find(r.x.frames, kindNoInput)
	name, readOnly := find(r.x.frames, kindReadOnly)
	switch {
	case r.x.lost:
		outcome.Err = ErrLost
	case noDir:
		outcome.Err = ErrNoDir
	case noInput:
		outcome.Err = ErrNoInput
	case readOnly:
		outcome.Err = fmt.Errorf("%w: leave out %s, use another session, or write `env %[2]s=VALUE PROGRAM` in the command", ErrReadOnly, name)
	case !closed(r.output.began):
		outcome.Err = ErrNotStarted
	default:
		last := r.x.frames[len(r.x.frames)-1]
		outcome.Code, _ = strconv.Atoi(strings.TrimSpace(last.text)) // it is the shell's $?
	}
	return outcome
}

// Pause stops the command's whole process tree, or none of it.
func (r *Run) Pause(ctx context.Context) error {
	running, err := r.freeze(ctx)
	if err == nil && len(running) > 0 {
		err = fmt.Errorf("%s cannot be paused from this account", describe(running))
	}
	if err == nil && r.change != nil {
		err = r.change.note(ctx, "pause")
	}
	if err != nil {
		_ = r.continueStopped(ctx) // the first failure is the one to report
	}
	return err
}

// Resume continues what Pause stopped.
func (r *Run) Resume(ctx context.Context) error {
	if r.change == nil {
		return r.continueStopped(ctx)
	}
	tree, err := r.tree(ctx) // another process may have paused it
	if err != nil {
		return err
	}
	r.stopped = pids(tree)
	return cmp.Or(r.change.note(ctx, "resume"), r.continueStopped(ctx))
}

func (r *Run) continueStopped(ctx context.Context) error {
	// Children go first, so that a shell with job control never sees one stopped.
	slices.Reverse(r.stopped)
	_, err := r.signal(ctx, "CONT", r.stopped)
	r.stopped = nil
	return err
}

// Kill ends the command's whole process tree, and the rest of its command line.
// It returns the last signal that it had to send. An error means that some of
// the tree may still run. Either way, Done is closed when it returns.
//
// For a protected run Done follows soon, and there are two more errors: ErrEnded,
// and ErrLinkDown, after which Kill must be called again.
func (r *Run) Kill(ctx context.Context) (signal string, err error) {
	if r.change != nil {
		return r.killChange(ctx)
	}
	signal, err = r.kill(ctx)
	if !waitAtMost(termGrace, r.x.done) {
		r.link.close()
		<-r.x.done
	}
	return signal, err
}

func (r *Run) kill(ctx context.Context) (signal string, err error) {
	if _, err := r.freeze(ctx); err != nil {
		if r.change == nil {
			r.link.close()
		}
		return "", err
	}
	// The shell stays stopped until last: it must not go on to the next command,
	// and its end closes the output.
	others := slices.DeleteFunc(r.stopped, func(pid int) bool { return pid == r.shell })
	r.stopped = nil
	signal = "TERM"
	_, termErr := r.signal(ctx, signal, others)
	_, contErr := r.signal(ctx, "CONT", others)
	left, err := r.waitForTree(ctx, termGrace, "")
	if err == nil && len(left) > 0 {
		signal = "KILL"
		left, err = r.waitForTree(ctx, termGrace/2, signal)
	}
	if r.shell != 0 {
		_, killErr := r.host.signal(ctx, "KILL", []int{r.shell})
		err = errors.Join(err, killErr)
		if r.link != nil {
			r.link.expectExit(ctx)
		}
	}
	if len(left) > 0 {
		return signal, fmt.Errorf("%s %w", describe(left), errStillRuns)
	}
	return signal, errors.Join(termErr, contErr, err)
}

// waitForTree waits until the shell is all that is left of the tree, or for at most
// limit, and returns what else is left. If signal is set, it sends that meanwhile.
func (r *Run) waitForTree(ctx context.Context, limit time.Duration, signal string) ([]process, error) {
	deadline := time.Now().Add(limit)
	for delay := time.Millisecond; ; delay = min(2*delay, 100*time.Millisecond) {
		left, err := r.tree(ctx)
		left = slices.DeleteFunc(left, func(p process) bool { return p.pid == r.shell })
		if err != nil || len(left) == 0 || time.Now().After(deadline) {
			return left, err
		}
		if signal != "" {
			if _, err := r.signal(ctx, signal, pids(left)); err != nil {
				return left, err
			}
		}
		time.Sleep(delay)
	}
}

// freeze stops the tree, looking again until no process has escaped by
// forking. It returns the processes that would not take the signal.
func (r *Run) freeze(ctx context.Context) (refused []process, err error) {
	if err := r.awaitBegin(ctx); err != nil {
		return nil, err
	}
	var unsignalled []int
	for range 50 {
		tree, err := r.tree(ctx)
		if err != nil {
			return nil, err
		}
		var fresh []int
		settled := true
		refused = nil
		for _, p := range tree {
			switch {
			case slices.Contains(unsignalled, p.pid):
				refused = append(refused, p)
			case !slices.Contains(r.stopped, p.pid):
				fresh = append(fresh, p.pid)
			case p.state == 'R':
				settled = false
			}
		}
		if len(fresh) == 0 && settled {
			break
		}
		failed, err := r.signal(ctx, "STOP", fresh)
		if err != nil {
			return nil, err
		}
		r.stopped, unsignalled = append(r.stopped, fresh...), append(unsignalled, failed...)
	}
	return refused, nil
}

// awaitBegin waits until the shell has reached the command, or never will.
func (r *Run) awaitBegin(ctx context.Context) error {
	if r.x == nil {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, stepTimeout, errStepTimeout)
	defer cancel()
	select {
	case <-r.output.began:
	case <-r.x.done:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return nil
}

// tree lists the run's live processes, parents first.
func (r *Run) tree(ctx context.Context) ([]process, error) {
	scope, err := r.scope()
	if scope == nil {
		return nil, err
	}
	table, err := r.host.processes(ctx)
	if err != nil {
		return nil, err
	}
	tree := scope.selectFrom(table)
	if r.known == nil {
		r.known = map[processID]bool{}
	}
	for _, p := range tree {
		r.known[p.processID] = true
	}
	return tree, nil
}

// scope returns nil if the run has no processes yet.
func (r *Run) scope() (*runScope, error) {
	if c := r.change; c != nil {
		record, err := c.reach()
		switch {
		case err != nil:
			return nil, err
		case record != nil && record.shell == 0:
			return nil, nil
		case record != nil:
			r.shell = record.shell
			return &runScope{leader: r.leader, shell: r.shell, newest: record.newestPID, elapsed: time.Since(c.started), known: r.known}, nil
		}
	}
	if closed(r.link.gone) && r.shell != 0 {
		return nil, ErrLost
	}
	if !closed(r.output.began) {
		return nil, nil
	}
	var newest, lastJob int
	_, _ = fmt.Sscan(r.output.newestPIDs, &lastJob, &newest) // zero stands for unknown
	return &runScope{leader: r.leader, shell: r.shell, newest: cmp.Or(newest, lastJob), elapsed: time.Since(r.output.beganAt), known: r.known}, nil
}
