package ledger

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func wantBroken(t *testing.T, err error, seq int64, text string) {
	t.Helper()
	if broken, ok := errors.AsType[*BrokenError](err); !ok || broken.Seq != seq {
		t.Errorf("got %v, want a fault at receipt %d", err, seq)
	}
	wantError(t, err, nil, text)
}

// chain returns a closed ledger of n receipts, and its signed head.
func chain(t *testing.T, n int) (dir, head string) {
	t.Helper()
	dir = t.TempDir()
	l := openIn(t, dir)
	fill(l, n, nil)
	head = must(l.Verify("", nil)).Head
	check(l.Close())
	return dir, head
}

func TestVerifyNamesThePlace(t *testing.T) {
	const n = 5
	good, head := chain(t, n)
	for _, c := range []struct{ name, query, want string }{
		{"change", `UPDATE receipts SET body = replace(body, 'echo', 'rm -r') WHERE seq = ?1`, "edited"},
		{"garble", `UPDATE receipts SET body = 'x' WHERE seq = ?1`, "edited"},
		{"hide by host", `UPDATE receipts SET host = 'other' WHERE seq = ?1`, "columns"},
		{"hide by time", `UPDATE receipts SET started_at = 'then' WHERE seq = ?1`, "columns"},
		{"rename", `UPDATE receipts SET id = 'other' WHERE seq = ?1`, "columns"},
		{"remove", `DELETE FROM receipts WHERE seq = ?1`, "missing"},
		{"move to the end", `UPDATE receipts SET seq = 99 WHERE seq = ?1`, ""},
		{"swap with the next", `UPDATE receipts SET seq = -seq WHERE seq IN (?1, ?1 + 1);
			UPDATE receipts SET seq = 2 * ?1 + 1 + seq WHERE seq < 0`, "out of order"},
	} {
		for seq := int64(1); seq <= n; seq++ {
			t.Run(fmt.Sprint(c.name, " ", seq), func(t *testing.T) {
				dir := copyOf(t, good)
				tamper(dir, c.query, seq)
				_, err := openIn(t, dir).Verify(head, nil)
				wantBroken(t, err, seq, c.want)
			})
		}
	}
}

func TestNoEditedReceiptIsHandedOut(t *testing.T) {
	dir := t.TempDir()
	l := openIn(t, dir)
	r := run(l, "rm -r data", false)
	redacted := must(l.Keys().Redact(must(l.Get(r.ID))))
	run(l, "a later command", false)
	for _, edit := range []string{`replace(body, 'rm -r', 'ls')`, `substr(body, 1, 200)`, `'` + string(redacted.JSON) + `'`} {
		tamper(dir, `UPDATE receipts SET body = `+edit+` WHERE seq = 1`)
		_, err := l.Get(r.ID)
		wantBroken(t, err, 1, r.ID)
		for _, f := range []Filter{{}, {Text: "command"}} {
			page := must(l.Search(f))
			if len(page.Receipts) != 1 || len(page.Flagged) > 1 || f.Text == "" && len(page.Flagged) == 0 {
				t.Fatalf("%+v: got %+v", f, page)
			}
		}
		var out strings.Builder
		var flagged error
		must(l.Export(&out, 0, func(broken *BrokenError) { flagged = broken }))
		wantBroken(t, flagged, 1, r.ID)
		if strings.Count(out.String(), "\n") != 1 || !strings.Contains(out.String(), "later") {
			t.Errorf("exported %s", &out)
		}
	}
}

func TestARowOutOfPlaceHidesNoOther(t *testing.T) {
	dir, _ := chain(t, 3)
	tamper(dir, `UPDATE receipts SET seq = 1000000 WHERE seq = 2`)
	if page := must(openIn(t, dir).Search(Filter{})); len(page.Receipts) != 2 || len(page.Flagged) != 1 || page.Next != 0 {
		t.Errorf("got %+v", page)
	}
}

func TestASavedHead(t *testing.T) {
	original, head := chain(t, 3)
	dir := copyOf(t, original)
	l := openIn(t, dir)
	run(l, "later", false)
	if report, err := l.Verify(head, nil); err != nil || report.Count != 4 {
		t.Errorf("a longer chain: %+v, %v", report, err)
	}

	tamper(dir, `DELETE FROM receipts WHERE seq > 1`)
	fill(l, 3, nil)
	must(l.Verify("", nil))
	_, err := l.Verify(head, nil)
	wantBroken(t, err, 3, "written anew")

	// A receipt from the other history has the right number and signature.
	tamper(dir, `ATTACH ? AS old; REPLACE INTO receipts SELECT * FROM old.receipts WHERE seq = 3`, original+"/"+File)
	_, err = l.Verify("", nil)
	wantBroken(t, err, 3, "another history")

	empty, emptyHead := chain(t, 0)
	l = openIn(t, empty)
	must(l.Verify(emptyHead, nil))
	_, err = l.Verify(head, nil)
	wantError(t, err, nil, "another key")
}
