// Package files does the work of the file tools on a target's [shell.Files].
// Paths that reach it are real, and have been judged.
package files

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"termgate/receipt/redact"
)

// A Report is the text that a tool answers with, and a note on how to get more.
type Report struct {
	Text, More string
	// SHA256 is the hash of what a write or a copy stored.
	SHA256 string
	// Diff is what a write changed, for its receipt.
	Diff string
}

// A window moves over a file of any size, and holds enough on both sides of
// its position for masking to see a secret whole.
type window struct {
	r    io.Reader
	data []byte
	at   int
	err  error
}

func newWindow(file io.Reader) *window { return &window{r: decoded(file)} }

// ahead returns up to n bytes from the position on.
func (w *window) ahead(n int) []byte {
	const chunk = 128 << 10
	for w.err == nil && len(w.data)-w.at < n+redact.Context {
		if drop := w.at - redact.Context; drop > 0 {
			w.data, w.at = w.data[:copy(w.data, w.data[drop:])], w.at-drop
		}
		w.data = slices.Grow(w.data, min(chunk, max(len(w.data), 8<<10)))
		var got int
		got, w.err = w.r.Read(w.data[len(w.data):cap(w.data)])
		w.data = w.data[:len(w.data)+got]
	}
	return w.data[w.at:min(len(w.data), w.at+n)]
}

// longLine is how much of a line is looked at in one piece.
const longLine = 64 << 10

// line returns the rest of the line at the position, or a piece of a long one.
func (w *window) line() []byte {
	data := w.ahead(longLine)
	if i := bytes.IndexByte(data, '\n'); i >= 0 {
		return data[:i+1]
	}
	return data
}

// masked returns the n bytes at the position.
func (w *window) masked(m redact.Masker, n int) string {
	from := max(0, w.at-redact.Context)
	return m.Window(w.data[from:min(len(w.data), w.at+n+redact.Context)], w.at-from, w.at-from+n)
}

// binary takes a NUL near the start for the sign, as git and grep do.
func (w *window) binary() bool { return bytes.IndexByte(w.ahead(8<<10), 0) >= 0 }

func (w *window) failure() error {
	if errors.Is(w.err, io.EOF) {
		return nil
	}
	return w.err
}
