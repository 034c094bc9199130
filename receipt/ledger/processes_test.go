package ledger

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"termgate/receipt"
)

func awaitParent() { must(io.Copy(io.Discard, os.Stdin)) }

// roles are what a child process can do. It panics at any surprise.
var roles = map[string]func(dir string){
	"obey":                   obey,
	"verify on a full disk":  verifyOnAFullDisk,
	"verify without writing": verifyWithoutWriting,
	"work": func(dir string) {
		fmt.Println("ready")
		awaitParent()
		l := must(openAt(dir, true))
		for i := range 40 {
			fmt.Println(run(l, "true", i%10 == 0).ID)
		}
		check(l.Close())
	},
	"hold": func(dir string) {
		l, started, waiting := must(openAt(dir, true)), draft("sleep 30"), draft("make")
		check(l.Begin(Start{Draft: started}, false))
		check(l.Ask(request(waiting.ID), waiting))
		fmt.Println(started.ID, waiting.ID)
		awaitParent()
		check(l.Close())
	},
	"run for ever": func(dir string) {
		l := must(openAt(dir, true))
		for {
			r := draft("true")
			check(l.Begin(Start{Draft: r}, false))
			fmt.Println(r.ID) // This stands for the command's effect.
			check(l.Finish(ended(r)))
		}
	},
	"fill the disk": func(dir string) {
		l, open, refused := must(openAt(dir, true)), draft("open"), draft("refused")
		check(l.Begin(Start{Draft: open}, true))
		var limit syscall.Rlimit
		check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
		full := syscall.Rlimit{Cur: uint64(must(os.Stat(l.name + "-wal")).Size()), Max: limit.Max}
		check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &full))
		failures := []error{l.Begin(Start{Draft: refused}, true), l.Begin(Start{Draft: refused}, false), l.Ask(request("req"), refused), l.Finish(ended(open)), l.Probe()}
		check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
		for _, err := range failures {
			fmt.Println(err)
		}
		check(l.Finish(open))
		run(l, "later", true)
	},
}

func TestProcessesThatStartTogetherKeepOneChain(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		var children []child
		for range 6 {
			children = append(children, spawn(t, "work", dir))
		}
		for _, c := range children {
			c.out.Scan()
		}
		for _, c := range children {
			c.in.Close()
		}
		var ids []string
		for _, c := range children {
			for c.out.Scan() {
				ids = append(ids, c.out.Text())
			}
			check(c.Wait())
		}
		l := openIn(t, dir)
		if report := must(l.Verify("", nil)); report.Count != 240 || len(ids) != 240 {
			t.Errorf("%d runs, %d receipts", len(ids), report.Count)
		}
		for _, id := range ids {
			if got := must(l.Get(id)); got.Status != receipt.Succeeded {
				t.Errorf("got %s", got.JSON)
			}
		}
	})
}

func TestRecoveryTakesOnlyTheDead(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		dead, live := spawn(t, "hold", dir), spawn(t, "hold", dir)
		if !dead.out.Scan() || !live.out.Scan() {
			t.Fatal("a child failed")
		}
		started, waiting, _ := strings.Cut(dead.out.Text(), " ")
		check(live.Process.Signal(syscall.SIGSTOP)) // Silent is not dead.
		dead.kill()

		l := openIn(t, dir)
		check(l.Recover())
		if got := must(l.Get(started)); got.Status != receipt.Lost || got.Command != "sleep 30" || got.ExitCode != nil {
			t.Errorf("got %s", got.JSON)
		}
		if got := must(l.Get(waiting)); got.Status != receipt.Cancelled || !strings.Contains(got.Reason, "nothing ran") {
			t.Errorf("got %s", got.JSON)
		}
		if count, requests := must(l.Verify("", nil)).Count, must(l.Waiting()); count != 2 || len(requests) != 1 || requests[0].ID == waiting {
			t.Errorf("%d receipts, and waiting: %v", count, requests)
		}
		if files := must(os.ReadDir(l.owner.dir())); len(files) != 2 {
			t.Errorf("lock files: %v", files)
		}
	})
}

func TestAnUnreadableRunStillGetsAReceipt(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		l := openIn(t, dir)
		tamper(dir, `INSERT INTO runs VALUES ('run', 'gone', NULL, '{"comm')`)
		check(l.Recover())
		if got := must(l.Get("run")); got.Status != receipt.Lost || !strings.Contains(got.Reason, "damaged") {
			t.Errorf("got %s", got.JSON)
		}
	})
}

func TestNothingThatRanLacksAReceiptAfterKills(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		var ran []string
		for round := range 25 {
			c := spawn(t, "run for ever", dir)
			for n := 0; c.out.Scan(); n++ {
				ran = append(ran, c.out.Text())
				if n == round%7 {
					check(c.Process.Kill())
				}
			}
			c.kill()
		}
		l := openIn(t, dir)
		for _, id := range ran {
			if _, err := l.Get(id); err != nil {
				t.Error(err)
			}
		}
		if count := must(l.Verify("", nil)).Count; len(ran) < 25 || count < int64(len(ran)) {
			t.Errorf("%d runs, %d receipts", len(ran), count)
		}
	})
}

func TestAFullDisk(t *testing.T) {
	dir := t.TempDir()
	c := spawn(t, "fill the disk", dir)
	for range 5 {
		if c.out.Scan(); !strings.Contains(c.out.Text(), filepath.Join(dir, File)+" cannot be used; check that its disk has room") {
			t.Errorf("got %q", c.out.Text())
		}
	}
	check(c.Wait())
	l := openIn(t, dir)
	must(l.Verify("", nil))
	var got []string
	for _, s := range must(l.Search(Filter{})).Receipts {
		got = append(got, s.Command+" "+string(s.Status))
	}
	if fmt.Sprint(got) != "[later succeeded open succeeded]" {
		t.Errorf("got %v", got)
	}
}
