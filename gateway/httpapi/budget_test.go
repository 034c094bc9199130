package httpapi

import "testing"

func TestTheBudgetIsAsDocumented(t *testing.T) {
	for _, c := range []struct {
		descriptors, callers int
		want                 budget
	}{
		{1024, 1, budget{512, 64, 320}},
		{1024, 40, budget{512, 64, 8}},
		{1024, 50, budget{592, 64, 8}},
		{1 << 20, 1, budget{2560, 512, 1024}},
		{1 << 20, 10, budget{4096, 512, 256}},
	} {
		if got := newBudget(c.descriptors, 1, c.callers); got != c.want {
			t.Errorf("%d descriptors and %d callers: got %+v", c.descriptors, c.callers, got)
		}
	}
}
