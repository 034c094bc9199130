package configs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileBytes = 4 << 20

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, errors.New("larger than 4 MiB")
	}
	return data, err
}

// parseFile checks a YAML document against the shape of [Config] and returns it as
// viper takes it. Viper's own reader knows no line numbers, lets "Mode" replace
// "mode" in silence, and misses an unknown key whose value is empty.
func (p parser) parseFile(data []byte) (map[string]any, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root *yaml.Node
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, explainSyntax(err, data)
		}
		content := document.Content[0]
		switch {
		case isNull(content):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document begins; remove the ---", document.Line)
		default:
			root = content
		}
	}
	if root == nil {
		return nil, nil
	}
	return p.section(root, reflect.TypeFor[Config](), "")
}

func explainSyntax(err error, data []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	switch {
	case strings.Contains(message, "UTF-8"), strings.Contains(message, "control characters"):
		message += "; save the file as UTF-8"
	case bytes.ContainsRune(data, '\u00a0'):
		message += "; the file has no-break spaces, as text from a web page may, so type those again"
	case strings.Contains(message, "cannot start any token"), strings.Contains(message, "anchor"):
		message += `; indent with spaces, not tabs, and quote a value that starts with @ or *, as in "@web"`
	}
	return errors.New("not YAML: " + message)
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func errorAt(node *yaml.Node, key, format string, args ...any) error {
	if key != "" {
		key += ": "
	}
	return fmt.Errorf("line %d: %s%s", node.Line, key, fmt.Sprintf(format, args...))
}

// value returns nil for a key that is left empty.
func (p parser) value(node *yaml.Node, kind reflect.Type, key string) (any, error) {
	if node.Alias != nil {
		node = node.Alias
	}
	switch {
	case kind == reflect.TypeFor[Secret]():
		return nil, errorAt(node, key, "a secret does not belong in this file; set %s in the environment, or in a .env beside the file", variableOf(key))
	case kind == reflect.TypeFor[Path]() && node.Value == "~":
		return p.parse(kind, node.Value) // to YAML, a bare ~ is null
	case kind.Kind() == reflect.Slice:
		return p.list(node, kind, key)
	case strings.Contains(key, "].") && node.Kind == yaml.ScalarNode && (isNull(node) || strings.TrimSpace(node.Value) == ""):
		// A host or a client without its mode, user or workspace may do more.
		return nil, errorAt(node, key, "empty; give it a value, or remove the key")
	case isNull(node):
		return nil, nil
	case kind.Kind() == reflect.Struct:
		return p.section(node, kind, key)
	case node.Kind != yaml.ScalarNode:
		return nil, errorAt(node, key, "want a single value")
	}
	value, err := p.parse(kind, node.Value)
	if err != nil {
		return nil, errorAt(node, key, "%v", err)
	}
	return value, nil
}

func (p parser) list(node *yaml.Node, kind reflect.Type, key string) (any, error) {
	items := []any{}
	switch {
	case isNull(node):
		return items, nil
	case node.Kind == yaml.ScalarNode && kind.Elem().Kind() == reflect.String:
		return p.parse(kind, node.Value)
	case node.Kind != yaml.SequenceNode:
		return nil, errorAt(node, key, `want a list; start each entry with "- "`)
	}
	for i, child := range node.Content {
		item, err := p.value(child, kind.Elem(), fmt.Sprintf("%s[%d]", key, i))
		if err != nil {
			return nil, err
		}
		if item == nil {
			return nil, errorAt(child, key, "an entry is empty")
		}
		items = append(items, item)
	}
	return items, nil
}

func (p parser) section(node *yaml.Node, kind reflect.Type, key string) (map[string]any, error) {
	if node.Kind != yaml.MappingNode {
		return nil, errorAt(node, key, `want "key: value" pairs, with a space after each colon`)
	}
	var pairs map[string]yaml.Node
	if err := node.Decode(&pairs); err != nil { // resolves << and refuses a repeated key
		return nil, errors.New(strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:")), " "))
	}
	fields := fieldsOf(kind)
	section := map[string]any{}
	byLine := func(a, b string) int { return cmp.Or(cmp.Compare(pairs[a].Line, pairs[b].Line), cmp.Compare(a, b)) }
	for _, written := range slices.SortedFunc(maps.Keys(pairs), byLine) {
		child, name := pairs[written], strings.ToLower(written)
		field, known := fields[name]
		if !known {
			return nil, errorAt(keyNode(node, written), key, "unknown key %q; the keys here are %s", written, fileKeys(fields))
		}
		if _, repeated := section[name]; repeated {
			return nil, errorAt(&child, joinKey(key, name), "set twice")
		}
		value, err := p.value(&child, field.Type, joinKey(key, name))
		if err != nil {
			return nil, err
		}
		section[name] = value
	}
	maps.DeleteFunc(section, func(_ string, value any) bool { return value == nil })
	return section, nil
}

// keyNode finds where a key is written, or the mapping that merged it in.
func keyNode(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[0]
		}
	}
	return mapping
}

func fileKeys(fields map[string]reflect.StructField) string {
	var keys []string
	for key, field := range fields {
		if field.Type != reflect.TypeFor[Secret]() {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return strings.Join(keys, ", ")
}
