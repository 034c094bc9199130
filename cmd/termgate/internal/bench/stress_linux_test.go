package bench

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"termgate/receipt"
	"termgate/targets/targettest"
)

// endStress checks what every stress must leave true: the next call works, and
// each call has its receipt.
func (m *machine) endStress(c *client, where string, calls int) {
	m.Helper()
	c.run("true", where)
	reportPeakUpTo(m.B, c.cmd, 256) // it holds a thousand sessions, or as many replies
	c.close()
	if m.receipts() != calls+1 {
		m.Fatalf("%d calls left %d receipts", calls+1, m.receipts())
	}
}

// ranOnce checks that a file has so many lines, and no two alike.
func (m *machine) ranOnce(path string, want int) {
	m.Helper()
	marks := lines(path)
	if distinct := slices.Compact(slices.Sorted(slices.Values(marks))); len(marks) != want || len(distinct) != want {
		m.Fatalf("%d commands left %d marks, %d of them distinct", want, len(marks), len(distinct))
	}
}

func BenchmarkStressThousandSessions(b *testing.B) {
	const sessions = 1000
	for _, host := range []string{"local", "box"} {
		b.Run(host, func(b *testing.B) {
			m := newMachine(b)
			m.user.OpenSSH(b, "box")
			marks := filepath.Join(m.workspace, "marks")
			where := func(i int) string { return fmt.Sprintf(`,"host":%q,"session":"s%d"`, host, i) }
			c := m.client()
			for round := 0; b.Loop(); round++ {
				for i := range sessions {
					c.begin(fmt.Sprintf("echo %d-%d >> %s", round, i, marks), where(i))
				}
				for range sessions {
					c.succeeded()
				}
			}
			m.ranOnce(marks, sessions*b.N)
			m.endStress(c, where(0), sessions*b.N)
		})
	}
}

// BenchmarkStressBastion leaves both servers at OpenSSH's default limits.
func BenchmarkStressBastion(b *testing.B) {
	const hosts = 200
	m := newMachine(b)
	m.user.OpenSSH(b, "bastion")
	inner := m.user.OpenSSH(b, "inner")
	for i := range hosts {
		m.user.Alias(b, fmt.Sprint("h", i), inner.Port, "ProxyJump bastion")
	}
	m.configure("hosts:\n- {name: 'h*', groups: [all]}\n")
	c := m.client()
	for round := 0; b.Loop(); round++ {
		c.run(fmt.Sprintf("echo %d-$$ >> marks", round), `,"hosts":["@all"]`)
	}
	m.ranOnce(filepath.Join(inner.Home, "marks"), hosts*b.N)
	m.endStress(c, `,"host":"h0"`, hosts*b.N)
}

func BenchmarkStressClientThatStopsReading(b *testing.B) {
	const calls = 1500
	m := newMachine(b)
	marks := filepath.Join(m.workspace, "marks")
	c := m.client()
	for round := 0; b.Loop(); round++ {
		for i := range calls {
			c.begin(fmt.Sprintf("echo %d-%d >> marks; seq 100000", round, i), "")
		}
		for ran := calls * round; ran <= calls*(round+1); ran += 100 {
			targettest.Await(b, "the commands to run", func() bool { return len(lines(marks)) >= ran })
		}
		for range calls {
			c.succeeded()
		}
	}
	m.ranOnce(marks, calls*b.N)
	m.endStress(c, "", calls*b.N)
}

func BenchmarkStressHundredMegabyteLine(b *testing.B) {
	m := newMachine(b)
	c := m.client()
	for b.Loop() {
		_, err := io.WriteString(c.in, `{"jsonrpc":"2.0","id":"big","method":"ping","params":{"x":"`+strings.Repeat("x", 100e6)+"\"}}\n")
		must(b, err)
		if reply := string(c.line()); !strings.Contains(reply, "over the limit") {
			b.Fatal(reply)
		}
	}
	m.endStress(c, "", 0)
}

// BenchmarkStressFullDisk has a limit on file size stand in for the full disk.
func BenchmarkStressFullDisk(b *testing.B) {
	m := newMachine(b)
	c := m.client()
	limit := func(size uint64) {
		must(b, unix.Prlimit(c.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil))
	}
	marks := filepath.Join(m.workspace, "marks")
	for round := 0; b.Loop(); round++ {
		c.begin(fmt.Sprintf("echo %d >> marks; until [ -e go%[1]d ]; do sleep 0.01; done; seq 100000", round), "")
		targettest.Await(b, "the command to run", func() bool { return len(lines(marks)) > round })
		limit(0)
		targettest.AppendFile(b, filepath.Join(m.workspace, fmt.Sprint("go", round)), "")
		if r := c.succeeded(); !strings.HasSuffix(r.Stdout, "100000\n") || !strings.Contains(r.Notice, "receipt") {
			b.Fatalf("the run in flight: %.100q, %s", r.Stdout, r.Notice)
		}
		c.begin("echo unrecorded >> marks", "")
		if c.result().Status != receipt.Error {
			b.Fatal("a command was accepted with the disk full")
		}
		limit(unix.RLIM_INFINITY)
	}
	m.ranOnce(marks, b.N)
	m.endStress(c, "", 2*b.N)
}
