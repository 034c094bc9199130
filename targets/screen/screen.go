// Package screen turns the bytes of a pty into the text that a person would see.
//
// A decoder splits the bytes into text and control functions, a grid applies
// them to a terminal emulator, and a transcript appends to the text whatever
// the grid shows that is new.
package screen

import (
	"io"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"termgate/targets"
)

// A Screen is a terminal whose display is an append-only text:
//
//   - Plain output appears once, and a line that only wrapped stays one line.
//   - A line that is drawn over, such as a progress bar, appears as it stands at
//     each Flush, on a new line if an earlier state has appeared.
//   - A full-screen program appears as its whole screen, at each Flush that
//     finds it changed.
//
// It is safe for concurrent use.
type Screen struct {
	mu      sync.Mutex
	display *display          // nil once closed
	input   *transform.Writer // hands the decoder whole, valid characters
}

// New returns a blank screen that appends to text. The answers to a program's
// queries go to keyboard, from another goroutine; if it stalls they are dropped.
func New(size targets.Size, text, keyboard io.Writer) *Screen {
	d := &display{grid: newGrid(size, keyboard), transcript: transcript{text: text}}
	return &Screen{display: d, input: transform.NewWriter(newDecoder(d), unicode.UTF8.NewDecoder())}
}

// Write takes the output of a pty. Lines that leave the screen go to the text.
// It fails if the text has failed, or after Close.
func (s *Screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.display == nil {
		return 0, io.ErrClosedPipe
	}
	return s.input.Write(p)
}

// Flush appends to the text what is on the screen and has not been written.
func (s *Screen) Flush() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.display != nil {
		s.display.flush()
	}
}

// Unflushed returns what Flush would append, and changes nothing.
func (s *Screen) Unflushed() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.display == nil {
		return ""
	}
	var text strings.Builder
	trial := *s.display
	t := &trial.transcript
	t.text, t.pending, t.written = &text, nil, slices.Clone(t.written)
	trial.flush()
	return text.String()
}

// Line returns the line that the cursor is on, with any spaces before the
// cursor: for a program that waits for input, its prompt. After Close it is empty.
func (s *Screen) Line() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.display == nil {
		return ""
	}
	g := s.display.grid
	_, y := g.cursor()
	first, last := y, y
	for first > 0 && g.wraps(first-1) {
		first--
	}
	for last < g.height-1 && g.wraps(last) {
		last++
	}
	var line strings.Builder
	for y := first; y < last; y++ {
		line.WriteString(g.row(y))
	}
	return line.String() + g.openRow(last)
}

// FullScreen reports whether a program has the alternate screen, as editors and
// pagers do.
func (s *Screen) FullScreen() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.display != nil && s.display.alternate
}

// Close flushes the screen and releases it. It may be called again.
func (s *Screen) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.display == nil {
		return
	}
	s.input.Close() // shows a character that was cut short
	s.display.flush()
	s.display.grid.close()
	s.display, s.input = nil, nil
}
