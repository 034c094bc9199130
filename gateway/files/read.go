package files

import (
	"bytes"
	"context"
	"fmt"
	"unicode/utf8"

	"termgate/receipt/redact"
	"termgate/targets/shell"
)

// A Page selects lines of a file.
type Page struct {
	First int // counted from 1
	Lines int // zero for as many as fit
	Bytes int
}

// Read returns a page of a text file, masked.
func Read(ctx context.Context, files *shell.Files, path string, page Page, m redact.Masker) (Report, error) {
	file, err := files.Open(ctx, path)
	if err != nil {
		return Report{}, err
	}
	w := newWindow(file)
	if w.binary() {
		return Report{More: fmt.Sprintf("%s is a binary file of %d bytes, and is not shown: copy_file moves it, and `od` or `file` describe it", path, file.Size)}, nil
	}
	first, err := w.skipTo(ctx, page.First)
	if err != nil {
		return Report{}, err
	}
	data := w.ahead(page.Bytes + 1)
	size, count := 0, 0
	for line := range bytes.Lines(data) {
		if size+len(line) > page.Bytes || count == page.Lines && count > 0 {
			break
		}
		size, count = size+len(line), count+1
	}
	var more string
	switch {
	case size == len(data):
	case count == 0:
		for size = page.Bytes; size > page.Bytes-utf8.UTFMax && !utf8.RuneStart(data[size]); {
			size--
		}
		more = fmt.Sprintf("line %d is cut after %d bytes: `sed -n %[1]dp FILE | cut -b %[3]d-` has its rest, and offset %d the next line", first, size, size+1, first+1)
	case file.Size == 0: // as in /proc
		more = fmt.Sprintf("lines %d to %d; offset %d reads on", first, first+count-1, first+count)
	default:
		more = fmt.Sprintf("lines %d to %d of a file of %d bytes; offset %d reads on", first, first+count-1, file.Size, first+count)
	}
	return Report{Text: w.masked(m, size), More: more}, w.failure()
}

// skipTo moves to the start of a line, and returns its number.
func (w *window) skipTo(ctx context.Context, wanted int) (int, error) {
	number, partial := 1, 0
	for number < wanted {
		line := w.line()
		if len(line) == 0 {
			break
		}
		w.at, partial = w.at+len(line), 1
		if line[len(line)-1] == '\n' {
			number, partial = number+1, 0
		}
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
	}
	if wanted > 1 && len(w.line()) == 0 && w.failure() == nil {
		return 0, fmt.Errorf("offset %d is past the end: the file has %d lines", wanted, number-1+partial)
	}
	return number, w.failure()
}
