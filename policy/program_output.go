package policy

import (
	"path"
	"slices"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// What a few programs print is known well enough to use it as an argument.
var (
	// Any of these is empty if the program fails.
	oneNumber   = word.Value{Kind: word.Plain, Pattern: "[0-9]*", Sample: "1"}
	someNumbers = word.Value{Kind: word.Plain, Pattern: "[0-9]*", Sample: "1", Loose: true}
	oneName     = word.Value{Kind: word.Plain, Pattern: "*"}
	someNames   = word.Value{Kind: word.Plain, Pattern: "*", Loose: true}
)

// output returns what is known of the text that a call prints.
func (a *analysis) output(c *table.Call, in stream) stream {
	bare := len(c.Operands) == 0
	var each word.Value
	switch c.Name {
	case "echo":
		if text := joined(c.Operands); !strings.HasPrefix(text.Text, "-") && !strings.Contains(text.Text, `\`) {
			each = text
		}
	case "pwd":
		if bare && c.Only("-L") {
			each = a.variable(a.state, "PWD")
		}
	case "dirname", "basename":
		each = pathPart(c)
	case "ls":
		return a.listedFiles(c)
	case "systemctl show":
		each = valueIf(c.Has("--value") && c.Only("-p", "--property", "--value") && joined(c.Values("-p", "--property")).Is("MainPID"), someNumbers)
		each.Loose = each.Loose && (len(c.Operands) != 1 || c.Operands[0].Kind != word.Literal || strings.ContainsAny(c.Operands[0].Text, wildcards))
	case "git rev-list":
		each = valueIf(c.Only("-n", "-NUM", "--max-count", "--max-parents", "--all", "--tags", "--reverse"), someNames)
	case "nproc":
		each = valueIf(bare && c.Only("--all"), word.Number())
	case "pgrep", "pidof":
		each = valueIf(c.Only("-fxnoiuUPsc"), someNumbers)
		each.Loose = each.Loose && (c.Name != "pgrep" || !c.Has("-n", "-o", "-c"))
	case "lsof":
		each = valueIf(c.Has("-t") && c.Only("-tinPsu"), someNumbers)
	case "wc":
		each = valueIf(bare && len(c.Options) == 1 && c.Only("-lwcm"), oneNumber)
	case "seq":
		each = valueIf(allNumeric(c.Operands) && c.Only(), someNumbers)
	case "id":
		each = valueIf(c.Has("-u", "-g") && c.Only("-ug"), oneNumber)
	case "whoami", "hostname", "uname", "arch":
		each = valueIf(bare && len(c.Options) <= 1 && c.Only("-rms"), oneName)
	case "mktemp":
		each = a.freshPath(c)
	case "redis-cli", "redis-cli keys":
		each.Loose = true
	case "date":
		each = dateOutput(c)
	case "docker ps", "docker images", "docker container ls", "docker container ps", "docker image ls", "docker volume ls", "podman ps", "podman images", "crictl ps", "crictl pods":
		each = valueIf(c.Has("-q", "--quiet") && c.Only("-qalnf", "--quiet", "--all", "--filter", "--name", "--state") ||
			c.Only("-af", "--all", "--filter", "--format") && word.Like("{{.Names}}|{{.ID}}", joined(c.Values("--format")).Text), someNames)
	case "kubectl get pod", "kubectl get pods", "kubectl get po", "kubectl get nodes", "oc get pod", "oc get pods":
		format := joined(c.Values("-o", "--output"))
		printsNames := format.Is("jsonpath={.items[0].metadata.name}") || format.Is("jsonpath={.items[*].metadata.name}")
		each = valueIf(printsNames && c.Only("-onl", "--output", "--namespace", "--selector", "--field-selector", "--context"), oneName)
		each.Loose = each.Kind == word.Plain && strings.Contains(format.Text, "*")
	case "git merge-base":
		each = valueIf(c.Only(), oneName)
	case "git rev-parse":
		if bare && len(c.Options) == 1 && c.Has("--show-toplevel") && c.Only("--show-toplevel") {
			each = a.top()
		} else {
			each = valueIf(len(c.Operands) == 1 && c.Operands[0].Is("HEAD") && c.Only("--short"), oneName)
		}
	case "git ls-files":
		return a.trackedFiles(c)
	case "grep", "egrep", "fgrep", "rg":
		return a.searchOutput(c, in)
	case "sort", "uniq", "head", "tail", "tac", "cat":
		only := map[string]string{"sort": "-nruVfh", "head": "-n", "tail": "-n"}[c.Name]
		if bare && c.Only(only, "-NUM") {
			out := filteredLines(in)
			if count := joined(c.Rest); out.each.Kind == word.Plain && (c.Name == "head" || c.Name == "tail") && word.Like("-1|-n1|-n 1", count.Text) {
				out.each.Loose = false
			}
			return out
		}
	}
	return stream{each: each}
}

func valueIf(condition bool, v word.Value) word.Value {
	if !condition {
		return word.Value{}
	}
	return v
}

func allNumeric(values []word.Value) bool {
	for _, v := range values {
		if !v.Numeric() {
			return false
		}
	}
	return true
}

// filteredLines is the output of a filter that drops or reorders whole lines.
func filteredLines(in stream) stream {
	if in.nul || in.each.Kind == word.Literal || in.each.Text != "" {
		return stream{}
	}
	return in
}

// pathsIn is the output of a program that lists files. Unless NUL ends each
// path, one with a newline in it reads as two.
func pathsIn(tree *word.Tree, nul, mayLookLikeOption bool) stream {
	piped := *tree
	piped.Piped = true
	return stream{word.Value{Kind: word.Found, Tree: &piped, Loose: !nul || mayLookLikeOption}, nul}
}

// pathPart is the output of dirname or basename for one clean, literal path.
func pathPart(c *table.Call) word.Value {
	if len(c.Operands) != 1 {
		return word.Value{}
	}
	v, part := c.Operands[0], path.Dir
	if c.Name == "basename" {
		part = path.Base
	}
	return valueIf(v.Is(path.Clean(v.Text)) && v.Pattern == "" && !strings.HasPrefix(v.Text, "-"), word.Text(part(v.Text)))
}

// freshName stands for the name that mktemp makes up.
const freshName = "/tmp.XXXXXXXXXX"

// freshPath is the output of mktemp.
func (a *analysis) freshPath(c *table.Call) word.Value {
	if len(a.facts.TempDirs) == 0 || len(c.Operands) > 1 || !c.Only("-dqtp", "--directory", "--tmpdir", "--suffix") {
		return word.Value{}
	}
	dir := word.Text(a.facts.TempDirs[0])
	if given := c.Values("-p", "--tmpdir"); len(given) > 0 {
		dir = given[len(given)-1]
	} else if len(c.Operands) > 0 && !c.Has("-t", "--tmpdir") {
		dir = c.Operands[0]
		dir.Text = path.Dir(dir.Text)
	}
	return valueIf(dir.Kind == word.Literal && dir.Pattern == "", word.Text(dir.Text+freshName))
}

// listedFiles is the output of ls for globs, as in "ls -t logs/*.log | head -1".
// For a directory it would print bare names, which lead elsewhere.
func (a *analysis) listedFiles(c *table.Call) stream {
	if len(c.Operands) == 0 || !c.Only("-1rtSv") {
		return stream{}
	}
	for _, v := range c.Operands {
		if v.Pattern == "" || v.Loose || v.Kind != word.Literal && v.Kind != word.Matched {
			return stream{}
		}
		for _, dir := range a.dirsFor(v) {
			matches, known := a.lookups.glob(join(dir, v).Pattern)
			if !known && a.lookups.answered || slices.ContainsFunc(matches, func(e Entry) bool { return e.Dir }) {
				return stream{}
			}
		}
	}
	return pathsIn(&word.Tree{Roots: c.Operands, Filtered: true}, false, false)
}

// trackedFiles is the output of git ls-files, if it stays below the directory.
func (a *analysis) trackedFiles(c *table.Call) stream {
	specs := gitPathspecs()
	// git ls-files skips the directory that its paths share, and as many bytes of each
	// exclusion. With this path, which it never lists, they share none.
	if len(c.Operands) > 0 {
		specs += " ':(top).git'"
	}
	tree := word.Tree{Roots: []word.Value{word.Text(".")}, Exclusion: a.pathspecExclusion(c, specs)}
	for _, spec := range c.Operands {
		if spec.Kind != word.Literal || word.Like("*:*|*..*|/*", spec.Text) {
			return stream{}
		}
		// A star in a pathspec matches slashes too, so only an ending says what the name is.
		if ending, ok := strings.CutPrefix(spec.Text, "*"); ok && !strings.ContainsAny(ending, wildcards+`/\`) {
			tree.Names = append(tree.Names, spec.Text)
		}
	}
	if len(tree.Names) < len(c.Operands) {
		tree.Names = nil
	}
	if !c.Only("-zcmo", "--cached", "--modified", "--others", "--exclude-standard") {
		return stream{}
	}
	return pathsIn(&tree, c.Has("-z"), true)
}

func (a *analysis) searchOutput(c *table.Call, in stream) stream {
	tree := &word.Tree{Regular: true, Filtered: true}
	for _, use := range c.Uses {
		if use.Role == table.Search || use.Role == table.Scan || use.Role == table.List {
			tree.Roots = append(tree.Roots, use.Value)
		}
	}
	switch {
	case c.Name != "rg" && len(tree.Roots) == 0 && c.Only("-vieEFwx"):
		return filteredLines(in)
	case c.Name != "rg" && len(tree.Roots) <= 1 && c.Has("-c") && c.Only("-cvieEFwx") && (len(tree.Roots) == 0 || !tree.Roots[0].Many):
		return stream{each: oneNumber}
	case len(tree.Roots) > 0 && c.Has("-l", "--files", "--files-with-matches") &&
		c.Only("-lrieEFwIsZ0tg", "--files", "--files-with-matches", "--include", "--exclude", "--exclude-dir", "--null", "--type", "--glob"):
		if c.Has("--files") { // any other search has left secret files out already
			e, _ := a.optionExclusion(c, excludeWords(c.Excludes))
			tree.Exclusion = &e
		}
		return pathsIn(tree, c.Has("-Z", "-0", "--null"), true)
	}
	return stream{}
}

// dateOutput knows formats such as +%s, +%Y-%m-%d and "+%b %e".
func dateOutput(c *table.Call) word.Value {
	if len(c.Operands) != 1 || c.Operands[0].Kind != word.Literal || !c.Only("-ud", "--date", "--utc") {
		return word.Value{}
	}
	fields, ok := strings.CutPrefix(c.Operands[0].Text, "+%")
	if !ok {
		return word.Value{}
	}
	v := oneNumber
	for field := range strings.SplitSeq(fields, "%") {
		if field == "" || !strings.ContainsAny(field[:1], "sYymdHMSjNFTabe") || strings.Trim(field[1:], "-_:TZ ") != "" || strings.Contains(field, " -") {
			return word.Value{}
		}
		if strings.ContainsAny(field, "abe ") {
			v = someNames
		}
		if len(field) > 1 || field == "F" || field == "T" {
			v.Sample = ""
		}
	}
	return v
}
