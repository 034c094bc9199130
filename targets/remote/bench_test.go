package remote_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"termgate/targets"
	"termgate/targets/remote"
)

// compare runs ours and OpenSSH's client in turns, and reports the ratio of their times.
func compare(b *testing.B, c *client, command string, ours func()) {
	var ourTime, theirTime time.Duration
	for b.Loop() {
		began := time.Now()
		ours()
		ourTime += time.Since(began)
		b.StopTimer()
		began = time.Now()
		must(b, exec.Command("ssh", "-F", c.Path("config"), "-o", "IdentityAgent=none", "box", command).Run())
		theirTime += time.Since(began)
		b.StartTimer()
	}
	b.ReportMetric(float64(ourTime)/float64(theirTime), "of-ssh")
}

func BenchmarkConnectAndRun(b *testing.B) {
	c := newClient(b)
	s := c.OpenSSH(b, "box")
	compare(b, c, "pwd", func() { c.with(remote.Options{}).reaches("box", s) })
}

func BenchmarkGigabyteHashed(b *testing.B) {
	const command = "yes 'a line of a build log, as long as most are' | head -c 1000000000"
	c := newClient(b)
	c.OpenSSH(b, "box")
	target := c.target("box")
	compare(b, c, command, func() {
		p := start(b, target, targets.Launch{})
		_, err := io.WriteString(p.Stdin, command+"\n")
		must(b, errors.Join(err, p.Stdin.Close()))
		if n, err := io.Copy(sha256.New(), p.Stdout); n != 1e9 {
			b.Fatal(n, err)
		}
	})
}

func BenchmarkStartOverADelayedLink(b *testing.B) {
	const roundTrip = 20 * time.Millisecond
	c := newClient(b)
	s := c.OpenSSH(b, "box")
	c.Relay(b, "far", s).SetDelay(roundTrip)
	target := c.target("far")
	for b.Loop() {
		start(b, target, targets.Launch{}).Close()
	}
	b.ReportMetric(float64(b.Elapsed()/time.Duration(b.N))/float64(roundTrip), "round-trips")
}

func BenchmarkTwoHundredHostsBehindABastion(b *testing.B) {
	c := newClient(b)
	jump, inner := c.OpenSSH(b, "jump"), c.OpenSSHWithShell(b, "box", "sh")
	c.Alias(b, "host-*", inner.Port, "ProxyJump jump")
	for b.Loop() {
		var all []targets.Target
		for i := range 200 {
			target := c.target(fmt.Sprint("host-", i))
			all = append(all, target, target)
		}
		startTogether(b, all...)
		b.ReportMetric(float64(jump.Logins()), "bastion-logins")
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapInuse+memory.StackInuse)/(1<<20), "MiB")
		for _, target := range all {
			target.Close()
		}
	}
}
