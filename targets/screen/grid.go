package screen

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"termgate/targets"
)

// The emulator does not record which rows wrapped, and loses a wide character
// at the margin. So it is given a spare column and never wraps by itself. A
// cursor in that column is waiting to wrap, and a mark there, which scrolls and
// is erased with its row, says that the row goes on in the next.
const (
	markWrapped      = "\x01"
	markWrappedEarly = "\x02" // the last cell was too narrow for the next character
)

const (
	smallestSide = 4
	maxCellBytes = 64 // a character with its combining marks
	maxAnswers   = 64 // that wait for the keyboard
)

// A grid is the emulator's cells and cursor.
type grid struct {
	emulator      *vt.Emulator
	width, height int
}

func newGrid(size targets.Size, keyboard io.Writer) *grid {
	g := &grid{width: max(size.Columns, smallestSide), height: max(size.Rows, smallestSide)}
	g.emulator = vt.NewEmulator(g.width+1, g.height)
	g.emulator.SetScrollbackSize(1) // the least; rows are read before they scroll off

	// The emulator blocks on each answer until it is read.
	answers := make(chan []byte, maxAnswers)
	go func() {
		defer close(answers)
		buffer := make([]byte, 256)
		for {
			n, err := g.emulator.Read(buffer)
			if err != nil {
				return
			}
			select {
			case answers <- bytes.Clone(buffer[:n]):
			default:
			}
		}
	}()
	go func() {
		for answer := range answers {
			_, _ = keyboard.Write(answer) // the program may have ended
		}
	}()
	return g
}

// close ends the answers at their pipe. The emulator's own Close races with Read.
func (g *grid) close() { g.emulator.InputPipe().(io.Closer).Close() }

// send passes text or a control function to the emulator. No program's output
// may bring termgate down, so one that makes the emulator panic is skipped.
func (g *grid) send(s string) {
	defer func() { _ = recover() }()
	_, _ = g.emulator.WriteString(s) // fails only after its Close
}

func (g *grid) cursor() (x, y int) {
	p := g.emulator.CursorPosition()
	return p.X, p.Y
}

// leaveSpareColumn puts a cursor that is waiting to wrap back on the last cell.
func (g *grid) leaveSpareColumn() {
	if x, _ := g.cursor(); x >= g.width {
		g.send(ansi.CursorHorizontalAbsolute(g.width))
	}
}

// mark sets the spare cell of the cursor's row.
func (g *grid) mark(content string) {
	_, y := g.cursor()
	g.setContent(g.width, y, content)
}

// combine adds characters without a width to the cell before the cursor.
func (g *grid) combine(marks string) {
	x, y := g.cursor()
	for x--; x > 0 && g.content(x, y) == ""; { // the right half of a wide character
		x--
	}
	if x >= 0 && len(g.content(x, y))+len(marks) <= maxCellBytes {
		g.setContent(x, y, g.content(x, y)+marks)
	}
}

func (g *grid) content(x, y int) string { return g.emulator.CellAt(x, y).Content }

func (g *grid) setContent(x, y int, content string) {
	cell := *g.emulator.CellAt(x, y)
	cell.Content, cell.Width = content, max(cell.Width, 1)
	g.emulator.SetCell(x, y, &cell)
}

func (g *grid) wraps(y int) bool {
	mark := g.content(g.width, y)
	return mark == markWrapped || mark == markWrappedEarly
}

// cells returns the text of a row's first columns.
func (g *grid) cells(y, columns int) string {
	var text strings.Builder
	for x := range columns {
		text.WriteString(g.content(x, y))
	}
	return text.String()
}

// used returns the number of columns up to a row's trailing spaces.
func (g *grid) used(y int) int {
	x := g.width
	for x > 0 && g.content(x-1, y) == " " {
		x--
	}
	return x
}

// row returns a finished row: with a newline, unless it goes on in the next.
func (g *grid) row(y int) string {
	switch g.content(g.width, y) {
	case markWrapped:
		return g.cells(y, g.width)
	case markWrappedEarly:
		return g.cells(y, max(g.width-1, g.used(y)))
	}
	return g.cells(y, g.used(y)) + "\n"
}

// openRow returns a row that may yet grow, with any spaces before the cursor.
func (g *grid) openRow(y int) string {
	columns := g.used(y)
	if x, cursorY := g.cursor(); cursorY == y {
		columns = max(columns, x)
	}
	return g.cells(y, columns)
}

// picture returns the rows from first on, a line each, without blank ones at the end.
func (g *grid) picture(first int) string {
	var text strings.Builder
	for y := first; y < g.height; y++ {
		fmt.Fprintln(&text, g.cells(y, g.used(y)))
	}
	return strings.TrimRight(text.String(), "\n")
}
