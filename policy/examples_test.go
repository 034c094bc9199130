package policy_test

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"termgate/policy"
	"termgate/policy/internal/table"
)

func TestTableExamples(t *testing.T) {
	w := newMachine(t)
	f, look := w.facts(policy.Inspect), w.lookup()
	readers := map[string]bool{}
	for name, examples := range table.Examples() {
		if len(examples) == 0 {
			t.Errorf("%s has no example", name)
		}
		refused := false
		for _, e := range examples {
			d := judge(t, e.Line, f, look)
			isRead, has := e.Effect == "read", slices.Contains(d.Effects, policy.Effect(e.Effect))
			if e.Effect == "query" {
				has = slices.Equal(d.Effects, []policy.Effect{policy.Network})
			}
			if !has || isRead != (d.Verdict == policy.Allow) {
				t.Errorf("%q: want %s, got %v %v: %s", e.Line, e.Effect, d.Verdict, d.Effects, d.Reason)
			}
			program, _, _ := strings.Cut(name, " ")
			refused = refused || !isRead
			if isRead {
				readers[program] = true
			}
		}
		// An entry without a refusal of its own must at least refuse what it does not list.
		if line := name + " --not-in-the-table"; !refused && judge(t, line, f, look).Verdict != policy.Deny {
			t.Errorf("%q is allowed", line)
		}
	}
	t.Logf("%d programs have reads", len(readers))
	if len(readers) < 150 {
		t.Errorf("only %d programs have reads", len(readers))
	}
}

// selfContained holds the files of the table whose programs ask no server. Of
// the others, and of daemonClients, a test must run none.
const selfContained = "changes.txt files.txt git.txt packages.txt shell.txt system.txt text.txt"

const daemonClients = "snap service launchctl nvidia-smi systemctl systemd-analyze " +
	"journalctl hostnamectl timedatectl localectl resolvectl networkctl loginctl coredumpctl nmcli chronyc ntpstat hwclock cloud-init tmux"

func TestReadExamplesChangeNothing(t *testing.T) {
	bash := need(t, "bash")
	w := newMachine(t)
	// Some tools keep caches of their own, which get a place outside the tree.
	caches := t.TempDir()
	w.write(t, "../apt.conf", fmt.Sprintf("Dir::Cache %q; Dir::State::lists %[1]q;\n", caches))
	env := append(w.env(), "TERM=dumb", "GOTOOLCHAIN=local", "APT_CONFIG="+w.root+"/apt.conf", "PIP_NO_INDEX=1", "GOPROXY=off", "RUSTUP_HOME="+caches, "npm_config_cache="+caches, "npm_config_update_notifier=false",
		"NODE_COMPILE_CACHE="+caches, "XDG_CONFIG_HOME="+caches, "XDG_CACHE_HOME="+caches)
	runIn(w.work, env, bash, "-c", "go telemetry off; gzip -k logs/app.log; tar czf build/src.tgz src; zip -qr build/src.zip src; echo more >> src/main.go")
	f, look := w.facts(policy.Inspect), w.lookup()
	before := snapshot(t, w.root)

	var lines []string
	for name, examples := range table.Examples() {
		program, _, _ := strings.Cut(name, " ")
		if slices.Contains(strings.Fields(daemonClients), program) {
			continue
		}
		for _, e := range examples {
			if _, err := exec.LookPath(program); e.Effect == "read" && strings.Contains(selfContained, e.File) && (err == nil || slices.Contains(strings.Fields(bashBuiltins), program)) {
				lines = append(lines, e.Line)
			}
		}
	}
	for batch := range slices.Chunk(lines, 16) {
		var running sync.WaitGroup
		for _, line := range batch {
			if d := judge(t, line, f, look); d.ReadOnly {
				running.Go(func() { runIn(w.work, withEnv(env, d), bash, "-c", line) })
			} else {
				t.Errorf("%q is no read, so it is not run: %s", line, d.Reason)
			}
		}
		running.Wait()
		if after := snapshot(t, w.root); !maps.Equal(before, after) {
			t.Errorf("one of these changed the tree: %q", batch)
			before = after
		}
	}
	t.Logf("ran %d examples", len(lines))
	if len(lines) < 100 {
		t.Errorf("only %d examples could be run", len(lines))
	}
	runIn(w.work, env, bash, "-c", "sort -o README.md README.md")
	if maps.Equal(before, snapshot(t, w.root)) {
		t.Error("the comparison misses a write")
	}
}

const bashBuiltins = "cd pushd dirs read mapfile readarray command builtin exec shopt hash ulimit umask wait jobs history compgen type help times"

// withEnv adds the variables on which a decision rests.
func withEnv(env []string, d policy.Decision) []string {
	env = slices.Clone(env)
	for name, value := range d.Env {
		env = append(env, name+"="+value)
	}
	return env
}
