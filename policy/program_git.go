package policy

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// Settings of a repository that make git run a program during a read.
const (
	// programKeys cannot be switched off without changing what git prints.
	programKeys = "diff.external|diff.*.textconv|diff.*.command|filter.*.clean|filter.*.smudge|filter.*.process|merge.*.driver|" +
		"gpg.program|gpg.*.program|gpg.*command|core.alternaterefscommand|hook.*.command"
	// preventedKeys are switched off by gitUse.env.
	preventedKeys = "core.fsmonitor|core.hookspath|core.pager|pager.*|extensions.partialclone|remote.*.promisor|remote.*.partialclonefilter"
)

// gitUse says whether the line runs git, and whether git reads files' contents.
type gitUse struct{ used, contents bool }

// env returns the variables that keep a repository from running programs.
func (n gitUse) env() map[string]string {
	if !n.used {
		return nil
	}
	env := map[string]string{"GIT_PAGER": "cat", "GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
	if n.contents { // left out otherwise, since "git config --list" would show it
		env["GIT_CONFIG_PARAMETERS"] = "'core.fsmonitor=' 'core.hookspath=/dev/null'"
	}
	return env
}

// repository judges the repository in which git would run.
func (a *analysis) repository(c *table.Call) {
	if a.remote || c.Name == "git" || c.Name == "git version" {
		return
	}
	if strings.HasPrefix(c.Name, "git config") && len(c.Effects)+len(c.Unproven) > 0 && !a.inScope(a.facts.Home) &&
		slices.ContainsFunc(c.Rest, func(v word.Value) bool { return v.Is("--global") || v.Is("--system") }) {
		a.record(finding{effect: Outside, what: "changes settings that lie outside the workspace", hint: "leave out --global and --system"})
	}
	reads := len(c.Effects) == 0
	if reads {
		a.git.used, a.git.contents = true, a.git.contents || c.Traits&table.Metadata == 0
		if a.envCleared {
			a.unproven("runs git without the variables that keep a repository from running programs", "", "leave out env -i")
		}
		for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR"} {
			if _, set := a.facts.Vars[name]; set {
				a.unproven("runs git in a repository that the policy cannot see, because the session exports", name, "unset it")
			}
		}
	}
	for _, dir := range a.state.dirs {
		if dir.Kind != word.Literal || dir.Pattern != "" {
			a.unproven("runs git in a directory that is not known beforehand", "", "write it out")
			continue
		}
		a.usePlace(table.List, dir, dir.Text)
		if reads {
			a.checkRepository(c, dir.Text)
		}
	}
}

func (a *analysis) checkRepository(c *table.Call, dir string) {
	contents := c.Traits&table.Metadata == 0
	repo, known := a.lookups.repo(dir, contents && entersSubmodules(c))
	if !a.lookups.answered {
		a.hasIndexHook(dir)
		a.hasIndexHook(cmp.Or(a.facts.Workspace, dir))
	}
	if !known {
		a.unresolved(table.Read, word.Text(dir))
	}
	a.excludeFromGit(c, repo.Top)
	if repo.Top == "" {
		return
	}
	if !a.inScope(repo.Top) {
		a.checkSubtree(c, dir, repo.Top)
	}
	a.charge(len(repo.Keys))
	for _, key := range repo.Keys {
		f := finding{effect: Execute, what: "would let the repository run a program through its setting", object: key}
		key = strings.ToLower(key)
		switch {
		case word.Like(preventedKeys, key):
			f.preventedByEnv, f.hint = true, "run git in a call of its own"
			a.record(f)
		case contents && word.Like(programKeys, key):
			f.hint = "have that setting removed from .git/config"
			a.record(f)
		}
	}
	if contents && a.hasIndexHook(repo.Top) {
		a.record(finding{effect: Execute, what: "may run a hook of the repository", hint: "run git in a call of its own", preventedByEnv: true})
	}
}

