package screen

import (
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// A display applies a program's output to the grid, and has the transcript
// take down each row before it is lost.
type display struct {
	grid       *grid
	transcript transcript

	// header and footer count the rows above and below the scrolling region.
	header, footer int
	// alternate is set while a program has the alternate screen. The emulator's
	// own is not used, since its scrollback cannot be limited.
	alternate bool
	// redrawn means that a program has gone up to a row by its number, as top
	// does on the ordinary screen. It lasts until that screen scrolls or is cleared.
	redrawn bool
	// justPlaced means that the last thing done was to place the cursor.
	justPlaced        bool
	noWrap, inserting bool
	lastPrinted       string
}

// print puts text at the cursor, wrapping it at the margin.
func (d *display) print(text []byte) {
	g := d.grid
	d.justPlaced = false
	for len(text) > 0 {
		x, _ := g.cursor()
		piece, width := nextPiece(text, g.width-x)
		text = text[len(piece):]
		if width == 0 {
			g.combine(piece)
			continue
		}
		if x+width > g.width {
			d.wrap(x, width)
		}
		if d.inserting {
			d.shift(ansi.InsertCharacter(width))
		}
		g.send(piece)
		d.lastPrinted = piece
	}
}

// nextPiece returns as much ASCII as there is room for, or else one character.
func nextPiece(text []byte, room int) (piece string, width int) {
	n := 0
	// A character that is followed by one outside ASCII may combine with it.
	for n < min(room, len(text)) && text[n] < utf8.RuneSelf && (n+1 == len(text) || text[n+1] < utf8.RuneSelf) {
		n++
	}
	if n > 0 {
		return string(text[:n]), n
	}
	cluster, width := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
	return string(cluster), width
}

// wrap makes room for a character that does not fit at column x.
func (d *display) wrap(x, width int) {
	g := d.grid
	switch {
	case d.noWrap:
		g.send(ansi.CursorHorizontalAbsolute(g.width - width + 1))
		return
	case x < g.width:
		g.mark(markWrappedEarly)
	default:
		g.mark(markWrapped)
	}
	g.send("\r")
	d.lineFeed(nil)
}

// lineFeed moves down a row. Scrolling copies every cell, so at the bottom it
// scrolls at once for the further line feeds that plainLines, if given, counts ahead.
func (d *display) lineFeed(plainLines func(limit int) int) {
	bottom := d.grid.height - d.footer - 1
	if _, y := d.grid.cursor(); y != bottom {
		d.move("\n")
		return
	}
	further := 0
	if plainLines != nil {
		further = plainLines(bottom - d.header - 1)
	}
	d.scrollUp(1 + further)
	if further > 0 {
		d.move(ansi.CursorUp(further))
	}
}

func (d *display) scrollUp(n int) {
	n = min(n, d.grid.height-d.header-d.footer)
	if !d.alternate {
		d.transcript.update(d.rows(d.header+n), d.redrawn)
		d.transcript.forget(d.header, n)
		d.redrawn = false
	}
	d.move(ansi.ScrollUp(n))
}

// move sends a control function that may move the cursor.
func (d *display) move(function string) {
	d.justPlaced = false
	d.grid.leaveSpareColumn()
	d.grid.send(function)
	d.grid.leaveSpareColumn()
}

// shift sends a function that moves cells sideways, past the spare column.
func (d *display) shift(function string) {
	d.grid.mark(" ")
	d.move(function)
	d.grid.mark(" ")
}

// rows returns the first n rows, as finished ones.
func (d *display) rows(n int) []string {
	rows := make([]string, n, n+1)
	for y := range rows {
		rows[y] = d.grid.row(y)
	}
	return rows
}

// flush writes all that is on the screen and is new.
func (d *display) flush() {
	g := d.grid
	if d.alternate {
		d.transcript.show(g.picture(0))
	} else {
		// A footer, such as apt's progress bar, stands apart from the lines that scroll.
		end := g.height - d.footer
		_, y := g.cursor()
		last := end - 1
		for last > 0 && last != y && g.used(last) == 0 {
			last--
		}
		d.transcript.update(append(d.rows(last), g.openRow(last)), d.redrawn)
		d.transcript.show(strings.TrimLeft(g.picture(end), "\n"))
	}
	_ = d.transcript.send() // the next Write reports it
}

// nextScreen keeps what the screen shows, and clears it.
func (d *display) nextScreen() {
	d.flush()
	d.transcript.nextScreen()
	d.redrawn = false
	d.grid.send(ansi.EraseEntireScreen)
}
