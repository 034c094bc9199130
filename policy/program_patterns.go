package policy

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// isInterpreter is true of programs whose arguments or input are code, so that
// leave to run one with any arguments would be leave to run anything.
var isInterpreter = word.Compile("sh|bash|dash|ash|zsh|ksh|mksh|fish|csh|tcsh|pwsh|python*|pypy*|ipython*|node|nodejs|deno|bun|tsx|ts-node|" +
	"perl*|ruby*|irb|php*|lua*|tclsh*|expect|awk|gawk|mawk|nawk|Rscript|R|julia|java|jshell|groovy|scala|elixir|iex|erl|osascript|gdb|lldb")

// isSubcommand is true of a word such as test or db:migrate, and not of a file or an option.
func isSubcommand(v word.Value) bool {
	return v.Kind == word.Literal && v.Text != "" && v.Text[0] >= 'a' && strings.Trim(v.Text, "abcdefghijklmnopqrstuvwxyz0123456789-_:") == ""
}

// leadingWords returns the words of a command that say what it is, as opposed to
// what it acts on. The call is nil for a program that the table lacks.
func leadingWords(args []word.Value, c *table.Call) []word.Value {
	if c == nil {
		if len(args) > 1 && isSubcommand(args[1]) {
			return args[:2]
		}
		return args[:1]
	}
	if len(c.Remote) > 0 || c.Traits&table.Database != 0 {
		return nil // it hands code on, as an interpreter does
	}
	if len(c.Command) > 0 {
		return args[:len(args)-len(c.Command)+1]
	}
	end := len(args) - len(c.Rest)
	if len(c.Rest) == 0 || !isSubcommand(c.Rest[0]) {
		return args[:end]
	}
	namesFile := slices.ContainsFunc(c.Uses, func(u table.Use) bool { return u.Role.IsPath() && u.Role != table.Maybe })
	if c.HasSubcommands || end == 1 && !namesFile {
		end++
	}
	return args[:end]
}

// notePattern adds the current command to those that need a person's approval.
func (a *analysis) notePattern() {
	pattern, ok := patternOf(a.leading)
	switch {
	case !ok || a.inShellCode || len(a.patterns) == keptPerKind:
		a.beyondPatterns = true
	case !slices.Contains(a.patterns, pattern):
		a.patterns = append(a.patterns, pattern)
	}
}

// patternOf returns the rule for a command that starts with the given words.
func patternOf(leading []word.Value) (string, bool) {
	const longest = 200
	var pattern strings.Builder
	for _, v := range leading {
		if v.Kind != word.Literal || pattern.Len()+len(v.Text) > longest {
			return "", false
		}
		quoted, err := syntax.Quote(v.Text, syntax.LangPOSIX)
		if err != nil {
			return "", false
		}
		pattern.WriteString(quoted + " ")
	}
	return pattern.String() + "*", len(leading) > 0
}

// Within reports whether all that needs approval is a command that one of the
// patterns matches. They are the Programs of an earlier decision.
func (d Decision) Within(patterns []string) bool {
	for _, program := range d.Programs {
		matches := func(pattern string) bool { return strings.HasPrefix(program, strings.TrimSuffix(pattern, "*")) }
		if !slices.ContainsFunc(patterns, matches) {
			return false
		}
	}
	return len(d.Programs) > 0
}
