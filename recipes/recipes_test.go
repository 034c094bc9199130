package recipes

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = `{
  "schema_version": "1.0", "id": "mine", "title": "Café", "intent": "List", "prerequisites": [], "risk": "low",
  "permissions": {"mode": "inspect", "network": false, "writes": false},
  "limits": {"timeout_seconds": 5, "max_output_bytes": 4096},
  "steps": [{"name": "list", "command": "ls", "expected_status": "succeeded"}],
  "expected_output": "A listing"
}`

func TestBuiltinsKeepToTheSchemaAndOnlyInspect(t *testing.T) {
	list, err := All("")
	if err != nil || len(list) != 6 {
		t.Fatalf("All() gave %d recipes and %v", len(list), err)
	}
	for _, recipe := range list {
		if _, err := ReadFile(filepath.Join("builtin", recipe.ID+".json")); err != nil {
			t.Error(err)
		}
		want := Permissions{Mode: "inspect"}
		if recipe.ID == "read-only-boundary" { // it must narrow nothing, or it would test itself
			want = Permissions{Mode: "trusted", Network: true, Writes: true}
		}
		if recipe.Permissions != want {
			t.Errorf("%s asks for %+v", recipe.ID, recipe.Permissions)
		}
	}
}

func TestParseReadsFilesAsPeopleSaveThem(t *testing.T) {
	want, err := Parse([]byte(sample))
	if err != nil || want.Title != "Café" || want.Limits.TimeoutSeconds != 5 || want.Steps[0].Command != "ls" {
		t.Fatalf("got %+v, %v", want, err)
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"UTF-16":       wide,
		"5.0":          strings.Replace(sample, ": 5,", ": 5.0,", 1),
	} {
		if got, err := Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`"1.0"`, `"2.0"`, "schema_version"},
		{`"inspect"`, `"yolo"`, "permissions.mode"},
		{`"command"`, `"comand"`, "comand"},
		{`"ls"`, `" "`, "steps.0.command"},
		{`: 5,`, `: "5",`, "limits.timeout_seconds"},
		{`"command": "ls"`, `"command": "ls", "command": "id"`, "command"},
		{`4096}`, `4096,}`, "line 4"},
		{`é`, "\xe9", "UTF-8"},
		{`List`, strings.Repeat("x", MaxBytes), "1 MiB"},
		{sample, "", "not JSON"},
	} {
		_, err := Parse([]byte(strings.Replace(sample, c.old, c.new, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %.40q: got %v, want an error that names %q", c.new, err, c.want)
		}
	}
}

func TestABrokenRecipeHidesNoOther(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.json": "{", "b.JSON": sample, "c.json": sample, "notes.txt": "not a recipe", "._b.json": "not one either",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	list, err := All(dir)
	if err == nil || strings.Count(err.Error(), dir) != 2 || !strings.Contains(err.Error(), "a.json") || !strings.Contains(err.Error(), "c.json") {
		t.Errorf("got %v, want an error for a.json and one for c.json", err)
	}
	if found, err := Find(list, "MINE"); err != nil || found.ID != "mine" || len(list) != 7 {
		t.Errorf("found %q among %d: %v", found.ID, len(list), err)
	}
	if _, err := Find(list, "nope"); err == nil || !strings.Contains(err.Error(), "log-inventory") {
		t.Errorf("got %v, want the names that exist", err)
	}
}
