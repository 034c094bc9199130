package targettest_test

import (
	"os"
	"testing"

	"termgate/targets"
	"termgate/targets/local"
	"termgate/targets/shell"
	"termgate/targets/targettest"
)

func confinedRig(t *testing.T, env ...string) *rig {
	t.Parallel()
	if _, err := local.Landlock(); err != nil {
		t.Skip("no Landlock:", err)
	}
	return localRig(t, env...)
}

func confined() shell.Options { return shell.Options{Confine: &targets.Confinement{}} }

func (r *rig) link(name, to string) {
	r.Helper()
	must(r, os.Symlink(to, r.path(name)))
}

func TestAConfinedShellRunsTheUsersTools(t *testing.T) {
	home := confinedRig(t, "PATH=~/.local/bin:~/.cargo/bin:~/.pyenv/shims:/usr/bin:/bin")
	const printsLib = "#!/bin/sh\ncat \"$(dirname \"$(readlink -f \"$0\")\")/../lib/code\"\n"
	for name, content := range map[string]string{
		".local/bin/plain":                        "#!/bin/sh\necho plain\n",
		".local/share/pipx/venvs/a/bin/a":         printsLib,
		".local/share/pipx/venvs/a/lib/code":      "pipx\n",
		".npm-global/lib/node_modules/b/cli/b.js": printsLib,
		".npm-global/lib/node_modules/b/lib/code": "npm\n",
		"dotfiles/c":                  "#!/bin/sh\necho dotfiles\n",
		".pyenv/shims/d":              "#!/bin/sh\nexec ~/.pyenv/versions/$(cat ~/.pyenv/version)/bin/d\n",
		".pyenv/version":              "3\n",
		".pyenv/versions/3/bin/d":     "#!/bin/sh\necho pyenv\n",
		".cargo/bin/cargo":            "",
		".cargo/credentials.toml":     "secret",
		".local/share/keyrings/login": "secret",
		"dotfiles/netrc":              "secret",
		".ssh/key":                    "secret",
	} {
		home.write(name, content)
	}
	must(t, os.Chmod(home.path(".ssh/key"), 0o600))
	home.link(".local/bin/a", "../share/pipx/venvs/a/bin/a")
	home.link(".local/bin/b", home.path(".npm-global/lib/node_modules/b/cli/b.js"))
	home.link(".local/bin/c", home.path("dotfiles/c"))
	home.link(".local/bin/key", home.path(".ssh/key"))
	home.link(".local/lib", home.path(".ssh"))

	r := home.open(confined())
	r.expect(read("plain; a; b; c; d"), "plain\npipx\nnpm\ndotfiles\npyenv\n")
	for _, secret := range []string{".cargo/credentials.toml", ".local/share/keyrings/login", "dotfiles/netrc", ".ssh/key"} {
		r.contains(r.run("cat ~/"+secret).stderr, "Permission denied")
	}

	home.write("later/e", "#!/bin/sh\necho later\n")
	home.link(".local/bin/e", home.path("later/e"))
	r.expect(read("e"), "later\n")
}

func TestAConfinedShellFollowsSettingsThatAreReplaced(t *testing.T) {
	targettest.Need(t, "git")
	home := confinedRig(t)
	replace := func(name, content string) {
		home.write("new", content)
		must(t, os.Rename(home.path("new"), home.path(name)))
	}
	r := home.open(confined())
	r.run("export KEPT=yes; cd /usr")
	name := read("git config user.name")

	replace(".gitconfig", "[user]\nname = made\n")
	if got := r.do(name); got.stdout != "made\n" || got.Notice == "" {
		t.Errorf("got %+v", got)
	}
	home.write("dotfiles/more", "[user]\nname = included\n")
	replace(".gitconfig", "[include]\npath = ~/dotfiles/more\n")
	r.expect(name, "included\n")
	replace("dotfiles/more", "[user]\nname = replaced\n")
	r.expect(name, "replaced\n")

	if got := r.run("echo $KEPT $PWD; touch ~/made"); got.stdout != "yes /usr\n" || got.Code == 0 || got.Notice != "" {
		t.Errorf("got %+v", got)
	}
	if r.session.Lost() {
		t.Error("the session counts as lost")
	}
}

func TestAConfinedShellHasWhatTheRCSets(t *testing.T) {
	home := confinedRig(t, "SHELL="+targettest.Need(t, "bash"))
	home.write(".versions/bin/mytool", "#!/bin/sh\necho mine\n")
	home.write(".bashrc", "export PATH=~/.versions/bin:$PATH\n")
	options := confined()
	options.ReadRC = true
	r := home.open(options)
	r.prints("mytool", "mine\n")
	r.contains(r.run("cat ~/.bashrc").stderr, "Permission denied")
	r.expect(shell.Command{Line: "cat", Stdin: "in"}, "in")
}
