// Package action holds what a run can do: a command, typed input, or a file
// tool. Each knows how it is judged and how it is started, and nothing of the
// pipeline around it.
package action

import (
	"context"
	"slices"
	"time"

	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/receipt/redact"
)

// An Action is what a run does. It holds no state of a run's, so the runs of a
// call on many hosts share it.
type Action interface {
	// Summary says what is asked, before anything is known of the target.
	Summary() Summary
	// Check finds what is wrong with it on any target.
	Check(limits inventory.Limits) error
	// Judge decides on it as things stand at the site. Before a plan runs it is
	// called again, with the earlier ruling.
	Judge(ctx context.Context, at Site, earlier *Ruling) (Ruling, error)
	// Start begins what was allowed and recorded. After an error, nothing was done.
	// ctx bounds the start alone.
	Start(ctx context.Context, at Site, ruling Ruling) (Started, error)
}

// A Summary is what receipts and approvers are told of an action.
type Summary struct {
	Kind, Text string
	Stdin      string
	Env        map[string]string
	TTY        bool
	// Content is what else tells it from other actions, such as the text of a write.
	Content []string

	Weight    int           // the memory that the action holds
	NeedsTurn bool          // it needs the session's shell to itself
	Timeout   time.Duration // zero for the default
}

// Started is an action that is under way.
type Started struct {
	Process
	// Keyboard types into it, if it is a command with a terminal.
	Keyboard *Keyboard
	// Notice is what its caller should know from the start.
	Notice string
	// Change is set if it outlives its link and termgate.
	Change *Change
	// Confinement names what the kernel enforces on it, or is empty.
	Confinement string
}

// A Process is the work of an action. Its methods are for one goroutine, which
// calls Finish once Done is closed.
type Process interface {
	Done() <-chan struct{}
	Pause() error
	Resume() error
	// Kill ends the work within seconds, whatever it waits for. Done is closed when
	// it returns, except for a [Change]: if its link is down, Kill must be called
	// again once that is back.
	Kill(cause error)
	Finish() Outcome
}

// An Outcome is how a run came out.
type Outcome struct {
	// Err says why it did not end by itself, or why a file tool failed. Its code
	// decides the status.
	Err      error
	ExitCode *int
	Signal   string
	// Dir is where a command has left its session.
	Dir           string
	ContentSHA256 string
	// Diff is what a write has changed, masked.
	Diff string
	// Text, if set, replaces what the receipt says was asked.
	Text    string
	Notices []string

	// OutputMissing means that the output has not all arrived.
	OutputMissing bool
	// Abandoned means that a change was followed no further, and may still run.
	Abandoned bool
	// Release, if set, must be called before the session's next run. The target
	// keeps what it has of the run until stored is closed.
	Release func(stored <-chan struct{})
}

// Code returns the outcome's reason code, or none if it succeeded.
func (o Outcome) Code() reason.Code {
	if o.Err == nil && o.ExitCode != nil && *o.ExitCode != 0 {
		return reason.NonzeroExit
	}
	return reason.Of(o.Err)
}

// maxPath is the longest path that Linux opens.
const maxPath = 4096

func invalid(format string, args ...any) error { return reason.InvalidRequest.Errorf(format, args...) }

// checkUnmasked refuses text that would store a mask over the real thing.
func checkUnmasked(texts ...string) error {
	if slices.ContainsFunc(texts, redact.HasMark) {
		return reason.PolicyDenied.Errorf("the text holds %s, which stands for a secret that was not shown, and would replace it: "+
			"change only the other parts, as write_file does with old_text", redact.Mark)
	}
	return nil
}
