package screen

import (
	"io"
	"slices"
	"strings"
)

// A transcript appends a changing screen to a text, each row once unless it changes.
type transcript struct {
	text    io.Writer
	pending []byte
	err     error
	midLine bool // the text does not end with a newline

	// written holds the screen's rows, from the top, as they were written. A
	// row ends with a newline unless it wrapped, or is the last and may grow.
	written []string
	picture string // the last one shown
}

// update writes what is new in the screen's first rows. If a row has changed,
// it is written again from the start of its line or, if whole, of the screen.
func (t *transcript) update(rows []string, whole bool) {
	for y, row := range rows {
		if y == len(t.written) {
			t.addRows(rows[y:])
			return
		}
		old := t.written[y]
		if y == len(t.written)-1 && !strings.HasSuffix(old, "\n") {
			if rest, ok := continuation(old, row); ok {
				t.add(rest)
				t.written[y] += rest
				continue
			}
		} else if strings.TrimRight(old, " \n") == strings.TrimRight(row, " \n") {
			continue
		}
		for y > 0 && (whole || !strings.HasSuffix(rows[y-1], "\n")) {
			y--
		}
		t.endLine()
		t.written = t.written[:y]
		t.addRows(rows[y:])
		return
	}
}

// continuation returns what must follow old for it to read as row. Spaces at
// the end do not count, since they are kept only up to the cursor.
func continuation(old, row string) (rest string, ok bool) {
	if rest, ok := strings.CutPrefix(row, old); ok {
		return rest, true
	}
	body := strings.TrimSuffix(row, "\n")
	return row[len(body):], strings.TrimRight(old, " ") == strings.TrimRight(body, " ")
}

// forget drops n written rows, which have left the screen, from row y on.
func (t *transcript) forget(y, n int) { t.written = slices.Delete(t.written, y, y+n) }

// show writes a picture on lines of its own, unless it was the last one.
func (t *transcript) show(picture string) {
	if picture == t.picture {
		return
	}
	t.picture = picture
	if picture == "" {
		return
	}
	if last := len(t.written) - 1; last >= 0 && !strings.HasSuffix(t.written[last], "\n") {
		t.written = t.written[:last] // it can no longer be continued
	}
	t.endLine()
	t.add(picture + "\n")
}

// nextScreen starts on a blank screen.
func (t *transcript) nextScreen() {
	t.endLine()
	t.written, t.picture = nil, ""
}

func (t *transcript) addRows(rows []string) {
	for _, row := range rows {
		t.add(row)
	}
	t.written = append(t.written, rows...)
}

func (t *transcript) endLine() {
	if t.midLine {
		t.add("\n")
	}
}

func (t *transcript) add(s string) {
	if s != "" {
		t.pending, t.midLine = append(t.pending, s...), !strings.HasSuffix(s, "\n")
	}
}

// send passes what has been added to the text, and returns the text's first error.
func (t *transcript) send() error {
	if len(t.pending) > 0 && t.err == nil {
		_, t.err = t.text.Write(t.pending)
	}
	t.pending = t.pending[:0]
	return t.err
}
