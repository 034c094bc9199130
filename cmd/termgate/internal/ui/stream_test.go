package ui

import (
	"slices"
	"strings"
	"testing"

	"termgate/receipt/redact"
)

func TestAnEscaperKeepsCharactersWhole(t *testing.T) {
	const text = "a€😀\u009b\x1b\xe2\x82"
	for size := 1; size <= len(text); size++ {
		var shown strings.Builder
		d := &escaper{to: &shown, escape: redact.Visible}
		for chunk := range slices.Chunk([]byte(text), size) {
			if _, err := d.Write(chunk); err != nil {
				t.Fatal(err)
			}
		}
		if err := d.Close(); err != nil {
			t.Fatal(err)
		}
		if want := redact.Visible(text); shown.String() != want {
			t.Errorf("in writes of %d: got %q, want %q", size, shown.String(), want)
		}
	}
}
