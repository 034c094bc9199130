package ui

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

// A Style is the parameter of an SGR escape code.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
)

// A Stream is standard output or error. Whatever it is given to print has its
// control characters spelt out, so the only escape codes are its own.
type Stream struct {
	file     *os.File
	to       io.Writer // file, or an abandonableWriter around it
	terminal bool
	colour   bool
	// broken ends, with the error as its cause, when a write fails.
	broken context.Context
	fail   context.CancelCauseFunc
}

func newStream(file *os.File) *Stream {
	s := &Stream{file: file, to: file, terminal: term.IsTerminal(int(file.Fd()))}
	s.colour = s.redraws() && os.Getenv("NO_COLOR") == ""
	s.broken, s.fail = context.WithCancelCause(context.Background())
	return s
}

func (s *Stream) redraws() bool { return s.terminal && os.Getenv("TERM") != "dumb" }

// width is the terminal's, or zero where lines may be of any length.
func (s *Stream) width() int {
	columns, _, _ := term.GetSize(int(s.file.Fd()))
	return max(columns, 0)
}

// Write passes bytes on as they are, and keeps the first failure.
func (s *Stream) Write(p []byte) (int, error) {
	n, err := s.to.Write(p)
	if err != nil {
		s.fail(err)
	}
	return n, err
}

// Err returns the error of the first write that failed.
func (s *Stream) Err() error { return context.Cause(s.broken) }

// WhileOpen returns a context that also ends when a write fails.
func (s *Stream) WhileOpen(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(s.broken, cancel)
	return ctx, cancel
}

// Printf prints text with its control characters spelt out.
func (s *Stream) Printf(format string, args ...any) { s.Styledf(Plain, format, args...) }

// Styledf is Printf in a style, where the stream has colour.
func (s *Stream) Styledf(style Style, format string, args ...any) {
	fmt.Fprint(s, s.paint(style, redact.Visible(fmt.Sprintf(format, args...))))
}

func (s *Stream) paint(style Style, text string) string {
	if !s.colour || style == Plain {
		return text
	}
	body := strings.TrimRight(text, "\n")
	return "\x1b[" + string(style) + "m" + body + "\x1b[0m" + text[len(body):]
}

// Quote prints text behind a bar, so that none of its lines can pose as ours.
func (s *Stream) Quote(text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(s, s.paint(Dim, "  │"), redact.Visible(strings.TrimSuffix(line, "\n")))
	}
}

// PrintJSONLine prints value as one line of JSON.
func (s *Stream) PrintJSONLine(value any) error { return s.encode(value, "") }

// PrintJSON prints value as indented JSON.
func (s *Stream) PrintJSON(value any) error { return s.encode(value, "  ") }

func (s *Stream) encode(value any, indent string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(s, VisibleJSON(text.String()))
	return err
}

// VisibleJSON escapes what JSON allows bare but a terminal may obey, such as
// U+009B. The value stays the same.
func VisibleJSON(text string) string {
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

// Relay returns a writer for data that must reach a pipe or a file exactly, and
// a terminal only by way of escape. It must be closed.
func (s *Stream) Relay(escape func(string) string) io.WriteCloser {
	if !s.terminal {
		return nopCloser{s}
	}
	return &escaper{to: s, escape: escape}
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

// An escaper converts whole characters, however the writes divide them.
type escaper struct {
	to      io.Writer
	escape  func(string) string
	partial []byte
}

func (d *escaper) Write(p []byte) (int, error) {
	d.partial = append(d.partial, p...)
	whole := len(d.partial)
	for i := max(0, whole-utf8.UTFMax+1); i < whole; i++ {
		if !utf8.FullRune(d.partial[i:]) {
			whole = i
		}
	}
	_, err := io.WriteString(d.to, d.escape(string(d.partial[:whole])))
	d.partial = append(d.partial[:0], d.partial[whole:]...)
	return len(p), err
}

func (d *escaper) Close() error {
	_, err := io.WriteString(d.to, d.escape(string(d.partial)))
	return err
}
