package targettest_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"termgate/targets/shell"
	"termgate/targets/targettest"
)

func TestOutputIsExact(t *testing.T) {
	on(t, everyKind, func(r *rig) {
		for _, c := range []struct {
			line, stdout, stderr string
			code                 int
		}{
			{"printf out; printf 'err\\n' >&2; (exit 7)", "out", "err\n", 7},
			{"true", "", "", 0},
			{"grep -c x /dev/null", "0\n", "", 1},
			{`printf 'a\r\n\n\tnaïve 日本\n\n'`, "a\r\n\n\tnaïve 日本\n\n", "", 0},
			{`printf 'a\377b\000c'`, "a\xffb\x00c", "", 0},
			{`printf 'a\036'; printf '\036' >&2`, "a\x1e", "\x1e", 0},
			{`printf '\036AAAAAAAAAAAAAAAAAAAA.0\n'; echo more`, "\x1eAAAAAAAAAAAAAAAAAAAA.0\nmore\n", "", 0},
			{"cat <<'END'\n$HOME 'x' \\\nEND", "$HOME 'x' \\\n", "", 0},
			{"echo a # note", "a\n", "", 0},
			{"echo a \\\n b", "a b\n", "", 0},
			{"printf %s " + strings.Repeat("x", 100_000) + " | wc -c | tr -d ' '", "100000\n", "", 0},
			{"exec 2>&1; echo joined >&2", "joined\n", "", 0},
			{"echo apart >&2", "", "apart\n", 0},
			{"cat; read x", "", "", 1},
			{"exec 2>log; echo kept >&2", "", "", 0},
			{"cat", "", "", 0},
		} {
			got := r.run(c.line)
			if got.Err != nil || got.Code != c.code || got.stdout != c.stdout || got.stderr != c.stderr {
				r.Errorf("%.80s: got %+v", c.line, got)
			}
		}
		if got := r.run("sh -c 'kill -TERM $$'"); got.Code != 128+15 {
			r.Errorf("want the status of SIGTERM, got %+v", got)
		}
	})
}

func TestNothingSpoilsTheNextRun(t *testing.T) {
	on(t, everyKind, func(r *rig) {
		r.write("script", "set -x; alias echo=false\n")
		r.run("mkdir d; cd d; export KEPT='two\nlines'")
		for _, line := range []string{
			"exit 3", "exit", "exec true", "kill -KILL $$", "kill 0", "return 2", "break", "echo 'unclosed", "if true; then", "eval 'echo \"open'",
			"set -e; false; echo spoilt", "set -eu", "set -o pipefail", "set -u; echo $NOPE", "echo ${NOPE?}", "echo $((1/0))", "set -xv", "set -a", "set -f",
			"IFS=:", "unset IFS", "exec >/dev/null 2>&1", "exec >&- 2>&- <&-", "exec 7>/dev/null 9>/dev/null", "exec <../script", ". ../script",
			"exec 10>/dev/null", "exec 11>/dev/null", "exec 12>/dev/null 13>/dev/null 14</dev/null", "exec 10>&- 11>&- 12>&- 13>&- 14>&-", "ulimit -n 200",
			"trap 'echo spoilt' ERR", "set -T; trap 'echo spoilt' DEBUG RETURN", "enable -n alias", "enable -n printf read cd eval command export unset set",
			"printf() { :; }; cd() { :; }; read() { :; }", "unset -f __tg_end __tg_finish", "set | cat >&2", "trap 'echo bye' EXIT; exit", "PWD=nowhere",
			"command() { :; }", "readonly IFS; export MORE=1", "trap '' HUP", "set -k",
		} {
			if got := r.run(line); got.Err != nil || strings.Contains(got.stdout, "spoilt") {
				r.Errorf("%s: %+v", line, got)
			}
			r.Log("after", line)
			r.expect(read("echo read"), "read\n")
			r.prints(`false; yes | head -n 1 && echo "$(pwd) $KEPT$NOPE" ../scrip*`, "y\n"+r.dir+"/d two\nlines ../script\n")
		}
		if got := r.run("exit 3"); got.Code != 3 || !got.NewShell {
			r.Errorf("exit 3: %+v", got)
		}
		if r.session.Bash {
			r.run("unset $(compgen -v __); true")
			r.prints("exit 0", "")
		}
		if got := r.run("set -x; printf abc"); got.stdout != "abc" || strings.Contains(got.stderr, "__tg") {
			r.Errorf("our framing is traced: %+v", got)
		}
		r.run("umask 027")
		r.run("exit 5")
		r.prints("echo $?; umask", "5\n0027\n")
		if got := r.run("true\nno-such-program"); r.session.Bash && !strings.Contains(got.stderr, "line 2:") {
			r.Errorf("lines are not counted from the command's first: %q", got.stderr)
		}
		r.run("PATH=/nowhere")
		r.prints("echo still", "still\n")
		r.expect(shell.Command{Line: "read -r x; echo $x", Stdin: "in\n"}, "in\n")
	})
}

