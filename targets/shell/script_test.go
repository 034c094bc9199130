package shell

import (
	"io/fs"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// oldBashEnd returns where bash 3.2, which is macOS's sh, ends the substitution
// whose "(" starts text. It counts unquoted parentheses, and parses nothing.
func oldBashEnd(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; c {
		case '\\':
			i++
		case '\'', '"', '`':
			for i++; i < len(text) && text[i] != c; i++ {
				if text[i] == '\\' && c != '\'' {
					i++
				} else if c == '"' && strings.HasPrefix(text[i:], "$(") {
					i += 1 + oldBashEnd(text[i+1:])
				}
			}
		case '(':
			depth++
		case ')':
			depth--
			if depth == 0 {
				return i
			}
		}
	}
	return len(text)
}

// misreadByOldBash returns the substitutions that bash 3.2 ends in the wrong place.
func misreadByOldBash(t *testing.T, script string) (misread []string) {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	must(t, err)
	for node := range syntax.Preorder(file) {
		if s, ok := node.(*syntax.CmdSubst); ok && !s.Backquotes {
			open, end := int(s.Left.Offset())+1, int(s.Right.Offset())
			if open+oldBashEnd(script[open:]) != end {
				misread = append(misread, script[open-1:end+1])
			}
		}
	}
	return misread
}

func TestOldBashCanReadTheScripts(t *testing.T) {
	for script, want := range map[string]int{
		`a=$(echo ${b##*) })`:                    1,
		`a=$(echo ${b##*( })`:                    1,
		`a=$(case $b in c) echo ;; esac)`:        1,
		"a=$(cat <<E\nit's\nE\n)":                1,
		`a=$(echo ${b##*\) } ")" "$(c ')')")`:    0,
		`a=$(case $b in (c) echo $((1));; esac)`: 0,
	} {
		if got := misreadByOldBash(t, script); len(got) != want {
			t.Errorf("%s: want %d misread, got %q", script, want, got)
		}
	}
	names, err := fs.Glob(scriptFiles, "scripts/*.sh")
	must(t, err)
	for _, name := range names {
		script := load(strings.TrimSuffix(strings.TrimPrefix(name, "scripts/"), ".sh"))()
		for _, text := range misreadByOldBash(t, script) {
			t.Errorf("%s: bash 3.2 misreads %s: quote or balance its parentheses", name, text)
		}
	}
}
