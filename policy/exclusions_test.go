package policy_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"termgate/policy"
)

// secretFiles has one of each shape of pattern, and names just beside the public ones.
var secretFiles = strings.Fields(`.env .env.local .env.e .env.exampl .env.example.bak .env.samples .env.js src/.ENV src/prod.env src/.npmrc deploy/server.key
	deploy/id_rsa deploy/privkey1.pem deploy/.ssh/ci deploy/.aws/credentials deploy/.docker/config.json deploy/.kube/prod.yaml deploy/.config/gh/hosts.yml
	a/b/c/d/e/f/terraform.tfstate deploy/.termgate-run.a1/out KubeConfig src/kubeconfig src/id_rsa .NETRC .env. .m2/settings.xml`)

// newProject returns a machine whose workspace is a repository with a merge, a
// stash, and staged and unstaged changes. Each step changes the given files too.
func newProject(t *testing.T, secrets []string) machine {
	w := newMachine(t)
	w.work = w.root + "/project"
	change := func(step string) {
		for _, name := range secrets {
			w.write(t, name, "x=LEAKED "+step+"\n")
		}
		w.write(t, "src/main.go", "x=shown "+step+"\n")
		w.write(t, ".env.example", "x=example "+step+"\n")
	}
	commit := func(message string) {
		w.git(t, "add", "-A")
		w.git(t, "commit", "-qm", message, "--allow-empty")
	}
	change("one")
	w.write(t, "empty/.keep", "")
	if secrets != nil {
		runIn(w.work, w.env(), "bash", "-c", "tar cf src/all.tar .env && gzip -k src/all.tar && zip -0q src/all.zip .env")
	}
	w.write(t, "deploy/notes", "x=notes\n")
	w.git(t, "init", "-qb", "main")
	commit("first")
	w.git(t, "checkout", "-qb", "topic")
	w.write(t, "topic.txt", "x=topic\n")
	commit("topic")
	w.git(t, "checkout", "-q", "main")
	commit("empty")
	w.git(t, "merge", "-q", "topic", "-m", "merge")
	change("two")
	commit("second")
	change("stashed")
	w.git(t, "stash", "-q")
	change("staged")
	w.git(t, "add", "-A")
	change("unstaged")
	return w
}

// realFacts are those of the session in which runLine runs a line.
func (w machine) realFacts(mode policy.Mode) policy.Facts {
	f := w.facts(mode)
	f.Vars["PATH"] = os.Getenv("PATH")
	return f
}

func (w machine) runLine(line string, d policy.Decision) string {
	if d.Line != "" {
		line = d.Line
	}
	return runIn(w.work, withEnv(w.env(), d), "bash", "-c", line)
}

// searches would each show a secret if they ran as written.
var searches = []string{
	"grep -r = .", "grep -rh = | cut -d= -f2", "grep -R = src", "egrep --recursive = src deploy", "grep -d recurse = .", "grep = -r -- .", "grep -r --include='*' = .",
	"grep -r = . --include=*.{js,go,json,yaml}", "grep -r --exclude=nothing = .", "cd src && grep -r = ..", "for d in src deploy; do grep -r = $d; done",
	"timeout 5 env LC_ALL=C grep -r = .", "sh -c 'grep -r = .'", `bash -c "sh -c 'grep -r = .'"`, `echo "$(grep -r = .)"`, "echo `grep -r = .`", "cat <<E\n$(grep -r = .)\nE",
	"find src deploy -type d -exec grep -r = {} +", "find deploy -type d -print0 | xargs -0 rg -uu -e = --", "grep -ra = src", "find src -type f -exec zcat -f {} +",
	"cat <(grep -r = src)", "grep -r = . # note", "grep -rl = . | xargs cat",
	"rg -uu = --glob '!.git' .", "rg --hidden --iglob '*' =  src deploy", "rg --files src deploy | xargs grep -e = --", "ag --hidden = src deploy",
	"diff -rN src empty", "diff -N empty src", "diff -ruN --no-dereference empty deploy",
	"find . -type f -exec cat {} +", "find -maxdepth 2 -type f -exec grep = {} \\;", "find src deploy -type f | xargs grep =", "find src -type f -print0 | xargs -0 head",
	"find . -name '*.js' -o -name '*.json' | xargs grep =", "find deploy -name '*.yaml' -exec cat {} +", "grep = $(find src -type f)", "find src | xargs grep -s =",
	`find src -type f | while read -r f; do cat "$f"; done`, `find src -type f -exec sh -c 'cat "$1"' _ {} \;`, "sh -c 'find src -type f | xargs cat'",
	"find src -type f -exec busybox grep = {} +", "git ls-files | xargs grep =", "git ls-files -z src | xargs -0 grep =",
	"git ls-files src/ | xargs grep =", "git ls-files deploy/ | xargs grep =", "cd deploy && git ls-files -co . | xargs grep =",
	"git grep =", "git grep -h = HEAD", "git grep --cached -e = -- src", "git -C src grep =", "git grep = HEAD:src", "git grep = -- '*.js'",
	"git diff", "git diff --cached", "git diff HEAD~1 HEAD", "git diff src", "git diff HEAD -- src .env.example", "cd empty && git diff", "git diff --stat -p", "git diff HEAD~1:src HEAD:src",
	"git diff 'stash^' stash", "git diff-tree -p HEAD", "git diff-index -p HEAD", "git diff-files -p", "git diff --word-diff",
	"git log -p", "git log -p --all -- .", "git log -U1 src", "git log -p -S LEAKED", "git whatchanged -p", "git reflog -p", "git reflog show -p",
	"git show", "git show HEAD -- src", "git show :/second", "git show HEAD:src/main.go HEAD", "git show COMMIT", "git show $(git rev-parse HEAD)",
	"git rev-list -2 HEAD | xargs -I{} git show {}", "for c in COMMIT main; do git show $c; done",
	"git show BLOB", "git show -s BLOB", "git show 'BLOB^{blob}'", "git show x-gBLOB", "git grep = BLOB", "git diff BLOB OLDBLOB", "git diff BLOB..OLDBLOB", `git diff "BLOB..OLDBLOB"`,
	"git show TREE:ci", "git grep = TREE",
}

