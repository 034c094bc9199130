package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/receipt"
)

func TestARunEndsInOneReceipt(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l := openIn(t, dir)
		r := draft("echo \x00\xff")
		r.Host = "h\xff\x00"
		check(l.Begin(Start{Draft: r}, true))
		wantError(t, l.Begin(Start{Draft: r}, false), ErrRecorded, r.ID)
		wantError(t, l.Finish(r), nil, "final status")
		_, err := l.Get(r.ID)
		wantError(t, err, ErrNotFound, r.ID)

		check(l.Finish(ended(r)))
		wantError(t, l.Finish(r), ErrRecorded, r.ID)
		wantError(t, l.Begin(Start{Draft: r}, false), ErrRecorded, r.ID)
		refusal := &receipt.Receipt{ID: receipt.NewID(), Status: receipt.Denied}
		check(l.Finish(refusal))
		check(l.Close())
		wantError(t, l.Begin(Start{Draft: draft("late")}, false), errClosed, "")

		l = openIn(t, dir)
		got := must(l.Get(r.ID))
		if got.Seq != 1 || got.Signature != r.Signature || refusal.Prev != got.Hash() || refusal.StartedAt.IsZero() {
			t.Errorf("got %s, then %+v", got.JSON, refusal)
		}
		if report := must(l.Verify("", nil)); report.Count != 2 {
			t.Errorf("got %+v", report)
		}
	})
}

func TestEachProcessFindsTheEndOfTheChain(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		a, b := openIn(t, dir), openIn(t, dir)
		fill(a, blockSize-4, nil)
		for _, l := range []*Ledger{b, a, a, a, a, b, b, a} {
			run(l, "true", false)
		}
		var blocks, open int
		check(a.row(`SELECT (SELECT count(*) FROM blocks), (SELECT count(*) FROM runs)`).Scan(&blocks, &open))
		if report := must(b.Verify("", nil)); report.Count != blockSize+4 || blocks != 1 || open != 0 {
			t.Errorf("got %+v, with %d blocks and %d open runs", report, blocks, open)
		}
	})
}

func TestFilesArePrivate(t *testing.T) {
	dir := t.TempDir()
	check(os.Chmod(dir, 0o755))
	check(openIn(t, dir).Close())
	for _, dir := range []string{dir, copyOf(t, dir)} { // A copy is readable by all.
		run(openIn(t, dir), "true", true)
		check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if mode := must(entry.Info()).Mode(); mode != 0o600 && mode != fs.ModeDir|0o700 {
				t.Errorf("%s has mode %v", path, mode)
			}
			return err
		}))
	}
}

func TestOnlyASyncedBeginSyncs(t *testing.T) {
	l := openIn(t, t.TempDir())
	for _, sync := range []bool{false, true, true, false, true} {
		check(l.Begin(Start{Draft: draft("true")}, sync))
		var level int
		check(l.store.(*sqliteStore).db.conn.conn.QueryRowContext(t.Context(), `PRAGMA synchronous`).Scan(&level))
		if want := map[bool]int{false: 1, true: 2}[sync]; level != want {
			t.Errorf("sync = %v was committed at level %d", sync, level)
		}
	}
}

// together makes the calls while the writer is busy, so that they form a batch.
func together(l *Ledger, calls ...func() error) []error {
	errs := make([]error, len(calls))
	var wg sync.WaitGroup
	l.turn <- struct{}{}
	for i, call := range calls {
		wg.Go(func() { errs[i] = call() })
	}
	for queued := 0; queued < len(calls); runtime.Gosched() {
		l.queueMu.Lock()
		queued = len(l.queue)
		l.queueMu.Unlock()
	}
	<-l.turn
	wg.Wait()
	return errs
}

func TestCallersShareACommit(t *testing.T) {
	l := openIn(t, t.TempDir())
	calls := slices.Repeat([]func() error{func() error { return l.Begin(Start{Draft: draft("true")}, true) }}, 200)
	check(errors.Join(together(l, calls...)...))
	// Each commit adds at least a page to the log.
	if pages := must(os.Stat(l.name+"-wal")).Size() / 4096; pages >= 100 {
		t.Errorf("200 starts wrote %d pages", pages)
	}
}

func TestOneFaultDoesNotSpoilABatch(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l := openIn(t, dir)
		done := run(l, "first", false)
		fresh := func() error { return l.Finish(ended(draft("true"))) }
		errs := together(l, fresh, fresh, func() error { return l.Finish(done) }, fresh, fresh)
		wantError(t, errs[2], ErrRecorded, done.ID)
		check(errors.Join(slices.Delete(errs, 2, 3)...))
		if report := must(l.Verify("", nil)); report.Count != 5 {
			t.Errorf("got %+v", report)
		}
	})
}

