package shell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"termgate/targets"
)

// A launcher says how to start a process that will report under tag, and what
// to send it first.
type launcher func(tag, exitTag string) (launch targets.Launch, script string, err error)

var errNoOutput = fmt.Errorf("%w, and it said nothing", ErrLost)

// ErrUnreachable is matched by the error of a target that started no process.
var ErrUnreachable = errors.New("the target cannot be reached")

type unreachableError struct{ error }

func (e unreachableError) Unwrap() []error { return []error{e.error, ErrUnreachable} }

// startProcess starts a process, and returns once it has reported. It has been
// given no command yet, so one that vanishes is safely started again: Dropbear 2022
// drops a new channel if another's process exits before the new one has started.
func startProcess(ctx context.Context, target targets.Target, launcher launcher) (*link, []frame, error) {
	const attempts = 5
	for attempt := 1; ; attempt++ {
		l, frames, err := startOnce(ctx, target, launcher)
		if !errors.Is(err, errNoOutput) || attempt == attempts {
			return l, frames, err
		}
	}
}

func startOnce(ctx context.Context, target targets.Target, launcher launcher) (*link, []frame, error) {
	var stdout, stderr outputTail
	x, exitTag := newExchange(&stdout, &stderr), newTag()
	x.beginNow()
	launch, script, err := launcher(x.end, exitTag)
	if err != nil {
		return nil, nil, err
	}
	process, err := target.Start(ctx, launch)
	if err != nil {
		return nil, nil, unreachableError{err}
	}
	l := newLink(process, x, exitTag)
	l.write(script)

	timeout := cmp.Or(process.ConnectTimeout, stepTimeout)
	waiting, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no shell answered within %v", timeout))
	defer cancel()
	err = x.wait(waiting)
	if err == nil {
		return l, x.frames, nil
	}
	abort(l)
	if ctx.Err() != nil {
		return nil, nil, context.Cause(ctx)
	}
	said := bytes.TrimSpace(append(stdout, stderr...))
	switch {
	case len(said) > 0 && errors.Is(err, ErrLost):
		err = fmt.Errorf("it ended after saying %q", said)
	case len(said) > 0:
		err = fmt.Errorf("%w; the host said %q", err, said)
	case errors.Is(err, ErrLost):
		err = errNoOutput
	default:
		err = fmt.Errorf("%w, and the host said nothing", err)
	}
	return nil, nil, fmt.Errorf("starting a shell: %w; check that the account can run /bin/sh, and that no rc file blocks or replaces a shell that is not interactive", err)
}

// abort ends a process that has not reported, and which the reaper therefore
// cannot know. Nothing more is written to its exchange afterwards.
func abort(l *link) {
	if !closed(l.gone) {
		go l.process.Abort() // which may block on a dead link
		waitAtMost(250*time.Millisecond, l.gone)
	}
	l.close()
	<-l.gone
}

// An outputTail keeps the end of what a process prints before its first frame,
// such as why an account may not log in.
type outputTail []byte

func (t *outputTail) Write(p []byte) (int, error) {
	const limit = 300
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-limit):]
	return len(p), nil
}

// startLeader starts a leader, and returns once its shell can be sent commands.
func startLeader(ctx context.Context, target targets.Target, confine *targets.Confinement, journalName string) (l *link, pid int, err error) {
	return startShell(ctx, target, func(tag, exitTag string) (targets.Launch, string, error) {
		// The last line is read whole before any of it runs, so nothing that is meant
		// for the living shell can end up in the leader's buffer.
		return targets.Launch{Confine: confine}, recordScript() + leaderScript() + fmt.Sprintln("__tg_lead", tag, exitTag, journalName), nil
	})
}

// startShell is startProcess for a shell that reports its process id.
func startShell(ctx context.Context, target targets.Target, launcher launcher) (l *link, pid int, err error) {
	l, frames, err := startProcess(ctx, target, launcher)
	if err != nil {
		return nil, 0, err
	}
	text, _ := find(frames, kindEnd)
	pid, err = parsePID(text)
	if err != nil {
		abort(l)
		return nil, 0, err
	}
	return l, pid, nil
}

// parsePID refuses the numbers to which kill gives a wider meaning.
func parsePID(text string) (int, error) {
	pid, err := strconv.Atoi(text)
	if err != nil || pid <= 1 {
		return 0, fmt.Errorf("the shell reported %q as its process id", text)
	}
	return pid, nil
}