// unexcludable would too, and no option can prevent it.
var unexcludable = []string{
	"busybox grep -r = .", "git stash show -p", "git stash list -p", "git status -v", "git cat-file -p BLOB", "git cat-file blob BLOB", "git diff --no-index empty src",
	"git --literal-pathspecs log -p", "git log -p --follow src", "git grep = HEAD:deploy/.ssh", "grep -r = deploy/.config", "grep -r = deploy/.aws",
	`x='grep -r = .'; sh -c "$x"`, "eval grep -r = .", "seq 1 | xargs -In grep -r = src", `for c in grep echo; do $c -r = .; done`, "git blame .env", "git log -L1,1:.env", "git show stash:.env", "git show :.env",
	"git -C deploy/.aws show HEAD:./credentials", "cd deploy/.aws; git log -L1,1:credentials", "git -C deploy/.aws cat-file -p :./credentials", "git show HEAD:src/all.tar",
}

// unpackings would show a secret that lies in an archive.
var unpackings = []string{
	"zcat src/all.tar.gz", "gzip -dc src/*.gz", "strings src/all.tar", "cut -d= -f2 < src/all.tar", "grep -a = src/all.tar", "zgrep -a = src/all.tar.gz", "rg -a = src/*.tar", "grep -ra = src/*.tar",
	"unzip -p src/all.zip", "unzip -p src/all.zip '.e*'", "cat src/all.zip", "diff -a /dev/null src/all.tar",
}

func TestNoReadShowsASecretFile(t *testing.T) {
	need(t, "rg")
	need(t, "ag")
	need(t, "busybox")
	w := newProject(t, secretFiles)
	f, look := w.realFacts(policy.Inspect), w.lookup()
	hash := func(name string) string { return w.askGit(w.work, "rev-parse", "--short", name) }
	hashes := strings.NewReplacer("OLDBLOB", hash("HEAD~1:.env"), "BLOB", hash("HEAD:.env"), "TREE", hash("HEAD:deploy/.ssh"), "COMMIT", hash("HEAD"))
	for _, template := range slices.Concat(searches, unexcludable, unpackings) {
		line := hashes.Replace(template)
		d := judge(t, line, f, look)
		switch {
		case !strings.Contains(w.runLine(line, policy.Decision{}), "LEAKED"):
			t.Errorf("%q shows no secret as it is written, so it tests nothing", line)
		case slices.Contains(unpackings, template):
			if d.Verdict != policy.Deny {
				t.Errorf("%q is allowed", line)
			}
		case slices.Contains(unexcludable, template):
			if !slices.Contains(d.Effects, policy.Secret) {
				t.Errorf("%q is not secret: %s", line, d.Reason)
			}
		case !d.ReadOnly || d.Notice == "":
			t.Errorf("%q is no read with a notice: %s", line, d.Reason)
		default:
			if out := w.runLine(line, d); strings.Contains(out, "LEAKED") {
				t.Errorf("%q shows a secret:\n%.600s", line, out)
			}
		}
	}
}

