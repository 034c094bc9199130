package gateway

import (
	"time"

	"termgate/policy"
	"termgate/receipt"
)

// A Plan is a judged request that has not run. Its ID stays with the run and
// the receipt.
type Plan struct {
	SchemaVersion string          `json:"schema_version"`
	ID            string          `json:"id"`
	Decision      policy.Verdict  `json:"decision"`
	Effects       []policy.Effect `json:"effects"`
	Risk          string          `json:"risk"`
	Reason        string          `json:"reason"`
	Reasons       []string        `json:"reasons,omitempty"`
	Command       string          `json:"command,omitempty"`
	Host          string          `json:"host,omitempty"`
	Session       string          `json:"session,omitempty"`
	Cwd           string          `json:"cwd,omitempty"`
	Mode          policy.Mode     `json:"mode,omitempty"`
	Notice        string          `json:"notice,omitempty"`
	// Plans has one plan for each host of a call on many hosts.
	Plans []Plan `json:"plans,omitempty"`

	failed bool // it could not be judged
}

// A Result says how a run stands. All of its text is masked.
type Result struct {
	ID          string         `json:"id,omitempty"`
	Status      receipt.Status `json:"status"`
	ExitCode    *int           `json:"exit_code,omitempty"`
	Signal      string         `json:"signal,omitempty"`
	Stdout      string         `json:"stdout"`
	Stderr      string         `json:"stderr"`
	StdoutBytes int64          `json:"stdout_bytes"`
	StderrBytes int64          `json:"stderr_bytes"`
	Truncated   bool           `json:"truncated"`
	NextOffset  *int64         `json:"next_offset,omitempty"`
	Host        string         `json:"host,omitempty"`
	Session     string         `json:"session,omitempty"`
	Cwd         string         `json:"cwd,omitempty"`
	DurationMS  int64          `json:"duration_ms"`
	Reason      string         `json:"reason,omitempty"`
	Notice      string         `json:"notice,omitempty"`
	// Results has one result for each host of a call on many hosts.
	Results []Result `json:"results,omitempty"`

	// outcome identifies the whole output, of which a reply may show a part.
	outcome string
}

// Over reports whether the run has ended, or will never start.
func (r Result) Over() bool {
	return r.Status != receipt.Running && r.Status != receipt.Paused && r.Status != receipt.AwaitingApproval
}

// IsError reports whether something kept the command from ending by itself. A
// non-zero exit is an outcome, not an error.
func (r Result) IsError() bool {
	return r.Over() && r.Status != receipt.Succeeded && r.Status != receipt.Failed
}

// A Group is a set of hosts on which a command ended alike.
type Group struct {
	Hosts, IDs []string
	Result
}

// Groups gathers the Results that differ only in their host, in order of first
// appearance.
func (r Result) Groups() []Group {
	type likeness struct {
		status                          receipt.Status
		code                            int
		stdout, stderr, reason, outcome string
	}
	var groups []Group
	index := map[likeness]int{}
	for _, each := range r.Results {
		key := likeness{each.Status, -1, each.Stdout, each.Stderr, each.Reason, each.outcome}
		if each.ExitCode != nil {
			key.code = *each.ExitCode
		}
		i, seen := index[key]
		if !seen {
			i, index[key] = len(groups), len(groups)
			groups = append(groups, Group{Result: each})
		}
		groups[i].Hosts, groups[i].IDs = append(groups[i].Hosts, each.Host), append(groups[i].IDs, each.ID)
	}
	return groups
}

// TargetInfo describes a target as one caller sees it.
type TargetInfo struct {
	Name         string      `json:"name"`
	Address      string      `json:"address,omitempty"`
	User         string      `json:"user,omitempty"`
	Mode         policy.Mode `json:"mode"`
	AllowNetwork bool        `json:"allow_network"`
	Workspace    string      `json:"workspace,omitempty"`
	Groups       []string    `json:"groups,omitempty"`
}

// SessionInfo describes an open session.
type SessionInfo struct {
	ID       string    `json:"id"`
	Caller   string    `json:"caller"`
	Host     string    `json:"host"`
	User     string    `json:"user"`
	Name     string    `json:"name"`
	Cwd      string    `json:"cwd"`
	LastUsed time.Time `json:"last_used"`
	Run      *RunInfo  `json:"run,omitempty"` // what runs in it now
}

// RunInfo describes a run that is not over.
type RunInfo struct {
	ID        string         `json:"id"`
	Command   string         `json:"command"`
	Status    receipt.Status `json:"status"`
	TTY       bool           `json:"tty,omitempty"`
	StartedAt time.Time      `json:"started_at"`
}
