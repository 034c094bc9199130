package gateway

import (
	"context"
	"log/slog"
	"time"

	"termgate/policy"
	"termgate/receipt/ledger"
	"termgate/targets"
)

// LocalHost is the name of this machine among the targets.
const LocalHost = "local"

// Options configure a [Gateway]. All are required unless they say otherwise.
type Options struct {
	Ledger *ledger.Ledger
	Local  targets.Target
	Dialer Dialer
	Log    *slog.Logger

	// Mode and AllowNetwork hold for this machine, and for hosts that set none.
	Mode         policy.Mode
	AllowNetwork bool
	// Workspace is the local scope. If it is empty, local calls are refused.
	Workspace string
	// Hosts, if there are any, are the only ones that can be reached.
	Hosts []Host
	Rules []Rule

	// Protected are termgate's own files and directories on this machine.
	Protected []string
	// Secrets are values that are masked wherever they appear. Optional.
	Secrets []string
	// Withheld names the variables that local commands do not inherit. Optional.
	Withheld []string
	// SpoolDir is a private directory for output that is kept for paging.
	SpoolDir    string
	SessionIdle time.Duration
	Limits      Limits
}

// A Dialer finds SSH hosts.
type Dialer interface {
	Target(ctx context.Context, address targets.Address) (targets.Target, error)
	// Aliases lists the hosts that the user's ssh config names.
	Aliases() []string
}

// A Host is an SSH host that the operator has listed.
type Host struct {
	Name         string // without an Address: an ssh config alias, or a glob of aliases
	Address      string
	Port         int
	User         string
	IdentityFile string
	Mode         policy.Mode // empty for the gateway's
	AllowNetwork *bool       // nil for the gateway's
	Workspace    string
	Groups       []string
}

// A Rule is an operator's rule and the hosts that it holds for: names, globs
// and @groups, or none for every target.
type Rule struct {
	policy.Rule
	Hosts []string
}

// Limits bound what a caller can make the gateway hold or wait for.
type Limits struct {
	ReplyBytes   int   // output in one reply
	KeptBytes    int64 // output of one run that is kept for paging
	SpoolBytes   int64 // kept output of all runs together
	CommandBytes int
	InputBytes   int // stdin, or the content of a write
	Sessions     int
	Wait         time.Duration // how long a call waits, unless it says
	Timeout      time.Duration // how long a run may take, unless it says
	MaxTimeout   time.Duration
	Approval     time.Duration // how long a plan, and its approval, stay good
}

// DefaultLimits returns the limits that hold unless the operator sets others.
func DefaultLimits() Limits {
	return Limits{
		ReplyBytes:   16 << 10,
		KeptBytes:    64 << 20,
		SpoolBytes:   1 << 30,
		CommandBytes: 256 << 10,
		InputBytes:   8 << 20,
		Sessions:     1024,
		Wait:         25 * time.Second,
		Timeout:      30 * time.Minute,
		MaxTimeout:   24 * time.Hour,
		Approval:     10 * time.Minute,
	}
}

// A Caller is who is asking. Sessions, plans and receipts belong to its Name.
type Caller struct {
	Name string
	// Operator may see, follow and stop what belongs to any caller.
	Operator bool
	// Hosts are the names, globs and @groups that it may reach; none means all.
	Hosts []string
	// Mode, if set, narrows the mode of every target.
	Mode policy.Mode
	// Elicitation means that a yes from its client's own prompt is an approval.
	Elicitation bool
}
