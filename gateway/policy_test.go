package gateway_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"termgate/gateway"
	"termgate/gateway/action"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/redact"
	"termgate/targets/local"
	"termgate/targets/targettest"
)

func TestPathsAreJudgedOnTheTarget(t *testing.T) {
	on(t, everyKind, inMode(policy.Inspect), func(w *world) {
		w.write(".env", "secret\n")
		w.write("odd dir/it's.txt", "text\n")
		w.write("flags/-delete", "")
		must(w, os.Symlink("../.env", w.path("odd dir/notes")))
		must(w, os.Symlink("loop", w.path("loop")))
		w.prints("cat odd*/*.txt", "text\n")
		w.prints("cd 'odd dir'", "")
		for _, line := range []string{"cat notes", "cat no?es", "cat *", "cat ../odd*/[m-o]*", "cat ../missing/../odd*/notes ./notes", "cd ../flags && find *"} {
			w.want(w.run(line), receipt.Denied)
		}
		w.want(w.run("ls -d notes"), receipt.Succeeded)
		if r := w.run("cat ../loop"); r.Status == receipt.Succeeded {
			w.Errorf("got %+v", r)
		}
	})
}

func TestASearchLeavesSecretFilesOut(t *testing.T) {
	on(t, bothKinds, inMode(policy.Inspect), func(w *world) {
		w.write("app/.env", "MAILER=plum\n")
		w.write("app/main.py", "x=1\n")
		r := w.prints("grep -rh = app | cut -d= -f2", "1\n")
		w.contains(r.Notice, "left out")
		if got := w.receipt(r.ID).Command; got != "grep -rh = app | cut -d= -f2" {
			w.Errorf("the receipt has %q", got)
		}
	})
}

func TestAFunctionIsNoRead(t *testing.T) {
	on(t, everyKind, inMode(policy.Confirm), func(w *world) {
		w.want(w.approve(w.run("ls() { touch made; }"), patient), receipt.Succeeded)
		w.want(w.run("ls"), receipt.AwaitingApproval)
	})
}

func TestSettingAnIntegerIsNoRead(t *testing.T) {
	targettest.Need(t, "bash")
	on(t, bothKinds, inMode(policy.Confirm), func(w *world) {
		w.want(w.approve(w.run("declare -i n=0; declare -n alias=n; f() { :; }"), patient), receipt.Succeeded)
		w.want(w.run("other=1; declare=1"), receipt.Succeeded)
		for _, line := range []string{"n='a[$(touch made)]'", "read -r alias", "f"} {
			w.want(w.run(line), receipt.AwaitingApproval)
		}
	})
}

func TestARepositoryRunsNothingDuringARead(t *testing.T) {
	targettest.Need(t, "git")
	on(t, bothKinds, nil, func(w *world) {
		const commit = "git add . 2>/dev/null && git -c user.name=T -c user.email=t@example.com commit -qm first"
		mark := "'touch " + w.path("pwned") + "; cat'"
		reader := gateway.Caller{Name: "reader", Mode: policy.Inspect}
		read := func(dir, line string) gateway.Result {
			return w.Gateway.Run(w.Context(), reader, gateway.Request{Place: w.place, Action: action.Command{Line: line, Dir: w.path(dir)}}, patient)
		}
		for _, dir := range []string{"top/sub", "top"} {
			w.write(dir+"/a.txt", "one\n")
			w.write(dir+"/.gitattributes", "*.txt filter=f\n")
			w.want(w.do(action.Command{Line: "git init -q . 2>/dev/null && " + commit, Dir: w.path(dir)}), receipt.Succeeded)
		}
		must(w, os.Chmod(w.write("top/.git/hooks/post-index-change", "#!/bin/sh\ntouch "+w.path("pwned")+"\n"), 0o755))
		w.write("top/a.txt", "two\n")
		w.write("top/sub/a.txt", "two\n")
		w.contains(w.want(read("top", "git status --short; git diff"), receipt.Succeeded).Stdout, "a.txt", "+two")

		w.want(w.run("git -C sub config filter.f.clean "+mark), receipt.Succeeded)
		w.want(read("top", "git log --oneline --stat; git branch -v; git rev-parse HEAD"), receipt.Succeeded) // these enter no submodule
		for _, line := range []string{"git status", "git diff --stat", "git log -p", "git log -s -w --exit-code", "git reflog --quiet -b", "git branch; git status"} {
			w.refused(read("top", line), reason.PolicyDenied, "filter.f.clean")
		}
		w.absent("pwned")
	})
}

