package gateway_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/redact"
)

func (w *world) readFile(name string, offset, limit int) gateway.Result {
	return w.do(action.Read{Path: name, Offset: offset, Limit: limit})
}

func (w *world) edit(name, content string, oldText *string) gateway.Result {
	return w.do(action.Write{Path: name, Content: content, OldText: oldText})
}

func (w *world) shows(r gateway.Result, stdout string) {
	w.Helper()
	if w.want(r, receipt.Succeeded); r.Stdout != stdout {
		w.Errorf("want %q, got %.500q", stdout, r.Stdout)
	}
}

func TestInspectTools(t *testing.T) { on(t, everyKind, inMode(policy.Inspect), inspect) }

func inspect(w *world) {
	var long strings.Builder
	for i := range 20_000 {
		fmt.Fprintln(&long, "line", i+1)
	}
	const odd = "it's $(odd) -é.txt"
	w.write("src/"+odd, long.String())
	w.write("src/.env", "needle=hidden\n")
	w.write("src/deep/b.go", "one\r\nneedle here\r\n")
	w.write("src/blob", "needle\x00")
	w.write("conf", "DB_PASSWORD=correct-horse\n")
	w.write("wide", strings.Repeat("日", 20_000)+"\nnext\n")
	must(w, os.Symlink(".env", w.path("src/link")))
	must(w, syscall.Mkfifo(w.path("pipe"), 0o600))
	search := func(dir, pattern, glob string) gateway.Result {
		return w.do(action.Search{Path: dir, Pattern: pattern, Glob: glob})
	}

	w.shows(w.do(action.List{Path: "src", Depth: 2}),
		fmt.Sprintf(".env\t14\nblob\t7\ndeep/\ndeep/b.go\t18\n%s\t%d\nlink -> .env\n", odd, long.Len()))
	w.shows(w.readFile("src/"+odd, 15_000, 2), "line 15000\nline 15001\n")
	first := w.readFile("src/"+odd, 0, 0)
	w.contains(first.Notice, fmt.Sprint("offset ", strings.Count(first.Stdout, "\n")+1))
	w.refused(w.readFile("src/"+odd, 20_001, 0), reason.ActionFailed, "20000")
	if wide := w.readFile("wide", 1, 0); strings.Trim(wide.Stdout, "日") != "" || wide.Truncated {
		w.Errorf("a long line is not cut between characters: %.100q", strings.Trim(wide.Stdout, "日"))
	}
	w.shows(w.readFile("wide", 2, 0), "next\n")
	w.contains(w.readFile("src/blob", 0, 0).Notice, "binary")
	w.refused(w.readFile("pipe", 0, 0), reason.ActionFailed)
	w.refused(w.readFile("src", 0, 0), reason.ActionFailed, "list_directory")
	w.refused(w.readFile("missing", 0, 0), reason.NotFound, w.dir)
	w.want(w.readFile("src/link", 0, 0), receipt.Denied)
	w.want(w.edit("new", "x", nil), receipt.Denied)

	w.shows(search("src", "need.e", ""), "deep/b.go:2:needle here\n")
	w.contains(search("src/blob", "needle", "").Notice, "binary files skipped")
	w.shows(search("src", "here$", "**/*.{go,js}"), "deep/b.go:2:needle here\n")
	w.shows(search("conf", "correct", ""), "")
	w.shows(search("conf", "PASSWORD", ""), "conf:1:DB_PASSWORD="+redact.Mark+"\n")
	w.contains(search("src", "line", "*.txt").Notice, "more matches")
	w.refused(search("src", "(", ""), reason.InvalidRequest, "RE2")

	w.run("cd src/deep")
	w.shows(w.readFile("b.go", 1, 1), "one\r\n")
}

