// Package script finds what the small programs given to sed, awk and jq can do
// besides turning their input into output, and which SQL destroys data.
package script

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Report lists the side effects of a script.
type Report struct {
	Reads, Writes []string
	// Unproven, if set, completes the sentence "The script …" with the reason why
	// the lists may not be all.
	Unproven string
}

var quotedName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"\w+"`) })

// Jq examines a filter for jq or yq. Only modules and a few of yq's operators
// reach beyond the input.
func Jq(filter string) Report {
	reaching := []string{"import", "include", "modulemeta", "eval", "system", "strload", "str_load", "xmlload", "xml_load"}
	// A name alone between quotes is a string. Were it code between two strings,
	// the filter would not parse.
	filter = quotedName().ReplaceAllString(filter, `""`)
	names := strings.FieldsFunc(filter, func(r rune) bool { return r > 127 || r != '.' && !isNameByte(byte(r)) })
	for _, name := range names {
		name = strings.TrimLeft(name, "0123456789")
		if strings.HasPrefix(name, "..") {
			name = strings.TrimLeft(name, ".")
		}
		if slices.Contains(reaching, name) || strings.HasPrefix(name, "load") {
			return Report{Unproven: "uses " + name + ", which can reach other files"}
		}
	}
	return Report{}
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func isNameByte(b byte) bool {
	return b == '_' || isDigit(b) || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}

// bracketEnd returns the index of the "]" that closes the bracket expression
// at s[open], or -1. As in POSIX, a backslash is an ordinary member.
func bracketEnd(s string, open int) int {
	i := open + 1
	if i < len(s) && s[i] == '^' {
		i++
	}
	if i < len(s) && s[i] == ']' {
		i++
	}
	for ; i < len(s) && s[i] != '\n'; i++ {
		if s[i] == ']' {
			return i
		}
		if s[i] == '[' && i+1 < len(s) && strings.IndexByte(":.=", s[i+1]) >= 0 {
			n := strings.Index(s[i+2:], s[i+1:i+2]+"]")
			if n < 0 {
				return -1
			}
			i += n + 3
		}
	}
	return -1
}
