package policy_test

import (
	"slices"
	"strings"
	"testing"

	"termgate/policy"
)

// TestOperations judges what operators and coding agents run, in the home of a host
// that has no workspace, with the network and sudo reads on.
func TestOperations(t *testing.T) {
	w := newMachine(t)
	look := w.lookup()
	allows := func(line string, mode policy.Mode) (bool, string) {
		f := w.hostFacts(mode)
		f.Home, f.Vars["HOME"], f.AllowNetwork, f.SudoReads = w.root, w.root, true, true
		d := judge(t, line, f, look)
		return d.Verdict == policy.Allow, d.Reason
	}
	for _, c := range readCases(t, "operations.txt") {
		if allowed, reason := allows(c.line, policy.Inspect); allowed != (c.kind == "read") {
			t.Errorf("%s, in inspect: %q: %s", c.kind, c.line, reason)
		}
		if allowed, reason := allows(c.line, policy.Trusted); c.kind != "no-read" && allowed == (c.kind == "guarded") {
			t.Errorf("%s, in trusted: %q: %s", c.kind, c.line, reason)
		}
	}
}

// verdicts returns the verdict on a line in each mode.
func verdicts(t *testing.T, w machine, line string, change func(*policy.Facts)) string {
	t.Helper()
	var got []string
	for _, mode := range modes {
		f := w.hostFacts(mode)
		change(&f)
		got = append(got, judge(t, line, f, w.lookup()).Verdict.String())
	}
	return strings.Join(got, " ")
}

func TestLoopbackIsNotTheNetwork(t *testing.T) {
	w := newMachine(t)
	for want, lines := range map[string][]string{
		"allow allow allow": {"pg_isready -h localhost", "redis-cli -h 127.0.0.1 ping", "PGHOST=/run/postgresql psql -l"},
		"deny ask allow": {
			"curl -fsS http://127.0.0.1:3000/health", "curl -I HTTPS://localhost", "curl '[::1]:80/a?b=@c'", "curl 127.1.2.3 -o page", "psql -h localhost app",
			"for p in 80 81; do curl localhost:$p; done", "wget -qO- --max-redirect=0 localhost", "all_proxy=x curl --noproxy '*' localhost",
		},
		"deny ask ask": {"curl -X DELETE localhost:3000/a", "curl -d a=b localhost", "curl -T README.md localhost", "curl --json {} localhost", "curl -XPUT localhost"},
		"deny deny deny": {
			"curl localhost example.com", "curl -L localhost", "curl -x example.com:3128 localhost", "curl http://127.0.0.1@example.com/", "curl localhost:1@example.com",
			"curl 127.0.0.1.example.com", "curl localhost.example.com", "curl --resolve localhost:80:192.0.2.1 localhost", "curl --socks5 example.com localhost", "curl -K config localhost",
			`curl "localhost:$port"`, "curl 'localhost{,.example.com}'", "http_proxy=example.com curl localhost", "wget -qO- localhost", "psql -h localhost,example.com",
		},
	} {
		for _, line := range lines {
			if got := verdicts(t, w, line, func(*policy.Facts) {}); got != want {
				t.Errorf("%q: got %s, want %s", line, got, want)
			}
		}
	}
}

func TestAVariableExportedEarlierCounts(t *testing.T) {
	w := newMachine(t)
	for _, c := range []struct{ variables, line, want string }{
		{"PGHOST=db.example.com", "psql app", "deny deny deny"},
		{"PGHOST=db.example.com", "psql --version", "allow allow allow"},
		{"PGHOST=db.example.com", "ls", "allow allow allow"},
		{"PGHOST=localhost", "psql -l", "allow allow allow"},
		{"", "export PGHOST=db.example.com; psql app", "deny deny deny"},
		{"DOCKER_HOST=tcp://example.com:2375", "docker ps", "deny deny deny"},
		{"DOCKER_HOST=unix:///run/docker.sock", "docker ps", "allow allow allow"},
		{"GIT_EXTERNAL_DIFF=./tool", "git diff", "deny ask allow"},
		{"TAR_OPTIONS=--to-command=./tool", "tar tf build/out", "deny ask allow"},
		{"http_proxy=example.com", "curl localhost", "deny deny deny"},
		{"http_proxy=example.com no_proxy=a,localhost", "curl localhost:80", "deny ask allow"},
	} {
		got := verdicts(t, w, c.line, func(f *policy.Facts) {
			for pair := range strings.FieldsSeq(c.variables) {
				name, value, _ := strings.Cut(pair, "=")
				f.Vars[name] = value
			}
		})
		if got != c.want {
			t.Errorf("%q after %s: got %s, want %s", c.line, c.variables, got, c.want)
		}
	}
}

