package files

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"termgate/receipt/redact"
)

// Diff shows the change to a person. Both sides are masked first, since a hunk
// may hold too little of a key to know it by. A line whose secret changes shows
// as removed and added, though both look the same.
func (c Change) Diff(name string, m redact.Masker) string {
	tags := lineTags{prefix: rand.Text(), numbers: map[string]int{}}
	old := fmt.Sprintf("(a binary file of %d bytes)\n", len(c.Old))
	if !strings.ContainsRune(c.Old, 0) {
		old = tags.add(c.Old, m.Script(c.Old))
	}
	from := name
	if c.Creates {
		from = "/dev/null"
	}
	return tags.remove(udiff.Unified(from, name, old, tags.add(c.New, m.Script(c.New))))
}

// lineTags tell apart the lines that masking has made alike.
type lineTags struct {
	prefix  string
	numbers map[string]int // by the real line
}

// add returns masked, which has the lines of text, with a tag before each that differs.
func (t lineTags) add(text, masked string) string {
	var tagged strings.Builder
	for line := range strings.Lines(text) {
		shown, rest, ended := strings.Cut(masked, "\n")
		if line = strings.TrimSuffix(line, "\n"); shown != line {
			if t.numbers[line] == 0 {
				t.numbers[line] = len(t.numbers) + 1
			}
			fmt.Fprint(&tagged, t.prefix, t.numbers[line], ":")
		}
		if tagged.WriteString(shown); ended {
			tagged.WriteByte('\n')
		}
		masked = rest
	}
	return tagged.String()
}

func (t lineTags) remove(diff string) string {
	return regexp.MustCompile(t.prefix+`\d+:`).ReplaceAllLiteralString(diff, "")
}
