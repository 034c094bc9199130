package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"sync"

	"termgate/policy/internal/word"
)

// A search of a tree or of git's history can meet a secret file that the line
// does not name. Filtering the output cannot help, since the next stage of a
// pipeline may cut off all that marks a secret. So words are added to the line
// that make the program itself leave such files out.

// An exclusion is one program's need to leave secret files out.
type exclusion struct {
	word.Exclusion
	// refusal is what holds if there are no insertions.
	refusal finding
	// always keeps the insertions even where the output feeds a change.
	always bool
}

const exclusionNotice = "Files that may hold secrets, such as .env and private keys, were left out."

// exclude notes that the current part may meet secret files. The hint is the way
// out if it cannot be made to leave them out.
func (a *analysis) exclude(e word.Exclusion, always bool, hint string) {
	if a.remote {
		return
	}
	for _, insertion := range e.Insertions {
		a.charge(len(insertion.Text))
	}
	refusal := finding{
		effect: Secret, what: "can show files that hold secrets, and cannot be made to leave them out",
		hint: hint, part: a.part, allowedByRule: a.allowedByRule,
	}
	a.exclusions = append(a.exclusions, exclusion{e, refusal, always})
}

// runAsWritten drops the exclusions from an index on, since their output feeds a
// change: a patch or a copy must be whole.
func (a *analysis) runAsWritten(from int) {
	a.dropExclusions(from, func(e exclusion) bool { return !e.always || e.Insertions == nil })
}

func (a *analysis) dropExclusions(from int, drop func(exclusion) bool) {
	a.exclusions = a.exclusions[:from+len(slices.DeleteFunc(a.exclusions[from:], drop))]
}

// refuseExclusionsWith gives up the exclusions, from an index on, in whose words
// xargs would replace its marker.
func (a *analysis) refuseExclusionsWith(marker string, from int) {
	for i := from; i < len(a.exclusions); i++ {
		e := &a.exclusions[i]
		if slices.ContainsFunc(e.Insertions, func(in word.Insertion) bool { return strings.Contains(in.Text, marker) }) {
			e.Insertions, e.refusal.hint = nil, "use -I{}"
		}
	}
}

// refuseUnexcluded records the searches that cannot leave secret files out.
func (a *analysis) refuseUnexcluded() {
	for _, e := range a.exclusions {
		if e.Insertions == nil {
			a.part, a.allowedByRule = e.refusal.part, e.refusal.allowedByRule
			a.record(e.refusal)
		}
	}
}

// lineWithExclusions returns the line with every insertion made, or "" if there is none.
func (a *analysis) lineWithExclusions() string {
	var all []word.Insertion
	size := len(a.line)
	for _, e := range a.exclusions {
		for _, insertion := range e.Insertions {
			// A loop reaches the same word again.
			if !slices.Contains(all, insertion) {
				all, size = append(all, insertion), size+len(insertion.Text)
			}
		}
	}
	if all == nil {
		return ""
	}
	// What is attached to a word goes before the words that are added after it.
	isAddedWord := func(i word.Insertion) int { return strings.Count(i.Text[:1], " ") }
	slices.SortStableFunc(all, func(x, y word.Insertion) int {
		return cmp.Or(cmp.Compare(x.Offset, y.Offset), cmp.Compare(isAddedWord(x), isAddedWord(y)))
	})
	var line strings.Builder
	line.Grow(size)
	var copied int32
	for _, insertion := range all {
		line.WriteString(a.line[copied:insertion.Offset])
		line.WriteString(insertion.Text)
		copied = insertion.Offset
	}
	line.WriteString(a.line[copied:])
	return line.String()
}

// insertAfter returns the insertion of text at the end of a word.
func insertAfter(at word.Position, text string) word.Insertion {
	if at.InSingleQuotes {
		text = strings.ReplaceAll(text, "'", `'\''`)
	}
	return word.Insertion{Offset: at.End, Text: text}
}

