package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"termgate/receipt/redact"
)

// Request is what an approver sees. It is stored as given, so the caller masks
// secrets first.
type Request struct {
	ID string `json:"id"`
	Asker
	Intent    string            `json:"intent,omitempty"`
	Action    string            `json:"action"`
	Command   string            `json:"command"`
	Stdin     string            `json:"stdin,omitempty"`
	Diff      string            `json:"diff,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	Targets   []Target          `json:"targets"`
	Risk      string            `json:"risk"`
	Effects   []string          `json:"effects"`
	Reasons   []string          `json:"reasons"`
	Digest    string            `json:"digest"` // of the plan; an approval holds for no other
	CreatedAt time.Time         `json:"created_at"`
	ExpiresAt time.Time         `json:"expires_at"`

	TTY            bool    `json:"tty,omitzero"`
	TimeoutSeconds float64 `json:"timeout_seconds,omitzero"`
	// Unseen means that it is typed input which is not shown, since it may be a password.
	Unseen bool `json:"unseen,omitzero"`

	// A rollout has Batches, and stops once more than MaxFailures hosts have not succeeded.
	Batches     int `json:"batches,omitzero"`
	MaxFailures int `json:"max_failures,omitzero"`

	PeerApproval bool `json:"peer_approval,omitzero"`
	// Offers are the grants that may come with a yes, for at most GrantSeconds.
	Offers       []Offer `json:"offers,omitempty"`
	GrantSeconds float64 `json:"grant_seconds,omitzero"`
}

// An Asker is the caller that a request or a grant is for.
type Asker struct {
	Caller string `json:"caller"`
	Owner  string `json:"owner,omitempty"` // the person behind it
	Entry  string `json:"entry,omitempty"` // of the configuration
	// Served means that it outlives the process that it has called.
	Served bool `json:"served,omitzero"`
}

// Hosts returns the hosts on which the request would act.
func (r Request) Hosts() []string {
	hosts := make([]string, len(r.Targets))
	for i, t := range r.Targets {
		hosts[i] = t.Host
	}
	return hosts
}

// Scopes returns the scopes of the offers.
func (r Request) Scopes() []string {
	scopes := make([]string, len(r.Offers))
	for i, o := range r.Offers {
		scopes[i] = o.Scope
	}
	return scopes
}

// LongestGrant returns GrantSeconds.
func (r Request) LongestGrant() time.Duration {
	return time.Duration(r.GrantSeconds * float64(time.Second))
}

// Target is one place where a request would run.
type Target struct {
	Host    string `json:"host"`
	User    string `json:"user"`
	Session string `json:"session"`
	Cwd     string `json:"cwd"`
	Batch   int    `json:"batch,omitzero"` // of a rollout, from 1
}

// Describe returns the whole plan as plain text for a person. Only labels start
// a line: every further line of a value stands behind a bar, so that no value
// can pose as another field. Control and invisible characters are spelt out.
func (r Request) Describe() string {
	var b strings.Builder
	field := func(label, value string) {
		if value == "" {
			return
		}
		text := redact.Visible(value)
		fmt.Fprintf(&b, "%-10s ", label+":")
		if strings.Contains(text, "\n") {
			b.WriteString("| ")
		}
		// A diff may have millions of bytes, so it is copied only once.
		const continued = "\n           | "
		b.Grow(len(text) + strings.Count(text, "\n")*len(continued) + 4<<10)
		_, _ = strings.NewReplacer("\n", continued).WriteString(&b, text) // a builder takes every write
		b.WriteByte('\n')
	}
	field("Request", r.ID)
	field("Caller", r.Caller)
	if r.Served && r.Owner != r.Caller {
		field("Owner", r.Owner)
	}
	if r.Intent != "" {
		field("Intent", "(the agent's own words) "+r.Intent)
	}
	field("Action", r.Action)
	if r.Batches > 0 {
		field("Rollout", fmt.Sprintf("%d batches, one after another; it stops once more than %d of the hosts have not succeeded", r.Batches, r.MaxFailures))
	}
	for _, t := range r.Targets {
		if t.Batch > 0 {
			t.Host += fmt.Sprint(", in batch ", t.Batch)
		}
		field("Host", t.Host)
		field("User", t.User)
		field("Session", t.Session)
		field("Directory", t.Cwd)
	}
	field("Command", r.Command)
	field("Stdin", r.Stdin)
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		field("Env", name+"="+r.Env[name])
	}
	if r.TTY {
		field("Terminal", "yes, so it can be typed into")
	}
	if r.TimeoutSeconds > 0 {
		field("Timeout", fmt.Sprint(r.TimeoutSeconds, " s"))
	}
	field("Diff", strings.TrimSuffix(r.Diff, "\n"))
	field("Risk", r.Risk)
	field("Effects", strings.Join(r.Effects, ", "))
	for _, reason := range r.Reasons {
		field("Reason", reason)
	}
	if r.PeerApproval {
		field("Approver", "a listed operator who is neither the asker nor its owner")
	}
	for _, o := range r.Offers {
		field("Can grant", o.Scope+": "+o.Covers)
	}
	if !r.ExpiresAt.IsZero() {
		field("Lapses", r.ExpiresAt.Local().Format("2006-01-02 15:04:05 MST"))
	}
	return b.String()
}
