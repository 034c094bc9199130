package bench

import (
	"testing"
	"time"
)

func BenchmarkWarmCall(b *testing.B) {
	for name, where := range map[string]string{"ssh": onBox, "local": ""} {
		b.Run(name, func(b *testing.B) {
			m := newMachine(b)
			m.user.OpenSSH(b, "box")
			c, ssh := m.client(), m.warmSSH()
			c.run("echo ok", where)
			our := compare(b, 100, func() { c.run("echo ok", where) }, func() { ssh("echo ok") })
			b.ReportMetric(our.ms(0.99), "p99-ms")
		})
	}
}

func BenchmarkDelayedLink(b *testing.B) {
	const roundTrip = 20 * time.Millisecond
	for name, command := range map[string]string{"no paths": "echo ok", "paths": "ls -d .", "a change": "export N=$RANDOM"} {
		b.Run(name, func(b *testing.B) {
			m := newMachine(b)
			m.user.Relay(b, "box", m.user.OpenSSH(b, "direct")).SetDelay(roundTrip)
			c, ssh := m.client(), m.warmSSH()
			c.run(command, onBox)
			our := compare(b, 2, func() { c.run(command, onBox) }, func() { ssh(command) })
			b.ReportMetric(our.ms(0.5)/float64(roundTrip.Milliseconds()), "round-trips")
		})
	}
}

func BenchmarkFirstCall(b *testing.B) {
	m := newMachine(b)
	m.user.OpenSSH(b, "box")
	ssh := m.ssh("box")
	var c *client
	compare(b, 1, func() {
		c = m.client()
		c.run("echo ok", onBox)
	}, func() {
		go c.in.Close()
		ssh("echo ok")
	})
}

func BenchmarkStart(b *testing.B) {
	m := newMachine(b)
	var starts timings
	for b.Loop() {
		var c *client
		starts.add(func() { c = m.client() })
		c.reportMemory()
		c.close()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(starts.ms(0.5), "ms")
}

func BenchmarkGigabyte(b *testing.B) {
	const read = "yes 'a line of a build log, as long as most are' | head -c 1000000000"
	for name, command := range map[string]string{"read": read, "change": "touch made; " + read} {
		b.Run(name, func(b *testing.B) {
			m := newMachine(b)
			m.user.OpenSSH(b, "box")
			c, ssh := m.client(), m.warmSSH()
			c.run("true", onBox)
			compare(b, 1, func() {
				if r := c.run(command, onBox); r.StdoutBytes != 1e9 {
					b.Fatal(r.StdoutBytes)
				}
			}, func() { ssh(command) })
			c.reportMemory()
		})
	}
}

// BenchmarkAfterTenThousandCalls has a fresh process and ledger as its baseline.
func BenchmarkAfterTenThousandCalls(b *testing.B) {
	m := newMachine(b)
	old, fresh := m.client(), m.client("XDG_STATE_HOME="+b.TempDir())
	for range 10_000 {
		old.run("echo ok", "")
	}
	compare(b, 1, func() { old.run("echo ok", "") }, func() { fresh.run("echo ok", "") })
	old.reportMemory()
}

// BenchmarkManyHosts runs on 500 hosts, with 200 of them as its baseline. Each has a
// connection of its own.
func BenchmarkManyHosts(b *testing.B) {
	m := newMachine(b)
	server := m.user.OpenSSH(b, "box", "MaxStartups 300")
	m.configure("hosts:\n")
	for i := range 500 {
		group := "few"
		if i >= 200 {
			group = "more"
		}
		m.configure("- {name: h%d, address: 127.0.0.1, port: %d, groups: [%s]}\n", i, server.Port, group)
	}
	c := m.client()
	all := func() { c.run("echo ok", `,"hosts":["@few","@more"]`) }
	var cold timings
	cold.add(all)
	compare(b, 1, all, func() { c.run("echo ok", `,"hosts":["@few"]`) })
	b.ReportMetric(cold.ms(1), "cold-ms")
	c.reportMemory()
}