func TestSearch(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l := openIn(t, dir)
		const total = 2*blockSize + 10
		start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
		at := func(seq int) time.Time { return start.Add(time.Duration(seq) * time.Second) }
		fill(l, total, func(i int, r *receipt.Receipt) {
			r.StartedAt = at(i + 1)
			switch i + 1 {
			case 1, blockSize, total:
				r.Host = "web-1"
			case blockSize + 1:
				r.Caller, r.Status, r.Command = "ci", receipt.Denied, `echo "100%_Done"`
			case 2 * blockSize:
				r.StartedAt, r.Stderr = at(2), "not DONE" // a long run
			}
		})
		for _, c := range []struct {
			filter Filter
			want   []int64
		}{
			{Filter{Limit: 2}, []int64{total, total - 1}},
			{Filter{Before: blockSize + 2, Limit: 3}, []int64{blockSize + 1, blockSize, blockSize - 1}},
			{Filter{Before: 1}, nil},
			{Filter{Host: "web-1"}, []int64{total, blockSize, 1}},
			{Filter{Host: "web-1", Before: total, Limit: 1}, []int64{blockSize}},
			{Filter{Host: "web-1", Caller: "ci"}, nil},
			{Filter{Host: "' OR 1 --"}, nil},
			{Filter{Caller: "ci"}, []int64{blockSize + 1}},
			{Filter{Status: receipt.Denied}, []int64{blockSize + 1}},
			{Filter{Text: "done"}, []int64{2 * blockSize, blockSize + 1}},
			{Filter{Text: `"100%_`}, []int64{blockSize + 1}},
			{Filter{Text: "schema_version"}, nil},
			{Filter{Text: strings.Repeat("long", 20_000)}, nil},
			{Filter{Since: at(2), Until: at(3)}, []int64{2 * blockSize, 3, 2}},
			{Filter{Since: at(total)}, []int64{total}},
		} {
			var got []int64
			// With no time at all, each page holds one step of the search.
			for f := c.filter; ; {
				page := must(l.search(f, time.Time{}, searchBytes))
				for _, s := range page.Receipts {
					got = append(got, s.Seq)
				}
				f.Before, f.Limit = page.Next, f.Limit-len(page.Receipts)
				if page.Next == 0 || f.Limit == 0 && c.filter.Limit > 0 {
					break
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("%+v: got %v, want %v", c.filter, got, c.want)
			}
		}
		if page := must(l.Search(Filter{})); len(page.Receipts) != DefaultLimit || page.Next != total-DefaultLimit+1 {
			t.Errorf("got %d by default, and the cursor %d", len(page.Receipts), page.Next)
		}
		if page := must(l.search(Filter{Text: "absent"}, time.Time{}, searchBytes)); page.Next != 2*blockSize+1 {
			t.Errorf("a search that was out of time went on to %d", page.Next)
		}

		var last int64
		must(l.Verify("", func(done, _ int64) { last = done }))
		if last != total {
			t.Errorf("progress ended at %d", last)
		}
		tamper(dir, `DELETE FROM blocks WHERE caller = 'ci'`)
		wantBroken(t, l.checkBlocks(total), blockSize+1, "hidden")
	})
}

func TestAPageOfLargeReceiptsIsShort(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l := openIn(t, dir)
		fill(l, 5, func(_ int, r *receipt.Receipt) { r.Command = strings.Repeat("x", 10_000) })
		if page := must(l.search(Filter{}, time.Time{}, 40_000)); len(page.Receipts) != 4 || page.Next != 2 {
			t.Errorf("got %d receipts, and the cursor %d", len(page.Receipts), page.Next)
		}
	})
}

func TestExport(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l := openIn(t, dir)
		fill(l, pageRows+3, func(i int, r *receipt.Receipt) {
			if i == pageRows+1 {
				r.Command = strings.Repeat("x\n", pageBytes/2)
			}
		})
		var out bytes.Buffer
		must(l.Export(&out, 0, nil))
		var head receipt.Head
		for line := range bytes.Lines(out.Bytes()) {
			s := must(receipt.OpenWithKey(line, l.Keys().Public()))
			if s.Prev != head.Hash {
				t.Fatalf("receipt %d follows %d", s.Seq, head.Seq)
			}
			head = receipt.Head{Seq: s.Seq, Hash: receipt.Hash(bytes.TrimSpace(line))}
		}
		if want := must(l.Verify("", nil)).Head; l.Keys().SignHead(head) != want {
			t.Errorf("the export ends at %v, want %s", head, want)
		}
		closed := must(os.Create(filepath.Join(t.TempDir(), "out")))
		check(closed.Close())
		_, err := l.Export(closed, 0, nil)
		wantError(t, err, os.ErrClosed, "")

		out.Reset()
		next := must(l.Export(&out, head.Seq-2, nil))
		if again := must(l.Export(&out, next, nil)); again != head.Seq || bytes.Count(out.Bytes(), []byte("\n")) != 2 {
			t.Errorf("going on from %d gave %.200s, and ended at %d", head.Seq-2, out.Bytes(), again)
		}
	})
}

