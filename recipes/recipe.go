// Package recipes reads recipes: named lists of commands, each with the status
// that it should end in. It has no runner of its own, because every step is an
// ordinary plan of the gateway.
package recipes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest recipe.
const MaxBytes = 1 << 20

// A Recipe is a list of steps and the most that they may do.
type Recipe struct {
	SchemaVersion  string          `json:"schema_version"`
	ID             string          `json:"id"`
	Title          string          `json:"title"`
	Intent         string          `json:"intent"`
	Prerequisites  []string        `json:"prerequisites"`
	Permissions    Permissions     `json:"permissions"`
	Risk           string          `json:"risk"`
	Limits         Limits          `json:"limits"`
	Steps          []Step          `json:"steps"`
	ExpectedOutput string          `json:"expected_output"`
	SampleReceipt  json.RawMessage `json:"sample_receipt,omitempty"`
}

// Permissions narrow those of the target. They can add none.
type Permissions struct {
	Mode    string `json:"mode"`
	Network bool   `json:"network"`
	Writes  bool   `json:"writes"`
}

// Limits hold for each step.
type Limits struct {
	TimeoutSeconds int `json:"timeout_seconds"`
	MaxOutputBytes int `json:"max_output_bytes"`
}

// A Step is one command line. It passes if its run ends in ExpectedStatus.
type Step struct {
	Name           string `json:"name"`
	Command        string `json:"command"`
	Cwd            string `json:"cwd,omitempty"`
	ExpectedStatus string `json:"expected_status"`
}

// Parse reads a recipe and checks it against the [Schema]. The error names
// every field at fault.
func Parse(data []byte) (Recipe, error) {
	if len(data) > MaxBytes {
		return Recipe{}, errors.New("a recipe is at most 1 MiB")
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return Recipe{}, err
	}
	canonical, err := validate(text)
	if err != nil {
		return Recipe{}, err
	}
	var recipe Recipe
	err = json.Unmarshal(canonical, &recipe)
	return recipe, err
}

// ReadFile is [Parse] for a file, whose name its errors carry.
func ReadFile(path string) (Recipe, error) {
	file, err := os.Open(path)
	if err != nil {
		return Recipe{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return Recipe{}, err
	}
	recipe, err := Parse(data)
	if err != nil {
		return Recipe{}, fmt.Errorf("%s: %w", path, err)
	}
	return recipe, nil
}
