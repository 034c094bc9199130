package policy

import (
	"path"
	"slices"
	"strings"
	"sync"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// excludeOptions holds the words for each table.Excludes that has been met.
var excludeOptions sync.Map

// excludeByOptions makes grep and its kin leave secret files out of a tree.
func (a *analysis) excludeByOptions(c *table.Call) {
	if c.Excludes.File == "" || !a.searchesTree(c) {
		return
	}
	words := excludeWords(c.Excludes)
	// diff repeats its options above each file, so it gets no more than it needs.
	if c.Traits&table.Patch != 0 {
		names, known := a.secretNamesBelow(c)
		if known && names == nil {
			return
		} else if known {
			words = quotedWords(c.Excludes.File, names, "", strings.Clone)
		}
	}
	e, hint := a.optionExclusion(c, words)
	a.exclude(e, c.Traits&table.Patch == 0, hint)
}

// excludeWords returns the options that leave every secret file out.
func excludeWords(e table.Excludes) string {
	words, ok := excludeOptions.Load(e)
	if !ok {
		g := globsOfSecrets()
		words = quotedWords(e.File, g.names, "", eitherCase) + quotedWords(e.Dir, g.dirs, "", eitherCase)
		excludeOptions.Store(e, words)
	}
	return words.(string)
}

// secretNamesBelow returns the names of the secret files in a call's trees, if the
// lookup shows all of them and each can stand between quotes as its own pattern.
func (a *analysis) secretNamesBelow(c *table.Call) (names []string, known bool) {
	known = true
	for _, use := range c.Uses {
		if !isTreeUse(use) {
			continue
		}
		for _, dir := range a.dirsFor(use.Value) {
			place := join(dir, use.Value)
			if place.Kind == word.Unknown {
				return nil, false
			}
			entries, complete, answered := a.probe(place, nil)
			known = known && complete && answered
			for _, e := range entries {
				if name := path.Base(e.Path); !e.Dir && (isSecret(e.Link) || isArchive(name)) && !slices.Contains(names, name) {
					names, known = append(names, name), known && !strings.ContainsAny(name, "'\"`$\\\n"+wildcards)
				}
			}
		}
	}
	return names, known
}

func isTreeUse(use table.Use) bool {
	v := use.Value
	return (use.Role == table.Search || use.Role == table.Follow) && v.Kind != word.Pipe && !v.Is("-") && !v.Is("/dev/null")
}

// searchesTree reports whether any path whose contents a call reads may be a directory.
func (a *analysis) searchesTree(c *table.Call) (tree bool) {
	for _, use := range c.Uses {
		if isTreeUse(use) {
			regular, _ := a.isRegularFile(use.Value)
			tree = tree || !regular
		}
	}
	return tree
}

// optionExclusion puts words where nothing later in the call takes them back.
func (a *analysis) optionExclusion(c *table.Call, words string) (_ word.Exclusion, hint string) {
	if c.Traits&table.Applet != 0 && a.isBusybox(a.programWord) {
		return word.Exclusion{}, "busybox has no option for that, so use search_files, or find . -type f -exec grep … {} +"
	}
	at := a.programWord.At
	for _, o := range c.Options {
		if o.Name == c.Excludes.After {
			at = o.Last.At
		}
	}
	// With POSIXLY_CORRECT, what follows an operand is no option.
	if _, strict := a.facts.Vars["POSIXLY_CORRECT"]; !at.Stable || strict && at != a.programWord.At {
		return word.Exclusion{}, writeItOut
	}
	return word.Exclusion{Insertions: []word.Insertion{insertAfter(at, words)}}, ""
}

const writeItOut = "write the command out, with no variable or eval in place of its words"

// findTest is true of all but secret files, and the directories from which a search
// would reach one without passing a name that it is told to leave out.
var findTest = sync.OnceValue(func() string {
	g := globsOfSecrets()
	names := quotedWords("-iname ", g.names, " -o", strings.Clone)
	anywhere := func(p string) string { return "*/" + p }
	paths := quotedWords("-ipath ", g.paths, " -o", anywhere)
	parents := quotedWords("-ipath ", g.parents, " -o", anywhere)
	return " ! '('" + paths + " -type d '('" + strings.TrimSuffix(parents, " -o") + " ')' -o ! -type d '('" + strings.TrimSuffix(names, " -o") + " ')' ')'"
})

// findExclusion puts findTest before the expression of find, which is the given
// end of its arguments.
func (a *analysis) findExclusion(args, expression []word.Value) *word.Exclusion {
	// GNU find warns of a test before one of its options.
	for len(expression) > 0 && expression[0].Kind == word.Literal {
		valued := word.Like("-maxdepth|-mindepth|-regextype", expression[0].Text) && len(expression) > 1
		if !valued && !word.Like("-depth|-xdev|-mount|-noleaf|-daystart|-follow", expression[0].Text) {
			break
		}
		expression = expression[1:]
		if valued {
			expression = expression[1:]
		}
	}
	last := a.programWord.At
	if len(args) > 0 {
		last = args[len(args)-1].At
	}
	switch {
	case last.End == 0:
		return &word.Exclusion{}
	case len(expression) == 0:
		return &word.Exclusion{Insertions: []word.Insertion{insertAfter(last, findTest())}}
	}
	first := expression[0].At
	if !first.Stable || first.Start == 0 || first.InSingleQuotes != last.InSingleQuotes {
		return &word.Exclusion{}
	}
	first.End = first.Start
	return &word.Exclusion{Insertions: []word.Insertion{insertAfter(first, findTest()+" '(' "), insertAfter(last, " ')'")}}
}

// gitPathspecs leave the secret files out of what git shows. The first is there to
// be taken by an option that lacks its value.
var gitPathspecs = sync.OnceValue(func() string {
	g := globsOfSecrets()
	var specs []string
	for _, pattern := range slices.Concat(g.names, g.paths) {
		specs = append(specs, excludingPathspecs(pattern)...)
	}
	return quotedWords("", slices.Concat(specs[:1], specs), "", strings.Clone)
})

// excludingPathspecs leave out what matches a pattern in any directory. git tries
// each on every file of the index, and a star before plain text fifty times as fast
// as a glob that may begin anywhere.
func excludingPathspecs(pattern string) []string {
	const plain, glob = ":(top,exclude,icase)", ":(top,exclude,icase,glob)"
	switch last := len(pattern) - 1; {
	case !hasWildcard(pattern): // at the top, the bracket keeps it from matching a directory
		return []string{plain + "*/" + pattern, glob + pattern[:last] + "[" + pattern[last:] + "]"}
	case pattern[0] == '*' && !hasWildcard(pattern[1:]):
		return []string{plain + pattern}
	case strings.HasSuffix(pattern, "/*"):
		pattern += "*"
	}
	return []string{glob + "**/" + pattern}
}

// pathspecExclusion adds pathspecs, which are written for the shell, to the end of a git command.
func (a *analysis) pathspecExclusion(c *table.Call, specs string) *word.Exclusion {
	last := c.Subcommand.At
	if len(c.Rest) > 0 {
		last = c.Rest[len(c.Rest)-1].At
	}
	if a.changesPathspecs(c) || last.End == 0 || !c.Subcommand.At.Stable {
		return &word.Exclusion{}
	}
	return &word.Exclusion{Insertions: []word.Insertion{insertAfter(last, specs)}}
}

// changesPathspecs reports whether git would read gitPathspecs otherwise than they are
// meant. GIT_GLOB_PATHSPECS stops a star at a slash. To git, an empty variable is false.
func (a *analysis) changesPathspecs(c *table.Call) bool {
	set := func(name string) bool { return a.facts.Vars[name] != "" }
	return set("GIT_LITERAL_PATHSPECS") || set("GIT_NOGLOB_PATHSPECS") || set("GIT_GLOB_PATHSPECS") ||
		slices.ContainsFunc(c.Leading, func(o table.Option) bool { return o.Name == "--literal-pathspecs" })
}
