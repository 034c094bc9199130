package receipt_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gowebpki/jcs"
	"golang.org/x/text/encoding/unicode"

	"termgate/receipt"
)

// sample sets every field, and has "private" in each that must not be shared.
func sample() receipt.Receipt {
	at := time.Date(2026, 3, 4, 5, 6, 7, 8, time.FixedZone("", 3600))
	hash := receipt.Hash([]byte("private"))
	return receipt.Receipt{
		ID: receipt.NewID(), Seq: 7, Prev: hash, Action: "command",
		Caller: "private", Host: "private", User: "private", Session: "private", Cwd: "/private",
		Command: `private ,"started_at": ,"signature":{}`, CommandSHA256: hash, EnvNames: []string{"private"},
		Mode: "confirm", Risk: "high", Effects: []string{"write"}, Decision: "ask", Confinement: "none",
		Approval: &receipt.Approval{Who: "private", How: "grant", Grant: "private", When: at},
		Status:   receipt.Failed, Reason: "private", StartedAt: at, FinishedAt: at, DurationMS: 3, ExitCode: new(143), Signal: "TERM",
		Stdout: "private <&> \u2028\x00\x7f\xff😀", Stderr: "private", StdoutSHA256: hash, StderrSHA256: hash,
		StdoutBytes: 1234567890123, StderrBytes: 1234567890123, ContentSHA256: hash, OutputTruncated: true,
		ParentID: "private", Intent: "private", Gateway: "private", Stdin: "private", StdinSHA256: hash, Diff: "private",
		ReasonCode: "link_lost", StdoutKeptSHA256: hash, StderrKeptSHA256: hash, Checkpoint: receipt.Head{Seq: 1, Hash: hash},
	}
}

func TestEveryFieldIsSigned(t *testing.T) {
	keys := must(receipt.LoadKeys(t.TempDir()))
	s := must(keys.Sign(sample()))
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(s.JSON, &fields); err != nil {
		t.Fatal(err)
	}
	if _, err := keys.Open(must(json.Marshal(fields))); err != nil {
		t.Fatalf("unchanged: %v", err)
	}
	for name := range fields {
		without := maps.Clone(fields)
		delete(without, name)
		if _, err := receipt.OpenWithKey(must(json.Marshal(without)), keys.Public()); err == nil {
			t.Errorf("valid without %s", name)
		}
	}
	for i := range s.JSON {
		edited := bytes.Clone(s.JSON)
		edited[i] ^= 1
		if _, err := receipt.OpenWithKey(edited, keys.Public()); err == nil {
			t.Errorf("valid with byte %d changed: %s", i, edited)
		}
	}
}

func TestOpenChecksTheHMACToo(t *testing.T) {
	v, keys := loadVectors(t)
	dir := t.TempDir()
	text := "hmac-sha256 " + strings.Repeat("00", 32) + "\ned25519-seed " + v.Seed + "\n"
	if err := os.WriteFile(filepath.Join(dir, receipt.KeyFile), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	s := must(must(receipt.LoadKeys(dir)).Sign(sample()))
	if _, err := keys.Open(s.JSON); !errors.Is(err, receipt.ErrChanged) || !strings.Contains(err.Error(), "HMAC") {
		t.Errorf("got %v", err)
	}
}

func TestSignedSurvivesEmbeddingAndSaving(t *testing.T) {
	keys := must(receipt.LoadKeys(t.TempDir()))
	s := must(keys.Sign(sample()))
	indented := must(json.MarshalIndent(s, "", "\t"))
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(indented))
	for _, data := range [][]byte{indented, utf16} {
		got, err := receipt.OpenWithKey(data, " "+strings.ToUpper(keys.Public())+"\r\n")
		if err != nil || got.Hash() != s.Hash() {
			t.Errorf("got %s, %v", got.JSON, err)
		}
	}
}

