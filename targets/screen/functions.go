package screen

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// This file decides what becomes of each escape sequence. Those that only
// change the look of text are dropped, and the rest are rebuilt with bounded
// numbers: the emulator loops and indexes by whatever it is given.

const maxParameter = 9999

// escape handles a sequence of ESC and one or two characters.
func (d *display) escape(cmd ansi.Cmd) {
	final := string(cmd.Final())
	switch {
	case cmd.Intermediate() == '(': // the character set, for drawing lines
		d.grid.send("\x1b(" + final)
	case cmd.Intermediate() != 0:
	case final == "D": // index
		d.lineFeed(nil)
	case final == "E": // next line
		d.move("\r")
		d.lineFeed(nil)
	case final == "c": // reset
		d.nextScreen()
		d.grid.send(ansi.ResetInitialState)
		*d = display{grid: d.grid, transcript: d.transcript}
	case strings.ContainsAny(final, "78HM"): // save and restore the cursor, set a tab, reverse index
		d.move("\x1b" + final)
	}
}

// sequence handles a control sequence (CSI).
func (d *display) sequence(cmd ansi.Cmd, params ansi.Params) {
	// Zero means the default, whether it is written or left out.
	number := func(i, standard int) int {
		if n, _, _ := params.Param(i, 0); n > 0 {
			return min(n, maxParameter)
		}
		return standard
	}
	name := strings.ReplaceAll(string([]byte{cmd.Prefix(), cmd.Intermediate(), cmd.Final()}), "\x00", "")
	counted := func() string { return "\x1b[" + strconv.Itoa(number(0, 1)) + name }

	switch name {
	case "A", "B", "C", "D", "E", "F", "G", "I", "Z", "`", "a", "e", "L", "M", "T", "X":
		d.move(counted())
	case "@", "P":
		d.shift(counted())
	case "H", "f":
		d.place(ansi.CursorPosition(number(1, 1), number(0, 1)))
	case "d":
		d.place(counted())
	case "S":
		d.scrollUp(number(0, 1))
	case "J", "?J":
		d.eraseScreen(number(0, 0))
	case "K", "?K":
		d.grid.send(ansi.EraseLine(number(0, 0)))
	case "b":
		if r, size := utf8.DecodeLastRuneInString(d.lastPrinted); size > 0 {
			d.print([]byte(strings.Repeat(string(r), min(number(0, 1), d.grid.width))))
		}
	case "r":
		d.setRegion(number(0, 1), min(number(1, maxParameter), d.grid.height))
	case "s":
		d.move(ansi.SaveCursor)
	case "u":
		d.move(ansi.RestoreCursor)
	case "h", "l", "?h", "?l":
		for i := range params {
			d.setMode(strings.TrimRight(name, "hl")+strconv.Itoa(number(i, 0)), cmd.Final() == 'h')
		}
	case "g", "c", "n": // clear tabs; ask for the terminal's kind or state
		d.move("\x1b[" + strconv.Itoa(number(0, 0)) + name)
	case ">c":
		d.grid.send(ansi.RequestSecondaryDeviceAttributes)
	}
}

// query passes on a request for the terminal's colours, which some programs wait for.
func (d *display) query(_ int, data []byte) {
	if s := string(data); s == "10;?" || s == "11;?" || s == "12;?" {
		d.grid.send("\x1b]" + s + "\a")
	}
}

// place sends a function that puts the cursor on a row given by its number.
func (d *display) place(function string) {
	_, before := d.grid.cursor()
	d.move(function)
	_, after := d.grid.cursor()
	d.redrawn, d.justPlaced = d.redrawn || after < before, true
}

func (d *display) eraseScreen(part int) {
	const below, above, all = 0, 1, 2
	// Erasing below the top corner is one way to clear the screen. After a mere
	// carriage return, it is a prompt or a progress bar on the first row.
	x, y := d.grid.cursor()
	clears := part == all || part == below && d.justPlaced && x == 0 && y == 0
	switch {
	case clears && !d.alternate:
		d.nextScreen()
	case clears, part == below, part == above:
		d.grid.send(ansi.EraseDisplay(part))
	}
}

// setRegion limits scrolling to the rows from top to bottom, counted from 1.
func (d *display) setRegion(top, bottom int) {
	if top < bottom {
		d.header, d.footer = top-1, d.grid.height-bottom
		d.move(ansi.SetTopBottomMargins(top, bottom))
	}
}

func (d *display) setMode(mode string, on bool) {
	switch mode {
	case "4":
		d.inserting = on
	case "?7":
		d.noWrap = !on
	case "?47", "?1047", "?1049":
		// What was on the ordinary screen has been written, and need not come back.
		if d.alternate != on {
			d.nextScreen()
			d.setRegion(1, d.grid.height)
			d.alternate = on
		}
	}
}
