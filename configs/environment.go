package configs

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff"
	"github.com/subosito/gotenv"
)

const variablePrefix = "TERMGATE_"

// A setting is a key that a variable can set: any but the lists of entries.
type setting struct {
	key       string
	kind      reflect.Type
	variables []string // the first that is set counts
}

var settings = sync.OnceValue(func() []setting { return settingsOf(reflect.TypeFor[Config](), "") })

func settingsOf(kind reflect.Type, section string) []setting {
	var all []setting
	fields := fieldsOf(kind)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field, key := fields[name], joinKey(section, name)
		switch {
		case field.Type.Kind() == reflect.Struct:
			all = append(all, settingsOf(field.Type, key)...)
		case !isEntryList(field.Type):
			regular := variablePrefix + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
			all = append(all, setting{key, field.Type, append(strings.Fields(field.Tag.Get("env")), regular)})
		}
	}
	return all
}

func isEntryList(kind reflect.Type) bool {
	return kind.Kind() == reflect.Slice && kind.Elem().Kind() == reflect.Struct
}

func fieldsOf(kind reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for field := range kind.Fields() {
		if key := field.Tag.Get("key"); key != "-" {
			fields[key] = field
		}
	}
	return fields
}

func joinKey(section, name string) string { return strings.TrimPrefix(section+"."+name, ".") }

func settingOf(key string) setting {
	all := settings()
	return all[slices.IndexFunc(all, func(s setting) bool { return s.key == key })]
}

func variableOf(key string) string { return settingOf(key).variables[0] }

// SecretVariable reports whether a variable holds one of termgate's own secrets.
// The ledger's URL counts, since it may be enough to get in.
func SecretVariable(name string) bool {
	return name == ledgerVariable || slices.ContainsFunc(settings(), func(s setting) bool {
		return s.kind == reflect.TypeFor[Secret]() && slices.Contains(s.variables, name)
	})
}

// parseDotEnv returns the settings of a .env file as viper takes them. Nothing
// is exported, so no command inherits them.
func (p parser) parseDotEnv(data []byte) (map[string]any, error) {
	written, err := gotenv.StrictParse(bytes.NewReader(data))
	if err != nil {
		return nil, explainDotEnv(data, err)
	}
	values := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		upper := strings.ToUpper(name)
		if _, repeated := values[upper]; repeated {
			return nil, fmt.Errorf("%s: set twice, in different letter case", upper)
		}
		if err := checkVariable(upper); err != nil {
			return nil, err
		}
		values[upper] = written[name]
	}
	tree := map[string]any{}
	for _, s := range settings() {
		i := slices.IndexFunc(s.variables, func(name string) bool { return values[name] != "" })
		if i < 0 {
			continue
		}
		value, err := p.parse(s.kind, values[s.variables[i]])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.variables[i], err)
		}
		insert(tree, s.key, value)
	}
	return tree, nil
}

func insert(tree map[string]any, key string, value any) {
	section, rest, nested := strings.Cut(key, ".")
	if !nested {
		tree[key] = value
		return
	}
	if tree[section] == nil {
		tree[section] = map[string]any{}
	}
	insert(tree[section].(map[string]any), rest, value)
}

// explainDotEnv gives the number of the line that gotenv would quote, since its
// text may be a secret.
func explainDotEnv(data []byte, err error) error {
	for i, line := range strings.Split(string(data), "\n") {
		if strings.Contains(err.Error(), "`"+strings.TrimSpace(line)+"`") {
			return fmt.Errorf("line %d is not NAME=value", i+1)
		}
	}
	return errors.New("want lines of NAME=value, with every quote closed")
}

// checkEnvironment refuses a misspelt variable with termgate's prefix. It
// lets the rest pass, since the environment is every program's: for a service of
// that name, Kubernetes sets TERMGATE_SERVICE_HOST and TERMGATE_PORT=tcp://….
func checkEnvironment() error {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if value == "" || strings.HasPrefix(value, "tcp://") || !strings.HasPrefix(strings.ToUpper(name), variablePrefix) || isVariable(name) {
			continue
		}
		if err := suggestVariable(name); err != nil {
			return fmt.Errorf("the environment: %w", err)
		}
	}
	return nil
}

// checkVariable refuses a name in a .env file that seems meant for termgate but
// sets nothing. Any other may belong to a program that shares the file.
func checkVariable(name string) error {
	switch {
	case isVariable(name):
		return nil
	case name == fileVariable:
		return fmt.Errorf("%s has no effect here, since this file is found through it; set it in the environment", name)
	}
	err := suggestVariable(name)
	if err == nil && strings.HasPrefix(name, variablePrefix) {
		return fmt.Errorf("unknown variable %s; a setting's variable is TERMGATE_ and its key, as in TERMGATE_HTTP_PORT", name)
	}
	return err
}

func isVariable(name string) bool {
	return slices.ContainsFunc(settings(), func(s setting) bool { return slices.Contains(s.variables, name) })
}

// suggestVariable explains a name that sets nothing, if it is clear what was meant.
func suggestVariable(name string) error {
	upper := strings.ToUpper(name)
	key, prefixed := strings.CutPrefix(upper, variablePrefix)
	key = strings.ToLower(key)
	if field, isKey := fieldsOf(reflect.TypeFor[Config]())[key]; prefixed && isKey && isEntryList(field.Type) {
		return fmt.Errorf("%s sets nothing; %s can be listed only in the configuration file", name, key)
	}
	for _, s := range settings() {
		for _, known := range slices.Backward(s.variables) {
			// People keep a gateway's address and token for their clients under such names.
			abridged := prefixed && key != "url" && key != "token" && strings.HasSuffix("_"+known, "_"+strings.ToUpper(key))
			if upper == known || abridged || misspells(upper, known) {
				return fmt.Errorf("unknown variable %s; did you mean %s?", name, known)
			}
		}
	}
	return nil
}

// misspells reports whether two letters, added or dropped, turn name into known.
// It passes over a prefix, since OAUTH_TOKEN is a name in its own right.
func misspells(name, known string) bool {
	letters := 0
	for _, edit := range udiff.Strings(name, known) {
		letters += edit.End - edit.Start + len(edit.New)
	}
	return letters <= 2 && !strings.HasSuffix(name, known)
}
