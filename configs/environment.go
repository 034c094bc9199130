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

const (
	variablePrefix = "TERMGATE_"
	// nohupVariable is no setting: sessions mark their nohup jobs with it, and
	// termgate may be started as one.
	nohupVariable = "TERMGATE_NOHUP"
)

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
		field, key := fields[name], join(section, name)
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

func join(section, name string) string { return strings.TrimPrefix(section+"."+name, ".") }

func settingOf(key string) setting {
	all := settings()
	return all[slices.IndexFunc(all, func(s setting) bool { return s.key == key })]
}

func variableOf(key string) string { return settingOf(key).variables[0] }

// SecretVariable reports whether a variable holds one of termgate's own secrets.
func SecretVariable(name string) bool {
	return slices.ContainsFunc(settings(), func(s setting) bool {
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

// checkEnvironment refuses a variable with termgate's prefix that sets nothing.
// It looks for no other misspelling, since the environment is every program's.
func checkEnvironment() error {
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if value == "" || name == fileVariable || name == nohupVariable || !strings.HasPrefix(strings.ToUpper(name), variablePrefix) {
			continue
		}
		if err := checkVariable(name); err != nil {
			return fmt.Errorf("the environment: %w", err)
		}
	}
	return nil
}

// checkVariable refuses a name that seems meant for termgate but sets nothing.
// Any other may belong to a program that shares the file.
func checkVariable(name string) error {
	var meant string
	for _, s := range settings() {
		for _, known := range s.variables {
			if known == name {
				return nil
			}
			if misspells(strings.ToUpper(name), known) {
				meant = known
			}
		}
	}
	key, prefixed := strings.CutPrefix(strings.ToLower(name), strings.ToLower(variablePrefix))
	field, isKey := fieldsOf(reflect.TypeFor[Config]())[key]
	switch {
	case prefixed && isKey && isEntryList(field.Type):
		return fmt.Errorf("%s sets nothing; %s can be listed only in the configuration file", name, key)
	case meant != "":
		return fmt.Errorf("unknown variable %s; did you mean %s?", name, meant)
	case name == fileVariable:
		return fmt.Errorf("%s has no effect here, since this file is found through it; set it in the environment", name)
	case prefixed:
		return fmt.Errorf("unknown variable %s; a setting's variable is TERMGATE_ and its key, as in TERMGATE_HTTP_PORT", name)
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
