package gateway

import (
	"context"
	"io"
	"time"

	"termgate/policy"
	"termgate/receipt/ledger"
)

// A Place names one of a caller's sessions. The zero value is the default
// session on this machine.
type Place struct {
	Host    string
	User    string
	Session string
}

// A Command asks for a command line to be run.
type Command struct {
	Place
	// Hosts, names or @groups, replace Place.Host to run on many hosts at once.
	Hosts   []string
	Line    string
	Env     map[string]string
	Dir     string // moves the session first
	Stdin   string
	TTY     bool
	Timeout time.Duration // zero for the default

	// Narrow tightens the target's settings for this command, as a recipe does.
	Narrow Narrowing
	// Stdout and Stderr, if set, get all of the output as it arrives, masked.
	// A slow writer slows the command. They are not used with Hosts.
	Stdout, Stderr io.Writer
}

// A Narrowing takes permissions away; it can add none.
type Narrowing struct {
	Mode      policy.Mode
	NoNetwork bool
	NoWrites  bool // whatever the mode and the rules allow, only reads run
	// Workspace is the scope on a host that has none, or a part of the one it has.
	Workspace  string
	ReplyBytes int

	fromTop bool // start where the session did, wherever an earlier command left it
}

// Wait says how a call waits for its outcome. If the call's context ends, the
// waiting ends and the run goes on.
type Wait struct {
	// For is how long to wait before answering "running"; see [Gateway.Limits].
	For time.Duration
	// ForApproval waits for an approval from elsewhere even without a Prompt.
	// [Gateway.Execute] always does.
	ForApproval bool
	// Prompt, if set, puts a plan that needs approval to a person. It counts only
	// for a caller with Elicitation. An error is no answer, and the plan waits on.
	Prompt func(ctx context.Context, plan ledger.Request) (approved bool, err error)
	// Submitted, if set, is called once a command that [Gateway.Run] is given next
	// is sure to run after this one.
	Submitted func()
	// Progress, if set, is told about once a second how the call is doing.
	Progress func(message string)
}

// A Read asks for a run's output: by ID, or the latest run of a Place.
type Read struct {
	ID string
	Place
	// Offset, if set, asks for the page of Stream that starts there, in place of
	// what is new since the last reply.
	Offset *int64
	Stream string // "stdout", the default, or "stderr"
}

// A Control is something done to a run from outside.
type Control string

// The controls.
const (
	Pause  Control = "pause"
	Resume Control = "resume"
	Cancel Control = "cancel"
)
