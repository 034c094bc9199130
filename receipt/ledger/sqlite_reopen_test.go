package ledger

import (
	"bufio"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"modernc.org/sqlite"

	"termgate/receipt"
)

// obey is a process that does what each line of its input says to the run that
// the line names, and prints the outcome. These tests need real processes, since
// SQLite's locks and shared memory belong to a process.
func obey(dir string) {
	l := must(Open(dir))
	fmt.Println("ok")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		verb, id, _ := strings.Cut(lines.Text(), " ")
		r := draft(id)
		r.ID = id
		var err error
		switch verb {
		case "begin":
			err = l.Begin(Start{Draft: r}, true)
		case "finish":
			err = l.Finish(ended(r))
		case "run":
			err = errors.Join(l.Begin(Start{Draft: r}, false), l.Finish(ended(r)))
		case "many": // enough for several checkpoints
			for range checkpointPages / 2 {
				run(l, "true", false)
			}
		case "ask":
			err = l.Ask(request(id), r)
		case "approve":
			err = l.Decide(id, by("root", true), nil)
		case "claim":
			err = l.Claim(id, "digest", Start{Draft: r})
		case "answer":
			state, _, _ := l.Answer(id)
			fmt.Println(state == Lapsed)
			continue
		case "generation":
			fmt.Println(must(l.Generation()))
			continue
		case "head":
			fmt.Println(must(l.Verify("", nil)).Head)
			continue
		}
		if err != nil {
			fmt.Println(strings.ReplaceAll(err.Error(), "\n", "; "))
			continue
		}
		fmt.Println("ok")
	}
	check(l.Close())
}

type process struct {
	child
	t *testing.T
}

func start(t *testing.T, dir string) process {
	t.Helper()
	p := process{spawn(t, "obey", dir), t}
	if !p.out.Scan() {
		t.Fatal("a process could not open the ledger")
	}
	return p
}

func (p process) say(line string) string {
	fmt.Fprintln(p.in, line)
	p.out.Scan()
	return p.out.Text()
}

func (p process) want(line, want string) {
	p.t.Helper()
	if got := p.say(line); !strings.Contains(got, want) || want == "ok" && got != want {
		p.t.Fatalf("%s: got %q, want %q", line, got, want)
	}
}

func (p process) do(lines ...string) {
	p.t.Helper()
	for _, line := range lines {
		p.want(line, "ok")
	}
}

func (p process) quit() {
	p.in.Close()
	check(p.Wait())
}

// copier is SQLite's backup API, which sqlite3's .backup and .restore use.
type copier interface {
	NewBackup(string) (*sqlite.Backup, error)
	NewRestore(string) (*sqlite.Backup, error)
}

func copyPages(t *testing.T, path, other string, begin func(copier, string) (*sqlite.Backup, error)) {
	t.Helper()
	db := must(sql.Open("sqlite", path))
	defer db.Close()
	conn := must(db.Conn(t.Context()))
	defer conn.Close()
	check(conn.Raw(func(raw any) error {
		backup := must(begin(raw.(copier), other))
		must(backup.Step(-1))
		return backup.Finish()
	}))
}

func backUp(t *testing.T, dir string) string {
	t.Helper()
	backup := filepath.Join(t.TempDir(), File)
	copyPages(t, filepath.Join(dir, File), backup, copier.NewBackup)
	return backup
}

func overwrite(path, from string) { check(os.WriteFile(path, must(os.ReadFile(from)), 0o600)) }

// statuses returns the status of each receipt by its id, and the reasons of those
// that record an incident.
func statuses(t *testing.T, dir string) (byID map[string]receipt.Status, incidents []string) {
	t.Helper()
	l := must(OpenAsGuest(dir))
	defer l.Close()
	if _, err := l.Verify("", nil); err != nil {
		t.Fatal(err)
	}
	byID = map[string]receipt.Status{}
	for _, s := range must(l.Search(Filter{})).Receipts {
		byID[s.ID] = s.Status
		if s.Action == receipt.LedgerAction {
			incidents = append(incidents, s.Reason)
		}
	}
	return byID, incidents
}

type mishap func(t *testing.T, dir, path, backup string)

