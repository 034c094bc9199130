package receipt_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"termgate/receipt"
)

// vectors is testdata/vectors.json, which other verifiers can use as well.
type vectors struct {
	HMACKey   string `json:"hmac_key"`
	Seed      string `json:"ed25519_seed"`
	PublicKey string `json:"public_key"`
	Chain     []string
	Head      string
	Cases     []struct{ Name, Expect, Text string }
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func loadVectors(t testing.TB) (vectors, *receipt.Keys) {
	t.Helper()
	var v vectors
	if err := json.Unmarshal(must(os.ReadFile("testdata/vectors.json")), &v); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	text := fmt.Sprintf("hmac-sha256 %s\ned25519-seed %s\n", v.HMACKey, v.Seed)
	if err := os.WriteFile(filepath.Join(dir, receipt.KeyFile), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return v, must(receipt.LoadKeys(dir))
}

func TestVectors(t *testing.T) {
	v, keys := loadVectors(t)
	classes := map[string]error{"valid": nil, "changed": receipt.ErrChanged, "other key": receipt.ErrOtherKey, "malformed": receipt.ErrMalformed}
	for _, c := range v.Cases {
		if _, err := keys.Open([]byte(c.Text)); !errors.Is(err, classes[c.Expect]) {
			t.Errorf("%s: Open: %v, want %s", c.Name, err, c.Expect)
		}
		if _, err := receipt.OpenWithKey([]byte(c.Text), v.PublicKey); !errors.Is(err, classes[c.Expect]) {
			t.Errorf("%s: OpenWithKey: %v, want %s", c.Name, err, c.Expect)
		}
	}
}

func TestSigningReproducesTheVectors(t *testing.T) {
	v, keys := loadVectors(t)
	var head receipt.Head
	for _, text := range v.Chain {
		s := must(keys.Open([]byte(text)))
		if s.SchemaVersion == receipt.Version {
			s = must(keys.Sign(s.Receipt))
		}
		if string(s.JSON) != text || s.Prev != head.Hash {
			t.Errorf("signed as %s\nwant %s after %s", s.JSON, text, head.Hash)
		}
		head = receipt.Head{Seq: s.Seq, Hash: s.Hash()}
	}
	// A copy for sharing is signed in the version of its original.
	if shared := must(keys.Redact(must(keys.Open([]byte(v.Chain[1]))))); string(shared.JSON) != v.Cases[2].Text {
		t.Errorf("redacted as %s\nwant %s", shared.JSON, v.Cases[2].Text)
	}
	if keys.SignHead(head) != v.Head || keys.Public() != v.PublicKey {
		t.Errorf("head %s, key %s", keys.SignHead(head), keys.Public())
	}
}

func TestDocsShowTheVectors(t *testing.T) {
	v, keys := loadVectors(t)
	docs := string(must(os.ReadFile("../docs/receipts.md")))
	_, example, _ := strings.Cut(docs, "```json\n")
	example, _, _ = strings.Cut(example, "```")
	s, err := keys.Open([]byte(example))
	if err != nil || string(s.JSON) != v.Chain[0] {
		t.Fatalf("the example is not the first vector: %v", err)
	}
	for _, want := range []string{v.HMACKey, v.Seed, v.PublicKey, v.Head, s.Hash()} {
		if !strings.Contains(docs, want) {
			t.Errorf("the docs lack %s", want)
		}
	}
	var schema struct{ Properties map[string]json.RawMessage }
	if err := json.Unmarshal(must(receipt.Schemas.ReadFile("receipt-"+receipt.Version+".json")), &schema); err != nil {
		t.Fatal(err)
	}
	for name := range schema.Properties {
		if !strings.Contains(docs, "`"+name+"`") {
			t.Errorf("the docs do not explain %s", name)
		}
	}
}

func TestNodeAgrees(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("node is not installed")
	}
	v, keys := loadVectors(t)
	check := func(name string, valid bool, input string, args ...string) {
		cmd := exec.Command("node", append([]string{"testdata/verify.mjs", v.PublicKey}, args...)...)
		cmd.Stdin, cmd.Env = strings.NewReader(input), append(os.Environ(), "HMAC_KEY="+v.HMACKey)
		if out, err := cmd.CombinedOutput(); (err == nil) != valid {
			t.Errorf("%s: want valid = %v, got %v\n%s", name, valid, err, out)
		}
	}
	for _, c := range v.Cases {
		check(c.Name, c.Expect == "valid", c.Text)
	}
	check("a new receipt", true, string(must(keys.Sign(sample())).JSON))
	check("the chain", true, strings.Join(v.Chain, "\n"), v.Head)
	check("a chain without its start", false, strings.Join(v.Chain[1:], "\n"), v.Head)
	prune := must(keys.Sign(receipt.Receipt{
		Seq: 4, Prev: receipt.Hash([]byte(v.Chain[2])), Checkpoint: receipt.Head{Seq: 1, Hash: receipt.Hash([]byte(v.Chain[0]))},
	}))
	check("a pruned chain", true, strings.Join(v.Chain[1:], "\n")+"\n"+string(prune.JSON), v.Head)
	check("a chain cut beyond its checkpoint", false, v.Chain[2]+"\n"+string(prune.JSON), v.Head)
	check("a cut chain", false, v.Chain[0], v.Head)
}

func TestSchema(t *testing.T) {
	v, keys := loadVectors(t)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for _, version := range []string{"1.0", "1.1"} {
		if err := compiler.AddResource(version, must(jsonschema.UnmarshalJSON(must(receipt.Schemas.Open("receipt-"+version+".json"))))); err != nil {
			t.Fatal(err)
		}
	}
	check := func(text string) error {
		value := must(jsonschema.UnmarshalJSON(strings.NewReader(text)))
		return must(compiler.Compile(value.(map[string]any)["schema_version"].(string))).Validate(value)
	}
	full := must(keys.Sign(sample()))
	bare := must(keys.Sign(receipt.Receipt{ID: "a", Seq: 1, Action: "read", Status: receipt.Skipped}))
	for _, text := range append(v.Chain, string(full.JSON), string(bare.JSON), string(must(keys.Redact(full)).JSON)) {
		if err := check(text); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, edit := range [][2]string{{`"succeeded"`, `"running"`}, {`"cwd":"/srv/shop",`, ""}, {`"seq":1`, `"seq":1,"extra":1`}} {
		if check(strings.Replace(v.Chain[0], edit[0], edit[1], 1)) == nil {
			t.Errorf("the schema allows %s to become %s", edit[0], edit[1])
		}
	}
}
