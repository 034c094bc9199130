package output

import "strings"

// Clip cuts text to limit bytes, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Abridge shortens text that is only there to be recognised.
func Abridge(text string) string { return Clip(text, 500) }
