package policy_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"termgate/policy"
)

var modes = []policy.Mode{policy.Inspect, policy.Confirm, policy.Trusted}

// kinds holds the verdicts that each kind of command may get in each mode, with
// the network off.
var kinds = map[string][3]string{
	"read":    {"allow", "allow", "allow"},
	"change":  {"deny", "ask", "allow"},
	"guarded": {"deny", "ask", "ask"},
	"never":   {"deny", "deny", "deny"},
	"no-read": {"deny", "ask deny", "allow ask deny"},
}

type labelled struct{ kind, line string }

func readCases(t testing.TB, name string) (cases []labelled) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	kind := ""
	for line := range strings.SplitSeq(string(data), "\n") {
		if heading := strings.Trim(line, "[]"); kinds[heading][0] != "" {
			kind = heading
		} else if line != "" && line[0] != '#' {
			cases = append(cases, labelled{kind, strings.NewReplacer("⏎", "\n", "␍", "\r", "⇥", "\t").Replace(line)})
		}
	}
	return cases
}

func TestLabelledCommands(t *testing.T) {
	w := newMachine(t)
	look := w.lookup()
	posix := func(mode policy.Mode) policy.Facts {
		f := w.facts(mode)
		f.Bash = false
		return f
	}
	for name, facts := range map[string]func(policy.Mode) policy.Facts{"workspace.txt": w.facts, "host.txt": w.hostFacts, "posix.txt": posix} {
		t.Run(name, func(t *testing.T) {
			for _, c := range readCases(t, name) {
				for i, mode := range modes {
					d := judge(t, c.line, facts(mode), look)
					if !slices.Contains(strings.Fields(kinds[c.kind][i]), d.Verdict.String()) || d.ReadOnly != (c.kind == "read") {
						t.Errorf("%s, in %s: %q got %v: %s", c.kind, mode, c.line, d.Verdict, d.Reason)
						break
					}
					if strings.Contains(d.Reason+strings.Join(d.Reasons, ""), "--yes") {
						t.Errorf("%q: a reason names --yes: %q", c.line, d.Reasons)
					}
				}
			}
		})
	}
}
