package gateway

import (
	"cmp"

	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/receipt"
)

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
	Batch       int            `json:"batch,omitempty"` // of a rollout, from 1: a host's own, or for the call the present one
	Batches     int            `json:"batches,omitempty"`
	Cwd         string         `json:"cwd,omitempty"`
	DurationMS  int64          `json:"duration_ms"`
	Reason      string         `json:"reason,omitempty"`
	ReasonCode  reason.Code    `json:"reason_code,omitempty"`
	Notice      string         `json:"notice,omitempty"`
	// Results has one result for each host of a call on many hosts.
	Results []Result `json:"results,omitempty"`

	// These are for a transport to say what its caller can do next.
	CallID    string      `json:"-"` // what is approved and executed: ID, unless it is one host's part
	Elsewhere bool        `json:"-"` // another process follows it
	TTY       bool        `json:"-"` // it can be typed into
	Gaps      [2][2]int64 `json:"-"` // the bytes of stdout and of stderr that are left out

	// outcome identifies the whole output, of which a reply may show a part.
	outcome string
}

// Over reports whether the run has ended, or will never start.
func (r Result) Over() bool { return r.Status.Final() }

// IsError reports whether something kept the command from ending by itself. A
// non-zero exit is an outcome, not an error.
func (r Result) IsError() bool {
	return r.Over() && r.Status != receipt.Succeeded && r.Status != receipt.Failed
}

// AddNotice appends to the notice.
func (r *Result) AddNotice(notice string) {
	if r.Notice != "" && notice != "" {
		r.Notice += "; "
	}
	r.Notice += notice
}

func (r *Result) streams() [2]*string { return [2]*string{&r.Stdout, &r.Stderr} }

// errorResult answers a call that made no run.
func errorResult(err error) Result {
	return Result{Status: receipt.Error, Reason: output.Clip(err.Error(), maxReason), ReasonCode: reason.Of(err)}
}

// resultOf returns what a record says of its run, without the output.
func resultOf(record receipt.Receipt) Result {
	return Result{
		ID: record.ID, CallID: record.ID, Status: record.Status, ExitCode: record.ExitCode, Signal: record.Signal,
		Reason: record.Reason, ReasonCode: cmp.Or(reason.Code(record.ReasonCode), reason.Implied(record.Status)),
		Host: record.Host, Session: record.Session, Cwd: record.Cwd, DurationMS: record.DurationMS,
		StdoutBytes: record.StdoutBytes, StderrBytes: record.StderrBytes, outcome: record.StdoutSHA256 + record.StderrSHA256,
	}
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