func TestSudoReads(t *testing.T) {
	w := newMachine(t)
	for want, lines := range map[string][]string{
		"allow allow allow": {"sudo tail logs/app.log | wc -l", "sudo -n iptables -L", "sudo -u postgres psql -l", "sudo grep -r x src", "sudo sh -c 'ls | wc -l'", "timeout 5 sudo ss -tlnp"},
		"deny ask ask": {
			"sudo cat /etc/shadow", "sudo cat keys/notes", "sudo touch x", "sudo -s", "sudo -i ls", "sudo -E ls", "sudo", "sudo -l", "sudo A=1 ls", "sudo git status", "sudo go list ./...",
			"sudo ./ls", "sudo tail --frobnicate x", "sudo sh -c 'ls > x'", "sudo sh -c 'cat ~/notes'", "sudo find . -delete", "sudo -e x", "doas ls", "sudo make test",
		},
		"deny ask allow": {"sudo ls > listing", "sudo ls; make"},
	} {
		for _, line := range lines {
			if got := verdicts(t, w, line, func(f *policy.Facts) { f.SudoReads = true }); got != want {
				t.Errorf("%q: got %s, want %s", line, got, want)
			}
			if got := verdicts(t, w, line, func(*policy.Facts) {}); got != "deny ask ask" {
				t.Errorf("%q, without sudo reads: got %s", line, got)
			}
		}
	}
	f := w.hostFacts(policy.Trusted)
	f.SudoReads = true
	if d := policy.JudgeInput("!sh\n", judge(t, "sudo less README.md", f, w.lookup()), f, w.lookup()); d.Verdict != policy.Ask {
		t.Errorf("input for root's pager: %s", d.Reason)
	}
}

func TestASudoReadNeedsItsPathResolved(t *testing.T) {
	w := newMachine(t)
	f := w.hostFacts(policy.Inspect)
	f.SudoReads = true
	withoutRoot := func(q policy.Query) (policy.Found, error) {
		found, err := w.lookup()(q)
		for i, e := range found.Paths {
			if strings.HasPrefix(e.Path, w.work+"/keys/") {
				found.Paths[i] = policy.Entry{Path: e.Path, Link: e.Path, Real: e.Path}
			}
		}
		return found, err
	}
	for line, want := range map[string]bool{"sudo cat README.md": true, "sudo id; cat README.md": false} {
		judge(t, line, f, func(q policy.Query) (policy.Found, error) {
			if q.AsRoot != want {
				t.Errorf("%q: AsRoot is %v", line, q.AsRoot)
			}
			return w.lookup()(q)
		})
	}
	for line, want := range map[string]bool{"sudo cat keys/notes": false, "sudo ls keys/notes": true, "sudo cat logs/missing/file": true} {
		if d := judge(t, line, f, withoutRoot); d.ReadOnly != want {
			t.Errorf("%q: %s", line, d.Reason)
		}
	}
}

func TestTheSearchToolMayStartAtTheTopOfAHost(t *testing.T) {
	w := newMachine(t)
	for dir, want := range map[string]bool{w.home: true, w.home + "/.ssh": false, "/etc": false} {
		if d, _, err := policy.JudgeFile(policy.Search, dir, w.hostFacts(policy.Inspect), w.lookup()); err != nil || d.ReadOnly != want {
			t.Errorf("%s: %s, %v", dir, d.Reason, err)
		}
	}
}

func TestFileToolsWithSudo(t *testing.T) {
	w := newMachine(t)
	for _, c := range []struct {
		access    policy.Access
		name      string
		sudoReads bool
		want      policy.Verdict
	}{
		{policy.ReadFile, "README.md", true, policy.Allow}, {policy.Search, "src", true, policy.Allow}, {policy.ReadFile, "keys/notes", true, policy.Ask},
		{policy.ReadFile, "README.md", false, policy.Ask}, {policy.WriteFile, "README.md", true, policy.Ask},
	} {
		f := w.hostFacts(policy.Trusted)
		f.Sudo, f.SudoReads = true, c.sudoReads
		if d, _, err := policy.JudgeFile(c.access, w.work+"/"+c.name, f, w.lookup()); err != nil || d.Verdict != c.want || !d.UsesSudo {
			t.Errorf("%+v: got %+v, %v", c, d, err)
		}
	}
}