var mishaps = map[string]mishap{
	"directory deleted": func(_ *testing.T, dir, _, _ string) { check(os.RemoveAll(dir)) },
	"directory replaced by a copy": func(t *testing.T, dir, _, _ string) {
		copied := copyOf(t, dir)
		check(os.RemoveAll(dir))
		check(os.Rename(copied, dir))
	},
	"file deleted":     func(_ *testing.T, _, path, _ string) { check(os.Remove(path)) },
	"file renamed in":  func(_ *testing.T, _, path, backup string) { check(os.Rename(backup, path)) },
	"file emptied":     func(_ *testing.T, _, path, _ string) { check(os.Truncate(path, 0)) },
	"file overwritten": func(_ *testing.T, _, path, backup string) { overwrite(path, backup) },
	"file overwritten by a compacted copy": func(_ *testing.T, _, path, backup string) {
		tamper(filepath.Dir(backup), `VACUUM`)
		overwrite(path, backup)
	},
	"file and keys overwritten by strangers": func(t *testing.T, dir, path, _ string) {
		other, _ := chain(t, 40)
		overwrite(path, filepath.Join(other, File))
		overwrite(filepath.Join(dir, receipt.KeyFile), filepath.Join(other, receipt.KeyFile))
	},
	"backup restored": func(t *testing.T, _, path, backup string) { copyPages(t, path, backup, copier.NewRestore) },
	"end cut off":     func(_ *testing.T, dir, _, _ string) { tamper(dir, `DELETE FROM receipts WHERE seq > 1`) },
	"log deleted":     func(_ *testing.T, _, path, _ string) { check(os.Remove(path + logSuffix)) },
	"index deleted":   func(_ *testing.T, _, path, _ string) { check(os.Remove(path + indexSuffix)) },
	"keys deleted":    func(_ *testing.T, dir, _, _ string) { check(os.Remove(filepath.Join(dir, receipt.KeyFile))) },
}

func TestTheLedgerIsReplacedUnderRunningProcesses(t *testing.T) {
	for name, happen := range mishaps {
		for _, newcomerFirst := range []bool{false, true} {
			// A newcomer has no keys to put back, and once they are back only the
			// process that did it knows.
			keysOnly := name == "keys deleted"
			if newcomerFirst && keysOnly {
				continue
			}
			t.Run(fmt.Sprint(name, ", newcomer first: ", newcomerFirst), func(t *testing.T) {
				dir := filepath.Join(t.TempDir(), "state")
				a, b := start(t, dir), start(t, dir)
				a.do("run old", "begin ended", "begin long-a", "ask spent", "approve spent", "ask waiting")
				b.do("begin long-b", "ask approved", "approve approved")
				backup := backUp(t, dir)
				a.do("finish ended", "claim spent", "finish spent")
				head := a.say("head")
				b.do("begin late")

				happen(t, dir, filepath.Join(dir, File), backup)
				if newcomerFirst {
					start(t, dir).do("run newcomer")
				}
				a.do("finish long-a", "run next", "ask fresh")
				a.want("generation", "1")
				a.want("answer waiting", "true")
				if a.say("claim spent") == "ok" {
					t.Error("an approval was used twice")
				}
				b.want("claim approved", "voided")
				b.do("finish long-b", "approve fresh")
				a.do("claim fresh")
				a.quit()
				b.kill()

				got, incidents := statuses(t, dir)
				for id, want := range map[string]receipt.Status{
					"long-a": receipt.Succeeded, "long-b": receipt.Succeeded, "next": receipt.Succeeded,
					"late": receipt.Lost, "waiting": receipt.Cancelled, "approved": receipt.Cancelled,
				} {
					if got[id] != want {
						t.Errorf("%s is %q, want %s", id, got[id], want)
					}
				}
				for _, id := range []string{"ended", "spent"} {
					if status, found := got[id]; found && status != receipt.Succeeded {
						t.Errorf("%s had succeeded, and is now %s", id, status)
					}
				}
				if newcomerFirst && got["newcomer"] != receipt.Succeeded {
					t.Error("the newcomer's receipt is gone")
				}
				if len(incidents) != 2 && !keysOnly || !strings.Contains(incidents[len(incidents)-1], head) {
					t.Errorf("want one incident for each process, the first with %s; got %q", head, incidents)
				}
			})
		}
	}
}

