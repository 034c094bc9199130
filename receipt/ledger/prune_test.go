package ledger

import (
	"bytes"
	"fmt"
	"os"
	"testing"
	"time"

	"termgate/receipt"
)

var byRoot = receipt.Approval{Who: "root", How: "cli"}

func TestPrune(t *testing.T) {
	dir := t.TempDir()
	l, idle := openIn(t, dir), openIn(t, dir)
	run(idle, "forget me", false)
	tooOld := must(l.Verify("", nil)).Head
	const old = blockSize + 100
	fill(l, old-1, nil)
	atTheCut := must(l.Verify("", nil)).Head
	long := draft("begun before, ended after")
	cut := time.Now()
	check(l.Finish(ended(long)))
	fill(l, blockSize, nil)

	span := must(l.EndedBefore(cut))
	if span != (Span{1, old}) {
		t.Fatalf("got %+v", span)
	}
	check(l.Prune(span.Last, byRoot, nil))
	run(idle, "later", false)
	if report := must(l.Verify(atTheCut, nil)); report.Pruned != old || report.Count != blockSize+3 || must(idle.Generation()) != 0 {
		t.Errorf("got %+v", report)
	}
	_, err := l.Verify(tooOld, nil)
	wantError(t, err, nil, "was pruned")
	if page := must(l.Search(Filter{Text: "begun"})); len(page.Receipts) != 1 || page.Next != 0 {
		t.Errorf("got %+v", page)
	}
	if left := must(l.EndedBefore(cut)); left.Count() != 0 {
		t.Errorf("left to prune: %+v", left)
	}
	check(idle.Close())
	check(l.Close())
	if bytes.Contains(must(os.ReadFile(l.name)), []byte("forget me")) {
		t.Error("a pruned receipt is still in the file")
	}

	tamper(dir, fmt.Sprint(`DELETE FROM receipts WHERE seq = `, old+1))
	_, err = openIn(t, dir).Verify("", nil)
	wantBroken(t, err, old+1, "no prune accounts")
}

func TestPruningEverythingLeavesTheCheckpoint(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l := openIn(t, dir)
		for round := range int64(2) {
			run(l, "true", false)
			check(l.Prune(must(l.EndedBefore(time.Now().Add(time.Hour))).Last, byRoot, nil))
			if report := must(l.Verify("", nil)); report.Count != 1 || report.Pruned != 2*round+1 {
				t.Errorf("got %+v", report)
			}
		}
	})
}

func TestAnInterruptedPruneLeavesAWholeChain(t *testing.T) {
	dir, head := chain(t, 5)
	tamper(dir, `CREATE TRIGGER interrupt BEFORE DELETE ON receipts BEGIN SELECT raise(FAIL, 'interrupted'); END`)
	l := openIn(t, dir)
	wantError(t, l.Prune(4, byRoot, nil), nil, "interrupted")
	check(l.Close())
	tamper(dir, `DROP TRIGGER interrupt; DELETE FROM receipts WHERE seq <= 2`)
	if report := must(openIn(t, dir).Verify(head, nil)); report.Pruned != 2 || report.Count != 4 {
		t.Errorf("got %+v", report)
	}
}
