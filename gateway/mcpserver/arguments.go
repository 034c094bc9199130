package mcpserver

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"termgate/gateway"
	"termgate/gateway/internal/quota"
)

// arguments has a field for each parameter of any tool.
type arguments struct {
	gateway.Place
	gateway.Rollout
	command, cwd, stdin          string
	env                          map[string]string
	hosts                        []string
	tty, sudo                    bool
	timeout, waitFor             *time.Duration
	id, action, stream           string
	text, letter, name, intent   string
	path, pattern, glob, content string
	oldText                      *string
	from, fromHost               string
	offset                       *int64
	depth, limit                 int
}

// A parameter is one argument of a tool. The type of its field gives both its
// schema and the way it is read.
type parameter struct {
	name, description string
	field             func(*arguments) any
	required          bool
	enum              []string
}

func (p parameter) needed() parameter {
	p.required = true
	return p
}

func (p parameter) described(description string) parameter {
	p.description = description
	return p
}

// A schema is as much of JSON Schema as every client understands.
type schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Values      *schema           `json:"additionalProperties,omitempty"`
	Properties  map[string]schema `json:"properties,omitzero"`
	Required    []string          `json:"required,omitempty"`
}

func (p parameter) schema() schema {
	s := schema{Type: "string", Description: p.description, Enum: p.enum}
	switch p.field(new(arguments)).(type) {
	case *bool:
		s.Type = "boolean"
	case *int, **int, **int64:
		s.Type = "integer"
	case **time.Duration:
		s.Type = "number"
	case *[]string:
		s.Type, s.Items = "array", &schema{Type: "string"}
	case *map[string]string:
		s.Type, s.Values = "object", &schema{Type: "string"}
	}
	return s
}

// parse reads a call's arguments as clients really send them, and refuses by
// name whatever is unknown or unclear.
func (t *tool) parse(raw jsontext.Value, into *arguments) error {
	given, err := members(unwrap(raw))
	switch {
	case errors.Is(err, jsontext.ErrDuplicateName):
		return errors.New("an argument is given twice, and nothing was done")
	case errors.Is(err, quota.ErrTooManyItems):
		return fmt.Errorf("the call %w, and nothing was done: send less at a time", err)
	case err != nil:
		return errors.New("the arguments must be a JSON object")
	}
	if unknown := t.unknown(given); len(unknown) > 0 {
		known := make([]string, len(t.parameters))
		for i, p := range t.parameters {
			known[i] = p.name
		}
		return fmt.Errorf("%s has no argument %.100q, and nothing was done: it takes %s", t.name, slices.Min(unknown), cmp.Or(strings.Join(known, ", "), "none"))
	}
	for _, p := range t.parameters {
		value, ok := given[p.name]
		if ok && string(value) != "null" {
			if err := decode(value, p.field(into)); err != nil {
				return fmt.Errorf("%s %w", p.name, err)
			}
		} else if p.required {
			return fmt.Errorf("%s needs the argument %s", t.name, p.name)
		}
	}
	// Some clients send every argument, empty. Otherwise this is a list of hosts
	// that came out empty, and its command is not meant for this machine.
	if _, hasHost := given["host"]; into.hosts != nil && len(into.hosts) == 0 && !hasHost {
		return errors.New("hosts is empty: name some, or leave it out to run on this machine")
	}
	return nil
}

func (t *tool) unknown(given map[string]jsontext.Value) (names []string) {
	for name := range given {
		if !slices.ContainsFunc(t.parameters, func(p parameter) bool { return p.name == name }) {
			names = append(names, name)
		}
	}
	return names
}

