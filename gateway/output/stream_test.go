package output

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"termgate/receipt"
	"termgate/receipt/redact"
)

var plain redact.Masker

func write(s *Stream, data []byte, random *rand.Rand) {
	for len(data) > 0 {
		n := min(len(data), 1+random.IntN(70_000))
		_, _ = s.Write(data[:n])
		data = data[n:]
	}
}

func TestWhatIsKept(t *testing.T) {
	const perRun, reply = 100_000, 1000
	random := rand.New(rand.NewPCG(1, 2))
	for _, lines := range []int{0, 1, 1489, 1490, 9090, 9091, 9200, 12_000, 15_000, 100_000} {
		data := bytes.Repeat([]byte("日本語 \n"), lines)
		o := NewSpool(t.TempDir(), Limits{Total: 1 << 20, PerCaller: 1 << 20, PerRun: perRun, Read: reply}).New("agent")
		write(&o.Stdout, data, random)
		o.Close()
		if o.Stdout.SHA256() != receipt.Hash(data) || o.Stdout.Size() != int64(len(data)) {
			t.Fatalf("%d lines: a wrong hash or size", lines)
		}
		e := o.Stdout.Excerpt(plain, 0, reply)
		head, tail := string(data[:e.Gap[0]]), string(data[e.Gap[1]:])
		if len(e.Text) > reply || e.Cut() != (len(data) > reply) || !strings.HasPrefix(e.Text, head) || !strings.HasSuffix(e.Text, tail) || e.Cut() && len(tail) < reply/3 {
			t.Fatalf("%d lines: the excerpt is %+v", lines, e)
		}

		var paged int64
		for paged < int64(len(data)) {
			page, err := o.Stdout.Page(plain, paged, reply)
			if err != nil {
				break
			}
			if page.Text == "" || page.Text != string(data[paged:page.To]) {
				t.Fatalf("%d lines: the page at %d is %+v", lines, paged, page)
			}
			paged = page.To
		}
		if paged < min(int64(len(data)), perRun-3) || lines == 100_000 && paged > perRun {
			t.Errorf("%d of %d bytes can be paged", paged, len(data))
		}
		o.Release()
	}
}

func TestTheSpoolIsBounded(t *testing.T) {
	spool := NewSpool(t.TempDir(), Limits{Total: 100_000, PerCaller: 100_000, PerRun: 80_000, Read: 1000})
	first, second := spool.New("agent"), spool.New("agent")
	for _, o := range []*Output{first, second} {
		_, _ = o.Stdout.Write(bytes.Repeat([]byte("x\n"), 100_000))
		_, _ = o.Stderr.Write([]byte("the other stream still has room"))
		o.Close()
	}
	if _, err := second.Stdout.Page(plain, 70_000, 10); err == nil || !spool.Crowded("agent") || second.Stderr.Excerpt(plain, 0, 100).Cut() {
		t.Errorf("with the spool full: %v", err)
	}
	first.Release()
	second.Release()
	if _, err := first.Stdout.Page(plain, 0, 10); !errors.Is(err, ErrReleased) || spool.file != nil {
		t.Errorf("%v, with %d bytes still in use", err, spool.used["agent"])
	}
}

func TestCallersHaveTheirOwnRoom(t *testing.T) {
	spool := NewSpool(t.TempDir(), Limits{Total: 1 << 20, PerCaller: 1 << 19, PerRun: 1 << 20, Read: 1000})
	greedy, polite := spool.New("greedy"), spool.New("polite")
	for range 100 { // in turns, so that their blocks alternate
		_, _ = greedy.Stdout.Write(bytes.Repeat([]byte("g\n"), 10_000))
		_, _ = polite.Stdout.Write(bytes.Repeat([]byte("p\n"), 1000))
	}
	if !spool.Crowded("greedy") || spool.Crowded("polite") {
		t.Errorf("in use: %v", spool.used)
	}
	greedy.Release()
	polite.Close()
	for offset := int64(0); offset < polite.Stdout.Size(); offset += 1000 {
		if page, err := polite.Stdout.Page(plain, offset, 1000); err != nil || page.Text != strings.Repeat("p\n", 500) {
			t.Fatalf("at %d: %.20q, %v", offset, page.Text, err)
		}
	}
}

func TestWithoutADiskTheEndsAreKept(t *testing.T) {
	o := NewSpool("/dev/null/spool", Limits{Total: 1 << 20, PerCaller: 1 << 20, PerRun: 1 << 20, Read: 1000}).New("agent")
	_, _ = o.Stdout.Write([]byte("start\n" + strings.Repeat("x\n", 100_000) + "end\n"))
	o.Close()
	if text := o.Stdout.Excerpt(plain, 0, 1000).Text; !strings.HasPrefix(text, "start\n") || !strings.HasSuffix(text, "end\n") {
		t.Errorf("got %q", text)
	}
}

func TestASecretIsMaskedAsItArrives(t *testing.T) {
	const text = "before postgres://app:hunter2hunter2@db/app and the-known-value € after\n"
	masker := plain.With("the-known-value")
	o := NewSpool(t.TempDir(), Limits{Total: 1 << 20, PerCaller: 1 << 20, PerRun: 1 << 20, Read: 1000}).New("agent")
	var seen string
	var from int64
	for i := range len(text) {
		_, _ = o.Stdout.Write([]byte{text[i]})
		e := o.Stdout.Excerpt(masker, from, 1000)
		seen, from = seen+e.Text, e.To
	}
	if want := masker.String(text); seen != want {
		t.Errorf("want %q, got %q", want, seen)
	}
}

func TestShare(t *testing.T) {
	for want, sizes := range map[int][]int64{100: {10, 90}, 90: {500, 10}, 50: {500, 500}, 45: {0, 10, 50, 500}} {
		if got := Share(100, sizes...); got != want {
			t.Errorf("%v: want %d, got %d", sizes, want, got)
		}
	}
}

func TestAReplyKeepsToItsLimitWhateverTheBytes(t *testing.T) {
	for _, size := range []int{300, 900, 5000} {
		o := NewSpool(t.TempDir(), Limits{Total: 1 << 20, PerCaller: 1 << 20, PerRun: 1 << 20, Read: 1000}).New("agent")
		_, _ = o.Stdout.Write(bytes.Repeat([]byte{0xff}, size))
		o.Close()
		page, err := o.Stdout.Page(plain, 0, 1000)
		if e := o.Stdout.Excerpt(plain, 0, 1000); err != nil || len(page.Text) > 1000 || len(e.Text) > 1000 || e.Cut() != (size > 333) {
			t.Errorf("%d bytes: a page of %d, an excerpt of %d, %v", size, len(page.Text), len(e.Text), err)
		}
	}
}