func TestWriting(t *testing.T) {
	on(t, everyKind, nil, func(w *world) {
		holds := func(name, want string) {
			w.Helper()
			if got := w.content(name); got != want {
				w.Errorf("%s: want %q, got %q", name, want, got)
			}
		}
		script := w.write("run.sh", "\ufeffa\r\nb\r\nb\r\n")
		must(w, os.Chmod(script, 0o750))
		if os.Geteuid() == 0 {
			must(w, os.Chown(script, 1234, 1234))
		}
		must(w, os.Symlink("run.sh", w.path("link")))
		before, _ := os.Stat(script)

		w.want(w.edit("link", "$x 'é'\nc", new("a\nb")), receipt.Succeeded)
		holds("run.sh", "\ufeff$x 'é'\r\nc\r\nb\r\n")
		w.want(w.edit("run.sh", "x\nx\n", nil), receipt.Succeeded)
		w.refused(w.edit("run.sh", "y", new("x")), reason.ActionFailed, "more than once")
		w.refused(w.edit("run.sh", "y", new("z")), reason.ActionFailed, "does not occur")
		w.refused(w.edit("run.sh", "y", new("")), reason.ActionFailed, "old_text")
		w.refused(w.edit("run.sh", redact.Mark, nil), reason.PolicyDenied, redact.Mark)
		w.refused(w.edit("run.sh", "\ufeffx\n", new("\ufeffx\r\n")), reason.ActionFailed, "line ends")
		w.write("latin", "caf\xe9\nport=1\n")
		w.refused(w.edit("latin", strings.Replace(w.readFile("latin", 0, 0).Stdout, "1", "2", 1), nil), reason.ActionFailed, "UTF-8")
		w.want(w.edit("latin", "2", new("1")), receipt.Succeeded)
		holds("latin", "caf\xe9\nport=2\n")
		holds("link", "\ufeffx\r\nx\r\n")
		after, _ := os.Stat(script)
		if link, _ := os.Readlink(w.path("link")); link != "run.sh" || after.Mode() != 0o750 || after.Sys().(*syscall.Stat_t).Uid != before.Sys().(*syscall.Stat_t).Uid {
			w.Errorf("the link leads to %q, and the file is %+v", link, after)
		}

		if r := w.edit("new/dir/file", "a b c d", nil); w.receipt(r.ID).ContentSHA256 != receipt.Hash([]byte("a b c d")) {
			w.Errorf("got %+v", r)
		}
		var edits sync.WaitGroup
		for _, letter := range []string{"a", "b", "c", "d"} {
			edits.Go(func() { w.edit("new/dir/file", strings.ToUpper(letter), &letter) })
		}
		edits.Wait()
		holds("new/dir/file", "A B C D")
		w.prints("ls -A new/dir", "file\n")
	})
}

func TestTheApproverSeesADiff(t *testing.T) {
	on(t, bothKinds, inMode(policy.Confirm), func(w *world) {
		w.write("app.conf", "port=80\nDB_PASSWORD=correct-horse\n")
		r := w.edit("app.conf", "8080", new("80"))
		w.contains(w.request(r).Diff, "-port=80\n", "+port=8080\n", redact.Mark)
		w.want(w.approve(r, patient), receipt.Succeeded)
		w.notStored("correct-horse")

		w.write("app.conf", "port=80\nDB_PASSWORD=correct-horse\nAPI_TOKEN=stays-as-it-is")
		r = w.edit("app.conf", "port=81\nDB_PASSWORD=placeholder1\nAPI_TOKEN=stays-as-it-is", nil)
		w.contains(w.request(r).Diff, "\n-DB_PASSWORD="+redact.Mark+"\n", "\n+DB_PASSWORD="+redact.Mark+"\n", "\n API_TOKEN="+redact.Mark+"\n")

		if diff := w.request(w.edit("long", sequence(400_000), nil)).Diff; len(diff) > 3<<20 || !strings.HasPrefix(diff, "(ONLY THE START") {
			w.Errorf("a diff of %d bytes begins %.100q", len(diff), diff)
		}

		w.write("dir/other", "")
		w.refused(w.do(action.Copy{FromHost: w.place.Host, From: "dir", To: "copy"}), reason.InvalidRequest)
		r = w.do(action.Copy{FromHost: w.place.Host, From: "dir/other", To: "app.conf"})
		if shown := w.request(r).Describe(); !strings.Contains(shown, "replaces") || strings.Contains(shown, "only reads") {
			w.Errorf("a copy is shown as %s", shown)
		}

		r = w.edit("app.conf", "all new\n", nil)
		w.write("app.conf", "changed meanwhile\n")
		if w.refused(w.approve(r, patient), reason.PlanChanged); w.content("app.conf") != "changed meanwhile\n" {
			w.Error("a change that the approver never saw was overwritten")
		}

		w.write(".env", "A=1\n")
		w.want(w.edit(".env", "", new("A=2")), receipt.AwaitingApproval) // an error would answer the guess
	})
}

func TestCopying(t *testing.T) {
	on(t, []string{"openssh"}, nil, func(w *world) {
		data := bytes.Repeat([]byte("\x00\xff0123456789"), 300_000)
		must(w, os.WriteFile(w.Workspace+"/blob", data, 0o700))
		w.write("dir/old", "old")
		upload := func(from, to string) gateway.Result { return w.do(action.Copy{From: from, To: to}) }

		r := w.want(upload("blob", "dir"), receipt.Succeeded)
		w.want(w.submit(gateway.Request{Action: action.Copy{FromHost: "box", From: "dir/blob", To: "back"}}, patient), receipt.Succeeded)
		back, _ := os.ReadFile(w.Workspace + "/back")
		if info, _ := os.Stat(w.path("dir/blob")); !bytes.Equal(back, data) || info.Mode() != 0o700 || w.receipt(r.ID).ContentSHA256 != receipt.Hash(data) {
			w.Errorf("%d bytes came back; the receipt is %+v", len(back), w.receipt(r.ID).Receipt)
		}
		if w.want(upload("missing", "dir/old"), receipt.Error); w.content("dir/old") != "old" {
			w.Error("a failed copy spoilt the old file")
		}
		w.want(upload("~/.ssh/id_ed25519", "key"), receipt.AwaitingApproval)
		w.want(upload(w.State+"/"+receipt.KeyFile, "key"), receipt.Denied)
		w.absent("key")
	})
}
