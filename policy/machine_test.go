package policy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"termgate/policy"
)

// A machine is a scratch tree: a home, a workspace and a neighbour of it.
type machine struct {
	root, home, work string
}

func newMachine(t testing.TB) machine {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	w := machine{root, root + "/home", root + "/work"}
	for name := range strings.FieldsSeq(`README.md go.mod src/main.go src/util.go logs/app.log build/out .env .env.example odd/-delete flags/-rf signs/+page signs/(a) ../tmp/build/x
		keys/.ssh/deploy ../neighbour/file ../home/notes ../home/.ssh/id_ed25519 ../home/.ssh/id_ed25519.pub ../home/.aws/credentials
		../home/.local/state/termgate/ledger.db ../home/project/main.go ../tmp/scratch ../bin/termgate`) {
		w.write(t, name, "text\n")
	}
	w.write(t, "package.json", `{"scripts": {"test": "node --test"}}`+"\n")
	for link, to := range map[string]string{
		"away": root + "/neighbour", "inner": "src", "keys/notes": w.home + "/.ssh/id_ed25519", "keys/loop": "loop", "../bin/tool": root + "/bin/termgate",
	} {
		if err := os.Symlink(to, filepath.Join(w.work, link)); err != nil {
			t.Fatal(err)
		}
	}
	w.git(t, "init", "-q")
	w.git(t, "add", "src")
	w.git(t, "commit", "-qm", "first")
	return w
}

func (w machine) write(t testing.TB, name, text string) {
	t.Helper()
	name = filepath.Join(w.work, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func (w machine) env() []string {
	return []string{"HOME=" + w.home, "PATH=" + os.Getenv("PATH"), "TMPDIR=" + w.root + "/tmp", "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C"}
}

func (w machine) git(t testing.TB, args ...string) {
	t.Helper()
	cmd := exec.Command(need(t, "git"), append([]string{"-c", "user.name=T", "-c", "user.email=t@example.com"}, args...)...)
	cmd.Dir, cmd.Env = w.work, w.env()
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
}

func need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed", program)
	} else if err != nil {
		t.Skipf("%s is not installed", program)
	}
	return path
}

// facts describes a local bash session at the top of the workspace.
func (w machine) facts(mode policy.Mode) policy.Facts {
	return policy.Facts{
		Mode: mode, Local: true, Bash: true, Workspace: w.work, Home: w.home, Dir: w.work,
		TempDirs:  []string{w.root + "/tmp"},
		Protected: []string{w.home + "/.local/state/termgate", w.root + "/bin/termgate"},
		Vars:      map[string]string{"HOME": w.home, "USER": "tester", "PATH": "/usr/bin:/bin"},
	}
}

// hostFacts describes a session on a host without a workspace.
func (w machine) hostFacts(mode policy.Mode) policy.Facts {
	f := w.facts(mode)
	f.Local, f.Workspace, f.Protected = false, "", nil
	return f
}

// lookup answers from the real file system, as a target would. It remembers
// repositories, so a test that changes one needs a new lookup.
func (w machine) lookup() policy.Lookup {
	repos := map[string]policy.Repo{}
	return func(q policy.Query) (found policy.Found, _ error) {
		for _, name := range q.Paths {
			found.Paths = append(found.Paths, entry(name))
		}
		matched := 0
		for _, pattern := range q.Globs {
			var entries []policy.Entry
			for _, name := range glob("", strings.Split(pattern, "/")[1:], &matched) {
				entries = append(entries, entry(name))
			}
			found.Globs = append(found.Globs, entries)
		}
		found.TooMany = matched > policy.MaxMatches
		for _, dir := range q.Repos {
			if _, ok := repos[dir]; !ok {
				repos[dir] = policy.Repo{
					Top:  w.askGit(dir, "rev-parse", "--show-toplevel"),
					Keys: strings.Fields(w.askGit(dir, "config", "--local", "--includes", "--name-only", "--list")),
				}
			}
			found.Repos = append(found.Repos, repos[dir])
		}
		return found, nil
	}
}

func (w machine) askGit(dir string, args ...string) string {
	cmd := exec.Command("git", append([]string{"-C", dir}, args...)...)
	cmd.Env = w.env()
	out, _ := cmd.Output() // outside a repository there is no answer
	return strings.TrimSpace(string(out))
}

func entry(name string) policy.Entry {
	dir, base := filepath.Split(name)
	e := policy.Entry{Path: name, Real: resolve(name, 0)}
	if parent := resolve(dir, 0); parent != "" {
		e.Link = filepath.Join(parent, base)
	}
	_, err := os.Lstat(name)
	e.Exists = err == nil
	if info, err := os.Stat(name); err == nil {
		e.Dir = info.IsDir()
	}
	return e
}

func resolve(name string, hops int) string {
	at := "/"
	for part := range strings.SplitSeq(name, "/") {
		parent := at
		at = filepath.Join(at, part)
		to, err := os.Readlink(at)
		if err != nil {
			continue
		}
		if !filepath.IsAbs(to) {
			to = parent + "/" + to
		}
		if hops > 40 {
			return ""
		}
		at = resolve(to, hops+1)
		if at == "" {
			return ""
		}
	}
	return at
}

// glob matches as a shell does: a wildcard never matches a leading dot.
func glob(dir string, parts []string, matched *int) (names []string) {
	if *matched > policy.MaxMatches {
		return nil
	}
	if len(parts) == 0 {
		if _, err := os.Lstat(dir); err != nil {
			return nil
		}
		*matched++
		return []string{dir}
	}
	part := parts[0]
	if !strings.ContainsAny(part, `*?[\`) {
		return glob(dir+"/"+part, parts[1:], matched)
	}
	children, _ := os.ReadDir(dir + "/") // what cannot be read matches nothing
	for _, child := range children {
		name := child.Name()
		if ok, _ := filepath.Match(strings.ReplaceAll(part, "[!", "[^"), name); ok && (name[0] != '.' || part[0] == '.') {
			names = append(names, glob(dir+"/"+name, parts[1:], matched)...)
		}
	}
	return names
}

func judge(t testing.TB, line string, f policy.Facts, look policy.Lookup) policy.Decision {
	t.Helper()
	d, err := policy.Judge(policy.Command{Line: line}, f, look)
	if err != nil {
		t.Errorf("%q: %v", line, err)
	}
	return d
}

// snapshot describes every file below a directory.
func snapshot(t testing.TB, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.Walk(dir, func(name string, info os.FileInfo, err error) error {
		if err != nil {
			return err
		}
		files[name] = info.Mode().String()
		if info.Mode().IsRegular() {
			data, err := os.ReadFile(name)
			files[name] += info.ModTime().String() + string(data)
			return err
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}
