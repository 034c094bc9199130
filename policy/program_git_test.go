package policy_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"termgate/policy"
)

// Each setting runs a program in real git, unless the read is refused or gets
// the decision's variables.
func TestARepositoryCannotRunPrograms(t *testing.T) {
	for key, c := range map[string]struct {
		line    string
		allowed bool
	}{
		"core.fsmonitor":  {"git status", true},
		"diff.external":   {"git diff", false},
		"diff.d.textconv": {"git log -p", false},
		"diff.d.command":  {"git diff", false},
		"filter.f.clean":  {"git diff", false},
	} {
		t.Run(key, func(t *testing.T) {
			w := newMachine(t)
			w.write(t, ".gitattributes", "*.go diff=d filter=f\n")
			w.write(t, "src/main.go", "changed\n")
			w.git(t, "config", key, "touch "+w.root+"/ran; true")
			d := w.checkNoProgramRuns(t, c.line)
			if (d.Verdict == policy.Allow) != c.allowed || !c.allowed && !strings.Contains(d.Reason, key) {
				t.Errorf("got %v: %s", d.Verdict, d.Reason)
			}
			if d := judge(t, "git rev-parse HEAD", w.facts(policy.Inspect), w.lookup()); d.Verdict != policy.Allow {
				t.Errorf("a command that the setting cannot affect: %s", d.Reason)
			}
		})
	}
}

func TestAHookDoesNotRunDuringARead(t *testing.T) {
	w := newMachine(t)
	hook := ".git/hooks/post-index-change"
	w.write(t, hook, "#!/bin/sh\ntouch "+w.root+"/ran\n")
	if err := os.Chmod(w.work+"/"+hook, 0o755); err != nil {
		t.Fatal(err)
	}
	if d := w.checkNoProgramRuns(t, "git diff; git status"); d.Verdict != policy.Allow {
		t.Error(d.Reason)
	}
	// A line that is more than a read gets no variables, so the hook counts.
	f := w.facts(policy.Confirm)
	f.Rules = rules(t, "allow make")
	if d := judge(t, "git status; make", f, w.lookup()); d.Verdict != policy.Ask || d.Env != nil {
		t.Errorf("got %+v", d)
	}
}

// checkNoProgramRuns runs a line as decided, which must not make the file "ran",
// and then unguarded, which must.
func (w machine) checkNoProgramRuns(t *testing.T, line string) policy.Decision {
	t.Helper()
	ran := func(env []string) bool {
		runIn(w.work, env, "sh", "-c", "touch -t 200101010000 src/util.go; "+line) // a stale index gets rewritten
		return os.Remove(w.root+"/ran") == nil
	}
	d := judge(t, line, w.facts(policy.Inspect), w.lookup())
	if d.Verdict == policy.Allow && ran(withEnv(w.env(), d)) {
		t.Error("the repository's program ran")
	}
	runIn(w.work, w.env(), "sh", "-c", "touch src/util.go; "+line)
	if !ran(w.env()) {
		t.Error("unguarded, the program does not run either, so the test shows nothing")
	}
	return d
}

func TestARepositoryBeyondTheWorkspace(t *testing.T) {
	w := newMachine(t)
	f, look := w.facts(policy.Inspect), w.lookup()
	f.Workspace, f.Dir = w.work+"/src", w.work+"/src"
	w.write(t, "README.md", "not-for-the-agent\n")
	w.git(t, "add", "README.md")
	w.git(t, "commit", "-qm", "second")
	w.write(t, "README.md", "not-for-the-agent either\n")
	for _, line := range []string{
		"git status -sb", "git log --oneline --stat", "git branch -a", "git rev-parse HEAD", "git ls-files", "git diff --stat", "git show --name-only",
		"git diff -- .", "git diff HEAD~1 -- '*'", "git log -p -- .", "git show HEAD -- main.go", "git grep t", "git grep t HEAD", "git blame main.go",
	} {
		if d := judge(t, line, f, look); !d.ReadOnly {
			t.Errorf("%q: %s", line, d.Reason)
			continue
		}
		cmd := exec.Command("sh", "-c", line)
		cmd.Dir, cmd.Env = f.Dir, w.env()
		if out, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(out), "not-for-the-agent") {
			t.Errorf("%q: %v\n%s", line, err, out)
		}
	}
	for _, line := range []string{
		"git diff", "git log -p", "git show", "git status -v", "git diff --stat -p", "git log -Sword", "git diff --", "git diff -- ..", "git diff -- :/",
		"git diff -- ':!x'", "git log -p --follow -- main.go", "git show -s HEAD:README.md", "git show 3f2a91c -- .", "git diff 3f2a91c -- main.go",
		"git grep t -- :/", "git grep -e t 3f2a91c", "git blame ../README.md", "git cat-file -p 3f2a91c", "git stash show -p", "git -C .. status",
	} {
		if d := judge(t, line, f, look); !slices.Contains(d.Effects, policy.Outside) {
			t.Errorf("%q: got %v: %s", line, d.Verdict, d.Reason)
		}
	}
	f.Home = w.work
	if d := judge(t, "git status", f, look); d.ReadOnly {
		t.Error("a repository of the whole home may be listed")
	}
}
