package receipt

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Signature holds a receipt's two signatures, in lower-case hexadecimal.
//
// The HMAC covers the receipt without its signature. Ed25519 covers everything
// but itself, the HMAC included, so that someone who has only the public key
// still notices a change to any byte.
type Signature struct {
	Ed25519    string `json:"ed25519"`
	HMACSHA256 string `json:"hmac_sha256"`
	KeyID      string `json:"key_id"`
}

// member returns s as it stands in a canonical receipt, from its leading comma.
func (s Signature) member() []byte {
	first := ""
	if s.Ed25519 != "" {
		first = `"ed25519":"` + s.Ed25519 + `",`
	}
	return []byte(`,"signature":{` + first + `"hmac_sha256":"` + s.HMACSHA256 + `","key_id":"` + s.KeyID + `"}`)
}

// afterSignature opens the member that sorts next after "signature". It cannot
// occur inside a string, where quotes are escaped. Splicing the signature in at
// this point lets one canonical form serve both signatures and the result.
const afterSignature = `,"started_at":`

// Sign returns r signed, with its version set and its times in UTC. Bytes that
// are not UTF-8 are recorded as U+FFFD.
func (k *Keys) Sign(r Receipt) (Signed, error) {
	r.SchemaVersion, r.Signature = Version, Signature{}
	r.ReasonCode = "" // not part of this version
	r.StartedAt, r.FinishedAt = r.StartedAt.UTC(), r.FinishedAt.UTC()
	if a := r.Approval; a != nil {
		r.Approval = &Approval{Who: a.Who, How: a.How, When: a.When.UTC()}
	}
	data, signature, err := k.sign(&r)
	if err != nil {
		return Signed{}, fmt.Errorf("sign receipt %s: %w", r.ID, err)
	}
	r.Signature = signature
	return Signed{Receipt: r, JSON: data}, nil
}

// sign returns the canonical form of fields, a struct ordered as [Receipt] is,
// with a signature added.
func (k *Keys) sign(fields any) ([]byte, Signature, error) {
	unsigned, err := json.Marshal(fields, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, Signature{}, err
	}
	at := bytes.Index(unsigned, []byte(afterSignature))
	before, after := unsigned[:at], unsigned[at:]
	s := Signature{HMACSHA256: k.authenticate(unsigned), KeyID: keyID(k.public())}
	s.Ed25519 = hex.EncodeToString(ed25519.Sign(k.private(), slices.Concat(before, s.member(), after)))
	return slices.Concat(before, s.member(), after), s, nil
}

func (k *Keys) authenticate(parts ...[]byte) string {
	mac := hmac.New(sha256.New, k.mac)
	for _, part := range parts {
		mac.Write(part)
	}
	return hex.EncodeToString(mac.Sum(nil))
}

// shared lists what survives redaction, so that a field added to Receipt is
// private until someone decides otherwise. Byte counts are left out with the
// hashes, since a length can confirm a guess too.
type shared struct {
	Action          string    `json:"action"`
	Approval        *Approval `json:"approval"`
	Confinement     string    `json:"confinement"`
	Decision        string    `json:"decision"`
	DurationMS      int64     `json:"duration_ms"`
	Effects         []string  `json:"effects"`
	ExitCode        *int      `json:"exit_code"`
	FinishedAt      time.Time `json:"finished_at"`
	ID              string    `json:"id"`
	Mode            string    `json:"mode"`
	OutputTruncated bool      `json:"output_truncated"`
	Risk            string    `json:"risk"`
	SchemaVersion   string    `json:"schema_version"`
	Seq             int64     `json:"seq"`
	SharingRedacted bool      `json:"sharing_redacted"`
	Signal          string    `json:"signal"`
	StartedAt       time.Time `json:"started_at"`
	Status          Status    `json:"status"`
}

// Redact returns a copy of s that is fit for sharing, signed anew: it tells how
// the action was judged and how it ended, but not what, where or who. It works
// from s.JSON and checks that again, so it never lends a signature to a forgery.
func (k *Keys) Redact(s Signed) (Signed, error) {
	r, err := k.Open(s.JSON)
	if err != nil {
		return Signed{}, err
	}
	if r.Approval != nil {
		r.Approval.Who = ""
	}
	data, _, err := k.sign(&shared{
		SchemaVersion: r.SchemaVersion, ID: r.ID, Seq: r.Seq, Action: r.Action,
		Mode: r.Mode, Risk: r.Risk, Effects: r.Effects, Decision: r.Decision,
		Approval: r.Approval, Confinement: r.Confinement, Status: r.Status,
		StartedAt: r.StartedAt, FinishedAt: r.FinishedAt, DurationMS: r.DurationMS,
		ExitCode: r.ExitCode, Signal: r.Signal, OutputTruncated: r.OutputTruncated,
		SharingRedacted: true,
	})
	if err != nil {
		return Signed{}, fmt.Errorf("sign receipt %s: %w", r.ID, err)
	}
	return k.Open(data)
}
