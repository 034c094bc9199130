package main

import (
	"bufio"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExportFollowsTheLedger(t *testing.T) {
	a := newAccount(t)
	run := func(line string) { must(t, a.command("run", "--", line).Run()) }
	run("echo first")
	run("echo second")
	follower := a.command("receipt", "export", "--after", "1", "--follow")
	out, err := follower.StdoutPipe()
	must(t, err)
	must(t, follower.Start())
	lines := bufio.NewScanner(out)
	want := func(text string) {
		t.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), text) {
			t.Fatalf("got %q, want the receipt of %s", lines.Text(), text)
		}
	}
	want("echo second")
	run("echo third")
	want("echo third")

	must(t, os.RemoveAll(filepath.Join(a.home, ".local/state/termgate")))
	if code := exitCodeOf(t, follower); code != 1 {
		t.Errorf("once the ledger was gone, it exited with %d", code)
	}
}

func TestAnEditedReceiptHidesNoOtherAndIsNotPrunedAway(t *testing.T) {
	a := newAccount(t)
	for _, line := range []string{"echo first", "echo second", "echo third"} {
		must(t, a.command("run", "--", line).Run())
	}
	db, err := sql.Open("sqlite", filepath.Join(a.home, ".local/state/termgate/ledger.db"))
	must(t, err)
	_, err = db.Exec(`UPDATE receipts SET body = replace(body, 'second', 'forged')`)
	must(t, err)
	must(t, db.Close())

	for command, wants := range map[string][]string{
		"list":                    {"echo first", "echo third", "receipt 2 "},
		"export":                  {"echo first", "echo third", "receipt 2 "},
		"prune --before 0s --yes": {"nothing was pruned", "receipt 2 "},
	} {
		out, err := a.command(strings.Fields("receipt " + command)...).CombinedOutput()
		for _, want := range wants {
			if err == nil || !strings.Contains(string(out), want) || strings.Contains(string(out), "forged") {
				t.Errorf("%s: want a failure with %q, got %v:\n%s", command, want, err, out)
			}
		}
	}
	must(t, a.command("receipt", "prune", "--before", "0s", "--yes", "--force").Run())
	if left := a.receipts(); len(left) != 1 || left[0].Checkpoint.Seq != 3 {
		t.Errorf("left: %+v", left)
	}
}