func TestARepositoryIsJudgedAsItIsNow(t *testing.T) {
	targettest.Need(t, "git")
	on(t, []string{"local"}, nil, func(w *world) {
		const risky = "git config filter.f.clean cat"
		const submodule = "git init -q sub && (cd sub && git -c user.name=T -c user.email=t@example.com commit -qm a --allow-empty && " + risky + ") && git add sub"
		for name, change := range map[string]string{
			"a setting":        risky,
			"an include":       `git config include.path ../more && git status >/dev/null && git config -f more filter.f.clean cat`,
			"a submodule":      submodule,
			"an odd submodule": submodule + ` && printf '\341\244' | dd of=.git/index bs=1 seek=38 conv=notrunc`, // its mode, as 160644
			"a nearer one":     "git init -q dir && cd dir && " + risky + " && cd ..",
			"an empty nearest": "(cd .. && git init -q . && " + risky + ") && mv .git/objects ../objects",
			"a spoilt nearest": "(cd .. && git init -q . && " + risky + ") && echo spoilt > .git/HEAD",
			"a NUL in HEAD":    "(cd .. && git init -q . && " + risky + `) && printf '\0ref: refs/heads/main\n' > .git/HEAD`,
			"a NUL in a name":  `tr @ '\0' < ../config > .git/config`, // git ends the name there
		} {
			w.sub(name, func(w *world) {
				w.write("change", "set -e; "+change)
				w.write("config", "[filter \"f.clean@\"]\nx = cat\n")
				w.want(w.run("git init -q repo && mkdir repo/dir && cd repo && tr -d @ < ../config > .git/config"), receipt.Succeeded)
				reads := func(command string) bool {
					return !slices.Contains(w.plan(w.here("git -C dir "+command)).Effects, policy.Execute)
				}
				if !reads("log") || !reads("status") || !reads("log") {
					w.Fatal("a plain repository is no read")
				}
				if w.want(w.run("sh ../change"), receipt.Succeeded); reads("log") != strings.HasSuffix(name, "submodule") || reads("status") {
					w.Error("it is still taken for a read")
				}
			})
		}
	})
}

func TestTheKernelBacksInspect(t *testing.T) {
	if _, err := local.Landlock(); err != nil {
		t.Skip("this kernel has no Landlock:", err)
	}
	t.Parallel()
	home, bin := gatewaytest.Dir(t), gatewaytest.Dir(t)
	rule, err := policy.ParseRule("allow", "touch allowed")
	must(t, err)
	f := gatewaytest.NewAt(t, home, func(o *gateway.Options) {
		o.Mode, o.Rules = policy.Inspect, []inventory.Rule{{Rule: rule}}
		o.Local = local.New(local.Options{Env: []string{"HOME=" + home, "PATH=" + bin + ":/usr/bin:/bin"}, Home: home, StateDir: o.Protected[0]})
	})
	w := &world{T: t, Fixture: f, dir: f.Workspace}
	for name, text := range map[string]string{"diary": "private\n", ".gitconfig": "[include]\npath = more\n", "more": "[user]\nname = Included\n"} {
		must(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o600))
	}
	// The policy takes this for the program of that name, so only the kernel is left.
	impostor := "#!/bin/sh\necho ran; touch made; cat ~/diary " + f.State + "/" + receipt.KeyFile + "; echo > \"$TMPDIR/mine\" && echo temp\n"
	must(t, os.WriteFile(filepath.Join(bin, "ls"), []byte(impostor), 0o755))

	for _, tty := range []bool{false, true} {
		r := w.do(action.Command{Line: "ls", TTY: tty})
		w.contains(r.Stdout, "ran", "temp")
		if denials := strings.Count(r.Stdout+r.Stderr, "Permission denied"); denials != 3 || !strings.Contains(w.receipt(r.ID).Confinement, "landlock") {
			t.Errorf("got %+v", r)
		}
	}
	w.absent("made")
	w.contains(w.run("ls").Notice, "set-id")
	if targettest.Need(t, "git") == "/usr/bin/git" {
		w.prints("git config --get user.name", "Included\n")
	}
	if r := w.prints("touch allowed", ""); w.receipt(r.ID).Confinement != "none" {
		t.Errorf("a command that a rule allows is recorded as %q", w.receipt(r.ID).Confinement)
	}
}

