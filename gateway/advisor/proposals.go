package advisor

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// proposal matches a CMD: line, with the list marks and emphasis that models
// add although they are asked not to.
var proposal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("^(?:[-*] +|[0-9]+[.)] +)?(?:`CMD:([^`]*)`|(?:\\*\\*CMD:\\*\\*|CMD:) *(?:`([^`]*)`|(.*)))$")
})

// proposals returns the commands of a reply's CMD: lines, each once.
func proposals(reply string) []string {
	var commands []string
	// As in a shell, a backslash continues the line.
	for line := range strings.Lines(strings.NewReplacer(" \\\n", " ", " \\\r\n", " ").Replace(reply)) {
		match := proposal().FindStringSubmatch(strings.TrimSpace(line))
		if match == nil {
			continue
		}
		if command := strings.TrimSpace(strings.Join(match[1:], "")); command != "" && !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}
