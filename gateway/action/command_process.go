package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"termgate/gateway/reason"
	"termgate/receipt/redact"
	"termgate/targets/shell"
)

// A commandProcess is a command that is with the shell. Its calls to the target
// have no context: they follow the end of the run's, and the shell bounds them.
type commandProcess struct {
	run     *shell.Run
	at      Site // zero if it was adopted
	dir     string
	inert   bool
	notice  string      // the policy's
	copies  []io.Closer // masked copies of the output, which hold some back until closed
	killed  *Outcome
	pending error // why it was to be killed when its link was down
}

// tee returns a writer for a stream that also copies it, masked, to also.
func (p *commandProcess) tee(stream, also io.Writer) io.Writer {
	if also == nil {
		return stream
	}
	masked := redact.WriterFunc(p.at.Masks.Reply, cancelOnFailure{also, p.at.Cancel})
	p.copies = append(p.copies, masked)
	return io.MultiWriter(stream, masked)
}

// cancelOnFailure ends a command whose reader has gone, as SIGPIPE would.
type cancelOnFailure struct {
	io.Writer
	cancel func(error)
}

func (w cancelOnFailure) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if err != nil {
		w.cancel(reason.Cancelled.Errorf("its output could not be passed on: %w", err))
	}
	return n, err
}

func (p *commandProcess) Done() <-chan struct{} { return p.run.Done() }
func (p *commandProcess) Pause() error          { return p.run.Pause(context.Background()) }
func (p *commandProcess) Resume() error         { return p.run.Resume(context.Background()) }

func (p *commandProcess) Kill(cause error) {
	select {
	case <-p.run.Done():
		return // it has just ended by itself
	default:
	}
	signal, err := p.run.Kill(context.Background())
	if errors.Is(err, shell.ErrLinkDown) {
		p.pending = cause
		return
	} else if errors.Is(err, shell.ErrEnded) {
		return
	}
	p.killed = &Outcome{Err: cause}
	if signal != "" {
		p.killed.Signal = "SIG" + signal
	}
	if err != nil {
		p.killed.Err = reason.NotEnded.Errorf("%w; but %w", cause, err)
	}
}

func (p *commandProcess) Finish() Outcome {
	end := p.run.Finish()
	for _, masked := range p.copies {
		_ = masked.Close() // the writer behind it has dealt with any failure
	}
	outcome := p.outcomeOf(end)
	outcome.OutputMissing = end.OutputMissing
	if p.run.Protected() {
		outcome.Release = p.run.Release
	}
	if p.pending != nil && outcome.ExitCode != nil {
		outcome.Notices = append(outcome.Notices, "it had ended by itself when the link came back")
	}
	if p.at.Lease == nil {
		return outcome
	}
	state := p.at.Shell.State()
	if !p.inert {
		p.at.Masks.Learn(state.Vars)
	}
	if !p.inert && p.at.Shell.Lost() && p.at.Masks.SetsSecret() {
		p.at.Output.Withhold()
		outcome.Notices = append(outcome.Notices, "its output is withheld, since the secret that it set was lost with the link, and cannot be masked")
	}
	outcome.Dir = state.Dir
	if end.NewShell && reason.Of(outcome.Err) != reason.SessionClosed {
		outcome.Notices = append(outcome.Notices, "the shell ended with this run; the next command has the earlier directory and exported variables, but no functions or other variables")
	}
	if outcome.ExitCode != nil {
		outcome.Notices = append(outcome.Notices, p.notice, end.Notice)
		p.explain(&outcome, end.SudoErr)
	}
	return outcome
}

// signals are those whose numbers are the same on every Unix.
var signals = map[int]string{
	1: "SIGHUP", 2: "SIGINT", 3: "SIGQUIT", 4: "SIGILL", 6: "SIGABRT", 8: "SIGFPE",
	9: "SIGKILL", 11: "SIGSEGV", 13: "SIGPIPE", 14: "SIGALRM", 15: "SIGTERM",
}

func (p *commandProcess) outcomeOf(end shell.Outcome) Outcome {
	switch {
	case p.killed != nil:
		return *p.killed
	case p.pending != nil && end.Err == nil && signals[end.Code-128] == "SIGKILL": // the kill got through, but not its answer
		return Outcome{Err: p.pending}
	case errors.Is(end.Err, shell.ErrAbandoned):
		return Outcome{Abandoned: true}
	case errors.Is(end.Err, shell.ErrTimedOut):
		return Outcome{Err: reason.TimedOut.Wrap(end.Err)}
	case errors.Is(end.Err, shell.ErrNotArrived):
		return Outcome{Err: reason.Unreachable.Errorf("nothing was run, because %w: send it again", end.Err)}
	case errors.Is(end.Err, shell.ErrLost):
		return Outcome{Err: reason.LinkLost.Errorf("after the command was sent %w; it may have run in part or may still run: check what it did before you send it again", end.Err)}
	case errors.Is(end.Err, shell.ErrNoDir):
		return Outcome{Err: invalid("nothing was run, because the directory %s does not exist or cannot be entered: pass another as cwd", p.dir)}
	case errors.Is(end.Err, shell.ErrNotStarted):
		return Outcome{Err: fmt.Errorf("nothing was run, because %w: send it again", end.Err)}
	case end.Err != nil:
		return Outcome{Err: invalid("nothing was run, because %w", end.Err)}
	}
	// A shell reports death by a signal as 128 and its number.
	return Outcome{ExitCode: &end.Code, Signal: signals[end.Code-128]}
}

// explain says what a command's own complaint cannot: that it met something of
// termgate's doing.
func (p *commandProcess) explain(outcome *Outcome, sudoErr error) {
	p.at.Output.Close() // so that none of the complaint is held back
	complaint := strings.ToLower(p.at.Output.Stderr.Last(p.at.Masks.Reply(), 0, 1<<10).Text)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(complaint, phrase) })
	}
	switch sudoErr = cmp.Or(sudoErr, shell.ExplainSudo(complaint)); {
	case p.run.Confinement != "" && says("permission denied", "not permitted", "no new privileges"):
		outcome.Notices = append(outcome.Notices, "in inspect mode the kernel blocks writes and reads of the home directory, and set-id programs such as sudo and crontab lose their privilege")
	case sudoErr != nil && *outcome.ExitCode != 0:
		outcome.Err = reason.NonzeroExit.Errorf("%w", sudoErr)
	case sudoErr != nil:
		outcome.Notices = append(outcome.Notices, sudoErr.Error())
	case says("a terminal is required", "a password is required", "not a tty", "not a terminal"):
		outcome.Notices = append(outcome.Notices, "it wants a terminal or a password, and commands have a terminal only with tty: true")
	}
}
