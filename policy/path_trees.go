package policy

import (
	"path"
	"slices"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// probeDepth is how many levels of a tree the lookup is asked about, to see
// where its symbolic links lead.
const probeDepth = 4

// useFound judges what a command does with the files that a walk finds.
func (a *analysis) useFound(role table.Role, v word.Value) {
	tree := v.Tree
	if role == table.Purge && tree.Piped && v.Loose {
		a.unresolved(role, word.Value{})
	}
	if shows(role) || changes(role) {
		for _, name := range tree.Names {
			a.checkNames(word.Text(name))
		}
	}
	if shows(role) && role != table.Digest && role != table.Maybe && tree.Exclusion != nil {
		a.exclude(*tree.Exclusion, false, writeItOut)
	}
	for _, root := range tree.Roots {
		if !a.charge(1) {
			return
		}
		if changes(role) {
			a.note(Write, verb(role)+" files below", root.Text)
		}
		if root.Kind == word.Found || root.Kind == word.Pipe {
			a.unresolved(role, root)
			continue
		}
		for _, dir := range a.dirsFor(root) {
			switch place := join(dir, root); {
			case place.Kind == word.Unknown:
				a.unresolved(role, root)
			case changes(role):
				a.changeBelow(role, place, root.Text, tree)
			case (role == table.Read || role == table.Scan || role == table.Digest) && tree.Names != nil && !slices.ContainsFunc(tree.Names, mayNameCredentials):
				a.usePlace(table.Read, place, root.Text)
				a.checkFound(role, place, root.Text, tree)
			case shows(role):
				a.usePlace(table.Search, place, root.Text)
				a.checkFound(role, place, root.Text, tree)
			case role == table.Walk:
				a.usePlace(role, place, root.Text)
			default:
				a.usePlace(table.Link, place, root.Text)
			}
		}
	}
}

// changeBelow judges a change to some or all of the files in a tree.
func (a *analysis) changeBelow(role table.Role, place word.Value, shown string, tree *word.Tree) {
	if !removes(role) {
		a.usePlace(table.Rewrite, place, shown)
		return
	}
	entry, known := a.lookAt(place, "")
	if at := path.Clean(entry.Real); known && (entry.Dir || !entry.Exists && place.Pattern == "") && (tree.Filtered || at == a.facts.Workspace && !a.isRootOrHome(at)) {
		a.usePlace(table.Write, place, shown)
		a.judgeRemoval(at, shown)
		if !tree.Filtered {
			a.judgeEmptying(at, shown)
		}
		return
	}
	a.usePlace(table.Purge, place, shown)
}

// checkNames judges a pattern that picks the files whose contents are used.
func (a *analysis) checkNames(v word.Value) {
	if v.Kind != word.Literal && v.Kind != word.Matched {
		a.unproven("picks files by a pattern that is not known beforehand", "", "write it out")
		return
	}
	pattern := strings.ReplaceAll(path.Base(v.Text), "**", "*")
	patterns := []string{pattern}
	if before, rest, ok := strings.Cut(pattern, "{"); ok { // as in rg's *.{c,h}
		list, after, _ := strings.Cut(rest, "}")
		patterns = nil
		for alternative := range strings.SplitSeq(list, ",") {
			patterns = append(patterns, before+alternative+after)
			if !a.charge(len(pattern)) {
				return
			}
		}
	}
	if !strings.HasPrefix(v.Text, "!") && slices.ContainsFunc(patterns, selectsSecrets) {
		a.note(Secret, "picks files that hold secrets with", v.Text)
	}
}

// checkFound judges reading the files found below a place. The walk leaves secret
// files out, but a link may lead anywhere.
func (a *analysis) checkFound(role table.Role, place word.Value, shown string, tree *word.Tree) {
	if role == table.Follow {
		a.checkLinks(role, place, shown)
	}
	if tree.Regular {
		return
	}
	names := tree.Names
	if slices.ContainsFunc(names, matchesAnyName) {
		names = nil
	}
	entries, complete, known := a.probe(place, names)
	for _, e := range entries {
		// Out of scope, the glob went through a link, where the walk stops.
		if a.inScope(e.Link) && e.Link != e.Real && (!e.Dir || role == table.Search) {
			a.judgeEntry(role, e, strings.TrimPrefix(e.Path, strings.TrimSuffix(place.Text, shown)), true)
		}
	}
	if !known || !complete && names == nil && role == table.Read {
		a.unproven("reads files that cannot all be checked beforehand, below", shown, "pick them with -type f")
	}
}

// checkLinks judges a walk that follows every symbolic link, which is proved
// safe only in a tree so small that the lookup shows all of it.
func (a *analysis) checkLinks(role table.Role, place word.Value, shown string) {
	each := table.Search
	if role == table.Walk {
		each = table.List
		if a.facts.Workspace == "" {
			return
		}
	}
	entries, complete, known := a.probe(place, nil)
	for _, e := range entries {
		if e.Link != e.Real {
			a.judgeEntry(each, e, strings.TrimPrefix(e.Path, strings.TrimSuffix(place.Text, shown)), true)
		}
	}
	if !known || !complete {
		a.unproven("follows symbolic links, which cannot all be checked beforehand, below", shown, "do not follow links (grep -r, diff --no-dereference, no -L)")
	}
}

// probe lists the first levels of a tree: the files with the given names, or
// else all. It is complete if it leaves no directory unopened.
func (a *analysis) probe(place word.Value, names []string) (entries []Entry, complete, known bool) {
	a.lookups.probing = true
	complete, known = names == nil, true
	patterns := []string{"*", ".[!.]*", "..?*"}
	if names != nil {
		patterns = nil
		for _, name := range names {
			patterns = append(patterns, name)
			if strings.HasPrefix(name, "*") {
				patterns = append(patterns, ".[!.]"+name) // to find, a star matches a leading dot
			}
		}
	}
	level := strings.TrimSuffix(asPattern(place), "/") + "/"
	for depth := 1; depth <= probeDepth; depth++ {
		for _, pattern := range patterns {
			matches, ok := a.lookups.glob(level + pattern)
			a.charge(len(level) + len(pattern) + len(matches))
			known = known && ok
			for _, e := range matches {
				complete = complete && (!e.Dir || pattern == "*" && depth < probeDepth)
			}
			entries = append(entries, matches...)
		}
		level += "*/"
	}
	return entries, complete, known
}
