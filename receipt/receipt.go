// Package receipt defines the signed record that every action ends in.
//
// A receipt is signed over its RFC 8785 form, so its layout is free and its
// content is not. Opening one checks it: a [Signed] is only ever returned once
// its signature has been found good. docs/receipts.md specifies the format.
package receipt

import (
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"
)

// Version is the schema_version of new receipts.
const Version = "1.1"

// versions are those that can be opened. Each only adds to the one before.
var versions = []string{"1.0", Version}

// Schemas holds the JSON Schema of each version, as receipt-VERSION.json.
//
//go:embed receipt-*.json
var Schemas embed.FS

// Status says where a run stands.
type Status string

// The statuses of a run. A receipt only ever holds a final one.
const (
	Succeeded        Status = "succeeded"
	Failed           Status = "failed"
	Planned          Status = "planned"
	Running          Status = "running"
	Paused           Status = "paused"
	AwaitingApproval Status = "awaiting_approval"
	TimedOut         Status = "timed_out"
	Cancelled        Status = "cancelled"
	Denied           Status = "denied"
	Error            Status = "error"
	Lost             Status = "lost"
	Skipped          Status = "skipped"
)

// FinalStatuses are those of a run that is over.
var FinalStatuses = []Status{Succeeded, Failed, Denied, Error, TimedOut, Cancelled, Skipped, Lost}

// Final reports whether a run with this status is over.
func (s Status) Final() bool { return slices.Contains(FinalStatuses, s) }

// Approval records a person's decision on a plan.
type Approval struct {
	Who   string    `json:"who,omitempty"`
	How   string    `json:"how"` // elicitation, console, cli or grant
	When  time.Time `json:"when"`
	Grant string    `json:"grant,omitempty"` // the id of the grant that answered
}

// LedgerAction is the action of a receipt that records what happened to the
// ledger itself. It has no caller.
const LedgerAction = "ledger"

// Receipt is what happened in one action. Its text is stored as given, so the
// caller masks secrets first.
type Receipt struct {
	SchemaVersion string `json:"schema_version"`
	ID            string `json:"id"`
	ParentID      string `json:"parent_id,omitempty"` // of a rollout, a recipe, or the run that input was typed into
	Seq           int64  `json:"seq"`                 // the place in the ledger, from 1
	Prev          string `json:"prev"`                // the [Signed.Hash] of the receipt before

	// Who asked for what, and where.
	Action        string   `json:"action"` // command, input, list, read, search, write, copy or ledger
	Caller        string   `json:"caller"`
	Intent        string   `json:"intent,omitempty"`  // why, in the caller's own words
	Gateway       string   `json:"gateway,omitempty"` // the machine that termgate ran on
	Host          string   `json:"host"`
	User          string   `json:"user"`
	Session       string   `json:"session"`
	Cwd           string   `json:"cwd"`
	Command       string   `json:"command"`
	CommandSHA256 string   `json:"command_sha256"`
	Stdin         string   `json:"stdin,omitempty"`
	StdinSHA256   string   `json:"stdin_sha256,omitempty"`
	EnvNames      []string `json:"env_names"`

	// How it was judged.
	Mode        string    `json:"mode"`
	Risk        string    `json:"risk"`
	Effects     []string  `json:"effects"`
	Decision    string    `json:"decision"`
	Approval    *Approval `json:"approval"`
	Confinement string    `json:"confinement"`

	// How it ended.
	Status     Status    `json:"status"`
	ReasonCode string    `json:"reason_code,omitempty"`
	Reason     string    `json:"reason"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	DurationMS int64     `json:"duration_ms"`
	ExitCode   *int      `json:"exit_code"`
	Signal     string    `json:"signal"`

	// What it printed and changed.
	Stdout           string `json:"stdout"`
	StdoutBytes      int64  `json:"stdout_bytes"`
	StdoutSHA256     string `json:"stdout_sha256"`
	StdoutKeptSHA256 string `json:"stdout_kept_sha256,omitempty"` // of the longer copy that is kept for a time
	Stderr           string `json:"stderr"`
	StderrBytes      int64  `json:"stderr_bytes"`
	StderrSHA256     string `json:"stderr_sha256"`
	StderrKeptSHA256 string `json:"stderr_kept_sha256,omitempty"`
	OutputTruncated  bool   `json:"output_truncated"`
	ContentSHA256    string `json:"content_sha256,omitempty"` // of what a write or copy stored
	Diff             string `json:"diff,omitempty"`

	// Checkpoint is the last of the receipts that a prune removed.
	Checkpoint Head `json:"checkpoint,omitzero"`

	SharingRedacted bool      `json:"sharing_redacted"`
	Signature       Signature `json:"signature,omitzero"`
}

// Signed is a receipt whose signature has been checked or has just been made.
type Signed struct {
	Receipt
	// JSON is the whole receipt in its RFC 8785 form.
	JSON json.RawMessage `json:"-"`
}

// MarshalJSON returns the bytes that were checked, not the fields, so that a
// receipt stays valid wherever it is embedded.
func (s Signed) MarshalJSON() ([]byte, error) { return s.JSON.MarshalJSON() }

// Hash returns what the next receipt of the chain holds as its prev.
func (s Signed) Hash() string { return Hash(s.JSON) }

// Hash returns the SHA-256 of data, written as every hash in a receipt is.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// idEncoding is Crockford's alphabet, which sorts like the bytes it encodes.
var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz")

// NewID returns 16 letters and digits: 40 bits of time in steps of 4 ms, which
// keep inserts at the end of the ledger's index, then 40 random bits. An id
// names a run; it is no secret and grants nothing.
func NewID() string {
	var id [10]byte
	binary.BigEndian.PutUint64(id[:], uint64(time.Now().UnixMilli()/4)<<24)
	rand.Read(id[5:])
	return idEncoding.EncodeToString(id[:])
}

// TimeOf returns when an id was made, if it is one of [NewID]'s.
func TimeOf(id string) (made time.Time, valid bool) {
	raw, err := idEncoding.DecodeString(id)
	if err != nil || len(raw) != 10 {
		return time.Time{}, false
	}
	return time.UnixMilli(int64(binary.BigEndian.Uint64(raw)>>24) * 4), true
}
