package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// BenchmarkWarmChange has as its baseline a read of the same path: what is
// left is the journal and the synced start.
func BenchmarkWarmChange(b *testing.B) {
	m := newMachine(b)
	m.user.OpenSSH(b, "box")
	c := m.client()
	change := func() { c.run("echo ok >> made", onBox) }
	change()
	compare(b, 1, change, func() { c.run("test -e made", onBox) })
}

// BenchmarkLinkReturns times how long after its link is back a finished change is reported.
func BenchmarkLinkReturns(b *testing.B) {
	m := newMachine(b)
	relay := m.user.Relay(b, "box", m.user.OpenSSH(b, "direct"))
	c := m.client()
	var back timings
	for round := 0; b.Loop(); round++ {
		c.callTool("execute_command", `{"host":"box","command":"touch made; sleep 1","wait_seconds":0.5}`)
		id := c.result().ID
		relay.Refuse()
		time.Sleep(3*time.Second + time.Duration(round)*730*time.Millisecond%(4*time.Second))
		relay.Resume()
		back.add(func() {
			c.callTool("terminal_execute", fmt.Sprintf(`{"id":%q,"wait_seconds":60}`, id))
			if r := c.succeeded(); !strings.Contains(r.Notice, "back") {
				b.Fatalf("the link was not cut in time: %+v", r)
			}
		})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(back.ms(0.5), "ms")
	b.ReportMetric(back.ms(1), "max-ms")
}
