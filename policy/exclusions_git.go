package policy

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// excludeFromGit keeps the lines of secret files out of what a read of git shows.
// The top is that of the repository, or empty if there is none.
func (a *analysis) excludeFromGit(c *table.Call, top string) {
	command := strings.TrimPrefix(c.Name, "git ")
	if !showsLines(command, c) {
		return
	}
	refuse := func(hint string) { a.exclude(word.Exclusion{}, false, hint) }
	revisions, paths := a.splitOperands(command, c)
	onlyFiles := len(paths) > 0 && a.allRegularFiles(paths)
	switch {
	case command == "status":
		refuse("use git diff --cached")
	case command == "stash show", command == "stash list":
		refuse("use git diff stash^ stash, or leave out -p")
	case command == "range-diff", slices.ContainsFunc(c.Values("--submodule"), func(v word.Value) bool { return !v.Is("log") && !v.Is("short") }):
		refuse("use git diff or git log -p, within each repository")
	case command == "cat-file":
		if slices.ContainsFunc(revisions, func(v word.Value) bool { return len(hashEnds(v)) > 0 }) {
			refuse("use git show, or name the file as in HEAD:path")
		}
	case command == "diff" && (c.Has("--no-index") || a.comparesOutside(paths, top)):
		if !onlyFiles && len(paths) > 1 {
			refuse("use diff -r")
		}
	case c.Has("--follow", "-L"): // neither takes further paths
		if !onlyFiles && !c.Has("-L") {
			refuse("name one file that exists")
		}
	default:
		a.excludeByPathspecs(command, c, revisions, len(paths) > 0, onlyFiles || a.namesOnlyBlobs(command, c))
	}
	if isSecretParent(strings.ToLower(top)) && !onlyFiles {
		refuse("name the files after --")
	}
}

// showsLines reports whether a git command shows or searches the lines of files
// that it is not given by name.
func showsLines(command string, c *table.Call) bool {
	switch command {
	case "log", "whatchanged", "reflog", "diff-tree", "diff-index", "diff-files", "stash list", "stash show":
		return usesLines(c)
	case "diff", "range-diff":
		return !isSummary(c)
	case "grep", "show": // which prints a blob whatever its options
		return true
	case "status":
		return c.Has("-v", "--verbose")
	case "cat-file":
		return !c.Has("-t", "-s", "-e")
	}
	return false
}

func (a *analysis) excludeByPathspecs(command string, c *table.Call, revisions []word.Value, hasPaths, filesAreNamed bool) {
	var e word.Exclusion
	if !filesAreNamed && (command == "grep" || !isSummary(c)) {
		e = *a.pathspecExclusion(c, gitPathspecs())
		if e.Insertions == nil {
			a.exclude(e, false, writeItOut+", without --literal-pathspecs or a GIT_*_PATHSPECS variable")
			return
		}
		// A pathspec would otherwise hide the commits that change nothing within it.
		if !hasPaths && word.Like("log|whatchanged|reflog|show", command) {
			e.Insertions = slices.Insert(e.Insertions, 0, keepAllCommits(c))
		}
	}
	// A hash may be that of a secret file, or of a tree that has lost its name.
	// With ^0 after it, git takes nothing but a commit.
	for _, v := range revisions {
		for _, end := range hashEnds(v) {
			at, ok := a.positionWithin(v, end)
			if !ok {
				a.exclude(word.Exclusion{}, false, "write the revision out")
				return
			}
			e.Insertions = append(e.Insertions, insertAfter(at, "^0"))
		}
	}
	if e.Insertions != nil {
		a.exclude(e, command == "grep", "")
	}
}

// keepAllCommits returns the options that undo git's simplifying of history.
func keepAllCommits(c *table.Call) word.Insertion {
	at := c.Subcommand.At
	if c.Name == "git reflog" && len(c.Rest) > 0 && c.Rest[0].Is("show") && c.Rest[0].At.Stable {
		at = c.Rest[0].At
	}
	return insertAfter(at, " --full-history --sparse")
}