func TestABadLedgerIsRefusedAndLeftAlone(t *testing.T) {
	good := t.TempDir()
	l := openIn(t, good)
	fill(l, 30, nil)
	crashed := copyOf(t, good) // with a log that is not folded in
	check(l.Close())
	rewrite := func(edit func([]byte) []byte) func(string) {
		return func(dir string) {
			path := filepath.Join(dir, File)
			check(os.WriteFile(path, edit(must(os.ReadFile(path))), 0o600))
		}
	}
	remove := func(name string) func(string) {
		return func(dir string) { check(os.Remove(filepath.Join(dir, name))) }
	}
	for name, c := range map[string]struct {
		from  string
		spoil func(dir string)
		want  error
	}{
		"newer":                  {good, func(dir string) { tamper(dir, `PRAGMA user_version = 99`) }, ErrNewer},
		"another program's":      {good, func(dir string) { tamper(dir, `PRAGMA application_id = 0`) }, ErrDamaged},
		"a table dropped":        {good, func(dir string) { tamper(dir, `DROP TABLE runs`) }, ErrDamaged},
		"text":                   {good, rewrite(func([]byte) []byte { return bytes.Repeat([]byte("text "), 999) }), ErrDamaged},
		"one byte":               {good, rewrite(func(b []byte) []byte { return b[:1] }), ErrDamaged},
		"cut":                    {good, rewrite(func(b []byte) []byte { return b[:len(b)/2] }), ErrDamaged},
		"a page zeroed":          {good, rewrite(func(b []byte) []byte { clear(b[len(b)-8192:][:4096]); return b }), ErrDamaged},
		"other keys":             {good, remove(receipt.KeyFile), nil},
		"other keys, with a log": {crashed, remove(receipt.KeyFile), nil},
		"emptied, with a log":    {crashed, rewrite(func([]byte) []byte { return nil }), ErrDamaged},
		"only a log":             {crashed, remove(File), ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			dir := copyOf(t, c.from)
			c.spoil(dir)
			path := filepath.Join(dir, File)
			state := func() string {
				file, fileErr := os.ReadFile(path)
				log, logErr := os.ReadFile(path + "-wal")
				return fmt.Sprint(receipt.Hash(file), fileErr, receipt.Hash(log), logErr)
			}
			before := state()
			_, err := Open(dir)
			wantError(t, err, c.want, path)
			if after := state(); after != before {
				t.Errorf("before: %s\nafter: %s", before, after)
			}
		})
	}
}

// The released binary made testdata/schema2, and was killed while one run was
// under way and one plan waited.
func TestTheReleasedLedgerGoesOn(t *testing.T) {
	dir := copyOf(t, "testdata/schema2")
	head := string(must(os.ReadFile(filepath.Join(dir, "head"))))
	l := openIn(t, dir)
	run(l, "true", false)
	if _, err := l.Verify(head, nil); err != nil {
		t.Error(err)
	}
	var got []string
	for _, s := range must(l.Search(Filter{})).Receipts {
		got = append(got, fmt.Sprint(s.SchemaVersion, " ", s.Status))
		if shared := must(l.Keys().Redact(s)); shared.SchemaVersion != s.SchemaVersion {
			t.Errorf("redacted as %s", shared.JSON)
		}
	}
	if want := "[1.1 succeeded 1.1 cancelled 1.1 lost 1.0 denied 1.0 failed 1.0 succeeded]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestMigration(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	run(l, "true", false)
	db := must(openDB(l.name, writerOptions))
	defer db.Close()
	version := func() (v int) {
		check(db.QueryRow(`PRAGMA user_version`).Scan(&v))
		return v
	}
	next := append(slices.Clone(migrations), migration{newestSchema + 1, `ALTER TABLE receipts ADD COLUMN note TEXT`})
	wantError(t, migrate(db, append(slices.Clone(next), migration{newestSchema + 2, `NOT SQL`})), nil, "syntax")
	if version() != newestSchema {
		t.Fatalf("a failed migration left version %d", version())
	}
	check(migrate(db, next))
	check(migrate(db, next))
	_, err := Open(dir)
	wantError(t, err, ErrNewer, "upgrade")
	wantError(t, l.Begin(Start{Draft: draft("true")}, false), ErrNewer, "upgrade")
}