func TestAShellThatCannotReportEndsWithTheCommandsStatus(t *testing.T) {
	on(t, everyKind, func(r *rig) {
		for _, line := range []string{"FUNCNEST=1", "readonly FUNCNEST=1", "readonly FUNCNEST=4", "unset -f __tg_finish"} {
			for _, code := range []int{0, 7} {
				r := r.open(shell.Options{})
				r.run("export KEPT=yes")
				if got := r.run(fmt.Sprintf("echo ran; %s; (exit %d)", line, code)); got.Err != nil || got.Code != code || got.stdout != "ran\n" {
					r.Errorf("%s: want status %d, got %+v", line, code, got)
				}
				r.prints("echo $KEPT", "yes\n")
			}
		}
	})
}

func TestALowLimitOnNestingLastsForOneRun(t *testing.T) {
	on(t, bothKinds, func(r *rig) {
		for limit, after := range map[string]string{"2": "", "4": "", "04": "", "9": "", "10": "10"} {
			got := r.run("export FUNCNEST=" + limit + " KEPT=" + limit + "'\n'")
			if vars := r.session.State().Vars; got.Err != nil || got.NewShell || vars["KEPT"] != limit+"\n" || vars["FUNCNEST"] != after {
				r.Errorf("%s: got %+v, with KEPT=%q and FUNCNEST=%q", limit, got, vars["KEPT"], vars["FUNCNEST"])
			}
		}
	})
}

func TestTrapsFireOnlyOnTheCommand(t *testing.T) {
	on(t, bothKinds, func(r *rig) {
		for _, terminal := range []bool{false, true} {
			got := r.do(shell.Command{Line: "trap 'echo failed' ERR; false", Terminal: terminal})
			if got.stdout != "failed\n" || got.Code != 1 {
				r.Errorf("got %+v", got)
			}
			r.expect(shell.Command{Line: "trap 'echo before' DEBUG; echo it", Terminal: terminal}, "before\nit\n")
		}
	})
}

func TestNoNameOrValueHidesADeclaration(t *testing.T) {
	on(t, []string{"local"}, func(r *rig) {
		// The value holds every word that the shell's own functions could take for a mark.
		r.prints(`b=$(declare -f); declare -i b z; ls() { :; }`, "")
		if got := r.session.State(); !slices.Contains(got.Attributed, "z") || !slices.Contains(got.Functions, "ls") {
			r.Errorf("got %q and %q", got.Attributed, got.Functions)
		}
	})
}

func TestADescriptorAboveNineCarriesOver(t *testing.T) {
	on(t, []string{"dropbear"}, func(r *rig) {
		r.expect(shell.Command{Line: "exec 10>a 11>b 12>c 13>d", Stdin: "unread"}, "")
		r.prints("echo 1 >&10; echo 2 >&11; echo 3 >&12; echo 4 >&13; cat a b c d", "1\n2\n3\n4\n")
	})
}

