package notify

import (
	"slices"
	"time"

	"termgate/gateway/output"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

// A Type says what a message reports.
type Type string

// The types.
const (
	Waiting  Type = "waiting"
	Decision Type = "decision"
	Failure  Type = "failure"
)

const maxCommand = 2 << 10

// A Message is what people are told of a plan or a run. Its text is masked.
type Message struct {
	kind Type
	time time.Time

	ID      string   `json:"id"`
	Caller  string   `json:"caller"`
	Owner   string   `json:"owner,omitempty"`
	Hosts   []string `json:"hosts"`
	Command string   `json:"command"`
	Intent  string   `json:"intent,omitempty"`
	Risk    string   `json:"risk"`
	URL     string   `json:"url"`

	ExpiresAt time.Time `json:"expires_at,omitzero"`

	Approved *bool  `json:"approved,omitempty"`
	Who      string `json:"who,omitempty"`

	Status   receipt.Status `json:"status,omitempty"`
	ExitCode *int           `json:"exit_code,omitempty"`
	Reason   string         `json:"reason,omitempty"` // of a no, or of a failure
}

// OfRequest returns the message that a plan waits.
func OfRequest(r ledger.Request) Message {
	return Message{
		kind: Waiting, ID: r.ID, Caller: r.Caller, Owner: r.Owner, Hosts: r.Hosts(),
		Command: output.Clip(r.Command, maxCommand), Intent: r.Intent, Risk: r.Risk, ExpiresAt: r.ExpiresAt,
	}
}

// Decided returns the message that follows m, once a person has answered.
func (m Message) Decided(d *ledger.Decision) Message {
	m.kind, m.ExpiresAt, m.Approved, m.Who, m.Reason = Decision, time.Time{}, new(d.Approved), d.Who, d.Reason
	return m
}

// OfFailure returns the message about a run that had started, and reports whether
// there is one: whether it was a change that failed, and that no one had stopped.
func OfFailure(r receipt.Receipt) (Message, bool) {
	changes := func(effect string) bool {
		return !slices.Contains([]policy.Effect{policy.Read, policy.Outside, policy.Secret}, policy.Effect(effect))
	}
	if r.Status == receipt.Succeeded || r.Status == receipt.Cancelled || !slices.ContainsFunc(r.Effects, changes) {
		return Message{}, false
	}
	return Message{
		kind: Failure, ID: r.ID, Caller: r.Caller, Hosts: []string{r.Host}, Command: output.Clip(r.Command, maxCommand),
		Intent: r.Intent, Risk: r.Risk, Status: r.Status, ExitCode: r.ExitCode, Reason: r.Reason,
	}, true
}

// page is where the console shows what m is about.
func (m Message) page() string {
	switch m.kind {
	case Waiting:
		return "/#/approvals/" + m.ID
	case Failure:
		return "/#/receipts/" + m.ID
	}
	return "/#/activity"
}

// envelope is a message in the form that Standard Webhooks suggests.
type envelope struct {
	Type      Type      `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      Message   `json:"data"`
}