// members returns the members of an object, for which null or nothing may stand.
// The values are parts of object, and not copies.
func members(object jsontext.Value) (map[string]jsontext.Value, error) {
	if len(object) == 0 || string(object) == "null" {
		return nil, nil
	}
	if err := quota.CheckItems(object); err != nil {
		return nil, err
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowInvalidUTF8(true))
	if start, err := in.ReadToken(); err != nil || start.Kind() != '{' {
		return nil, errNoObject
	}
	found := map[string]jsontext.Value{}
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		if err != nil {
			return nil, err
		}
		name := token.String() // the next read voids the token
		found[name], err = readInPlace(in, object)
		if err != nil {
			return nil, err
		}
	}
	if _, err := in.ReadToken(); err != nil || in.InputOffset() < int64(len(object)) {
		return nil, errNoObject
	}
	return found, nil
}

var errNoObject = errors.New("not one JSON object")

func unmarshal(value jsontext.Value, into any) error {
	return json.Unmarshal(value, into, jsontext.AllowInvalidUTF8(true))
}

// unwrap returns the JSON that a string holds, or any other value as it is.
func unwrap(value jsontext.Value) jsontext.Value {
	var inner string
	if value.Kind() != '"' || unmarshal(value, &inner) != nil {
		return bytes.TrimSpace(value)
	}
	return bytes.TrimSpace([]byte(inner))
}

// decode stores a value in a field. Its errors follow the argument's name.
func decode(value jsontext.Value, field any) (err error) {
	switch field := field.(type) {
	case *string:
		*field, err = decodeText(value)
		return err
	case **string:
		*field = new(string)
		return decode(value, *field)
	}
	inner := unwrap(value)
	if len(inner) == 0 || string(inner) == "null" {
		return nil
	}
	switch field := field.(type) {
	case *bool:
		*field = bytes.EqualFold(inner, []byte("true"))
		if !*field && !bytes.EqualFold(inner, []byte("false")) {
			return errors.New("must be true or false")
		}
	case *int:
		n, err := decodeInteger(inner)
		*field = int(n)
		return err
	case **int:
		*field = new(int)
		return decode(inner, *field)
	case **int64:
		*field = new(int64)
		**field, err = decodeInteger(inner)
	case **time.Duration:
		const century = 100 * 365 * 24 * 3600
		seconds, err := strconv.ParseFloat(string(inner), 64)
		if err != nil || !(seconds >= 0) {
			return errors.New("must be a number of seconds, such as 30")
		}
		*field = new(time.Duration(min(seconds, century) * float64(time.Second)))
	case *[]string:
		*field, err = decodeList(value)
	case *map[string]string:
		*field, err = decodeMap(inner)
	}
	return err
}

// decodeText takes a number or a boolean as it was written.
func decodeText(value jsontext.Value) (text string, err error) {
	switch value[0] {
	case '"':
		err = unmarshal(value, &text)
	case '{', '[':
		err = errors.New("must be a string")
	default:
		text = string(value)
	}
	return text, err
}

func decodeInteger(value jsontext.Value) (int64, error) {
	n, err := strconv.ParseFloat(string(value), 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) > 1<<53 {
		return 0, errors.New("must be a whole number")
	}
	return int64(n), nil
}

// decodeList takes a list, a list in a string, or names between commas.
func decodeList(value jsontext.Value) ([]string, error) {
	inner := unwrap(value)
	if bytes.Count(inner, []byte(",")) >= quota.MaxItems {
		return nil, quota.ErrTooManyItems
	}
	if value[0] == '"' && inner[0] != '[' {
		return strings.Split(string(inner), ","), nil
	}
	var list []string
	if unmarshal(inner, &list) != nil {
		return nil, errors.New(`must be a list of strings, such as ["web-1", "@db"]`)
	}
	return list, nil
}

func decodeMap(value jsontext.Value) (map[string]string, error) {
	given, err := members(value)
	if errors.Is(err, quota.ErrTooManyItems) {
		return nil, err
	}
	if err != nil {
		return nil, errors.New(`must be an object, such as {"NAME": "value"}`)
	}
	values := make(map[string]string, len(given))
	for name, raw := range given {
		if string(raw) == "null" {
			continue
		}
		text, err := decodeText(raw)
		if err != nil {
			return nil, fmt.Errorf("value of %.100q %w", name, err)
		}
		values[name] = text
	}
	return values, nil
}
