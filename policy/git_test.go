package policy_test

import (
	"os"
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
			w := newWorld(t)
			w.write(t, ".gitattributes", "*.go diff=d filter=f\n")
			w.write(t, "src/main.go", "changed\n")
			w.git(t, "config", key, "touch "+w.root+"/ran; true")
			d := w.provesHarmless(t, c.line)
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
	w := newWorld(t)
	hook := ".git/hooks/post-index-change"
	w.write(t, hook, "#!/bin/sh\ntouch "+w.root+"/ran\n")
	if err := os.Chmod(w.work+"/"+hook, 0o755); err != nil {
		t.Fatal(err)
	}
	if d := w.provesHarmless(t, "git diff; git status"); d.Verdict != policy.Allow {
		t.Error(d.Reason)
	}
	// A line that is more than a read gets no variables, so the hook counts.
	f := w.facts(policy.Confirm)
	f.Rules = rules(t, "allow make")
	if d := judge(t, "git status; make", f, w.lookup()); d.Verdict != policy.Ask || d.Env != nil {
		t.Errorf("got %+v", d)
	}
}

// provesHarmless runs a line as decided, which must not make the file "ran",
// and then unguarded, which must.
func (w world) provesHarmless(t *testing.T, line string) policy.Decision {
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
	w := newWorld(t)
	f := w.facts(policy.Inspect)
	f.Workspace, f.Dir = w.work+"/src", w.work+"/src"
	if d := judge(t, "git log -p", f, w.lookup()); !strings.Contains(d.Reason, "(outside)") {
		t.Errorf("got %v: %s", d.Verdict, d.Reason)
	}
}
