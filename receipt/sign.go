package receipt

import (
	"bytes"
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

	parsed canonical // as [parse] found the fields
}

// canonical is the RFC 8785 form of a document, open where its signature sorts in.
// All that is signed or hashed comes from here.
type canonical struct{ before, after []byte }

// canonicalise takes a JSON object that has no signature, in any form.
func canonicalise(object jsontext.Value) (canonical, error) {
	if err := object.Canonicalize(); err != nil {
		return canonical{}, err
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(object))
	_, err := in.ReadToken()
	at := in.InputOffset()
	for err == nil && in.PeekKind() == '"' {
		var name jsontext.Token
		name, err = in.ReadToken()
		if err != nil || name.String() > "signature" { // beside ASCII, UTF-8 sorts as UTF-16 does
			break
		}
		err = in.SkipValue()
		at = in.InputOffset()
	}
	return canonical{object[:at], object[at:]}, err
}

func (d document) canonical() (canonical, error) {
	object, err := json.Marshal(d.Fields)
	if err != nil {
		return canonical{}, err
	}
	return canonicalise(object)
}

func (c canonical) unsigned() []byte { return slices.Concat(c.before, c.after) }

// with adds a signature. Every receipt has a field before it, its schema_version.
func (c canonical) with(signature Signature) []byte {
	// Any strings can be encoded.
	object, _ := json.Marshal(signature, jsontext.AllowInvalidUTF8(true))
	_ = (*jsontext.Value)(&object).Canonicalize()
	return slices.Concat(c.before, []byte(`,"signature":`), object, c.after)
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
	r.Signature = Signature{}
	data, err := json.Marshal(&r, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return Signed{}, fmt.Errorf("sign receipt %s: %w", r.ID, err)
	}
	c, err := canonicalise(data)
	if err != nil {
		return Signed{}, fmt.Errorf("sign receipt %s: %w", r.ID, err)
	}
	r.Signature = k.sign(c)
	return Signed{Receipt: r, JSON: c.with(r.Signature)}, nil
}

func (k *Keys) sign(c canonical) Signature {
	signature := Signature{HMACSHA256: k.authenticate(c.unsigned()), KeyID: keyID(k.public())}
	signature.Ed25519 = hex.EncodeToString(ed25519.Sign(k.private(), c.with(signature)))
	return signature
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
	c, err := d.canonical()
	if err != nil {
		return Signed{}, fmt.Errorf("sign receipt %s: %w", s.ID, err)
	}
	return k.Open(c.with(k.sign(c)))
}
