package gateway_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/archive"
	"termgate/receipt/redact"
	"termgate/targets/targettest"
)

func (w *world) kept(id string, stream archive.Stream) (string, error) {
	w.Helper()
	file, err := w.Ledger.Archive().Open(w.receipt(id), stream)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	return string(data), err
}

func sequence(last int) string {
	var text strings.Builder
	for i := range last {
		fmt.Fprintln(&text, i+1)
	}
	return text.String()
}

func TestTheReceiptShowsWhatWasWritten(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		const conf = "workers 2\nDB_PASSWORD=correct-horse\n"
		got := w.receipt(w.want(w.do(action.Command{Line: "cat > conf", Stdin: conf}), receipt.Succeeded).ID)
		if got.Stdin != "workers 2\nDB_PASSWORD="+redact.Mark+"\n" || got.StdinSHA256 != receipt.Hash([]byte(conf)) || got.Gateway == "" {
			w.Errorf("got %s", got.JSON)
		}
		edit := action.Write{Path: "conf", OldText: new("2"), Content: "4"}
		w.contains(w.receipt(w.do(edit).ID).Diff, "-workers 2\n+workers 4\n", redact.Mark)
		if failed := w.receipt(w.do(edit).ID); failed.Status == receipt.Succeeded || failed.Diff != "" {
			w.Errorf("a write that did not happen: %s", failed.JSON)
		}
		w.notStored("correct-horse")

		long := sequence(100_000)
		for _, a := range []action.Action{action.Command{Line: "cat > long", Stdin: long}, action.Write{Path: "longer", Content: long}} {
			got := w.receipt(w.want(w.do(a), receipt.Succeeded).ID)
			if text := got.Stdin + got.Diff; len(text) > 17<<10 || !strings.HasSuffix(text, "…") || !strings.Contains(text, "1000\n") {
				w.Errorf("%d bytes that end in %q", len(text), text[max(0, len(text)-20):])
			}
		}
	})
}

func TestAPasswordForSudoIsNeitherStoredNorHashed(t *testing.T) {
	w := newWorld(t, "local", inMode(policy.Confirm))
	// Like a sudo that wants no password, it leaves that to its command.
	must(t, os.Chmod(w.write("sudo", "#!/bin/sh\nshift\nexec \"$@\"\n"), 0o755))
	const password = "Scratch-pw-7781"
	for _, c := range []action.Command{
		{Line: "echo '" + password + "' | ./sudo -S cat"},
		{Line: "printf '%s\\n' " + password + " | ./sudo -S cat >&2"},
		{Line: "./sudo -S cat <<EOF\n" + password + "\nEOF"},
		{Line: "sh -c 'echo " + password + " | ./sudo -S cat'"},
		{Line: "sh", Stdin: "echo " + password + " | ./sudo -S cat\n"},
		{Line: "./sudo -S cat", Stdin: password + "\r\nworkers 2\n"},
	} {
		for _, approved := range []bool{false, true} {
			got := w.receipt(w.send(c, answering(approved, nil)).ID)
			if (got.Status == receipt.Succeeded) != approved || got.StdinSHA256 != "" || (got.CommandSHA256 == "") != (c.Stdin == "") ||
				approved && got.StdoutSHA256+got.StderrSHA256 != "" {
				t.Errorf("got %s", got.JSON)
			}
		}
	}
	w.contains(w.receipts()[0].Stdin, redact.Mark+"\r\nworkers 2\n")
	w.notStored(password)
}

func TestARefusedWriteTellsNothingOfTheFile(t *testing.T) {
	w := newWorld(t, "local", inMode(policy.Confirm))
	w.write("conf", "workers 2\n")
	r := w.want(w.send(action.Write{Path: "conf", Content: "x"}, hasty), receipt.AwaitingApproval)
	w.control(r, gateway.Cancel)
	if got := w.receipt(r.ID); got.Diff != "" {
		t.Errorf("got %s", got.JSON)
	}
}

func TestASecretRunLeavesNoMoreThanItsExcerpts(t *testing.T) {
	w := newWorld(t, "local", nil)
	w.write(".env", sequence(5000))
	for _, a := range []action.Action{action.Command{Line: "cat .env -", Stdin: "plain words"}, action.Write{Path: ".env", Content: "plain words"}} {
		got := w.receipt(w.want(w.send(a, answering(true, nil)), receipt.Succeeded).ID)
		if got.Approval == nil || got.Stdin+got.StdinSHA256+got.Diff+got.StdoutKeptSHA256 != "" {
			t.Errorf("got %.2000s", got.JSON)
		}
	}
}

func TestOutputOutlastsItsSession(t *testing.T) {
	on(t, bothKinds, nil, func(w *world) {
		// The value is known to be a secret only once the run is over.
		w.write("value", "plum-pudding-77")
		r := w.want(w.run(`seq 5000; cat value; seq 6000 >&2; export API_TOKEN="$(cat value)"`), receipt.Succeeded)
		must(w, w.Gateway.CloseSession(w.Context(), agent, w.place))
		for stream, want := range map[archive.Stream]string{archive.Stdout: sequence(5000) + redact.Mark, archive.Stderr: sequence(6000)} {
			if got, err := w.kept(r.ID, stream); got != want {
				w.Errorf("%s: %d bytes that end in %q, %v", stream, len(got), got[max(0, len(got)-30):], err)
			}
		}
	})
}

func TestKeptOutputExpires(t *testing.T) {
	t.Parallel()
	for _, keepFor := range []time.Duration{0, time.Millisecond} {
		w := newWorld(t, "local", func(o *gateway.Options) { o.Limits.Archive.KeepFor = keepFor })
		r := w.run("seq 5000")
		if hash := w.receipt(r.ID).StdoutKeptSHA256; (hash != "") != (keepFor > 0) {
			t.Errorf("kept for %v, the hash is %q", keepFor, hash)
		}
		targettest.Await(t, "the output to go", func() bool {
			_, err := w.kept(r.ID, archive.Stdout)
			return errors.Is(err, archive.ErrNotKept)
		})
	}
}

func TestAReceiptNamesWhatItIsPartOf(t *testing.T) {
	w := newWorld(t, "builtin", nil)
	wantParent := func(id, parent string) {
		t.Helper()
		if got := w.receipt(id).ParentID; got != parent {
			t.Errorf("the parent of %s is %q, not %q", id, got, parent)
		}
	}
	wantParent(w.run("true").ID, "")
	many := w.want(w.submit(across("true", "local", "box"), patient), receipt.Succeeded)
	wantParent(many.Results[0].ID, many.ID)
	wantParent(many.Results[1].ID, many.ID)

	w.place.Host = ""
	asking := w.start(action.Command{Line: "echo ready; read -r line", TTY: true}, "ready")
	w.Gateway.Key(t.Context(), agent, gateway.Request{Place: w.place}, "d", patient)
	w.settle(asking)
	var parents []string
	for _, each := range w.receipts() {
		if each.Action == "input" {
			parents = append(parents, each.ParentID)
		}
	}
	if len(parents) != 1 || parents[0] != asking.ID {
		t.Errorf("input into %s has the parents %q", asking.ID, parents)
	}
}
