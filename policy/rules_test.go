package policy_test

import (
	"strings"
	"testing"

	"termgate/policy"
)

func rules(t *testing.T, lines ...string) (parsed []policy.Rule) {
	t.Helper()
	for _, line := range lines {
		action, command, _ := strings.Cut(line, " ")
		r, err := policy.ParseRule(action, command)
		if err != nil {
			t.Fatal(err)
		}
		parsed = append(parsed, r)
	}
	return parsed
}

func TestRules(t *testing.T) {
	w := newMachine(t)
	f, look := w.facts(policy.Confirm), w.lookup()
	f.Rules = rules(t, "allow make test", "allow rm *", "allow curl -s *", "allow sudo systemctl reload nginx", `allow notify "a b"`,
		"allow git *", "deny git push *", "ask git log *", "deny export *")
	for want, lines := range map[policy.Verdict][]string{
		policy.Allow: {
			"make test", "make test | tail -5", `"make" te\st`, "/usr/bin/make test", "timeout 60 make test", "sh -c 'make test'", "rm", "rm -rf ../neighbour",
			"curl -s example.com", "sudo systemctl reload nginx", "notify 'a b'", "git commit -m x", "git status && make test",
		},
		policy.Ask: {
			"make", "make test install", "make test; touch x", "make test > log", "make test $x", "./make test", "sudo make test", "LD_PRELOAD=x make test",
			"rm $(touch x)", `rm -rf "$x"`, "notify a b", "git log", `git "$x"`, "sudo systemctl stop nginx",
		},
		policy.Deny: {
			"git push", "env git push origin", "./git push", "git -C src push", "x=push; git $x", "echo $(git push)", "rm -rf /", "curl example.com", "export A=1",
		},
	} {
		for _, line := range lines {
			if d := judge(t, line, f, look); d.Verdict != want {
				t.Errorf("%q: got %v, want %v: %s", line, d.Verdict, want, d.Reason)
			}
		}
	}
	f.Mode = policy.Inspect
	if d := judge(t, "make test", f, look); d.Verdict != policy.Allow || d.ReadOnly {
		t.Errorf("in inspect mode, a covered command gets %+v", d)
	}
	if d := judge(t, "git log > out", f, look); d.Verdict != policy.Deny {
		t.Errorf("an ask rule softens a refusal to %v", d.Verdict)
	}
}

func TestBadRules(t *testing.T) {
	for _, c := range [][3]string{
		{"permit", "ls", "allow, ask or deny"}, {"allow", " ", "empty"}, {"deny", "a | b", "one simple command"}, {"deny", "a > b", "one simple command"},
		{"deny", "git * push", "word 2"}, {"deny", "rm -rf /*", "word 3"}, {"deny", "cat $HOME", "word 2"}, {"deny", "echo 'a", "syntax error"},
		{"deny", "write_file *", "is a tool"}, {"ask", "Read_File .env", "is a tool"}, {"deny", "mcp__termgate__copy_file", "is a tool"},
		{"deny", "git\u00a0push *", "invisible"}, {"deny", "--force *", "name a program"}, {"deny", "/etc/ *", "name a program"}, {"deny", "'git push' *", "quotes"},
	} {
		if _, err := policy.ParseRule(c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s %q: got %v, want %q", c[0], c[1], err, c[2])
		}
	}
}