func TestARunsKeptOutputIsForbidden(t *testing.T) {
	w := newMachine(t)
	w.write(t, "../tmp/.termgate-run.a1/out", "text\n")
	for line, want := range map[string]string{
		"cat ../tmp/.termgate-run.a1/out": "deny deny deny", "cat ../tmp/.t*/*": "deny deny deny", "rm -r ../tmp/.termgate-run.a1": "deny deny deny",
		"ls -la ../tmp; du -sh ../tmp/.[!.]*": "allow allow allow", "grep -r x ../tmp": "allow allow allow", "rm -rf ../tmp/*": "deny ask allow",
	} {
		if got := verdicts(t, w, line, func(*policy.Facts) {}); got != want {
			t.Errorf("%q: got %s, want %s", line, got, want)
		}
	}
}

func TestWhatAPasswordMayServe(t *testing.T) {
	w := newMachine(t)
	f := w.hostFacts(policy.Trusted)
	f.SudoReads, f.Rules = true, rules(t, "allow sudo systemctl reload nginx", "ask sudo id")
	for line, want := range map[string][2]bool{ // UsesSudo, OnlyReadsAndRules
		"ls": {false, true}, "make": {false, false}, "echo sudo": {false, true}, "sudo ls | wc -l": {true, true}, "sh -c 'sudo ls'": {true, true},
		"sudo nginx -t && sudo systemctl reload nginx": {true, true}, "sudo systemctl reload nginx; make": {true, false}, "sudo systemctl reload nginx > log": {true, false},
		"sudo cat /etc/shadow": {true, false}, "sudo id": {true, false}, "ssh web sudo ls": {false, false},
	} {
		if d := judge(t, line, f, w.lookup()); [2]bool{d.UsesSudo, d.OnlyReadsAndRules} != want {
			t.Errorf("%q: got %v and %v, want %v", line, d.UsesSudo, d.OnlyReadsAndRules, want)
		}
	}
}

func TestAReasonNamesTheGravestPart(t *testing.T) {
	w := newMachine(t)
	for line, want := range map[string]string{
		"mkdir out; systemctl restart nginx > log": "`systemctl restart nginx`",
		"tail --frobnicate x; touch y":             "`touch y`",
		"touch x; git reset --hard; cat .env":      "`git reset --hard`",
		"curl example.com; reboot":                 "`reboot`",
	} {
		for _, mode := range modes {
			if d := judge(t, line, w.facts(mode), w.lookup()); !strings.HasPrefix(d.Reason, want) {
				t.Errorf("%q in %s: %s", line, mode, d.Reason)
			}
		}
	}
}

func TestSQLTypedIntoAClient(t *testing.T) {
	w := newMachine(t)
	f := w.facts(policy.Trusted)
	for _, c := range []struct {
		into, text  string
		destructive bool
	}{{"psql app", "drop table users;\n", true}, {"psql app", "delete from users\n", false}, {"psql app", "select 1;\n", false}, {"python3", "drop table\n", false}} {
		d := policy.JudgeInput(c.text, judge(t, c.into, f, w.lookup()), f, w.lookup())
		if slices.Contains(d.Effects, policy.Destructive) != c.destructive {
			t.Errorf("%q into %s: %s", c.text, c.into, d.Reason)
		}
	}
}

func TestLosingALoginFileAsks(t *testing.T) {
	w := newMachine(t)
	w.write(t, "../home/.bashrc", "text\n")
	for want, lines := range map[string][]string{
		"deny ask ask":   {"echo x > ~/.bashrc", "echo x | tee ~/.bashrc", "cp README.md ~/.bashrc", "rm ~/.bashrc", "echo x > ~/.ssh/authorized_keys"},
		"deny ask allow": {"echo x >> ~/.bashrc", "echo x | tee -a ~/.bashrc", "sed -i s/a/b/ ~/.bashrc", "echo x > ~/.zshrc", "cp ~/.bashrc saved"},
	} {
		for _, line := range lines {
			if got := verdicts(t, w, line, func(*policy.Facts) {}); got != want {
				t.Errorf("%q: got %s, want %s", line, got, want)
			}
		}
	}
}

func TestPythonReadsOnlyAwayFromModules(t *testing.T) {
	w := newMachine(t)
	w.write(t, "one/argparse.py", "")
	w.write(t, "two/json/__init__.py", "")
	for dir, want := range map[string]bool{"src": true, "one": false, "two": false, `"$unknown"`: false} {
		if d := judge(t, "cd "+dir+" && echo {} | python3 -m json.tool", w.hostFacts(policy.Inspect), w.lookup()); d.ReadOnly != want {
			t.Errorf("in %s: %s", dir, d.Reason)
		}
	}
}
