package files

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"termgate/receipt/redact"
)

// patch applies a diff to text, and fails unless each line is where the diff says.
func patch(t *testing.T, text, diff string) string {
	t.Helper()
	diff = strings.ReplaceAll(diff, "\n\\ No newline at end of file\n", "\x00\n")
	old := strings.SplitAfter(text, "\n")
	var result []string
	at := 0
	for line := range strings.Lines(diff) {
		content := strings.TrimSuffix(line[1:], "\x00\n")
		switch {
		case strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "+++ "):
		case line[0] == '@':
			var start int
			_, _ = fmt.Sscanf(line, "@@ -%d", &start)
			start = max(start-1, at)
			result, at = append(result, old[at:start]...), start
		case line[0] == '+':
			result = append(result, content)
		case old[at] != content:
			t.Fatalf("line %d of %.200q is not %q:\n%.500s", at+1, text, content, diff)
		case line[0] == ' ':
			result, at = append(result, content), at+1
		default:
			at++
		}
	}
	return strings.Join(append(result, old[at:]...), "")
}

func numberedLines(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format+"\n", i)
	}
	return text.String()
}

func TestADiffLeadsFromTheOldTextToTheNew(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() string {
		var text strings.Builder
		for range random.IntN(12) {
			text.WriteString([]string{"a\n", "b\n", "\n", "c"}[random.IntN(4)])
		}
		return text.String()
	}
	large := numberedLines("%d", maxComparedLines)
	changes := []Change{{Old: "top\n" + large + "end", New: "top\nx" + large + "END"}, {New: large + "more", Creates: true}}
	for range 2000 {
		head, tail := some(), some()
		changes = append(changes, Change{Old: head + some() + tail, New: head + some() + tail})
	}
	for _, c := range changes {
		if diff := c.Diff("f", redact.Masker{}); patch(t, c.Old, diff) != c.New {
			t.Fatalf("from %.200q to %.200q:\n%.500s", c.Old, c.New, diff)
		}
	}
	want := "--- f\n+++ f\n@@ -4998,7 +4998,7 @@\n 4997\n 4998\n 4999\n-5000\n+x\n 5001\n 5002\n 5003\n"
	if got := (Change{Old: large, New: strings.Replace(large, "\n5000\n", "\nx\n", 1)}).Diff("f", redact.Masker{}); got != want {
		t.Errorf("one line of a large file:\n%.500s", got)
	}
}

// BenchmarkDiff replaces every line of an 8 MiB file. All that it allocates bounds its peak.
func BenchmarkDiff(b *testing.B) {
	for _, width := range []int{8, 170} {
		b.Run(fmt.Sprint(width, "-byte-lines"), func(b *testing.B) {
			format, n := fmt.Sprintf("%%0%dd", width-2), 8<<20/width
			c := Change{Old: numberedLines("a"+format, n), New: numberedLines("b"+format, n)}
			b.ReportAllocs()
			for b.Loop() {
				c.Diff("f", redact.Masker{})
			}
		})
	}
}
