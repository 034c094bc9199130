package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"

	"termgate/receipt/redact"
)

// A style is the parameter of an SGR escape code.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

// A stream is standard output or error. Whatever it is given to print has its
// control characters spelt out, so the only escape codes are its own.
type stream struct {
	file     *os.File
	to       io.Writer // file, or a way to it
	terminal bool
	colour   bool
	// broken ends, with the error as its cause, when a write fails.
	broken context.Context
	fail   context.CancelCauseFunc
}

func newStream(file *os.File) *stream {
	s := &stream{file: file, to: file, terminal: term.IsTerminal(int(file.Fd()))}
	s.colour = s.animated() && os.Getenv("NO_COLOR") == ""
	s.broken, s.fail = context.WithCancelCause(context.Background())
	return s
}

func (s *stream) animated() bool { return s.terminal && os.Getenv("TERM") != "dumb" }

// width is the terminal's, or zero where lines may be of any length.
func (s *stream) width() int {
	columns, _, _ := term.GetSize(int(s.file.Fd()))
	return max(columns, 0)
}

// Write passes bytes on as they are, and keeps the first failure.
func (s *stream) Write(p []byte) (int, error) {
	n, err := s.to.Write(p)
	if err != nil {
		s.fail(err)
	}
	return n, err
}

func (s *stream) failure() error { return context.Cause(s.broken) }

// whileOpen returns a context that also ends when a write fails.
func (s *stream) whileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(s.broken, cancel)
	return ctx, cancel
}

func (s *stream) printf(format string, args ...any) { s.styledf(plain, format, args...) }

func (s *stream) styledf(look style, format string, args ...any) {
	fmt.Fprint(s, s.paint(look, redact.Visible(fmt.Sprintf(format, args...))))
}

func (s *stream) paint(look style, text string) string {
	if !s.colour || look == plain {
		return text
	}
	body := strings.TrimRight(text, "\n")
	return "\x1b[" + string(look) + "m" + body + "\x1b[0m" + text[len(body):]
}

// quote prints text behind a bar, so that none of its lines can pose as ours.
func (s *stream) quote(text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(s, s.paint(dim, "  │"), redact.Visible(strings.TrimSuffix(line, "\n")))
	}
}

func (s *stream) printJSON(value any) error { return s.encode(value, "  ") }

func (s *stream) encode(value any, indent string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(s, visibleJSON(text.String()))
	return err
}

// visibleJSON escapes what JSON allows bare but a terminal may obey, such as
// U+009B. The value stays the same.
func visibleJSON(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r < 0x7f || redact.Visible(string(r)) == string(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// relay returns a writer for data that must reach a pipe or a file exactly, and
// a terminal only by way of defuse. It must be closed.
func (s *stream) relay(defuse func(string) string) io.WriteCloser {
	if !s.terminal {
		return exact{s}
	}
	return &defuser{to: s, defuse: defuse}
}

type exact struct{ io.Writer }

func (exact) Close() error { return nil }

// A defuser converts whole characters, however the writes divide them.
type defuser struct {
	to      io.Writer
	defuse  func(string) string
	partial []byte
}

func (d *defuser) Write(p []byte) (int, error) {
	d.partial = append(d.partial, p...)
	whole := len(d.partial)
	for i := max(0, whole-utf8.UTFMax+1); i < whole; i++ {
		if !utf8.FullRune(d.partial[i:]) {
			whole = i
		}
	}
	_, err := io.WriteString(d.to, d.defuse(string(d.partial[:whole])))
	d.partial = append(d.partial[:0], d.partial[whole:]...)
	return len(p), err
}

func (d *defuser) Close() error {
	_, err := io.WriteString(d.to, d.defuse(string(d.partial)))
	return err
}