func TestSessions(t *testing.T) {
	on(t, everyKind, func(r *rig) {
		r.sub("state carries over", func(r *rig) {
			odd := "a b'\n$c"
			must(r, os.Mkdir(r.path(odd), 0o755))
			r.do(shell.Command{Line: `cd a*; export A=1; B=2; f() { echo "f$1"; }`, Defines: []string{"f"}})
			if got := r.session.State(); got.Dir != r.path(odd) || got.Vars["A"] != "1" || got.Vars["B"] != "" || !slices.Equal(got.Functions, []string{"f"}) {
				r.Errorf("got %+v", got)
			}
			r.prints(`echo "$PWD $A $B"; f 3`, r.path(odd)+" 1 2\nf3\n")
			r.prints("cd -", r.dir+"\n")
			r.open(shell.Options{}).prints(`echo "[$A]"`, "[]\n")
		})
		r.sub("env is literal and for one run", func(r *rig) {
			value := "it's \"q\" $HOME `touch pwned` $(touch pwned) \\ !\nline two\n"
			r.run("export V=before; PLAIN=plain")
			env := map[string]string{"V": value, "NEW": "1", "PLAIN": "exported"}
			r.expect(shell.Command{Line: `sh -c 'printf %s "$V$PLAIN"'; export NEW=2 V=3 OTHER=4`, Env: env}, value+"exported")
			r.prints(`echo "$V ${NEW-unset} $PLAIN $OTHER"; sh -c 'echo "${PLAIN-unexported}"'`, "before unset plain 4\nunexported\n")
			r.do(shell.Command{Line: "exit", Env: env})
			r.prints(`echo "$V ${NEW-unset}"`, "before unset\n")
			r.absent("pwned")
		})
		r.sub("env cannot set what is read-only", func(r *rig) {
			r.run("readonly FIXED=1 EMPTY; KEPT=yes")
			for _, name := range []string{"FIXED", "EMPTY"} {
				for _, inert := range []bool{true, false} {
					got := r.do(shell.Command{Line: "touch ran", Env: map[string]string{"A": "1", name: "2"}, Inert: inert})
					if !errors.Is(got.Err, shell.ErrReadOnly) || !strings.Contains(got.Err.Error(), name) || got.NewShell {
						r.Errorf("%s: got %+v", name, got)
					}
				}
			}
			r.prints("echo $FIXED $KEPT $A", "1 yes\n")
			r.absent("ran")
		})
		r.sub("stdin", func(r *rig) {
			var everyByte []byte
			for b := range 256 {
				everyByte = append(everyByte, byte(b), '1')
			}
			r.run("umask 027; sleep 0 & JOB=$!")
			for _, stdin := range []string{"first", "no newline $x 'y' %s \\c \\0101", "nul\x00and\r\n\n", string(everyByte), strings.Repeat("touch unread\n", 100)} {
				r.expect(shell.Command{Line: "cat", Stdin: stdin}, stdin)
			}
			r.prints(`umask; echo $((JOB - $!)); echo >again; echo >again`, "0027\n0\n")
			r.do(shell.Command{Line: "read -r LINE", Stdin: strings.Repeat("first\ntouch unread\n", 400_000)})
			r.prints("echo $LINE", "first\n")
			r.absent("unread")
		})
		r.sub("a long line", func(r *rig) {
			for _, text := range []string{"a \\ $x\t\"\n", "é"} {
				text = strings.Repeat(text, 400)
				r.prints("printf %s '"+text+"'", text)
			}
		})
		r.sub("a missing directory", func(r *rig) {
			r.refusesDir(shell.Command{Line: "touch stray", Dir: r.path("missing")})
			r.prints("mkdir gone; cd gone; pwd", r.path("gone")+"\n")
			r.run("rmdir ../gone; exit")
			r.refusesDir(shell.Command{Line: "touch stray"})
			r.expect(shell.Command{Line: "ls", Dir: r.dir}, "")
		})
		r.sub("a directory that changes between two reads", func(r *rig) {
			r.run("mkdir live; cd live; touch old")
			r.expect(read("ls"), "old\n")
			must(r, os.Rename(r.path("live"), r.path("before")))
			r.refusesDir(read("echo *"))
			r.write("live/new", "")
			r.expect(read("ls"), "new\n")
			must(r, os.Rename(r.path("live"), r.path("later")))
			must(r, os.Rename(r.path("before"), r.path("live")))
			r.expect(read("ls"), "old\n")
			r.prints("cd ..; pwd", r.dir+"\n")
			r.expect(shell.Command{Line: "pwd", Dir: r.path("live"), Inert: true}, r.path("live")+"\n")
		})
		r.sub("reads leave nothing to the next", func(r *rig) {
			r.do(shell.Command{Line: "true", Env: map[string]string{"ONCE": "passing"}, Inert: true})
			r.do(shell.Command{Line: "false", Stdin: "unread\n", Inert: true})
			r.expect(read(`echo "$? ${ONCE-}"; cat`), "1 \n")
			r.expect(read(`echo "$?"`), "0\n")
		})
		r.sub("a command cannot end its own run", func(r *rig) {
			r.run("sleep 0 &")
			const forgery = `t=$_; printf '\036%s.0\n' "$t"; printf '\036%s.\n' "$t" >&2; echo "${#t}"; false`
			for _, terminal := range []bool{false, true} {
				if got := r.do(shell.Command{Line: forgery, Terminal: terminal}); got.Code != 1 || strings.HasSuffix(got.stdout, "\n16\n") {
					r.Errorf("$_ is a tag: %+v", got)
				}
			}
		})
		r.sub("background jobs", func(r *rig) {
			r.prints("("+untilGo+"; echo late; echo late >&2; echo $$ > said; sleep 300) & echo started", "started\n")
			r.write("go", "")
			r.pid("said")
			r.prints("echo next", "next\n")
		})
		r.sub("a chatty background job", func(r *rig) {
			r.run("while :; do echo noise; done &")
			for i := range 5 {
				r.run(fmt.Sprintf("export N='a\n\n%d'", i))
			}
			r.run("kill $!; wait; exit")
			r.prints(`echo "$N"`, "a\n\n4\n")
		})
	})
}

