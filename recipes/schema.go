package recipes

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/gowebpki/jcs"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// Schema is the JSON Schema of a recipe.
//
//go:embed recipe-1.0.json
var Schema string

var compiledSchema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	const name = "urn:termgate:recipe:1.0"
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(name, document); err != nil {
		return nil, err
	}
	return compiler.Compile(name)
})

// validate checks text against the schema and returns its canonical form. Making that
// form refuses a repeated field, of which a reader might see only the first.
func validate(text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		return nil, errors.New("not UTF-8 text; save it as UTF-8")
	}
	var document any
	if err := json.Unmarshal(text, &document); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line := 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
			return nil, fmt.Errorf("line %d: not JSON: %w", line, err)
		}
		return nil, err
	}
	schema, err := compiledSchema()
	if err != nil {
		return nil, err
	}
	if err := schema.Validate(document); err != nil {
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			return nil, errors.New(strings.Join(slices.Sorted(slices.Values(fieldErrors(invalid))), "; "))
		}
		return nil, err
	}
	return jcs.Transform(text)
}

// fieldErrors flattens a tree of validation errors to one "field: cause" per leaf.
func fieldErrors(err *jsonschema.ValidationError) []string {
	if len(err.Causes) == 0 {
		cause := err.BasicOutput().Error.String()
		if over, ok := err.ErrorKind.(*kind.Maximum); ok {
			cause = "the maximum is " + over.Want.RatString() // the library would write 6.7×10⁰⁷
		}
		if len(err.InstanceLocation) == 0 {
			return []string{cause}
		}
		return []string{strings.Join(err.InstanceLocation, ".") + ": " + cause}
	}
	var all []string
	for _, cause := range err.Causes {
		all = append(all, fieldErrors(cause)...)
	}
	return all
}
