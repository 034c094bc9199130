package ui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"termgate/receipt/redact"
)

// StatusStyle returns the colour of a word that says how something went.
func StatusStyle(word string) Style { return statusStyles[word] }

var statusStyles = map[string]Style{
	"succeeded": Green, "allow": Green, "ok": Green,
	"ask": Yellow, "warn": Yellow, "awaiting_approval": Yellow, "cancelled": Yellow, "timed_out": Yellow,
	"failed": Red, "denied": Red, "deny": Red, "error": Red, "lost": Red, "fail": Red,
}

// Table prints rows in aligned columns, under a header of words. On a terminal
// the last column is cut to fit; a pipe gets all of it.
func (s *Stream) Table(header string, rows [][]string) {
	rows = append([][]string{strings.Fields(header)}, rows...)
	last := len(rows[0]) - 1
	widths := make([]int, last)
	for _, row := range rows {
		for i := range row {
			row[i] = cmp.Or(OneLine(row[i]), "-")
			if i < last {
				widths[i] = max(widths[i], ansi.StringWidth(row[i])+2)
			}
		}
	}
	room := s.width()
	if room > 0 {
		for _, width := range widths {
			room -= width
		}
		room = max(room, 24)
	}
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row[:last] {
			line.WriteString(s.paint(StatusStyle(cell), cell) + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)))
		}
		line.WriteString(Clip(row[last], room))
		if n == 0 {
			fmt.Fprintln(s, s.paint(Bold, line.String()))
		} else {
			fmt.Fprintln(s, line.String())
		}
	}
}

// Field prints a labelled value, if there is one.
func (s *Stream) Field(label, value string) {
	if value != "" {
		fmt.Fprintf(s, "  %-12s %s\n", label, s.paint(StatusStyle(value), OneLine(value)))
	}
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// OneLine makes text visible and keeps it from starting a line or a column.
func OneLine(text string) string { return lineBreaks.Replace(redact.Visible(text)) }

// Clip cuts text to a width in cells, if that is positive.
func Clip(text string, width int) string {
	if width <= 0 {
		return text
	}
	return ansi.Truncate(text, width, "…")
}

// Count writes a number with its noun.
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