func TestErrorsNameFieldAndCause(t *testing.T) {
	v, keys := loadVectors(t)
	edit := func(old, text string) string { return strings.Replace(v.Chain[0], old, text, 1) }
	for text, want := range map[string]string{
		"":                                       "one JSON object",
		"[]":                                     "one JSON object",
		"{}":                                     `"schema_version" is missing`,
		v.Chain[0][:90]:                          "cut short",
		strings.Join(v.Chain, "\n"):              "line 2",
		`{"a":` + strings.Repeat("[", 1e6):       "depth",
		edit(`"exit_code":0`, `"exit_code":"0"`): `"exit_code" must be a whole number`,
		edit(`"2026-01-02T03:04:05Z"`, `"now"`):  `"started_at" must be an RFC 3339 time`,
		edit(`"cwd"`, `"Cwd"`):                   `"Cwd" is not part of a receipt`,
		edit(`"cwd"`, `"\u001b[2J"`):             `"\x1b[2J" is not part`,
		edit(`"cwd"`, "\n\"host\""):              `line 2: field "host" is repeated`,
		edit(`"1.0"`, `"2.0","new":1`):           `"schema_version" is "2.0"`,
		edit("é", "\xe9"):                        `"command": invalid UTF-8`,
	} {
		if _, err := keys.Open([]byte(text)); !errors.Is(err, receipt.ErrMalformed) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
	if _, err := receipt.OpenWithKey([]byte(v.Chain[0]), "ssh-ed25519 AAAA"); err == nil || !strings.Contains(err.Error(), "receipt key") {
		t.Errorf("a bad key: %v", err)
	}
}

func TestRedact(t *testing.T) {
	keys := must(receipt.LoadKeys(t.TempDir()))
	s := must(keys.Sign(sample()))
	shared := must(keys.Redact(s))
	for _, leak := range []string{"private", s.Prev, "1234567890123", s.Signature.HMACSHA256, s.Signature.Ed25519} {
		if strings.Contains(string(shared.JSON), leak) {
			t.Errorf("%s is left in %s", leak, shared.JSON)
		}
	}
	got, err := receipt.OpenWithKey(shared.JSON, keys.Public())
	if err != nil || !got.SharingRedacted || *got.ExitCode != 143 || got.Approval.How != "grant" || got.ReasonCode != "link_lost" || got.ID != s.ID {
		t.Errorf("got %s, %v", got.JSON, err)
	}
	if again := must(keys.Redact(shared)); again.Hash() != shared.Hash() {
		t.Errorf("redacting twice gave %s", again.JSON)
	}
	s.Status = receipt.Succeeded
	if got := must(keys.Redact(s)); got.Status != receipt.Failed {
		t.Error("a field changed after opening was signed")
	}
	s.JSON = bytes.Replace(s.JSON, []byte(`"failed"`), []byte(`"succeeded"`), 1)
	if _, err := keys.Redact(s); !errors.Is(err, receipt.ErrChanged) {
		t.Errorf("a forgery: %v", err)
	}
}

func TestHead(t *testing.T) {
	v, keys := loadVectors(t)
	if h, err := keys.OpenHead("\ufeff" + v.Head + "\r\n"); err != nil || h.Seq != 3 {
		t.Errorf("got %v, %v", h, err)
	}
	foreign := must(receipt.LoadKeys(t.TempDir())).SignHead(receipt.Head{})
	for _, line := range []string{"", "2", v.Head[:len(v.Head)-2], strings.Replace(v.Head, ":3:", ":1:", 1), foreign} {
		if _, err := keys.OpenHead(line); err == nil {
			t.Errorf("%q passed", line)
		}
	}
}

func TestKeysAreMadeOnce(t *testing.T) {
	for range 10 {
		dir := filepath.Join(t.TempDir(), "state")
		got := make([]string, 8)
		var wg sync.WaitGroup
		for i := range got {
			wg.Go(func() { got[i] = must(receipt.LoadKeys(dir)).Fingerprint() })
		}
		wg.Wait()
		for _, fingerprint := range got {
			if fingerprint != must(receipt.LoadKeys(dir)).Fingerprint() {
				t.Fatalf("several keys: %v", got)
			}
		}
		files := must(os.ReadDir(dir))
		if len(files) != 1 || must(files[0].Info()).Mode() != 0o600 || must(os.Stat(dir)).Mode().Perm() != 0o700 {
			t.Fatalf("want one private file in a private directory, got %v", files)
		}
	}
}

func TestDamagedKeysAreNotReplaced(t *testing.T) {
	for _, text := range []string{"", "junk", "hmac-sha256 00\ned25519-seed 00\n"} {
		path := filepath.Join(t.TempDir(), receipt.KeyFile)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := receipt.LoadKeys(filepath.Dir(path))
		if err == nil || !strings.Contains(err.Error(), path) || string(must(os.ReadFile(path))) != text {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestNewID(t *testing.T) {
	form, seen, last := regexp.MustCompile(`^[a-z][0-9a-z]{15}$`), map[string]bool{}, ""
	for range 2000 {
		id := receipt.NewID()
		if !form.MatchString(id) || seen[id] || id[:8] < last {
			t.Fatalf("%q after %q", id, last)
		}
		seen[id], last = true, id[:8]
	}
}

// FuzzSign holds our canonical form against a second implementation of RFC 8785.
func FuzzSign(f *testing.F) {
	_, keys := loadVectors(f)
	for _, text := range []string{sample().Command, sample().Stdout, `\",`, "\xed\xa0\x80"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r := sample()
		r.Command, r.Stdout, r.EnvNames = text, text, []string{text, "started_at"}
		s := must(keys.Sign(r))
		if want := must(jcs.Transform(s.JSON)); !bytes.Equal(s.JSON, want) {
			t.Errorf("got %s\nwant %s", s.JSON, want)
		}
		if got, err := keys.Open(s.JSON); err != nil || got.Command != string([]rune(text)) {
			t.Errorf("got %q, %v", got.Command, err)
		}
	})
}

func FuzzOpen(f *testing.F) {
	v, keys := loadVectors(f)
	signed := map[string]bool{}
	for _, c := range v.Cases {
		f.Add([]byte(c.Text))
		if c.Expect == "valid" {
			signed[must(keys.Open([]byte(c.Text))).Hash()] = true
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := receipt.OpenWithKey(data, v.PublicKey); err == nil && !signed[s.Hash()] {
			t.Errorf("accepted %s", s.JSON)
		}
	})
}
