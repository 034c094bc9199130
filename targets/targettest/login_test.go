package targettest_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"termgate/targets"
	"termgate/targets/shell"
	"termgate/targets/targettest"
)

// loginRig makes an OpenSSH host with a login shell. The options are lines of ssh_config.
func loginRig(t *testing.T, loginShell string, options ...string) *rig {
	t.Parallel()
	user := targettest.NewUser(t)
	server := user.OpenSSHWithShell(t, "box", loginShell)
	user.Alias(t, "tuned", server.Port, options...)
	return remoteRig(t, user.Home, targets.Address{Host: "tuned"}, server.Home)
}

func TestAToolThatOnlyTheRCPutsOnThePath(t *testing.T) {
	t.Parallel()
	const posix = "case $- in *i*) ;; *) return ;; esac\nexport PATH=$HOME/.versions/bin:$PATH\n"
	for loginShell, rc := range map[string]struct{ name, text string }{
		"bash": {".bashrc", posix},
		"zsh":  {".zshrc", posix},
		"fish": {".config/fish/config.fish", "status is-interactive; and set -x PATH ~/.versions/bin $PATH\n"},
	} {
		t.Run(loginShell, func(t *testing.T) {
			home := loginRig(t, loginShell)
			home.write(".versions/bin/mytool", "#!/bin/sh\necho mine\n")
			home.write(rc.name, rc.text)
			r := home.open(shell.Options{})
			for _, c := range []shell.Command{read("mytool"), tty("mytool")} {
				r.contains(r.do(c).Notice, home.path(rc.name), "shell_rc")
			}
			if got := r.run("false"); got.Notice != "" || len(r.session.Notices) > 0 {
				t.Errorf("got %+v and %q", got, r.session.Notices)
			}

			r = home.open(shell.Options{ReadRC: true})
			r.prints("mytool", "mine\n")
			if got := r.run("no-such-program"); got.Notice != "" || len(r.session.Notices) > 0 {
				t.Errorf("got %+v and %q", got, r.session.Notices)
			}
		})
	}
}

func TestAnRCThatReplacesAnInteractiveShell(t *testing.T) {
	home := loginRig(t, "bash")
	home.write(".profile", "export FROM=profile\n")
	home.write(".bashrc", "case $- in *i*) exec false ;; esac\n")
	r := home.open(shell.Options{ReadRC: true})
	r.contains(strings.Join(r.session.Notices, ""), "rc file")
	r.prints("echo $FROM", "profile\n")
}

func TestAFunctionThatTheLoginExports(t *testing.T) {
	t.Parallel()
	for _, file := range []string{".bash_profile", ".bashrc"} {
		t.Run(file, func(t *testing.T) {
			home := loginRig(t, "bash")
			home.write(file, "module() { case $1 in load | add) echo \"loaded $2\" ;; esac; }\nexport -f module\nhidden() { :; }\n")
			r := home.open(shell.Options{})
			r.write("job", "#!/usr/bin/env bash\nmodule load cc\n")
			for _, before := range []string{"true", "own() { :; }; exit"} {
				r.run(before)
				if got := r.session.State().Functions; !slices.Equal(got, []string{"module"}) {
					t.Errorf("after %s, the policy is told of %q", before, got)
				}
				r.prints("module load cc", "loaded cc\n")
				r.expect(tty("module add cc"), "loaded cc\n")
			}
			r.prints("./job", "loaded cc\n")

			r.run("unset -f module")
			r.run("exit")
			for _, c := range []shell.Command{read("module"), tty("module")} {
				if got := r.do(c); got.Code != 127 || len(r.session.State().Functions) > 0 {
					t.Errorf("it came back: %+v", got)
				}
			}
		})
	}
}

func TestAProfileThatExits(t *testing.T) {
	home := loginRig(t, "bash")
	home.write(".profile", "exit\n")
	r := home.open(shell.Options{})
	r.contains(strings.Join(r.session.Notices, ""), "profile")
	r.prints("echo $PAGER", "cat\n")
}

func TestAHostWithNoUsableShell(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, said string }{
		"a device's prompt": {`printf 'router> '; while read -r _; do printf 'bad command\nrouter> '; done`, `bad command\nrouter>`},
		"a refusal":         {"echo This account is not available. >&2", "not available"},
		"silence":           {"exec cat >/dev/null", "said nothing"},
	} {
		t.Run(name, func(t *testing.T) {
			device := scratch(t) + "/device"
			must(t, os.WriteFile(device, []byte("#!/bin/sh\necho $$ > pid\n"+c.script+"\n"), 0o755))
			r := loginRig(t, device, "ConnectTimeout 3")
			_, err := r.host.Open(t.Context(), shell.Options{})
			if err == nil {
				t.Fatal("it opened")
			}
			r.contains(err.Error(), c.said)
			r.awaitEnd(r.pid("pid"))
		})
	}
}
