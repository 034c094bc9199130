package policy_test

import (
	"slices"
	"strings"
	"testing"

	"termgate/policy"
	"termgate/policy/internal/table"
)

func TestTableExamples(t *testing.T) {
	w := newWorld(t)
	f, look := w.facts(policy.Inspect), w.lookup()
	readers := map[string]bool{}
	for name, examples := range table.Examples() {
		if len(examples) == 0 {
			t.Errorf("%s has no example", name)
		}
		refused := false
		for _, e := range examples {
			d := judge(t, e.Line, f, look)
			isRead := e.Effect == "read"
			if !slices.Contains(d.Effects, policy.Effect(e.Effect)) || isRead != (d.Verdict == policy.Allow) {
				t.Errorf("%q: want %s, got %v %v: %s", e.Line, e.Effect, d.Verdict, d.Effects, d.Reason)
			}
			program, _, _ := strings.Cut(name, " ")
			if refused = refused || !isRead; isRead {
				readers[program] = true
			}
		}
		// An entry without a refusal of its own must at least refuse what it does not list.
		if line := name + " --not-in-the-table"; !refused && judge(t, line, f, look).Verdict != policy.Deny {
			t.Errorf("%q is allowed", line)
		}
	}
	if t.Logf("%d programs have reads", len(readers)); len(readers) < 150 {
		t.Errorf("only %d programs have reads", len(readers))
	}
}
