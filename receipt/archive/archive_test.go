package archive

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/receipt"
)

// put stores text as the stdout of a run, and returns that run's receipt.
func put(t *testing.T, a Archive, id, text string) receipt.Signed {
	t.Helper()
	hash, err := a.Put(id, Stdout, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
	if err != nil {
		t.Error(err)
	}
	return receipt.Signed{Receipt: receipt.Receipt{ID: id, StdoutBytes: int64(len(text)), StdoutKeptSHA256: hash, OutputTruncated: true}}
}

func wantRead(t *testing.T, a Archive, r receipt.Signed, stream Stream, want string, wantErr error) {
	t.Helper()
	if got, err := a.Read(r, stream); string(got) != want || !errors.Is(err, wantErr) {
		t.Errorf("%s of %s: got %.40q, %v; want %.40q, %v", stream, r.ID, got, err, want, wantErr)
	}
}

func TestOutputIsCheckedAgainstItsReceipt(t *testing.T) {
	a := Archive{t.TempDir(), time.Hour, 100}
	r := put(t, a, "run", "a\xff\x00b")
	wantRead(t, a, r, Stdout, "a\xff\x00b", nil)
	wantRead(t, a, r, Stderr, "", nil)
	wantRead(t, a, receipt.Signed{Receipt: receipt.Receipt{Stderr: "short", StderrBytes: 5}}, Stderr, "short", nil)
	wantRead(t, a, put(t, a, "huge", strings.Repeat("x", 101)), Stdout, "", ErrNotKept)
	wantRead(t, a, put(t, Archive{a.StateDir, 0, 100}, "off", "x"), Stdout, "", ErrNotKept)
	if err := os.WriteFile(a.path("run", Stdout), []byte("a\xff\x00c"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantRead(t, a, r, Stdout, "", ErrChanged)
}

func TestTheOldestGoesFirst(t *testing.T) {
	a := Archive{t.TempDir(), time.Hour, 100}
	text := strings.Repeat("x", 40)
	first, second, third := put(t, a, "1", text), put(t, a, "2", text), put(t, a, "3", text)
	wantRead(t, a, first, Stdout, "", ErrNotKept)
	wantRead(t, a, second, Stdout, text, nil)
	if err := a.Trim(); err != nil {
		t.Fatal(err)
	}
	wantRead(t, a, third, Stdout, text, nil)
	a.KeepFor = time.Nanosecond
	if err := a.Trim(); err != nil {
		t.Fatal(err)
	}
	wantRead(t, a, third, Stdout, "", ErrNotKept)
}

func TestWritersShareTheLimit(t *testing.T) {
	a := Archive{t.TempDir(), time.Hour, 1000}
	var wg sync.WaitGroup
	for writer := range 4 {
		wg.Go(func() {
			for i := range 50 {
				put(t, a, fmt.Sprint(writer, "-", i), strings.Repeat("x", 100))
			}
		})
	}
	wg.Wait()
	if files, _ := filepath.Glob(filepath.Join(a.dir(), "*.stdout")); len(files) < 5 || len(files) > 10 {
		t.Errorf("%d files of 100 bytes are kept", len(files))
	}
}
