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

// keep stores text as the stdout of a run, and returns that run's receipt. An id
// starts with the caller, if it has a dash.
func keep(a Archive, limits Limits, id, text string) (receipt.Signed, error) {
	caller, _, named := strings.Cut(id, "-")
	if !named {
		caller = "local"
	}
	r := receipt.Receipt{ID: id, Caller: caller, OutputTruncated: true, Stderr: "short", StderrSHA256: receipt.Hash([]byte("short"))}
	err := a.Keep(&r, Stdout, limits, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
	return receipt.Signed{Receipt: r}, err
}

func put(t *testing.T, a Archive, limits Limits, id, text string) receipt.Signed {
	t.Helper()
	r, err := keep(a, limits, id, text)
	if err != nil {
		t.Error(err)
	}
	return r
}

func wantRead(t *testing.T, a Archive, r receipt.Signed, stream Stream, want string, wantErr error) {
	t.Helper()
	var got []byte
	file, err := a.Open(r, stream)
	if err == nil {
		defer file.Close()
		got, err = io.ReadAll(file)
	}
	if string(got) != want || !errors.Is(err, wantErr) {
		t.Errorf("%s of %s: got %.40q, %v; want %.40q, %v", stream, r.ID, got, err, want, wantErr)
	}
}

func TestOutputIsCheckedAgainstItsReceipt(t *testing.T) {
	a, limits := Archive{Dir(t.TempDir())}, Limits{time.Hour, 100}
	r := put(t, a, limits, "run", "a\xff\x00b")
	wantRead(t, a, r, Stdout, "a\xff\x00b", nil)
	wantRead(t, a, r, Stderr, "short", nil)
	wantRead(t, a, receipt.Signed{Receipt: receipt.Receipt{Stderr: "masked"}}, Stderr, "masked", nil)
	wantRead(t, a, put(t, a, Limits{0, 100}, "off", "x"), Stdout, "", ErrNotKept)
	huge, err := keep(a, limits, "huge", strings.Repeat("x", 101))
	if err == nil || !strings.Contains(err.Error(), "archive_bytes") {
		t.Errorf("output over the limit: %v", err)
	}
	wantRead(t, a, huge, Stdout, "", ErrNotKept)
	if err := os.WriteFile(a.Store.(Dir).path(nameOf(&r.Receipt, Stdout)), []byte("a\xff\x00c"), 0o600); err != nil {
		t.Fatal(err)
	}
	wantRead(t, a, r, Stdout, "", ErrChanged)
}

func TestTheOldestGoesFirst(t *testing.T) {
	a, limits := Archive{Dir(t.TempDir())}, Limits{time.Hour, 100}
	text := strings.Repeat("x", 40)
	first, second, third := put(t, a, limits, "1", text), put(t, a, limits, "2", text), put(t, a, limits, "3", text)
	wantRead(t, a, first, Stdout, "", ErrNotKept)
	wantRead(t, a, second, Stdout, text, nil)
	if err := a.Trim(Limits{time.Hour, 50}); err != nil {
		t.Fatal(err)
	}
	wantRead(t, a, second, Stdout, "", ErrNotKept)
	wantRead(t, a, third, Stdout, text, nil)
	if err := a.Trim(Limits{time.Nanosecond, 100}); err != nil {
		t.Fatal(err)
	}
	wantRead(t, a, third, Stdout, "", ErrNotKept)
}

func TestOneCallerDoesNotPushOutAnother(t *testing.T) {
	a, limits := Archive{Dir(t.TempDir())}, Limits{time.Hour, 100}
	text := strings.Repeat("x", 20)
	polite := put(t, a, limits, "polite-0", text)
	var greedy []receipt.Signed
	for i := range 9 {
		greedy = append(greedy, put(t, a, limits, fmt.Sprint("greedy-", i), text))
	}
	wantRead(t, a, polite, Stdout, text, nil)
	wantRead(t, a, greedy[0], Stdout, "", ErrNotKept)
	wantRead(t, a, greedy[8], Stdout, text, nil)
}

func TestWritersShareTheLimit(t *testing.T) {
	a := Archive{Dir(t.TempDir())}
	var wg sync.WaitGroup
	for writer := range 4 {
		wg.Go(func() {
			for i := range 50 {
				put(t, a, Limits{time.Hour, 1000}, fmt.Sprint(writer, "-", i), strings.Repeat("x", 100))
			}
		})
	}
	wg.Wait()
	if files, _ := filepath.Glob(a.Store.(Dir).path("*.stdout")); len(files) < 5 || len(files) > 10 {
		t.Errorf("%d files of 100 bytes are kept", len(files))
	}
}
