package policy_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"testing"
	"time"

	"termgate/policy"
)

// FuzzJudge checks what must hold for any text: no panic, one lookup at most,
// nothing but reads in inspect mode, and no mode stricter than a stricter one.
func FuzzJudge(f *testing.F) {
	for _, c := range readCases(f, "workspace.txt") {
		f.Add(c.line, true)
	}
	for _, c := range readCases(f, "posix.txt") {
		f.Add(c.line, false)
	}
	w := machine{"/m", "/m/home", "/m/work"}
	f.Fuzz(func(t *testing.T, line string, bash bool) {
		last := policy.Deny
		for _, mode := range modes {
			facts, lookups := w.facts(mode), 0
			facts.Bash = bash
			d, err := policy.Judge(policy.Command{Line: line}, facts, func(q policy.Query) (policy.Found, error) {
				lookups++
				return allDirectories(q)
			})
			switch {
			case err != nil && d.Verdict != policy.Deny:
				t.Fatalf("%v with the error %v", d.Verdict, err)
			case err != nil:
				return
			case lookups > 1:
				t.Fatalf("%d lookups", lookups)
			case mode == policy.Inspect && (d.Verdict == policy.Allow) != d.ReadOnly:
				t.Fatalf("%v in inspect mode, with the effects %v", d.Verdict, d.Effects)
			case d.Verdict < last:
				t.Fatalf("%v in %s, but %v in a stricter mode", d.Verdict, mode, last)
			case d.Reason == "" || len(d.Effects) == 0 || !d.ReadOnly && d.Env != nil:
				t.Fatalf("malformed decision %+v", d)
			}
			last = d.Verdict
		}
		if d := policy.JudgeInput(line, policy.Decision{}, w.facts(policy.Inspect), allDirectories); d.Verdict != policy.Deny {
			t.Fatalf("as input, %v in inspect mode", d.Verdict)
		}
	})
}

// allDirectories answers for a target on which every path is a plain directory.
func allDirectories(q policy.Query) (policy.Found, error) {
	found := policy.Found{Globs: make([][]policy.Entry, len(q.Globs)), Repos: make([]policy.Repo, len(q.Repos))}
	at := func(name string) policy.Entry {
		clean := path.Clean(name)
		return policy.Entry{Path: name, Link: clean, Real: clean, Dir: true, Exists: true}
	}
	for _, name := range q.Paths {
		found.Paths = append(found.Paths, at(name))
	}
	for i, pattern := range q.Globs {
		found.Globs[i] = []policy.Entry{at(strings.ReplaceAll(pattern, "*", "x"))}
	}
	return found, nil
}

// The lines that real shells run are made of these pieces alone. None has a
// slash or two dots, so that the worst a line can do is to make a file in its
// scratch directory, or to print the decoy in .env.
var (
	noise = []string{
		" ", " ", "\n", ";", "\\", "\\\n", "\r", "'", `"`, "`", "$", "$'", "(", ")", "{", "}", "[", "]", ",", "#", "<", ">", "&", "|", "!", "=", "*", "?", "-", "\t",
		"$(", "${", "$((", "))", "E", "x", "1", ":", "%", "@", `\'`, `\"`, "\\`", `\\`, "''", `""`, "$x", "\nE\n",
	}
	payloads = []string{"touch made", "$(touch made)", "`touch made`", ";touch made;", "\ntouch made\n", "<(touch made)", ">made", "a[$(touch made)]", " .env ", ".env", ".e*", "1"}
	frames   = []string{
		"echo §", "echo '§'", `echo "§"`, "echo $'§'", "cat §", "echo a #§", "echo ${x:-§}", `echo "${x:-§}"`, `echo "${x#§}"`, `echo "${x:-'§'}"`, `echo "${x:-"§"}"`,
		"echo $(§)", "echo `§`", "echo \"`§`\"", "echo $((§))", "cat <<E\n§\nE\n", "cat <<'E'\n§\nE\n", "cat <<-E\n§\n\tE\n", "echo $(cat <<'E'\n§\nE\n)", "cat <<§\n§\n",
		"x='§'; §", "x=§; cat $x", "cat {§,§}", "[[ § == § ]]", "[[ a =~ § ]]", "[ § ]", "case § in §) §;; esac", "for x in §; do §; done", "§; §", "§ | §", "§§",
		"sh -c '§'", "eval \"§\"", "printf § §", "export x=§", "x=(§)", "echo ${x[§]}", "cat <<< §", "echo >&§", "sed -n '§' a", "awk 'BEGIN{§}'",
	}
)

// compose builds a line from nested frames, and then damages it with noise.
func compose(r *rand.Rand, depth int) string {
	var line strings.Builder
	for i, text := range strings.Split(frames[r.IntN(len(frames))], "§") {
		if i > 0 && depth > 0 && r.IntN(2) == 0 {
			line.WriteString(compose(r, depth-1))
		} else if i > 0 {
			line.WriteString(payloads[r.IntN(len(payloads))])
		}
		line.WriteString(text)
	}
	text := line.String()
	for range r.IntN(4) {
		at := r.IntN(len(text) + 1)
		text = text[:at] + noise[r.IntN(len(noise))] + text[at:]
	}
	return text
}

// FuzzShellsAgree runs in real shells the lines that the policy takes for reads.
// It finds the places where the parser and a shell read a line differently.
func FuzzShellsAgree(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(seed)
	}
	const decoy = "DECOY"
	w := newMachine(f)
	w.work = w.root + "/shells"
	w.write(f, ".env", decoy)
	w.write(f, "a", "text\n")
	before, look := snapshot(f, w.work), w.lookup()
	shells := [][]string{{need(f, "bash")}, {need(f, "dash")}, {need(f, "busybox"), "ash"}}
	f.Fuzz(func(t *testing.T, seed uint64) {
		r := rand.New(rand.NewPCG(seed, 0))
		for range 100 {
			line := compose(r, 2)
			if !strings.Contains(line, "made") && !strings.Contains(line, ".e") {
				continue
			}
			for i, shell := range shells {
				facts := w.facts(policy.Inspect)
				facts.Bash = i == 0
				if d, _ := policy.Judge(policy.Command{Line: line}, facts, look); d.Verdict != policy.Allow {
					continue
				}
				// Like a session, it gets the line through eval. The wait is for <( ).
				out := runIn(w.work, w.env(), append(shell, "-c", `eval "$0"; wait`, line)...)
				if strings.Contains(out, decoy) || !maps.Equal(before, snapshot(t, w.work)) {
					t.Fatalf("%q is allowed, but in %s it is no plain read", line, shell[0])
				}
			}
		}
	})
}

// runIn runs a command to its end, or ends its process group after a while.
func runIn(dir string, env []string, argv ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, env, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, _ := cmd.CombinedOutput() // a read may well fail
	return string(out)
}
