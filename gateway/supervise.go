package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"termgate/receipt"
	"termgate/targets/shell"
)

// supervise watches over a command until it is over. All that is done to its
// processes is done here, one thing at a time.
func (r *run) supervise(process *shell.Run, s *session, timeout time.Duration) ending {
	clock := newRunClock(timeout)
	defer clock.pause()
	pace := time.NewTimer(r.g.events.pace())
	defer pace.Stop()
	var published [2]int64
	// The target must still be reached after the run's context has ended.
	ctx := context.WithoutCancel(r.ctx)

	var stopped *ending
	for !isClosed(process.Done()) {
		select {
		case <-process.Done():
		case <-pace.C:
			r.publishOutput(&published)
			pace.Reset(r.g.events.pace())
		case c := <-r.controls:
			c.result <- r.obey(ctx, c.action, process, clock)
		case <-clock.timer.C:
			stopped = kill(ctx, process, r.failure(fmt.Errorf("%w of %v: raise timeout_seconds if it needs longer", errTimeout, timeout)))
		case <-r.ctx.Done():
			stopped = kill(ctx, process, r.failure(context.Cause(r.ctx)))
		}
	}
	outcome := process.Finish()
	state := s.shell.State()
	if !r.ruling.Inert {
		r.job.secrets.learn(state.Vars)
	}
	r.update(func() { r.endDir = r.maskPlace(state.Dir) })
	r.output.Close()
	r.publishOutput(&published)
	if outcome.NewShell {
		r.notify("the shell ended with this run; the next command has the earlier directory and exported variables, but no functions or other variables")
	}
	if stopped != nil {
		return *stopped
	}
	return r.ended(outcome)
}

// kill ends a command, unless it has just ended by itself.
func kill(ctx context.Context, process *shell.Run, end ending) *ending {
	if isClosed(process.Done()) {
		return nil
	}
	signal, err := process.Kill(ctx)
	if signal != "" {
		end.signal = "SIG" + signal
	}
	if err != nil {
		end.status, end.reason = receipt.Lost, fmt.Sprintf("%s; but %v", end.reason, err)
	}
	return &end
}

// signals are those whose numbers are the same on every Unix.
var signals = map[int]string{
	1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 4: "SIGILL", 6: "SIGABRT", 8: "SIGFPE",
	9: "SIGKILL", 11: "SIGSEGV", 13: "SIGPIPE", 14: "SIGALRM", 15: "SIGTERM",
}

// ended is the ending of a command that we left alone.
func (r *run) ended(outcome shell.Outcome) ending {
	switch {
	case errors.Is(outcome.Err, shell.ErrLost):
		return ending{status: receipt.Lost, reason: "the connection or the shell was lost after the command was sent, so it may have run in part or may still run: " +
			"check what it did before you send it again"}
	case errors.Is(outcome.Err, shell.ErrNoDir):
		return r.failure(fmt.Errorf("nothing was run, because the directory %s does not exist or cannot be entered: pass another as cwd", r.ruling.dir))
	case outcome.Err != nil:
		return r.failure(fmt.Errorf("nothing was run, because %w: send it again", outcome.Err))
	case outcome.Code == 0:
		return ending{status: receipt.Succeeded, code: &outcome.Code}
	}
	// A shell reports death by a signal as 128 and its number.
	return ending{status: receipt.Failed, code: &outcome.Code, signal: signals[outcome.Code-128]}
}

func (r *run) obey(ctx context.Context, action Control, process *shell.Run, clock *runClock) error {
	status := receipt.Running
	if action == Pause {
		if err := process.Pause(ctx); err != nil {
			return err
		}
		status = receipt.Paused
		clock.pause()
	} else {
		if err := process.Resume(ctx); err != nil {
			return err
		}
		clock.resume()
	}
	r.update(func() { r.record.Status = status })
	r.publish(EventStart)
	return nil
}

// A runClock is a timeout that does not count paused time.
type runClock struct {
	timer *time.Timer
	left  time.Duration
	since time.Time // zero while paused
}

func newRunClock(timeout time.Duration) *runClock {
	return &runClock{time.NewTimer(timeout), timeout, time.Now()}
}

func (c *runClock) pause() {
	if !c.since.IsZero() {
		c.timer.Stop()
		c.left, c.since = c.left-time.Since(c.since), time.Time{}
	}
}

func (c *runClock) resume() {
	if c.since.IsZero() {
		c.timer.Reset(c.left)
		c.since = time.Now()
	}
}

// sinks returns where a command's output goes: to the run, and to any writers
// that the caller gave. flush passes on what masking has held back.
func (r *run) sinks(stdout, stderr io.Writer) (out, errOut io.Writer, flush func()) {
	var masked []io.Closer
	sink := func(stream, also io.Writer) io.Writer {
		if also == nil {
			return stream
		}
		w := r.masker().Writer(cancelOnFailure{also, r})
		masked = append(masked, w)
		return io.MultiWriter(stream, w)
	}
	return sink(&r.output.Stdout, stdout), sink(&r.output.Stderr, stderr), func() {
		for _, w := range masked {
			_ = w.Close() // the writer behind it has dealt with any failure
		}
	}
}

// cancelOnFailure ends a command whose reader has gone, as SIGPIPE would.
type cancelOnFailure struct {
	io.Writer
	run *run
}

func (w cancelOnFailure) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		w.run.cancel(fmt.Errorf("its output could not be passed on: %w", err))
	}
	return n, err
}

// explain adds what a command's own complaint cannot say: that it met something
// of termgate's doing.
func (r *run) explain(end ending, confined bool) {
	if end.code == nil {
		return
	}
	complaint := strings.ToLower(r.output.Stderr.Last(r.masker(), 0, 1<<10).Text)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(complaint, phrase) })
	}
	switch {
	case confined && says("permission denied", "not permitted", "no new privileges"):
		r.notify("in inspect mode the kernel blocks writes and reads of the home directory, and set-id programs such as sudo and crontab lose their privilege")
	case says("a terminal is required", "a password is required", "not a tty", "not a terminal"):
		r.notify("it wants a terminal or a password, and commands have a terminal only with tty: true")
	}
}
