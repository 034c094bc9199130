package policy

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// A workspace may be one directory of a larger repository. The history, the refs
// and the names of files are then its own too, but the other files' contents
// are not.

// checkSubtree judges a read of a repository whose top is out of scope.
func (a *analysis) checkSubtree(c *table.Call, dir, top string) {
	entry, _ := a.lookups.path(dir)
	switch {
	case !within(entry.Real, top) || a.facts.holdsSecrets(top):
		a.note(Outside, "reads a repository that reaches beyond the workspace:", top)
	case showsOtherFiles(c):
		a.record(finding{
			effect: Outside, what: "can show files beyond the workspace, from the repository at", object: top,
			hint: `end git diff or git log -p with "-- ."`,
		})
	}
}

// showsOtherFiles reports whether git may show, or search, the contents of a file
// that is neither below its directory nor a path that revision judges.
func showsOtherFiles(c *table.Call) bool {
	patches := usesLines(c)
	summary := isSummary(c)
	switch strings.TrimPrefix(c.Name, "git ") {
	case "log", "whatchanged", "rev-list", "shortlog", "reflog":
		return patches && !isLimitedToPaths(c)
	case "diff", "diff-tree", "diff-index", "diff-files":
		return !summary && (!isLimitedToPaths(c) || mayNameObject(c.Operands))
	case "show":
		return !summary && !isLimitedToPaths(c) || mayNameObject(c.Operands)
	case "grep":
		return mayNameObject(c.Operands[min(1, len(c.Operands)):]) || c.Has("-e", "-f") && mayNameObject(c.Operands)
	case "blame", "annotate":
		return mayNameObject(c.Operands)
	case "stash list":
		return patches
	case "stash show":
		return !summary
	case "status":
		return c.Has("-v", "--verbose")
	case "cat-file", "range-diff":
		return true
	}
	return false
}

// isSummary reports whether an option takes the place of the patch that git diff or git show would print.
func isSummary(c *table.Call) bool {
	return !usesLines(c) && c.Has("-s", "--no-patch", "--quiet", "--stat", "--numstat", "--shortstat", "--name-only", "--name-status")
}

// isLimitedToPaths reports whether plain paths after "--" limit what git shows.
func isLimitedToPaths(c *table.Call) bool {
	end := word.Index(c.Rest, "--")
	paths := c.Rest[end+1:]
	return end >= 0 && len(paths) > 0 && !c.Has("-L", "--follow") && !slices.ContainsFunc(paths, func(v word.Value) bool {
		return v.Kind != word.Literal && v.Kind != word.Matched || strings.HasPrefix(v.Text, ":")
	})
}

// objectName matches HEAD:file, a pathspec from the top, and a hash, alone, in a
// range or as git describe prints it. Any hash may be that of a file.
var objectName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:|\^\{|(^|\.\.|-g)[[:xdigit:]]{4,}($|\.\.)`) })

func mayNameObject(operands []word.Value) bool {
	return slices.ContainsFunc(operands, func(v word.Value) bool {
		return v.Kind != word.Literal && v.Kind != word.Matched || objectName().MatchString(v.Text)
	})
}
