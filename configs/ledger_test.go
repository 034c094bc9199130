package configs

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheLedgerIsReadAlone(t *testing.T) {
	const url = "postgres://db/termgate"
	t.Setenv(ledgerVariable, "")
	for _, c := range []struct {
		file, dotEnv string
		want         Database
	}{
		{"mode: nonsense\n", "", ""},
		{"\thosts: [\n", "'", ""},
		{"ledger:\n", "", ""},
		{"\ufeffLedger: POSTGRES://db/termgate\r\nunknown: 1\r\n", "", url},
		{"hosts: [\nledger: \"" + url + "\" # shared\r\n", "", url},
		{"ledger: postgres://other/db\n", "not a line\nexport TERMGATE_LEDGER=" + url + "\r\n", url},
	} {
		dir := t.TempDir()
		paths := Paths{File: filepath.Join(dir, "config.yaml"), DotEnv: filepath.Join(dir, ".env")}
		for path, text := range map[string]string{paths.File: c.file, paths.DotEnv: c.dotEnv} {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := LoadLedger(paths); got != c.want || err != nil {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}