// entersSubmodules reports whether git may run in a submodule. With diff.submodule
// it does so for any patch, and it makes one unseen to find what differs beyond white space.
func entersSubmodules(c *table.Call) bool {
	return c.Traits&table.History == 0 || showsLines(strings.TrimPrefix(c.Name, "git "), c) ||
		c.Has("-w", "-b", "--ignore-all-space", "--ignore-space-change", "--ignore-space-at-eol", "--ignore-cr-at-eol", "--ignore-blank-lines", "--exit-code", "--quiet")
}

// hasIndexHook reports whether the one hook that a read can start may exist.
func (a *analysis) hasIndexHook(top string) bool {
	dir, _ := a.lookups.path(top + "/.git")
	hook, _ := a.lookups.path(top + "/.git/hooks/post-index-change")
	return !dir.Dir || hook.Exists
}

// top returns the output of "git rev-parse --show-toplevel". The first walk
// guesses, so that the paths below it are asked about.
func (a *analysis) top() word.Value {
	dir := a.variable(a.state, "PWD")
	if dir.Kind != word.Literal {
		return word.Value{}
	}
	if !a.lookups.answered {
		return word.Text(cmp.Or(a.facts.Workspace, dir.Text))
	}
	repo, _ := a.lookups.repo(dir.Text, false)
	entry, _ := a.lookups.path(repo.Top + "/.git")
	return valueIf(repo.Top != "" && entry.Exists && within(dir.Text, repo.Top) && !strings.Contains(dir.Text, "/.git"), word.Text(repo.Top))
}

// usesLines reports whether an option makes git log or its kin show or search the
// lines of files.
func usesLines(c *table.Call) bool {
	return c.Has("-p", "-u", "-U", "-c", "-m", "-L", "-S", "-G", "-I", "-W", "--patch", "--unified", "--patch-with-stat", "--cc", "--binary", "--check",
		"--word-diff", "--word-diff-regex", "--color-words", "--function-context", "--ignore-matching-lines")
}

// allowSecretNames lets a git log that shows no lines name a secret, which is how one
// finds out whether it was ever committed.
func allowSecretNames(c *table.Call) {
	if usesLines(c) || len(c.Unproven) > 0 {
		return
	}
	for i, use := range c.Uses {
		if use.Role == table.Rev && use.Value.Kind == word.Literal && !strings.Contains(use.Value.Text, ":") {
			c.Uses[i].Role = table.Link
		}
	}
}

// revision judges a word that git may take for a revision, a pathspec, a file
// in a revision (HEAD:.env) or, with "git diff", any file at all.
func (a *analysis) revision(v word.Value) {
	if v.Kind == word.Plain && !strings.ContainsAny(v.Text, ":/") && !isSecret(v.Text) && v.Text != ".." {
		return
	}
	if v.Kind == word.Literal && !word.Like(":!*|:^*|:(exclude*", v.Text) {
		name := v.Text[strings.LastIndexAny(v.Text, ":)")+1:]
		if strings.ContainsAny(name, wildcards+`\`) {
			a.checkNames(word.Text(strings.ReplaceAll(name, "{", "")))
		} else if name != v.Text {
			a.checkFileInRevision(name)
		}
	}
	if v.Kind != word.Literal || !strings.HasPrefix(v.Text, ":") || strings.Contains(v.Text, "/..") {
		a.usePath(table.Search, v)
	}
}

// checkFileInRevision judges the name after a colon, which git takes from the top
// of the repository or, as in HEAD:./name and -L1,9:name, from the directory.
func (a *analysis) checkFileInRevision(name string) {
	isSecretIn := func(dir word.Value) bool { return isSecret(path.Join(dir.Text, name)) }
	clean := path.Clean(name)
	if isSecret(clean) || isArchive(clean) || isSecretParent("./"+strings.ToLower(clean)) || slices.ContainsFunc(a.state.dirs, isSecretIn) {
		a.note(Secret, "reads a file that holds secrets:", name)
	}
}
