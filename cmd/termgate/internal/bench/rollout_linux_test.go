package bench

import (
	"fmt"
	"testing"
)

// BenchmarkRollout has as its baseline the same batches, each sent as a call of its own.
func BenchmarkRollout(b *testing.B) {
	const hosts, size, command = 200, 10, "touch made; sleep 0.1"
	m := newMachine(b)
	server := m.user.OpenSSH(b, "box", "MaxStartups 300")
	m.configure("hosts:\n")
	for i := range hosts {
		m.configure("- {name: h%d, address: 127.0.0.1, port: %d, groups: [all, batch%d]}\n", i, server.Port, i/size)
	}
	c := m.client()
	rollOut := func() { c.run(command, fmt.Sprintf(`,"hosts":["@all"],"batch_size":%d`, size)) }
	rollOut()
	compare(b, 1, rollOut, func() {
		for batch := range hosts / size {
			c.run(command, fmt.Sprintf(`,"hosts":["@batch%d"]`, batch))
		}
	})
}