func TestAnOldCopyOverALedgerThatHasMovedOn(t *testing.T) {
	for _, noticer := range []string{"idle", "newcomer"} {
		dir := t.TempDir()
		busy, other := start(t, dir), start(t, dir)
		busy.do("run old")
		backup := backUp(t, dir)
		busy.do("many")
		overwrite(filepath.Join(dir, File), backup)
		if noticer == "newcomer" {
			other = start(t, dir)
		}
		other.do("run first")
		busy.do("run second")
		if got, _ := statuses(t, dir); got["old"] == "" || got["first"] == "" || got["second"] == "" {
			t.Errorf("noticed by the %s: got %v", noticer, got)
		}
	}
}

func TestClosingAfterAMishap(t *testing.T) {
	for _, name := range []string{"backup restored", "file renamed in", "file overwritten by a compacted copy", "log deleted"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			p := start(t, dir)
			p.do("run old", "begin ended")
			backup := backUp(t, dir)
			p.do("finish ended")
			mishaps[name](t, dir, filepath.Join(dir, File), backup)
			p.quit()
			got, incidents := statuses(t, dir)
			told := len(incidents) == 1 && strings.HasSuffix(incidents[0], "missing: ended)")
			if got["old"] != receipt.Succeeded || got["ended"] != receipt.Succeeded && !told || got["ended"] == receipt.Lost {
				t.Errorf("got %v, %q", got, incidents)
			}
		})
	}
}

func TestNothingStartsUntilTheLedgerIsUsable(t *testing.T) {
	dir := t.TempDir()
	p := start(t, dir)
	p.do("run old", "begin long")
	keyFile := filepath.Join(dir, receipt.KeyFile)
	keys := must(os.ReadFile(keyFile))
	check(os.Remove(keyFile))
	must(receipt.LoadKeys(dir))
	for _, line := range []string{"begin refused", "finish long", "ask refused"} {
		p.want(line, "other keys")
	}
	check(os.WriteFile(keyFile, keys, 0o600))
	p.do("finish long")
	if got, _ := statuses(t, dir); len(got) != 3 || got["long"] != receipt.Succeeded {
		t.Errorf("got %v", got)
	}
}

func TestALivingRunOutlastsItsLockFile(t *testing.T) {
	dir := t.TempDir()
	living, dying := start(t, dir), start(t, dir)
	living.do("begin living", "ask waiting")
	dying.do("begin dying")
	check(os.RemoveAll(filepath.Join(dir, "owners")))
	dying.kill()
	start(t, dir).do("approve waiting")
	living.do("finish living", "claim waiting")
	got, incidents := statuses(t, dir)
	if got["living"] != receipt.Succeeded || got["dying"] != receipt.Lost || len(incidents) != 0 {
		t.Errorf("got %v, %q", got, incidents)
	}
}

func TestOrdinaryUseIsNoIncident(t *testing.T) {
	dir := t.TempDir()
	all := []process{start(t, dir), start(t, dir), start(t, dir)}
	busy, idle := all[:2], all[2]
	for _, p := range busy {
		fmt.Fprintln(p.in, "many")
	}
	for _, p := range busy {
		p.out.Scan()
	}
	for i, maintain := range []func(){
		func() { backUp(t, dir) },
		func() { tamper(dir, `PRAGMA wal_checkpoint(PASSIVE)`) },
		func() { tamper(dir, `PRAGMA wal_checkpoint(TRUNCATE)`) },
		func() { tamper(dir, `PRAGMA wal_checkpoint(TRUNCATE)`) },
		func() { check(os.Chtimes(filepath.Join(dir, receipt.KeyFile), time.Now(), time.Now())) },
	} {
		busy[0].do(fmt.Sprint("run ", i))
		maintain()
		idle.want("generation", "0")
	}
	if i := slices.IndexFunc(all, func(p process) bool { return p.say("generation") != "0" }); i >= 0 {
		_, incidents := statuses(t, dir)
		t.Errorf("process %d saw an incident: %q", i, incidents)
	}
}
