package configs

import (
	"os"
	"path/filepath"
	"reflect"
)

// Variables returns the variables of this process that choose its files and
// settings, so that another can be started with the same. Paths are made
// absolute, and secrets are left out.
func (p Paths) Variables() (map[string]string, error) {
	variables := map[string]string{}
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		if dir := os.Getenv(name); filepath.IsAbs(dir) {
			variables[name] = dir
		}
	}
	if p.chosen {
		variables[fileVariable] = p.File
	}
	for _, s := range settings() {
		for _, name := range s.variables {
			value := os.Getenv(name)
			if value == "" || s.kind == reflect.TypeFor[Secret]() || name == ledgerVariable && Database(value).secrets() != nil {
				continue
			}
			if s.kind == reflect.TypeFor[Path]() {
				path, err := p.absolute(value, "")
				if err != nil {
					return nil, err
				}
				value = path
			}
			variables[s.variables[0]] = value
			break
		}
	}
	return variables, nil
}