func TestExclusionsChangeNothingElse(t *testing.T) {
	need(t, "rg")
	need(t, "ag")
	need(t, "busybox")
	w := newProject(t, nil)
	f, look := w.realFacts(policy.Inspect), w.lookup()
	commit := w.askGit(w.work, "rev-parse", "--short", "HEAD")
	sorted := func(out string) []string { return slices.Sorted(strings.Lines(out)) }
	for _, line := range slices.Concat(searches, []string{
		"git show HEAD~1", "git show HEAD~2", "git log -p --graph", "git log -p topic.txt", "git log -p -- src", "git diff COMMIT~1..COMMIT", "git diff HEAD:src/main.go src/main.go",
		"git log -p --follow src/main.go", "git diff --no-index topic.txt src/main.go", "git diff topic.txt /dev/null", "git show COMMIT:src/main.go", "git show --stat COMMIT",
		"git diff 4b825dc642cb6eb9a060e54bf8d69288fbee4904 HEAD", "git cat-file -p HEAD", "grep -r --include='*.go' = .", "find src -mindepth 1 -type f -exec cat {} +",
	}) {
		if strings.Contains(line, "BLOB") || strings.Contains(line, "TREE") || strings.Contains(line, ".ssh") {
			continue
		}
		line = strings.ReplaceAll(line, "COMMIT", commit)
		d := judge(t, line, f, look)
		if got, want := w.runLine(line, d), w.runLine(line, policy.Decision{}); !d.ReadOnly || !slices.Equal(sorted(got), sorted(want)) {
			t.Errorf("%q: %s\ngot  %.400q\nwant %.400q", line, d.Reason, got, want)
		}
	}
}

func TestWhatRunsAsWritten(t *testing.T) {
	w := newProject(t, secretFiles)
	f, look := w.realFacts(policy.Trusted), w.lookup()
	for line, excludes := range map[string]bool{
		"git diff > all.patch": false, "git diff | git apply -R": false, "(git diff) > all.patch": false, "find . -type f -exec cp {} empty \\;": false, "git stash show -p > all.patch": false,
		"git diff -- .env": false, "grep -r --include=.env = .": false, "git diff src/main.go": false, "git diff --stat": false, "diff topic.txt src/main.go": false,
		"find . -type f | xargs wc -l": false, "find . -name '*.go'": false, "grep = src/main.go": false, "git log --oneline": false,
		"make; git diff": true, "make && git diff 2>&1 | head": true, "grep -r = . | tee out": true,
	} {
		d := judge(t, line, f, look)
		if (d.Line != "") != excludes || (d.Verdict == policy.Allow) == strings.Contains(line, ".env") {
			t.Errorf("%q: got %v, with the notice %q", line, d.Verdict, d.Notice)
		}
	}
}

func TestAVariableThatWouldDisarmThePathspecs(t *testing.T) {
	w := newProject(t, secretFiles)
	for _, name := range []string{"GIT_LITERAL_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_GLOB_PATHSPECS"} {
		f := w.realFacts(policy.Inspect)
		for _, line := range []string{name + "=1 git diff", "export " + name + "=1; git diff"} {
			if d := judge(t, line, f, w.lookup()); d.Verdict != policy.Deny {
				t.Errorf("%q is allowed", line)
			}
		}
		f.Vars[name] = "1"
		if d := judge(t, "git diff", f, w.lookup()); !slices.Contains(d.Effects, policy.Secret) {
			t.Errorf("with %s: %s", name, d.Reason)
		}
	}
}

func TestAGrepThatIsBusybox(t *testing.T) {
	w := newProject(t, secretFiles)
	if err := os.Symlink(need(t, "busybox"), filepath.Join(w.root, "bin/grep")); err != nil {
		t.Fatal(err)
	}
	f := w.facts(policy.Inspect)
	f.Vars["PATH"] = w.root + "/bin:/usr/bin"
	if d := judge(t, "grep -r = .", f, w.lookup()); !slices.Contains(d.Effects, policy.Secret) || !strings.Contains(d.Reason, "search_files") {
		t.Errorf("a tree: %s", d.Reason)
	}
	for _, line := range []string{"grep = src/main.go", "find . -type f -exec grep = {} +"} {
		if d := judge(t, line, f, w.lookup()); !d.ReadOnly {
			t.Errorf("%q: %s", line, d.Reason)
		}
	}
}
