package policy

import (
	"slices"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// The words of find's expression that change nothing, for GNU, BSD and busybox.
const (
	findSwitches = "-daystart|-depth|-d|-empty|-executable|-false|-true|-ignore_readdir_race|-noignore_readdir_race|-mount|-xdev|-noleaf|" +
		"-nogroup|-nouser|-nowarn|-warn|-prune|-quit|-readable|-writable|-help|--help|-version|--version|-acl|-xattr"
	findTests = "-amin|-atime|-cmin|-ctime|-mmin|-mtime|-Bmin|-Btime|-used|-context|-fstype|-gid|-uid|-group|-user|-inum|-links|-perm|-size|-flags|" +
		"-lname|-ilname|-path|-ipath|-wholename|-iwholename|-regex|-iregex|-regextype|-maxdepth|-mindepth|-xtype|" +
		"-newerat|-newerBt|-newerct|-newermt"
	findFileTests = "-newer*|-anewer|-cnewer|-mnewer|-Bnewer|-samefile"
)

// A finder reads the expression of find. At each point it knows which files
// can get there, so that an action is judged only on those.
type finder struct {
	*analysis
	rest    []word.Value
	follows bool
	// printed holds the files that reach each -print, and noisy reports output
	// of any other kind.
	printed            []word.Tree
	acted, printsOther bool
	lines, nuls        bool
}

func (a *analysis) find(args []word.Value) stream {
	f := finder{analysis: a, rest: args}
	role := table.Link
	for len(f.rest) > 0 && f.rest[0].Kind == word.Literal && word.Like("-H|-L|-P|-E|-X|-x|-s|-d|-O0|-O1|-O2|-O3|--", f.rest[0].Text) {
		if option := f.next(); option.Is("-H") {
			role = table.List
		} else if option.Is("-L") {
			f.follows = true
		}
	}
	var all word.Tree
	for len(f.rest) > 0 && (f.rest[0].Kind != word.Literal || !word.Like("-*|(|!", f.rest[0].Text)) {
		all.Roots = append(all.Roots, f.value())
	}
	if all.Roots == nil {
		all.Roots = []word.Value{word.Text(".")}
	}
	all.Exclusion = a.findExclusion(args, f.rest)
	f.follows = f.follows || word.Index(f.rest, "-follow") >= 0
	if f.follows {
		role = table.Walk
	}
	for _, root := range all.Roots {
		a.usePath(role, root)
	}
	matched := f.alternatives(all)
	for len(f.rest) > 0 && a.exceeded == "" { // after a stray ")", find refuses to start
		f.next()
		f.alternatives(all)
	}
	if !f.acted {
		f.printed, f.lines = append(f.printed, matched), true
	}
	if f.printsOther || f.lines == f.nuls {
		return stream{}
	}
	tree := f.printed[0]
	for _, other := range f.printed[1:] {
		tree = eitherTree(tree, other)
	}
	return pathsIn(&tree, f.nuls, false)
}

func (f *finder) next() (v word.Value) {
	if len(f.rest) == 0 {
		return word.Text("")
	}
	v, f.rest = f.rest[0], f.rest[1:]
	return v
}

func (f *finder) accept(words string) bool {
	if len(f.rest) == 0 || f.rest[0].Kind != word.Literal || !word.Like(words, f.rest[0].Text) {
		return false
	}
	f.next()
	return true
}

// value takes a word that must not turn out to be part of the expression.
func (f *finder) value() word.Value {
	v := f.next()
	if v.MayHideOption() || v.Kind == word.Plain && v.Many {
		f.unproven("has a word of unknown value, which could be an action such as -delete", "", "write it out, or quote it and start it with ./")
	}
	return v
}

// argument takes the value of a test, which may be any one word.
func (f *finder) argument() word.Value {
	if len(f.rest) > 0 && f.rest[0].Many {
		return f.value()
	}
	return f.next()
}

func (f *finder) alternatives(before word.Tree) word.Tree {
	after := f.sequence(before)
	for f.exceeded == "" && f.accept("-o|-or|,") {
		after = eitherTree(after, f.sequence(before))
	}
	return after
}

func eitherTree(x, y word.Tree) word.Tree {
	x.Regular, x.Filtered = x.Regular && y.Regular, x.Filtered && y.Filtered
	if x.Names == nil || y.Names == nil || len(x.Names) > maxDepth {
		x.Names = nil
	} else {
		x.Names = slices.Concat(x.Names, y.Names)
	}
	return x
}

func (f *finder) sequence(files word.Tree) word.Tree {
	for len(f.rest) > 0 && f.charge(1) && (f.rest[0].Kind != word.Literal || !word.Like("-o|-or|,|)", f.rest[0].Text)) {
		negated := false
		for f.accept("!|-not") {
			negated = true
		}
		after := files
		if f.accept("(") {
			f.nested(func() { after = f.alternatives(files) })
			f.accept(")")
		} else if !f.accept("-a|-and") {
			after = f.primary(files)
		}
		if negated {
			files.Filtered = true
		} else {
			files = after
		}
	}
	return files
}

// primary reads one test or action, and returns the files that pass it.
func (f *finder) primary(files word.Tree) word.Tree {
	v := f.value()
	switch name := v.Text; {
	case v.Kind != word.Literal, !strings.HasPrefix(name, "-"), name == "-follow":
		// find refuses a stray word before it does anything.
	case name == "-name", name == "-iname":
		if pattern := f.argument(); pattern.Kind == word.Literal && !pattern.Is("*") {
			files.Names, files.Filtered = []string{pattern.Text}, true
			if name == "-iname" {
				files.Names[0] = ignoringCase(pattern.Text)
			}
		} else if !pattern.Is("*") {
			files.Filtered = true
		}
	case name == "-type":
		files.Regular = f.argument().Is("f") && !f.follows || files.Regular
	case word.Like(findSwitches, name):
		files.Filtered = files.Filtered || word.Like("-empty|-nouser|-nogroup", name)
		f.printsOther = f.printsOther || word.Like("*help|*version", name)
	case word.Like(findTests, name):
		f.argument()
		files.Filtered = files.Filtered || !strings.HasSuffix(name, "depth")
	case word.Like(findFileTests, name):
		f.usePath(table.List, f.argument())
		files.Filtered = true
	default:
		f.action(name, files)
	}
	return files
}

func (f *finder) action(name string, files word.Tree) {
	f.acted = true
	found := word.Value{Kind: word.Found, Tree: &files}
	switch name {
	case "-print", "-print0":
		f.printed = append(f.printed, files)
		f.lines, f.nuls = f.lines || name == "-print", f.nuls || name == "-print0"
		return
	case "-ls":
	case "-printf":
		f.argument()
	case "-fprint", "-fprint0", "-fls", "-fprintf":
		f.usePath(table.Write, fileNamed(f.argument()))
		if name == "-fprintf" {
			f.argument()
		}
	case "-delete":
		f.usePath(table.Purge, found)
	case "-exec", "-execdir", "-ok", "-okdir":
		f.exec(strings.HasSuffix(name, "dir"), found)
	default:
		f.unproven("has a test or action that is not known to be a read:", name, "leave it out")
	}
	f.printsOther = true
}

func (f *finder) exec(elsewhere bool, found word.Value) {
	var command []word.Value
	for len(f.rest) > 0 && !f.accept(";") {
		if n := len(command); n > 0 && command[n-1].Is("{}") && f.accept("+") {
			found.Many = true
			break
		}
		v := f.next()
		// Such a word could end the command, and let actions follow.
		if v.Is("+") || v.Kind == word.Found || v.Kind == word.Unknown && (v.Many || v.Text == "" || v.Text == ";") && f.hasActionAhead(v) {
			f.unproven("has a word of unknown value, which could end the command", "", "write it out")
		}
		command = append(command, v)
	}
	f.subshell(func() {
		if elsewhere {
			tree := *found.Tree
			tree.Roots = nil
			for _, root := range found.Tree.Roots {
				for _, dir := range f.dirsFor(root) {
					tree.Roots = append(tree.Roots, join(dir, root))
				}
			}
			found.Tree, f.state.dirs = &tree, unknownDir
		}
		replace(command, "{}", found)
		f.wrapped(command)
	})
}

// hasActionAhead reports whether, were v a ";", the next word could go on with
// the expression. A word such as {} would be a stray one.
func (f *finder) hasActionAhead(v word.Value) bool {
	return v.Many || len(f.rest) > 0 && !f.rest[0].Is("{}") && !f.rest[0].Is(";")
}

// ignoringCase rewrites a pattern so that it matches either case. From a bracket
// or a backslash on it matches anything, which errs on the safe side.
func ignoringCase(pattern string) string {
	var out strings.Builder
	for i := range len(pattern) {
		lower, upper := strings.ToLower(pattern[i:i+1]), strings.ToUpper(pattern[i:i+1])
		switch c := pattern[i]; {
		case c == '[' || c == '\\':
			return out.String() + "*"
		case c < 0x80 && lower != upper:
			out.WriteString("[" + lower + upper + "]")
		default:
			out.WriteByte(c)
		}
	}
	return out.String()
}
