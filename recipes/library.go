package recipes

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

//go:embed builtin/*.json
var builtin embed.FS

// All returns the built-in recipes, then those in the *.json files of userDir,
// which need not exist. A file that cannot be used is named in the error and
// left out of the list, so that one broken recipe does not hide the others.
func All(userDir string) ([]Recipe, error) {
	list, err := builtins()
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(userDir)
	if errors.Is(err, fs.ErrNotExist) {
		return list, nil
	}
	problems := []error{err}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || !strings.EqualFold(filepath.Ext(name), ".json") {
			continue
		}
		path := filepath.Join(userDir, name)
		recipe, err := ReadFile(path)
		if err != nil {
			problems = append(problems, err)
		} else if _, err := Find(list, recipe.ID); err == nil {
			problems = append(problems, fmt.Errorf("%s: id: another recipe is named %q; choose a new id", path, recipe.ID))
		} else {
			list = append(list, recipe)
		}
	}
	return list, errors.Join(problems...)
}

// Find returns the recipe whose ID is name, in any letter case.
func Find(list []Recipe, name string) (Recipe, error) {
	ids := make([]string, len(list))
	for i, recipe := range list {
		if strings.EqualFold(recipe.ID, name) {
			return recipe, nil
		}
		ids[i] = recipe.ID
	}
	return Recipe{}, fmt.Errorf("no recipe is named %q; there are %s", name, strings.Join(ids, ", "))
}

// builtins does not validate, which would compile the schema: the tests do that.
func builtins() ([]Recipe, error) {
	entries, err := builtin.ReadDir("builtin")
	if err != nil {
		return nil, err
	}
	list := make([]Recipe, len(entries))
	for i, entry := range entries {
		data, err := builtin.ReadFile("builtin/" + entry.Name())
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &list[i]); err != nil {
			return nil, err
		}
	}
	return list, nil
}
