package table

import "strings"

// An Example is a command line that shows one effect of a program. One whose
// effect is "read" has no other, and one whose effect is "query" has only "network".
type Example struct{ File, Effect, Line string }

// Examples returns the examples of every program and sub-command, by name. In a
// name, "x" stands for what a star matches.
func Examples() map[string][]Example {
	all := map[string][]Example{}
	for b := range blocks {
		if b.header[0] == '+' {
			continue
		}
		for words := range spellings(b.header) {
			for _, name := range expand(words) {
				if _, taken := all[name]; taken {
					panic("table: two entries for " + name)
				}
				all[name] = examplesIn(b, name)
			}
		}
	}
	return all
}

func examplesIn(b block, name string) (examples []Example) {
	for line := range strings.Lines(b.body) {
		if example, ok := strings.CutPrefix(strings.TrimSpace(line), "> "); ok {
			effect, command, _ := strings.Cut(example, " ")
			examples = append(examples, Example{b.file, effect, strings.Replace(command, "@", name, 1)})
		}
	}
	return examples
}

// expand turns the words "docker" and "ls|list" into two names.
func expand(words []string) []string {
	names := []string{""}
	for _, pattern := range words {
		var longer []string
		for _, name := range names {
			for alternative := range strings.SplitSeq(strings.ReplaceAll(pattern, "*", "x"), "|") {
				longer = append(longer, strings.TrimPrefix(name+" "+alternative, " "))
			}
		}
		names = longer
	}
	return names
}
