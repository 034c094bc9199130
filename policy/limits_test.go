package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"termgate/policy"
)

func nest(opening, inner, closing string, depth int) string {
	return strings.Repeat(opening, depth) + inner + strings.Repeat(closing, depth)
}

// fill repeats a piece until the line is nearly as long as a line may be.
func fill(start, piece, end string) string {
	return start + strings.Repeat(piece, (250<<10)/len(piece)) + end
}

var pastALimit = map[string][2]string{
	"size":            {"echo " + strings.Repeat("a", 256<<10), "256 KiB"},
	"subshells":       {nest("( ", "ls", " )", 65), "64 deep"},
	"substitutions":   {nest("echo $(", "ls", ")", 65), "64 deep"},
	"unclosed":        {fill("", "( ", ""), "64 deep"},
	"blocks":          {nest("{ ", "ls", "; }", 40000), "64 deep"},
	"parameters":      {"echo " + nest("${a:-", "b", "}", 40000), "64 deep"},
	"arithmetic":      {"echo $((" + nest("(", "1", ")", 100000) + "))", "64 deep"},
	"wrappers":        {strings.Repeat("env ", 10000) + "ls", "64 deep"},
	"eval":            {strings.Repeat("eval ", 70) + "ls", "64 deep"},
	"find":            {"find . " + nest(`\( `, "-true", ` \)`, 65), "64 deep"},
	"sequence":        {"echo {1..999999999999}", "10,000 words"},
	"braces":          {fill("echo ", "{", ""), "64 braces"},
	"many sequences":  {fill("echo ", "{1..9999} ", ""), "10,000 words"},
	"doubling":        {"a=x" + strings.Repeat("; a=$a$a", 40), "4 MiB"},
	"long expansions": {"echo {1..9999}" + strings.Repeat("a", 100000), "4 MiB"},
}

var withinTheLimits = map[string]string{
	"subshells":     nest("( ", "ls", " )", 64),
	"substitutions": nest(`echo "$(`, "ls "+strings.Repeat("a", 3000), `)"`, 64),
	"arithmetic":    "echo $((" + nest("(", "1"+strings.Repeat(" ", 3000), ")", 63) + "))",
	"sequence":      "echo {1..10000}",
	"words":         fill("echo", " a", ""),
	"list":          fill("", "true && ", "true"),
	"statements":    fill("", "echo a;", ""),
	"pipeline":      fill("", "cat | ", "cat"),
	"sum":           fill("echo $((", "1+", "1))"),
	"parts":         fill("echo ", `"a"$x`, ""),
	"document":      fill("cat <<'END'\n", "(((( {{{{ $(\n", "END"),
	"awk":           fill("awk '", "/[a]/;", "'"),
	"sed":           fill("sed '", "s/[a]//;", "'"),
	"find":          fill("find . ", "-name a -o ", "-true"),
}

func TestLimits(t *testing.T) {
	f := machine{"/m", "/m/home", "/m/work"}.facts(policy.Trusted)
	for name, c := range pastALimit {
		if d := judge(t, c[0], f, allDirectories); d.Verdict != policy.Deny || !strings.Contains(d.Reason, c[1]) {
			t.Errorf("%s: got %v: %s", name, d.Verdict, d.Reason)
		}
	}
	for name, line := range withinTheLimits {
		if d, err := policy.Judge(policy.Command{Line: line}, f, allDirectories); !d.ReadOnly {
			t.Errorf("%s: got %v, %v: %s", name, d.Verdict, err, d.Reason)
		}
	}
	var paths strings.Builder
	for i := range policy.MaxMatches + 2 {
		fmt.Fprint(&paths, " f", i)
	}
	if d := judge(t, "cat"+paths.String(), f, allDirectories); !strings.Contains(d.Reason, "10,000 paths") {
		t.Errorf("many paths: %s", d.Reason)
	}
}

func TestTooManyMatches(t *testing.T) {
	f := machine{"/m", "/m/home", "/m/work"}.facts(policy.Trusted)
	look := func(q policy.Query) (policy.Found, error) {
		found, err := allDirectories(q)
		found.TooMany = true
		return found, err
	}
	if d := judge(t, "ls */*/*", f, look); d.Verdict != policy.Deny || !strings.Contains(d.Reason, "10,000 files") {
		t.Errorf("the line's own glob: got %v: %s", d.Verdict, d.Reason)
	}
	if d := judge(t, "grep -R x .", f, look); d.Verdict != policy.Allow || d.ReadOnly {
		t.Errorf("the policy's globs: got %v: %s", d.Verdict, d.Reason)
	}
}

func BenchmarkLimits(b *testing.B) {
	f := machine{"/m", "/m/home", "/m/work"}.facts(policy.Trusted)
	run := func(name, line string) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				judge(b, line, f, allDirectories)
			}
		})
	}
	for name, c := range pastALimit {
		run("past/"+name, c[0])
	}
	for name, line := range withinTheLimits {
		run("within/"+name, line)
	}
}
