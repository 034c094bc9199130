package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"termgate/receipt"
)

func TestAGuestOwnsNothing(t *testing.T) {
	dir := t.TempDir()
	asker, waiting := openIn(t, dir), draft("make")
	check(asker.Ask(request("req"), waiting))
	guest := must(OpenAsGuest(dir))
	defer guest.Close()
	if files := must(os.ReadDir(asker.owner.dir())); len(files) != 1 {
		t.Errorf("lock files: %v", files)
	}
	wantError(t, guest.Begin(Start{Draft: draft("true")}, false), errGuest, "")
	check(guest.Decide("req", by("root", true), nil))
	check(asker.Claim("req", "digest", Start{Draft: waiting}))

	check(os.RemoveAll(dir))
	_, err := guest.Search(Filter{})
	wantError(t, err, nil, "was deleted while this command")
}

// verifyAsGuest prints how many receipts there are.
func verifyAsGuest(dir string) {
	l := must(OpenAsGuest(dir))
	count := must(l.Verify("", nil)).Count
	must(l.Search(Filter{Text: "echo"}))
	check(l.Close())
	fmt.Println(count)
}

func verifyOnAFullDisk(dir string) {
	check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{}))
	verifyAsGuest(dir)
}

func verifyWithoutWriting(dir string) {
	if os.Getuid() == 0 { // Modes do not bind root.
		check(syscall.Setuid(65534))
	}
	verifyAsGuest(dir)
}

func TestAGuestReadsWhereNothingCanBeWritten(t *testing.T) {
	closed := t.TempDir()
	l := openIn(t, closed)
	fill(l, 3, nil)
	check(l.Begin(Start{Draft: draft("cut short")}, false))
	crashed, withoutIndex := copyOf(t, closed), copyOf(t, closed)
	check(os.Remove(filepath.Join(withoutIndex, File+indexSuffix)))
	check(l.Close())

	for name, from := range map[string]string{"closed": closed, "crashed": crashed, "without index": withoutIndex, "released": "testdata/schema2"} {
		for _, role := range []string{"verify on a full disk", "verify without writing"} {
			t.Run(name+"/"+role, func(t *testing.T) {
				// Another account cannot enter the test's own directories.
				dir := must(os.MkdirTemp("", "ledger"))
				defer os.RemoveAll(dir)
				check(os.CopyFS(dir, os.DirFS(from)))
				if role == "verify without writing" {
					for _, file := range must(filepath.Glob(filepath.Join(dir, "*.*"))) {
						check(os.Chmod(file, 0o444))
					}
					check(os.Chmod(dir, 0o555))
					defer os.Chmod(dir, 0o700) //nolint:errcheck // Only so that it can be removed.
				}
				contents := func() string {
					log, _ := os.ReadFile(filepath.Join(dir, File+logSuffix))
					return receipt.Hash(append(must(os.ReadFile(filepath.Join(dir, File))), log...))
				}
				before := contents()
				c := spawn(t, role, dir)
				c.out.Scan()
				if c.out.Text() != "3" || contents() != before {
					t.Errorf("counted %q; left as it was: %v", c.out.Text(), contents() == before)
				}
			})
		}
	}
}
