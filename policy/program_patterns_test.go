package policy_test

import (
	"strings"
	"testing"

	"termgate/policy"
)

func TestRoutineIsWhatTrustedAllows(t *testing.T) {
	w := newMachine(t)
	look := w.lookup()
	confirm, trusted := w.facts(policy.Confirm), w.facts(policy.Trusted)
	confirm.Rules = rules(t, "ask touch guarded")
	trusted.Rules = confirm.Rules
	for _, c := range append(readCases(t, "workspace.txt"), labelled{line: "touch guarded"}, labelled{line: "mkdir out; cd out; make; cd .."}) {
		if d, want := judge(t, c.line, confirm, look), judge(t, c.line, trusted, look).Verdict == policy.Allow; d.Routine != want {
			t.Errorf("%q: got %v", c.line, d.Routine)
		}
	}
	for name, want := range map[string]bool{"new": true, ".env": false, "../neighbour/file": false} {
		if d, _, err := policy.JudgeFile(policy.WriteFile, w.work+"/"+name, confirm, look); err != nil || d.Routine != want {
			t.Errorf("writing %s: got %v, %v", name, d.Routine, err)
		}
	}
}

func TestPrograms(t *testing.T) {
	w := newMachine(t)
	f, look := w.facts(policy.Confirm), w.lookup()
	for line, want := range map[string]string{
		"go test ./... | tail": "go test *", "touch a && ls && touch b": "touch *", "cd src && timeout 60 go vet . && make lint": "go vet *, make lint *",
		"git add src; git commit -m x": "git add *, git commit *", "git -C src commit": "git -C src commit *", "npm run build": "npm run *",
		"docker compose restart web": "docker compose restart *", "./deploy.sh staging": "./deploy.sh staging *", "pytest -x": "pytest *", "npx tsc -b": "npx tsc *, tsc *",
		"find . -name '*.o' -exec touch {} +": "touch *", "'./a b' -v": "'./a b' *",
		"ls": "", "make > log": "", "PATH=. make": "", "touch ../outside": "", "git reset --hard": "", "sudo make": "", "$x test": "",
		"python3 a.py": "", "./venv/bin/python -m pytest": "", "make; node a.js": "", "bash a.sh": "", "sh -c make": "", "eval make": "", "uv run python": "",
		"source a.sh": "", "psql -c 'select 1'": "", "docker exec web ls": "",
	} {
		d := judge(t, line, f, look)
		if got := strings.Join(d.Programs, ", "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
		// As rules, the patterns must allow the line that they came from.
		ruled := f
		for _, pattern := range d.Programs {
			ruled.Rules = append(ruled.Rules, rules(t, "allow "+pattern)...)
		}
		if again := judge(t, line, ruled, look); want != "" && again.Verdict != policy.Allow {
			t.Errorf("%q under its own patterns: %s", line, again.Reason)
		}
	}
	for line, want := range map[string]bool{
		"go test -run X . | tail": true, "make lint; go test": true, "go testify": false, "go build": false, "go test; touch x": false, "go test > log": false,
		"go test ../neighbour": false, "./go test": false, "ls": false,
	} {
		if got := judge(t, line, f, look).Within([]string{"go test *", "make *"}); got != want {
			t.Errorf("%q: got %v", line, got)
		}
	}
}
