package bench

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"termgate/targets/targettest"
)

// bareShell is the floor: one open `ssh box bash`, with no policy, record or protocol.
func (m *machine) bareShell() func(command string) {
	cmd := exec.Command("ssh", "-F", m.user.Path("config"), "-o", "IdentityAgent=none", "box", "bash")
	in, err := cmd.StdinPipe()
	must(m.B, err)
	out, err := cmd.StdoutPipe()
	must(m.B, err)
	must(m.B, cmd.Start())
	m.Cleanup(func() {
		in.Close()
		must(m.B, cmd.Wait())
	})
	replies := bufio.NewScanner(out)
	return func(command string) {
		fmt.Fprintf(in, "%s; echo END\n", command)
		for replies.Scan() {
			if replies.Text() == "END" {
				return
			}
		}
		m.Fatal("the shell has ended")
	}
}

// compareEach times each command through termgate, against the bare shell.
func compareEach(b *testing.B, c *client, bare func(string), commands ...string) {
	for _, command := range commands {
		b.Run(command, func(b *testing.B) {
			compare(b, 1, func() { c.run(command, onBox) }, func() { bare(command) })
		})
	}
}

// BenchmarkEveryday has a bare open shell as its baseline.
func BenchmarkEveryday(b *testing.B) {
	m := newMachine(b)
	home := m.user.OpenSSH(b, "box").Home
	for i := range 500 {
		targettest.AppendFile(b, home+"/app/log", fmt.Sprintf("line %d ERROR x\n", i))
	}
	c, bare := m.client(), m.bareShell()
	bare("(cd app; git init -q && git add . && git -c user.name=T -c user.email=t@example.com commit -qm first)")
	compareEach(b, c, bare,
		"echo ok", "ls -la app", "tail -n 20 app/log", "grep -rn 'line 49' app", "git -C app status --short",
		"touch app/x", "echo x >> app/y", "mkdir -p app/d && cp app/log app/d/",
	)
}

// BenchmarkLargeTree is BenchmarkEveryday in a repository of Go's own sources, and in UTF-8.
func BenchmarkLargeTree(b *testing.B) {
	m := newMachine(b)
	home := m.user.OpenSSH(b, "box").Home
	root, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	must(b, os.CopyFS(home+"/src", os.DirFS(strings.TrimSpace(string(root))+"/src")))
	const enter = "cd src; export LANG=C.UTF-8"
	c, bare := m.client(), m.bareShell()
	bare(enter + "; git init -q && git add . && git -c gc.auto=0 -c user.name=T -c user.email=t@example.com commit -qm first")
	c.run(enter, onBox)
	compareEach(b, c, bare,
		"git log --oneline -20", "git status --short", "git diff", "git grep -c ReverseProxy", "grep -rl ReverseProxy .",
		"find . -name '*proxy*'", "wc -l net/http/*.go", "ls */*.go", "cat net/http/server.go",
	)
}

// BenchmarkStdin has the same command without 1 KB of input as its baseline.
func BenchmarkStdin(b *testing.B) {
	m := newMachine(b)
	m.user.OpenSSH(b, "box")
	c, input := m.client(), fmt.Sprintf(`,"stdin":%q`, strings.Repeat("x", 1000))
	compare(b, 1, func() { c.run("wc -c", onBox+input) }, func() { c.run("wc -c", onBox) })
}
