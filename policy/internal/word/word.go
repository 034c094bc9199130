// Package word describes what is known about a shell word before it runs.
package word

import (
	"slices"
	"strings"
)

// Kind says how much is known about a value. The zero kind is Unknown.
type Kind uint8

const (
	// Unknown may be anything that starts with Text.
	Unknown Kind = iota
	// Literal is exactly Text.
	Literal
	// Matched is the name of a file that Pattern matches, and no option.
	Matched
	// Plain is fixed text around numbers or simple names, such as the output
	// of pgrep or whoami. The varying parts hold no slash and start no option.
	Plain
	// Found is a path that find, or a program like it, met in Tree.
	Found
	// Pipe is the name of a process substitution.
	Pipe
)

// A Value is what is known about one word, or about a run of words.
type Value struct {
	Kind Kind
	// Text is the literal value, the known start of an unknown one, the
	// spelling of a glob, or the shortest form of a plain word.
	Text string
	// Pattern is a glob that matches every file that the value can name.
	Pattern string
	// Sample is a typical form of a value in which only numbers vary.
	Sample string
	// Many reports that the value may be several words or, unless it is
	// Matched, none.
	Many bool
	// Loose reports that a file's name, which anyone may have chosen, would be
	// cut at its blanks or taken for an option; or that a plain or unknown value
	// may have several lines.
	Loose bool
	Tree  *Tree
	// At is where the line spells the word. It is zero for any value but the last
	// that an argument expands to.
	At Position
}

// A Position is the place of a word in the line that the caller sent.
type Position struct {
	// Start and End are offsets in bytes. Start is 0 if the word gave several values.
	Start, End int32
	// Stable reports that the word has the same value whenever it is reached.
	Stable bool
	// InSingleQuotes reports that the word is part of quoted code, as in sh -c '…'.
	InSingleQuotes bool
}

// An Insertion is shell text to be added to the line at an offset.
type Insertion struct {
	Offset int32
	Text   string
}

// A Tree says which files a walk of directories can yield.
type Tree struct {
	Roots []Value
	// Names holds patterns of which each file's name matches one. It is nil if
	// any name will do.
	Names []string
	// Regular reports that no file is a symbolic link.
	Regular bool
	// Filtered reports that some test leaves files out.
	Filtered bool
	// Piped reports that the paths came as text, and not straight from find.
	Piped bool
	// Exclusion makes the walk leave secret files out. It is nil if none can be met.
	Exclusion *Exclusion
}

// An Exclusion is what a program must be told so that it leaves secret files out.
// With no insertions, it cannot be told.
type Exclusion struct{ Insertions []Insertion }

// Index returns the position of the first value that is exactly s, or -1.
func Index(values []Value, s string) int {
	return slices.IndexFunc(values, func(v Value) bool { return v.Is(s) })
}

// Text returns the value that is exactly s.
func Text(s string) Value { return Value{Kind: Literal, Text: s} }

// Number returns the value of some whole number.
func Number() Value { return Value{Kind: Plain, Text: "1", Pattern: "[0-9]*", Sample: "1"} }

// Is reports whether the value is exactly s.
func (v Value) Is(s string) bool { return v.Kind == Literal && v.Text == s }

// Numeric reports whether the value holds nothing but digits, so that shell
// arithmetic cannot find a command in it.
func (v Value) Numeric() bool {
	switch v.Kind {
	case Literal:
		return Digits(strings.TrimPrefix(v.Text, "-")) || v.Text == ""
	case Plain:
		return Digits(v.Sample)
	}
	return false
}

// MayHideOption reports whether the value, or a later word of it, could be an
// option that its text does not show.
func (v Value) MayHideOption() bool {
	switch v.Kind {
	case Unknown:
		return v.Many || v.Text == "" || v.Text[0] == '-' || v.Text[0] == '+'
	case Found:
		return v.Loose
	case Plain, Matched:
		return strings.HasPrefix(v.Text, "-")
	}
	return false
}

// From returns the value without its first n bytes of known text.
func (v Value) From(n int) Value {
	if v.Kind == Literal {
		return Text(v.Text[n:])
	}
	return Value{Many: v.Many}
}

// Digits reports whether s is one or more decimal digits.
func Digits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
