package policy

import (
	"path"
	"slices"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// likeOptions matches the names that programs take for options, or find for
// part of its expression.
const likeOptions = "-*|;|{}|(|)|!|,"

// unportableGlobs matches the brackets that the shell which answers a lookup may
// read otherwise than the session's.
const unportableGlobs = "*[^*|*[*[=*|*[*[.*.]*"

// glob expands a pattern. Its matches stay one value, unless one of them could
// be taken for something other than a file.
func (a *analysis) glob(v word.Value) []word.Value {
	var names []string
	known := true
	for _, dir := range a.dirsFor(v) {
		matches, ok := a.lookups.glob(join(dir, v).Pattern)
		if dir.Kind == word.Unknown || !ok {
			known = false
			continue
		}
		a.charge(len(matches))
		for _, match := range matches {
			name := lastComponents(match.Path, v.Text)
			a.judgeEntry(table.Link, match, name, true)
			names = append(names, name)
			a.lookups.remember(match)
		}
	}
	switch {
	case !a.lookups.answered && a.lookups.hasQuestions():
		v.Many = true
		return []word.Value{v}
	case !known:
		a.unresolved(table.List, v)
		return []word.Value{{Many: true}}
	case len(names) == 0:
		return []word.Value{v}
	case slices.ContainsFunc(names, func(name string) bool { return word.Like(likeOptions+"|+*|@*", name) }):
		if len(a.dirsFor(v)) > 1 || v.Kind != word.Literal {
			return []word.Value{{Many: true}}
		}
		// The shell's locale decides the order, so an option may take any name.
		if len(names) > 1 && slices.ContainsFunc(names, func(name string) bool { return word.Like(likeOptions, name) }) {
			a.unproven("has a glob that matches a name that looks like an option:", v.Text, "start the glob with ./")
		}
		var values []word.Value
		for _, name := range names {
			values = append(values, word.Text(name))
		}
		return values
	}
	loose := slices.ContainsFunc(names, func(name string) bool { return strings.ContainsAny(name, " \t\n\\"+wildcards) })
	return []word.Value{{Kind: word.Matched, Text: v.Text, Pattern: v.Pattern, Many: len(names) > 1, Loose: loose}}
}

// lastComponents returns the end of an absolute match that a pattern spells.
func lastComponents(match, spelling string) string {
	if path.IsAbs(spelling) {
		return match
	}
	start := len(match)
	for range strings.Count(path.Clean("x/"+strings.ReplaceAll(spelling, ".", "x")), "/") {
		start = max(strings.LastIndexByte(strings.TrimRight(match[:start], "/"), '/'), 0)
	}
	return match[min(start+1, len(match)):]
}

// hasWildcard reports whether a pattern could match another name than its own.
func hasWildcard(pattern string) bool {
	for i := 0; i < len(pattern); i++ {
		switch pattern[i] {
		case '\\':
			i++
		case '*', '?':
			return true
		case '[':
			return strings.ContainsAny(pattern[i:], "]*?")
		}
	}
	return false
}

func appendEscaped(pattern []byte, text, special string) []byte {
	for i := range len(text) {
		if strings.IndexByte(special, text[i]) >= 0 {
			pattern = append(pattern, '\\')
		}
		pattern = append(pattern, text[i])
	}
	return pattern
}
