package receipt

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hmac"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Every error from opening a receipt wraps one of these, but for a public key
// that cannot be read.
var (
	ErrMalformed = errors.New("not a well-formed receipt")
	ErrOtherKey  = errors.New("signed with another key")
	ErrChanged   = errors.New("changed since it was signed")
)

// Open checks both signatures of the receipt in data, however it is laid out.
func (k *Keys) Open(data []byte) (Signed, error) {
	s, _, err := k.open(data)
	return s, err
}

func (k *Keys) open(data []byte) (Signed, document, error) {
	s, d, err := openWithKey(data, k.public())
	if err != nil {
		return Signed{}, d, err
	}
	if !hmac.Equal([]byte(k.authenticate(d.parsed.unsigned())), []byte(s.Signature.HMACSHA256)) {
		return Signed{}, d, fmt.Errorf("%w: the HMAC does not match", ErrChanged)
	}
	return s, d, nil
}

// OpenWithKey checks the Ed25519 signature of the receipt in data against a key
// as [Keys.Public] returns it. It needs no secret and no state.
func OpenWithKey(data []byte, publicKey string) (Signed, error) {
	key, err := parsePublicKey(publicKey)
	if err != nil {
		return Signed{}, err
	}
	s, _, err := openWithKey(data, key)
	return s, err
}

func openWithKey(data []byte, key ed25519.PublicKey) (Signed, document, error) {
	s, d, err := parse(data)
	if err != nil {
		return Signed{}, d, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	if id := keyID(key); s.Signature.KeyID != id {
		return Signed{}, d, fmt.Errorf("%w: its key_id is %.20q, not %q; check it with the signer's public key (--key)", ErrOtherKey, s.Signature.KeyID, id)
	}
	covered := d.parsed.with(Signature{HMACSHA256: s.Signature.HMACSHA256, KeyID: s.Signature.KeyID})
	if !verify(key, covered, s.Signature.Ed25519) {
		return Signed{}, d, fmt.Errorf("%w: the Ed25519 signature does not match", ErrChanged)
	}
	return s, d, nil
}

// verify accepts one spelling of a signature only, or the same receipt could
// have several hashes.
func verify(key ed25519.PublicKey, message []byte, signature string) bool {
	raw, err := hex.DecodeString(signature)
	return err == nil && hex.EncodeToString(raw) == signature && ed25519.Verify(key, message, raw)
}

// parse reads the fields from the canonical form, which is what gets verified,
// so the two cannot disagree.
func parse(data []byte) (s Signed, d document, err error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return s, d, err
	}
	if jsontext.Value(text).Kind() != '{' {
		return s, d, errors.New("it must be one JSON object, as `termgate receipt show --json` prints it")
	}
	if err := json.Unmarshal(text, &d, json.RejectUnknownMembers(true)); err != nil {
		return s, d, explainField(explainSyntax(err, text))
	}
	// The version comes first, since another one explains any strange field.
	version, found := d.Fields["schema_version"]
	if !found {
		return s, d, errors.New(`field "schema_version" is missing`)
	}
	if json.Unmarshal(version, &s.SchemaVersion) != nil {
		return s, d, errors.New(`field "schema_version" must be a string`)
	}
	if !slices.Contains(versions, s.SchemaVersion) {
		return s, d, fmt.Errorf(`field "schema_version" is %.20q, and this termgate reads only %s`, s.SchemaVersion, strings.Join(versions, " and "))
	}
	if d.Signature.Ed25519 == "" || d.Signature.HMACSHA256 == "" || d.Signature.KeyID == "" {
		return s, d, errors.New(`field "signature" must hold ed25519, hmac_sha256 and key_id`)
	}
	d.parsed, err = d.canonical()
	if err != nil {
		return s, d, err
	}
	s.JSON = d.parsed.with(d.Signature)
	return s, d, explainField(json.Unmarshal(s.JSON, &s.Receipt, json.RejectUnknownMembers(true)))
}

func explainSyntax(err error, text []byte) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return err
	}
	line := 1 + bytes.Count(text[:min(int(syntax.ByteOffset), len(text))], []byte("\n"))
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Errorf("line %d: field %s is repeated", line, fieldName(syntax.JSONPointer))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("line %d: the JSON is cut short", line)
	case syntax.JSONPointer == "":
		return fmt.Errorf("line %d: %w; the text must be exactly one JSON object", line, syntax.Err)
	default:
		return fmt.Errorf("line %d, at field %s: %w", line, fieldName(syntax.JSONPointer), syntax.Err)
	}
}

func explainField(err error) error {
	field, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	name := fieldName(field.JSONPointer)
	if errors.Is(err, json.ErrUnknownName) {
		return fmt.Errorf("field %s is not part of a receipt", name)
	}
	return fmt.Errorf("field %s must be %s", name, describeType(field.GoType))
}

func fieldName(p jsontext.Pointer) string {
	return fmt.Sprintf("%.80q", strings.Join(slices.Collect(p.Tokens()), "."))
}

func describeType(t reflect.Type) string {
	if t == reflect.TypeFor[time.Time]() {
		return "an RFC 3339 time"
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list of strings"
	case reflect.Struct:
		return "an object"
	default:
		return "a whole number"
	}
}