// secretGlobs describes the secret files in the patterns that programs take. They
// match every file that isSecret does, apart from those that an absolute path
// names: a search that starts above one of those is itself `secret`.
type secretGlobs struct {
	names []string
	// paths are relative to any directory, and dirs holds the first name of each,
	// for the programs that match no more than a name.
	paths, dirs []string
	// parents are the directories that paths lead through.
	parents []string
}

var globsOfSecrets = sync.OnceValue(func() (g secretGlobs) {
	for name := range strings.SplitSeq(secretNames+"|"+archiveNames, "|") {
		if name == ".env.*" {
			g.names = append(g.names, globsExcept(".env.", []string{"example", "sample"})...)
		} else {
			g.names = append(g.names, name)
		}
	}
	for pattern := range strings.SplitSeq(secretPaths+"|"+secretDirs, "|") {
		relative, ok := strings.CutPrefix(pattern, "*/")
		if !ok {
			continue
		}
		g.paths = append(g.paths, relative)
		if dir, _, _ := strings.Cut(relative, "/"); !slices.Contains(g.dirs, dir) {
			g.dirs = append(g.dirs, dir)
		}
		for dir := path.Dir(relative); dir != "." && !slices.Contains(g.parents, dir); dir = path.Dir(dir) {
			g.parents = append(g.parents, dir)
		}
	}
	return g
})

// globsExcept returns patterns for every name that starts with the prefix, unless
// one of the endings is the rest. No two endings may start with the same letter.
func globsExcept(prefix string, endings []string) []string {
	var globs []string
	var firsts strings.Builder
	for _, ending := range endings {
		firsts.WriteByte(ending[0])
		for i := 1; i < len(ending); i++ {
			globs = append(globs, prefix+ending[:i], prefix+ending[:i]+"[!"+ending[i:i+1]+"]*")
		}
		globs = append(globs, prefix+ending+"?*")
	}
	return append(globs, prefix, prefix+"[!"+firsts.String()+"]*")
}

// eitherCase makes a pattern of globsOfSecrets match capitals too. A negated
// bracket stays as it is, which only makes it match more.
func eitherCase(pattern string) string {
	before, bracket, found := strings.Cut(pattern, "[")
	if !found {
		return ignoringCase(pattern)
	}
	return ignoringCase(before) + "[" + bracket
}

// quotedWords returns each pattern as a word of shell between two texts, with a blank before it.
func quotedWords(before string, patterns []string, after string, spell func(string) string) string {
	var words strings.Builder
	for _, pattern := range patterns {
		words.WriteString(" " + before + "'" + spell(pattern) + "'" + after)
	}
	return words.String()
}

// isRegularFile reports whether a path is sure to name files, and no directory or archive.
// The second result reports that some of them exists.
func (a *analysis) isRegularFile(v word.Value) (regular, exists bool) {
	regular = true
	for _, dir := range a.dirsFor(v) {
		place := join(dir, v)
		entry, known := a.lookAt(place, "")
		entries := []Entry{entry}
		if place.Pattern != "" {
			entries, known = a.lookups.glob(place.Pattern)
		}
		regular = regular && known && len(entries) > 0
		for _, e := range entries {
			regular, exists = regular && e.Exists && !e.Dir && !isArchive(e.Real), exists || e.Exists
		}
	}
	return regular, exists
}

// isBusybox reports whether a program's name leads to busybox or toybox. If it is
// one without seeming so, it rejects the added options, and shows nothing.
func (a *analysis) isBusybox(program word.Value) bool {
	candidates := []string{program.Text}
	if !strings.Contains(program.Text, "/") {
		candidates = nil
		for dir := range strings.SplitSeq(a.variable(a.state, "PATH").Text, ":") {
			if path.IsAbs(dir) && !strings.HasSuffix(dir, "/sbin") && len(candidates) < maxDepth {
				candidates = append(candidates, dir+"/"+program.Text)
			}
		}
	}
	for _, name := range candidates {
		if entry, _ := a.lookups.path(name); entry.Exists {
			return a.inBusybox || word.Like("*/busybox*|*/toybox*", entry.Real)
		}
	}
	return a.inBusybox
}
