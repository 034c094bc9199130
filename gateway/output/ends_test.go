package output

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"termgate/receipt/redact"
)

// endsOf returns what outlasts a stream of data, and checks that it leaves no room in use.
func endsOf(t *testing.T, limits Limits, data []byte) string {
	t.Helper()
	spool := NewSpool(t.TempDir(), limits)
	o := spool.New("agent")
	write(&o.Stdout, data, rand.New(rand.NewPCG(1, 2)))
	o.Close()
	var got strings.Builder
	if err := o.Stdout.WriteEnds(&got, plain); err != nil {
		t.Fatal(err)
	}
	o.DropEnds()
	if used := spool.used["agent"]; used > limits.PerRun {
		t.Errorf("%d bytes are still in use", used)
	}
	o.Release()
	return got.String()
}

func numbered(size int) []byte {
	var data []byte
	for i := 0; len(data) < size; i++ {
		data = fmt.Appendf(data, "%d \xff\n", i)
	}
	return data[:size]
}

func TestTheEndsAreExact(t *testing.T) {
	const each = 300_000
	for _, perRun := range []int64{0, 100_001, 400_000, 1 << 30} {
		for _, size := range []int{0, 5000, each, 2 * each, 2*each + 1, 2*each + 40_000, 2_000_003} {
			data := numbered(size)
			want := string(data)
			if size > 2*each {
				want = string(data[:each]) + gapLine(int64(size-2*each)) + string(data[size-each:])
			}
			if got := endsOf(t, Limits{Total: 1 << 30, PerCaller: 1 << 30, PerRun: perRun, Ends: each}, data); got != want {
				t.Errorf("%d bytes, %d for paging: got %d bytes that differ from the %d wanted", size, perRun, len(got), len(want))
			}
		}
	}
}

func TestNoCutUnmasksASecret(t *testing.T) {
	const line = "DB_PASSWORD=ZZZZZZZZZZZZZZZZZZZZZZZZZ\n"
	data := bytes.Repeat([]byte(line), 16_000)
	limits := Limits{Total: 1 << 30, PerCaller: 1 << 30, PerRun: 100_000, Read: 1000, Ends: 1 << 20}
	if got := endsOf(t, limits, data); got != strings.Repeat("DB_PASSWORD="+redact.Mark+"\n", 16_000) {
		t.Errorf("got %d marks", strings.Count(got, redact.Mark))
	}
	for _, room := range []int64{0, 50_000, 1 << 30} {
		limits.Ends, limits.PerCaller = int64(1000*len(line)+20), room
		got := endsOf(t, limits, data)
		if strings.Contains(got, "Z") || !strings.Contains(got, "left out") || !strings.HasPrefix(got, "DB_") || !strings.HasSuffix(got, redact.Mark+"\n") {
			t.Errorf("with room for %d: got %.100q … %q", room, got, got[max(0, len(got)-100):])
		}
	}
}

func BenchmarkLongOutput(b *testing.B) {
	const size = 256 << 20
	data := numbered(32 << 10)
	for name, ends := range map[string]int64{"ends": 4 << 20, "none": 0} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(size)
			spool := NewSpool(b.TempDir(), Limits{Total: 1 << 30, PerCaller: 1 << 30, PerRun: 64 << 20, Read: 16 << 10, Ends: ends})
			for b.Loop() {
				o := spool.New("agent")
				for range size / len(data) {
					_, _ = o.Stdout.Write(data)
				}
				o.Close()
				if err := o.Stdout.WriteEnds(io.Discard, plain); err != nil {
					b.Fatal(err)
				}
				o.Release()
			}
		})
	}
}
