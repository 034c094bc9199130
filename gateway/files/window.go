// Package files does the work of the file tools on any [targets.Files]. Paths
// that reach it are real, and have been judged.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"termgate/receipt/redact"
	"termgate/targets"
)

// A Report is the text that a tool answers with, and a note on how to get more.
type Report struct {
	Text, More string
	// SHA256 is the hash of what a write or a copy stored.
	SHA256 string
	// Diff is what a write changed, for its receipt.
	Diff string
}

// openRegular refuses devices and pipes, which may block or never end.
func openRegular(files targets.Files, path string) (io.ReadCloser, targets.Info, error) {
	info, err := files.Lstat(path)
	if err == nil {
		err = checkRegular(path, info)
	}
	if err != nil {
		return nil, info, err
	}
	r, err := files.Open(path)
	return r, info, err
}

func checkRegular(path string, info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return fmt.Errorf("%s is a directory: name a file in it, or use list_directory", path)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a regular file (%v): use execute_command", path, info.Mode())
	}
	return nil
}

// A window moves over a file of any size, and holds enough on both sides of
// its position for masking to see a secret whole.
type window struct {
	r    io.Reader
	data []byte
	at   int
	err  error
}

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
