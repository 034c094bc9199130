package table

import "strings"

// An Example is a command line that shows one effect of a program. One whose
// effect is "read" has no other.
type Example struct{ Effect, Line string }

// Examples returns the examples of every program and sub-command, by name.
func Examples() map[string][]Example {
	all := map[string][]Example{}
	for name, body := range load().bodies {
		if name[0] == '+' {
			continue
		}
		var examples []Example
		for line := range strings.Lines(body) {
			if example, ok := strings.CutPrefix(strings.TrimSpace(line), "> "); ok {
				effect, command, _ := strings.Cut(example, " ")
				examples = append(examples, Example{effect, strings.Replace(command, "@", name, 1)})
			}
		}
		all[name] = examples
	}
	return all
}