// splitOperands tells revisions from paths as git does: by "--" or, without it, by
// the first word that names a file or is a pattern.
func (a *analysis) splitOperands(command string, c *table.Call) (revisions, paths []word.Value) {
	operands := c.Operands
	if command == "grep" && !c.Has("-e", "-f") && len(operands) > 0 {
		operands = operands[1:]
	}
	if dashes := word.Index(c.Rest, "--"); dashes >= 0 {
		first := max(0, len(operands)-len(c.Rest[dashes+1:]))
		return operands[:first], operands[first:]
	}
	for i, v := range operands {
		_, exists := a.isRegularFile(v)
		if exists && v.Kind != word.Plain || v.Kind == word.Found || v.Kind == word.Literal && word.Like(":(*|:!*|:^*", v.Text) || hasWildcard(v.Text) {
			return operands[:i], operands[i:]
		}
	}
	return operands, nil
}

func (a *analysis) allRegularFiles(paths []word.Value) bool {
	all := true
	for _, v := range paths {
		regular, _ := a.isRegularFile(v)
		// To git, a name with a wildcard in it is a pattern.
		all = all && (regular && (v.Kind == word.Matched && !v.Loose || !hasWildcard(v.Text)) || v.Is("/dev/null"))
	}
	return all
}

// comparesOutside reports whether git diff acts as with --no-index.
func (a *analysis) comparesOutside(paths []word.Value, top string) bool {
	return top == "" || len(paths) == 2 && slices.ContainsFunc(paths, func(v word.Value) bool {
		entry, _ := a.lookAt(join(a.dirsFor(v)[0], v), "")
		return v.Is("/dev/null") || entry.Exists && !within(entry.Link, top)
	})
}

// namesOnlyBlobs reports whether every operand is a file such as HEAD:main.go,
// which revision judges by its name.
func (a *analysis) namesOnlyBlobs(command string, c *table.Call) bool {
	all := len(c.Operands) > 0 && command != "grep"
	for _, v := range c.Operands {
		revision, name, found := strings.Cut(v.Text, ":")
		if !found || v.Kind != word.Literal || revision == "" || strings.ContainsAny(v.Text, "{"+wildcards) {
			return false
		}
		// Of a tree, git show lists only the names.
		regular, _ := a.isRegularFile(word.Text(name))
		all = all && (regular || command == "show")
	}
	return all
}

// hash matches one that stands alone, in a range, or as git describe prints it.
var hash = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|\.\.|-g)([[:xdigit:]]{4,})\b`) })

// emptyTree is the hash against which people compare a first commit.
const emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

// hashEnds returns where in a revision each hash ends that may not be a commit's.
// For a number that varies, that is the end of the word.
func hashEnds(v word.Value) (ends []int) {
	text := v.Text
	if v.Kind == word.Plain {
		text = strings.ReplaceAll(v.Sample, "1", "1111")
	}
	revision, _, _ := strings.Cut(text, ":")
	if len(revision) < 4 || strings.HasPrefix(revision, "HEAD") && !strings.Contains(revision, "..") {
		return nil
	}
	for _, match := range hash().FindAllStringSubmatchIndex(revision, -1) {
		digits, rest := revision[match[2]:match[3]], revision[match[3]:]
		isEmptyTree := len(digits) >= 7 && strings.HasPrefix(emptyTree, digits)
		if isEmptyTree || rest != "" && !word.Like("..*|^{*", rest) {
			continue
		}
		end := match[3]
		if v.Kind == word.Plain && end == len(text) {
			end = len(v.Text)
		}
		ends = append(ends, end)
	}
	return ends
}

// positionWithin returns a position that ends after n bytes of a word's value.
func (a *analysis) positionWithin(v word.Value, n int) (word.Position, bool) {
	at := v.At
	if at.Start == 0 {
		return at, false
	}
	if n == len(v.Text) {
		return at, true
	}
	i := strings.Index(a.line[at.Start:at.End], v.Text)
	at.End = at.Start + int32(i+n)
	return at, i >= 0 && v.Kind == word.Literal
}
