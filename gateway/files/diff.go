package files

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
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
	return tags.remove(unified(from, name, old, tags.add(c.New, m.Script(c.New))))
}

// maxComparedLines bounds the memory of a comparison, about 1 KiB for each
// line. A larger change is shown as one block, removed and added.
const maxComparedLines = 100_000

var hunkHeader = regexp.MustCompile(`(?m)^@@ -(\d+)(,\d+)? \+(\d+)`)

// unified compares only the part of two texts in which they differ.
func unified(from, to, before, after string) string {
	head, tail := sharedEnds(before, after)
	skipped := strings.Count(before[:head], "\n")
	removed, added := before[head:len(before)-tail], after[head:len(after)-tail]
	if countLines(removed)+countLines(added) > maxComparedLines {
		return oneBlock(from, to, skipped, removed, added)
	}
	for range udiff.DefaultContextLines {
		if head > 0 {
			head, skipped = strings.LastIndexByte(before[:head-1], '\n')+1, skipped-1
		}
		_, rest, _ := strings.Cut(before[len(before)-tail:], "\n")
		tail = len(rest)
	}
	diff := udiff.Unified(from, to, before[head:len(before)-tail], after[head:len(after)-tail])
	return hunkHeader.ReplaceAllStringFunc(diff, func(header string) string {
		parts := hunkHeader.FindStringSubmatch(header)
		oldLine, _ := strconv.Atoi(parts[1]) // They are digits.
		newLine, _ := strconv.Atoi(parts[3])
		return fmt.Sprintf("@@ -%d%s +%d", oldLine+skipped, parts[2], newLine+skipped)
	})
}

// sharedEnds returns the bytes of the whole lines that start, and that end, both texts.
func sharedEnds(a, b string) (head, tail int) {
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	head = strings.LastIndexByte(a[:head], '\n') + 1
	for head+tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	_, lines, _ := strings.Cut(a[len(a)-tail:], "\n")
	return head, len(lines)
}

func countLines(text string) int {
	if text == "" {
		return 0
	}
	return strings.Count(text[:len(text)-1], "\n") + 1
}

func oneBlock(from, to string, skipped int, removed, added string) string {
	lines := func(text string) string { return fmt.Sprint(skipped+min(len(text), 1), ",", countLines(text)) }
	var diff strings.Builder
	diff.Grow(len(removed) + countLines(removed) + len(added) + countLines(added) + len(from) + len(to) + 256)
	fmt.Fprintf(&diff, "--- %s\n+++ %s\n@@ -%s +%s @@\n", from, to, lines(removed), lines(added))
	write := func(sign byte, text string) {
		for line := range strings.Lines(text) {
			diff.WriteByte(sign)
			diff.WriteString(line)
			if !strings.HasSuffix(line, "\n") {
				diff.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	write('-', removed)
	write('+', added)
	return diff.String()
}

// lineTags tell apart the lines that masking has made alike.
type lineTags struct {
	prefix  string
	numbers map[string]int // by the real line
}

// add returns masked, which has the lines of text, with a tag before each that differs.
func (t lineTags) add(text, masked string) string {
	if masked == text {
		return text
	}
	var tagged strings.Builder
	tagged.Grow(len(masked))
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
	if len(t.numbers) == 0 {
		return diff
	}
	return regexp.MustCompile(t.prefix+`\d+:`).ReplaceAllLiteralString(diff, "")
}
