// Package inventory holds what the operator has set: the hosts, the rules, the
// limits, and what each caller may reach. Nothing in it changes once it is made.
package inventory

import (
	"cmp"
	"fmt"
	"time"

	"termgate/policy"
	"termgate/receipt/archive"
)

// LocalHost is the name of this machine among the targets.
const LocalHost = "local"

// An Inventory says where commands may run, and under which settings.
type Inventory struct {
	// Mode, AllowNetwork and ShellRC hold for this machine, and for hosts that set none.
	Mode         policy.Mode
	AllowNetwork bool
	ShellRC      bool // sessions take the variables of an interactive shell
	// Workspace is the local scope. If it is empty, local calls are refused.
	Workspace string
	// Protected are termgate's own files and directories on this machine.
	Protected []string
	// Hosts, if there are any, are the only ones that can be reached.
	Hosts []Host
	// Aliases lists the hosts that the user's ssh config names.
	Aliases func() []string
	Rules   []Rule
	Members []Member
	Limits  Limits
}

// Shared returns the settings in which the gateways of one ledger may not differ.
// Where a machine keeps its keys and passwords is its own affair.
func (inv *Inventory) Shared() []byte {
	text := fmt.Appendln(nil, inv.Mode, inv.AllowNetwork)
	for _, h := range inv.Hosts {
		network := *cmp.Or(h.AllowNetwork, &inv.AllowNetwork)
		text = fmt.Appendf(text, "%q %q %d %q %q %v %v %v %q %q\n", h.Name, h.Address, h.Port, h.User, h.Mode, network, h.SudoReads, h.PeerApproval, h.Workspace, h.Groups)
	}
	for _, r := range inv.Rules {
		text = fmt.Appendf(text, "%#v %q\n", r.Rule, r.Hosts)
	}
	return text
}

// A Host is an SSH host that the operator has listed.
type Host struct {
	Name         string // without an Address: an ssh config alias, or a glob of aliases
	Address      string
	Port         int
	User         string
	IdentityFile string
	Mode         policy.Mode // empty for the inventory's
	AllowNetwork *bool       // nil for the inventory's
	ShellRC      *bool       // nil for the inventory's
	SudoReads    bool
	Workspace    string
	Groups       []string

	// These are shell commands for this machine, which print a password.
	PasswordCommand, SudoPasswordCommand string
	PeerApproval                         bool // neither the asker nor its owner may approve
}

// A Rule is an operator's rule and the hosts that it holds for: names, globs
// and @groups, or none for every target.
type Rule struct {
	policy.Rule
	Hosts []string
}

// Limits bound what a caller can make the gateway hold or wait for.
type Limits struct {
	ReplyBytes          int   // output in one reply
	KeptBytes           int64 // output of one run that is kept for paging
	SpoolBytes          int64 // kept output of all runs together
	SpoolBytesPerCaller int64
	Archive             archive.Limits // output that outlasts its run
	CommandBytes        int
	InputBytes          int // stdin, or the content of a write
	Sessions            int
	SessionsPerCaller   int
	SessionIdle         time.Duration
	Wait                time.Duration // how long a call waits, unless it says
	Timeout             time.Duration // how long a run may take, unless it says
	MaxTimeout          time.Duration
	Approval            time.Duration // how long a plan, and its approval, stay good
	Grant               time.Duration // the longest grant
}

// DefaultLimits returns the limits that hold for one caller, unless the operator
// sets others.
func DefaultLimits() Limits {
	return Limits{
		ReplyBytes:          16 << 10,
		KeptBytes:           64 << 20,
		SpoolBytes:          1 << 30,
		SpoolBytesPerCaller: 1 << 30,
		Archive:             archive.Limits{KeepFor: 7 * 24 * time.Hour, MaxBytes: 1 << 30},
		CommandBytes:        256 << 10,
		InputBytes:          8 << 20,
		Sessions:            1024,
		SessionsPerCaller:   1024,
		SessionIdle:         20 * time.Minute,
		Wait:                25 * time.Second,
		Timeout:             30 * time.Minute,
		MaxTimeout:          24 * time.Hour,
		Approval:            10 * time.Minute,
		Grant:               8 * time.Hour,
	}
}
