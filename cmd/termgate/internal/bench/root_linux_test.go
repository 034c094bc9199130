package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"termgate/targets/targettest"
)

// BenchmarkWarmSudo has as its baseline the same sudo, which checks the same
// password, in a shell that is already open on the host.
func BenchmarkWarmSudo(b *testing.B) {
	const password = "correct-horse"
	m := newMachine(b)
	m.user.OpenSSHWithAccount(b, "box", targettest.Account{Password: password})
	m.configure("hosts: [{name: box, sudo_password_command: echo %s}]\nrules: [{action: allow, command: sudo true}]\n", password)
	c := m.client()
	c.run("sudo true", onBox)

	ssh := exec.Command("ssh", "-F", m.user.Path("config"), "-o", "IdentityAgent=none", "box", "sh")
	in, err := ssh.StdinPipe()
	must(b, err)
	out, err := ssh.StdoutPipe()
	must(b, err)
	must(b, ssh.Start())
	b.Cleanup(func() {
		in.Close()
		must(b, ssh.Wait())
	})
	compare(b, 1, func() { c.run("sudo true", onBox) }, func() {
		fmt.Fprintf(in, "echo %s | sudo -k -S true; echo $?\n", password)
		var status int
		if _, err := fmt.Fscanln(out, &status); err != nil || status != 0 {
			b.Fatal(status, err)
		}
	})
}

// BenchmarkFileTools works on a host's tree of 5,000 files in 250 directories. Its
// baseline is a command that does the same, by ssh with ControlMaster.
func BenchmarkFileTools(b *testing.B) {
	m := newMachine(b)
	home := m.user.OpenSSH(b, "box").Home
	for i := range 5000 {
		dir := filepath.Join(home, "tree", fmt.Sprint(i%25), fmt.Sprint(i%250))
		must(b, os.MkdirAll(dir, 0o700))
		must(b, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), []byte(strings.Repeat("a line of hay\n", 300)), 0o600))
	}
	c, ssh := m.client(), m.warmSSH()
	for _, job := range []struct{ tool, arguments, baseline string }{
		{"read_file", `"path":"tree/0/0/0"`, "cat tree/0/0/0"},
		{"write_file", `"path":"tree/0/0/0","content":"hay\n"`, "echo hay >tree/0/0/0"},
		{"search_files", `"path":"tree","pattern":"needle"`, "! grep -r needle tree"},
	} {
		b.Run(job.tool, func(b *testing.B) {
			compare(b, 1, func() {
				c.callTool(job.tool, "{"+job.arguments+onBox+"}")
				c.succeeded()
			}, func() { ssh(job.baseline) })
		})
	}
}
