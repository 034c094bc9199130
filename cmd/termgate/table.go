package main

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"termgate/receipt/redact"
)

// looks colours the words that say how something went.
var looks = map[string]style{
	"succeeded": green, "allow": green, "ok": green,
	"ask": yellow, "warn": yellow, "awaiting_approval": yellow, "cancelled": yellow, "timed_out": yellow,
	"failed": red, "denied": red, "deny": red, "error": red, "lost": red, "fail": red,
}

// table prints rows in aligned columns, under a header of words. On a terminal
// the last column is cut to fit; a pipe gets all of it.
func (s *stream) table(header string, rows [][]string) {
	rows = append([][]string{strings.Fields(header)}, rows...)
	last := len(rows[0]) - 1
	widths := make([]int, last)
	for _, row := range rows {
		for i := range row {
			if row[i] = oneLine(row[i]); row[i] == "" {
				row[i] = "-"
			}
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
			line.WriteString(s.paint(looks[cell], cell) + strings.Repeat(" ", widths[i]-ansi.StringWidth(cell)))
		}
		line.WriteString(clip(row[last], room))
		if n == 0 {
			fmt.Fprintln(s, s.paint(bold, line.String()))
		} else {
			fmt.Fprintln(s, line.String())
		}
	}
}

// field prints a labelled value, if there is one.
func (s *stream) field(label, value string) {
	if value != "" {
		fmt.Fprintf(s, "  %-12s %s\n", label, s.paint(looks[value], oneLine(value)))
	}
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// oneLine makes text visible and keeps it from starting a line or a column.
func oneLine(text string) string { return lineBreaks.Replace(redact.Visible(text)) }

// clip cuts text to a width in cells, if that is positive.
func clip(text string, width int) string {
	if width <= 0 {
		return text
	}
	return ansi.Truncate(text, width, "…")
}

// count writes a number with its noun.
func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
