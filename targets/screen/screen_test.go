package screen_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"go.uber.org/goleak"

	"termgate/targets"
	"termgate/targets/screen"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var small = targets.Size{Columns: 10, Rows: 5}

// render feeds output to a small screen. In it, ^ stands for ESC, a newline for
// CR LF as a pty sends it, and | for a Flush.
func render(output string) string {
	var text strings.Builder
	s := screen.New(small, &text, io.Discard)
	for part := range strings.SplitSeq(strings.NewReplacer("^", "\x1b", "\n", "\r\n").Replace(output), "|") {
		_, _ = io.WriteString(s, part)
		s.Flush()
	}
	s.Close()
	return text.String()
}

var renderings = []struct{ name, output, want string }{
	{"nothing", "", ""},
	{"a line", "a\n", "a\n"},
	{"no newline", "a||", "a"},
	{"blank lines", "\na\n\n|\nb\n\n", "\na\n\n\nb\n\n"},
	{"equal lines", "a\n|a\n|a\na\na\na\n|a\n", strings.Repeat("a\n", 7)},
	{"prompt", "Name? |you\n", "Name? you\n"},
	{"prompt without echo", "Secret: |\nok\n", "Secret: \nok\n"},
	{"prompt redrawn", "> a|\r^[J> ab|\n", "> ab\n"},
	{"backspace", "abx\b \bc\n", "abc\n"},
	{"tab", "a\tb\n", "a       b\n"},
	{"colours and titles", "^[1;31mred^[m^]0;a ✜ title\a^]8;;http://x^\\!^Pq#0^\\\n", "red!\n"},
	{"wrapped", "0123456789 bcdefghi klm\n", "0123456789 bcdefghi klm\n"},
	{"exactly full", "0123456789|\nx\n", "0123456789\nx\n"},
	{"erase at the margin", "0123456789^[Kx\n", "0123456789x\n"},
	{"wide at the margin", "012345678日本語日本語日\n", "012345678日本語日本語日\n"},
	{"without wrapping", "^[?7l0123456789abc\n", "012345678c\n"},
	{"split character", "\xe2\x82|\xac", "€"},
	{"split accent", "e|\u0301x", "e\u0301x"},
	{"not UTF-8", "caf\xe9\n\x9bb\xe2", "caf\uFFFD\n\uFFFDb\uFFFD"},
	{"progress unread", "10%\r50%\r100%\n", "100%\n"},
	{"progress read", "10%\r20%|\r50%||\r100%\n", "20%\n50%\n100%\n"},
	{"progress erased", "a\n50%|\r^[K|done\n", "a\n50%\ndone\n"},
	{"progress on two rows", "x\na 1\nb 1\n|^[2Aa 2\nb 2\n", "x\na 1\nb 1\na 2\nb 2\n"},
	{"footer", "a\n^7^[0;4r^8^7^[5;0f1%^8|b\nc\nd\n|e\n^7^[5;0f9%^8", "a\n1%\nb\nc\nd\ne\n9%\n"},
	{"clear", "a\n|b\n^[H^[2J^[3Ja\n", "a\nb\na\n"},
	{"busybox clear", "a\nb^[H^[Jc\n", "a\nb\nc\n"},
	{"reset", "a\n^cb\n", "a\nb\n"},
	{"redrawn in place", "^[H^[2Jtop\n1\nend|^[Htop\n1\nend|^[Htop\n2\nend", "top\n1\nend\ntop\n2\nend"},
	{"alternate screen", "$ vi\n^[?1049hone^[3;2Htwo||^[1;1HO|^[?1049l$ ", "$ vi\none\n\n two\nOne\n\n two\n$ "},
	{"alternate screen unread", "^[?1049hold^[H^[2Jnew^[?1049l", "new\n"},
	{"editing", "abcd^[3D^[P^[2@xy^[4hz^[4l^[s^[9G!^[u^[0C?\n", "axyzc?  !\n"},
	{"repeat and lines", "-^[3b^(0q^(B\n", "----─\n"},
	{"huge numbers", "^[1;999ra\n^[999999999999Ib^[99999999S\r", "a\n         b\n\n\n\n\n"},
}

func TestRendering(t *testing.T) {
	for _, test := range renderings {
		if got := render(test.output); got != test.want {
			t.Errorf("%s: %q gave %q, want %q", test.name, test.output, got, test.want)
		}
	}
}

func TestPlainOutputSurvivesAnyFlushes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"a", "b c", "日本", "é", "0123456789", "x          y", "\n", "\n", "\n\n\n", strings.Repeat("long", 20)}
	for range 80 {
		var plain, output strings.Builder
		for range 60 {
			word := words[random.IntN(len(words))]
			plain.WriteString(word)
			output.WriteString(word + []string{"", "", "", "^[32m"}[random.IntN(4)])
		}
		flushed := output.String()
		for range random.IntN(30) {
			i := random.IntN(len(flushed))
			flushed = flushed[:i] + "|" + flushed[i:]
		}
		if got := render(flushed); got != plain.String() {
			t.Fatalf("%q gave %q", flushed, got)
		}
	}
}

func TestLinesScrollOffWithoutAFlush(t *testing.T) {
	var text strings.Builder
	s := screen.New(small, &text, io.Discard)
	defer s.Close()
	fmt.Fprint(s, "1\r\n2\r\n3\r\n4\r\n5\r\n6\r\nPassword for me: ")
	if text.String() != "1\n2\n3\n" || s.Line() != "Password for me: " {
		t.Errorf("text %q, line %q", text.String(), s.Line())
	}
}

func TestQueriesAreAnsweredAndNeverBlock(t *testing.T) {
	answers, keyboard := io.Pipe()
	defer answers.Close()
	s := screen.New(small, io.Discard, keyboard)
	defer s.Close()
	fmt.Fprint(s, "ab"+strings.Repeat("\x1b[6n\x1b[c\x1b]11;?\a", 1000))
	first := make([]byte, 64)
	if n, _ := answers.Read(first); string(first[:n]) != "\x1b[1;3R" {
		t.Errorf("the first answer is %q", first[:n])
	}
}

func TestMemoryStaysBounded(t *testing.T) {
	inUse := func() int64 {
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	s := screen.New(targets.Size{Columns: 80, Rows: 5}, io.Discard, io.Discard)
	defer s.Close()
	lines := strings.Repeat(strings.Repeat("x", 70)+"\r\n", 1500)
	before := inUse()
	fmt.Fprint(s, lines, "\x1b[?1049h", lines, "\x1b]0;", lines)
	if grown := inUse() - before; grown > 1<<20 {
		t.Errorf("the screen grew by %d bytes", grown)
	}
}

func FuzzOnlyTextGetsThrough(f *testing.F) {
	for _, test := range renderings {
		f.Add(test.output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		text := render(output)
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Errorf("%q gave %q", output, text)
		}
	})
}

func BenchmarkBuildLog(b *testing.B) {
	s := screen.New(targets.Size{Columns: 120, Rows: 40}, io.Discard, io.Discard)
	defer s.Close()
	log := bytes.Repeat([]byte("\x1b[32mok\x1b[m a line of a build log, as long as most are\r\n"), 600)
	b.SetBytes(int64(len(log)))
	for b.Loop() {
		if _, err := s.Write(log); err != nil {
			b.Fatal(err)
		}
	}
}
