// Package receipt defines the signed record that every action ends in.
//
// A receipt is signed over its RFC 8785 form, so its layout is free and its
// content is not. Opening one checks it: a [Signed] is only ever returned once
// its signature has been found good. docs/receipts.md specifies the format.
package receipt

import (
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"time"
)

// Version is the schema_version of the receipts that this package handles.
const Version = "1.0"

// Schema is the JSON Schema of a receipt.
//
//go:embed receipt-1.0.json
var Schema []byte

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

// Final reports whether a run with this status is over.
func (s Status) Final() bool {
	switch s {
	case Succeeded, Failed, TimedOut, Cancelled, Denied, Error, Lost, Skipped:
		return true
	default:
		return false
	}
}

// Approval records a person's decision on a plan.
type Approval struct {
	How  string    `json:"how"` // elicitation, console or cli
	When time.Time `json:"when"`
	Who  string    `json:"who,omitempty"`
}

// Receipt is what happened in one action. Its text is stored as given, so the
// caller masks secrets first.
//
// Its fields, like those of every struct that is signed, stand in the order of
// their JSON names. Encoding it then gives the RFC 8785 form in one pass.
type Receipt struct {
	Action          string    `json:"action"` // command, input, list, read, search, write or copy
	Approval        *Approval `json:"approval"`
	Caller          string    `json:"caller"`
	Command         string    `json:"command"`
	CommandSHA256   string    `json:"command_sha256"`
	Confinement     string    `json:"confinement"`
	ContentSHA256   string    `json:"content_sha256,omitempty"` // of what a write or copy stored
	Cwd             string    `json:"cwd"`
	Decision        string    `json:"decision"`
	DurationMS      int64     `json:"duration_ms"`
	Effects         []string  `json:"effects"`
	EnvNames        []string  `json:"env_names"`
	ExitCode        *int      `json:"exit_code"`
	FinishedAt      time.Time `json:"finished_at"`
	Host            string    `json:"host"`
	ID              string    `json:"id"`
	Mode            string    `json:"mode"`
	OutputTruncated bool      `json:"output_truncated"`
	Prev            string    `json:"prev"` // the [Signed.Hash] of the receipt before
	Reason          string    `json:"reason"`
	ReasonCode      string    `json:"reason_code,omitempty"`
	Risk            string    `json:"risk"`
	SchemaVersion   string    `json:"schema_version"`
	Seq             int64     `json:"seq"` // the place in the ledger, from 1
	Session         string    `json:"session"`
	SharingRedacted bool      `json:"sharing_redacted"`
	Signal          string    `json:"signal"`
	Signature       Signature `json:"signature,omitzero"`
	StartedAt       time.Time `json:"started_at"`
	Status          Status    `json:"status"`
	Stderr          string    `json:"stderr"`
	StderrBytes     int64     `json:"stderr_bytes"`
	StderrSHA256    string    `json:"stderr_sha256"`
	Stdout          string    `json:"stdout"`
	StdoutBytes     int64     `json:"stdout_bytes"`
	StdoutSHA256    string    `json:"stdout_sha256"`
	User            string    `json:"user"`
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