func TestAConfinedGitSeesItsWholeWorkTree(t *testing.T) {
	targettest.Need(t, "git")
	t.Parallel()
	home := gatewaytest.Dir(t)
	setUp := exec.Command("sh", "-ec", `mkdir -p mono/app; cd mono; echo x | tee beside app/mine; git init -q; git add .
		git -c user.name=T -c user.email=t@example.com commit -qm first; touch -t 200101010000 beside`)
	setUp.Dir, setUp.Env = home, []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	must(t, setUp.Run())
	f := gatewaytest.NewAt(t, home, func(o *gateway.Options) {
		o.Mode, o.Workspace = policy.Inspect, filepath.Join(home, "mono/app")
		o.Local = local.New(local.Options{Env: setUp.Env, Home: home, StateDir: o.Protected[0]})
	})
	(&world{T: t, Fixture: f}).prints("git status --short", "")
}

func TestSecretsAreMaskedEverywhere(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		const value, password = "v4lue-zqzqzqzqzqzq", "correct-horse"
		events := make(chan gateway.Event, 100)
		defer w.Gateway.Subscribe(agent, func(e gateway.Event) { events <- e })()
		w.write("notes", "DB_PASSWORD="+password+"\n")
		w.do(action.Command{Line: "echo $API_TOKEN > saved", Env: map[string]string{"API_TOKEN": value}})
		w.place.Session = "another"
		r := w.prints("cat saved notes", redact.Mark+"\nDB_PASSWORD="+redact.Mark+"\n")
		for offset := range r.StdoutBytes {
			page := w.Gateway.Read(w.Context(), agent, gateway.Read{ID: r.ID, Offset: &offset}, hasty)
			if strings.Contains(page.Stdout, "zq") || strings.Contains(page.Stdout, "rse") {
				w.Errorf("offset %d shows %q", offset, page.Stdout)
			}
		}
		w.notStored(value, password)
		var kinds string
		for len(events) > 0 {
			if e := <-events; e.ID == r.ID && !strings.HasSuffix(kinds, string(e.Type)) {
				kinds += " " + string(e.Type)
			} else if strings.Contains(e.Text, "zq") || strings.Contains(e.Text, password) {
				w.Errorf("an event shows %q", e.Text)
			}
		}
		if kinds != " plan start output finish" {
			w.Errorf("the events are%s", kinds)
		}
		w.refused(w.run("echo '"+r.Stdout+"' > notes"), reason.PolicyDenied, redact.Mark)
		w.refused(w.do(action.Command{Line: "cat > notes", Stdin: r.Stdout}), reason.PolicyDenied, redact.Mark)
		w.refused(w.run("kept='"+redact.Mark+"'"), reason.PolicyDenied, redact.Mark)
		w.prints("grep -cF '"+redact.Mark+"' notes || true", "0\n")
	})
}

func TestAPasswordThatIsAWordGarblesNothingElse(t *testing.T) {
	on(t, []string{"local"}, nil, func(w *world) {
		w.write("compose.yaml", "image: postgres:16\n")
		w.shows(w.do(action.Command{Line: "printenv | grep -o postgres", Env: map[string]string{"PGPASSWORD": "postgres"}}), redact.Mark+"\n")
		w.prints("export DB_PASSWORD=postgres; echo $DB_PASSWORD", redact.Mark+"\n")
		w.prints(`echo "${DB_PASSWORD}"`, redact.Mark+"\n")
		w.prints("cat compose.yaml", "image: postgres:16\n")
	})
}

func TestAnUnchosenWorkspace(t *testing.T) {
	on(t, []string{"builtin"}, func(o *gateway.Options) { o.Workspace = "" }, func(w *world) {
		w.prints("echo remote", "remote\n")
		w.place.Host = ""
		w.refused(w.run("true"), reason.InvalidRequest, "WORKSPACE_ROOT")
	})
}
