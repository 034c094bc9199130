package receipt

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Signature holds a receipt's two signatures, in lower-case hexadecimal.
//
// The HMAC covers the receipt without its signature. Ed25519 covers everything
// but itself, the HMAC included, so that someone who has only the public key
// still notices a change to any byte.
type Signature struct {
	Ed25519    string `json:"ed25519,omitempty"`
	HMACSHA256 string `json:"hmac_sha256"`
	KeyID      string `json:"key_id"`
}

// document is a receipt of any version, as the JSON fields that it really has.
// Signatures cover this, and not a [Receipt], which cannot tell an absent field
// from an empty one.
type document struct {
	Signature Signature                 `json:"signature,omitzero"`
	Fields    map[string]jsontext.Value `json:",inline"`
}

// canonical returns the RFC 8785 form of d with the given signature, or without
// one if that is zero. All that is signed or hashed comes from here.
func (d document) canonical(signature Signature) ([]byte, error) {
	d.Signature = signature
	data, err := json.Marshal(d)
	if err != nil {
		return nil, err
	}
	value := jsontext.Value(data)
	err = value.Canonicalize()
	return value, err
}

// Sign returns r signed, with its version set and its times in UTC. Bytes that
// are not UTF-8 are recorded as U+FFFD.
func (k *Keys) Sign(r Receipt) (Signed, error) {
	r.SchemaVersion = Version
	r.StartedAt, r.FinishedAt = r.StartedAt.UTC(), r.FinishedAt.UTC()
	if r.Approval != nil {
		r.Approval = new(*r.Approval)
		r.Approval.When = r.Approval.When.UTC()
	}
	var d document
	data, err := json.Marshal(&r, jsontext.AllowInvalidUTF8(true))
	if err == nil {
		err = json.Unmarshal(data, &d)
	}
	if err == nil {
		data, r.Signature, err = k.sign(d)
	}
	if err != nil {
		return Signed{}, fmt.Errorf("sign receipt %s: %w", r.ID, err)
	}
	return Signed{Receipt: r, JSON: data}, nil
}

// sign returns the canonical form of d with a new signature, and that signature.
func (k *Keys) sign(d document) ([]byte, Signature, error) {
	unsigned, err := d.canonical(Signature{})
	if err != nil {
		return nil, Signature{}, err
	}
	signature := Signature{HMACSHA256: k.authenticate(unsigned), KeyID: keyID(k.public())}
	covered, err := d.canonical(signature)
	if err != nil {
		return nil, Signature{}, err
	}
	signature.Ed25519 = hex.EncodeToString(ed25519.Sign(k.private(), covered))
	whole, err := d.canonical(signature)
	return whole, signature, err
}

// Digest returns a keyed hash of data, which confirms no guess at it. The purpose
// keeps it from passing for a signature, or for a digest of another kind.
func (k *Keys) Digest(purpose string, data []byte) string {
	return k.authenticate([]byte("termgate-digest " + purpose + " " + Hash(data)))
}

func (k *Keys) authenticate(message []byte) string {
	mac := hmac.New(sha256.New, k.mac)
	mac.Write(message)
	return hex.EncodeToString(mac.Sum(nil))
}

// sharedFields are those that survive redaction, so that a field added to
// Receipt is private until someone decides otherwise. Byte counts are left out
// with the hashes, since a length can confirm a guess too.
var sharedFields = []string{
	"schema_version", "id", "seq", "action", "mode", "risk", "effects", "decision", "approval", "confinement",
	"status", "reason_code", "started_at", "finished_at", "duration_ms", "exit_code", "signal", "output_truncated",
}

// Redact returns a copy of s that is fit for sharing, signed anew in the version
// of s: it tells how the action was judged and how it ended, but not what, where
// or who. It works from s.JSON and checks that again, so it never lends a
// signature to a forgery.
func (k *Keys) Redact(s Signed) (Signed, error) {
	s, d, err := k.open(s.JSON)
	if err != nil {
		return Signed{}, err
	}
	maps.DeleteFunc(d.Fields, func(name string, _ jsontext.Value) bool { return !slices.Contains(sharedFields, name) })
	d.Fields["sharing_redacted"] = jsontext.Value("true")
	if s.Approval != nil {
		d.Fields["approval"], err = json.Marshal(Approval{How: s.Approval.How, When: s.Approval.When})
		if err != nil {
			return Signed{}, err
		}
	}
	data, _, err := k.sign(d)
	if err != nil {
		return Signed{}, fmt.Errorf("sign receipt %s: %w", s.ID, err)
	}
	return k.Open(data)
}