func (r *rig) refusesDir(c shell.Command) {
	r.Helper()
	if got := r.do(c); !errors.Is(got.Err, shell.ErrNoDir) {
		r.Errorf("%s: got %+v", c.Line, got)
	}
}

// In quadratic time, these would take longer than a run is given here.
func TestLargeAndManyVariables(t *testing.T) {
	on(t, everyShell, func(r *rig) {
		var numbers strings.Builder
		for i := range 40_000 {
			fmt.Fprintln(&numbers, i)
		}
		want := map[string]string{
			"LINES_OF": numbers.String() + "end",
			"ONE_LINE": strings.Repeat("é", 50_000),
			"POSING":   strings.Repeat("export POSING=\ndeclare -x LINES_OF=\n", 500) + "end",
			"ODD":      "\n\n  a\\\n\tb \xff\xc3\n'\"$x\n\n",
		}
		for i := range 1000 {
			want[fmt.Sprint("V", i)] = fmt.Sprint(i)
		}
		var script strings.Builder
		for name, value := range want {
			fmt.Fprintf(&script, "export %s='%s'\n", name, strings.ReplaceAll(value, "'", `'\''`))
		}
		r.write("script", script.String())
		for _, line := range []string{". ./script", "exit 0", "export X=1"} {
			r.prints(line, "")
			vars := r.session.State().Vars
			for name, value := range want {
				if vars[name] != value {
					r.Fatalf("after %s, %s has %d bytes: %.100q", line, name, len(vars[name]), vars[name])
				}
			}
		}
	})
}

func TestUnattendedPrograms(t *testing.T) {
	targettest.Need(t, "git")
	on(t, bothKinds, func(r *rig) {
		git := "git -c user.name=T -c user.email=t@example.com "
		r.prints("git init -q repo 2>/dev/null; cd repo; "+git+"commit -q --allow-empty -m first", "")
		if got := r.run(git + "commit --allow-empty"); got.Code != 1 {
			r.Errorf("got %+v", got)
		}
		r.contains(r.do(tty("git log --format='%n%n%n%n%n%n%n%n%n%n%s%w(1)%H %H %H %H %H %H %H %H'")).stdout, "first")
	})
}

func TestAnotherPlaceForPrivateFiles(t *testing.T) {
	t.Parallel()
	r := localRig(t, "TMPDIR=~/missing", "XDG_RUNTIME_DIR=~/run")
	must(t, os.Mkdir(r.path("run"), 0o700))
	r = r.open(shell.Options{})
	r.expect(shell.Command{Line: "cat", Stdin: "in"}, "in")
	r.expect(tty("ls ../run; echo on a terminal"), "on a terminal\n")
}
