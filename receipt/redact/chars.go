package redact

import "bytes"

// class is a set of kinds of byte.
type class uint16

const (
	upper class = 1 << iota
	lower
	digit
	underscore
	dash
	dot
	plusSlash
	equals
	blank   // space and tab
	control // line ends and NUL among them

	letter     = upper | lower
	alnum      = letter | digit
	identifier = alnum | underscore
	urlSafe    = identifier | dash
	base64Text = alnum | plusSlash
	space      = blank | control
)

var classes = func() (table [256]class) {
	for c := range ' ' {
		table[c] = control
	}
	for i := range 26 {
		table['A'+i], table['a'+i], table['0'+i%10] = upper, lower, digit
	}
	table['_'], table['-'], table['.'], table['='] = underscore, dash, dot, equals
	table['+'], table['/'], table[' '], table['\t'] = plusSlash, plusSlash, blank, blank
	return table
}()

func (c class) has(b byte) bool { return classes[b]&c != 0 }

// skip returns the first index from i on that is not in c.
func (c class) skip(data []byte, i int) int {
	for i < len(data) && c.has(data[i]) {
		i++
	}
	return i
}

// skipBack returns where the bytes in c that end at i begin, but at least floor.
func (c class) skipBack(data []byte, i, floor int) int {
	for i > max(floor, 0) && c.has(data[i-1]) {
		i--
	}
	return i
}

// find returns the first index from i on that is in c, or len(data).
func (c class) find(data []byte, i int) int {
	for i < len(data) && !c.has(data[i]) {
		i++
	}
	return i
}

func (c class) all(data []byte) bool { return c.skip(data, 0) == len(data) }

func (c class) any(data []byte) bool { return c.find(data, 0) < len(data) }

func (c class) count(data []byte) (n int) {
	for _, b := range data {
		if c.has(b) {
			n++
		}
	}
	return n
}

// at returns data[i], or 0 if there is none.
func at(data []byte, i int) byte {
	if i < 0 || i >= len(data) {
		return 0
	}
	return data[i]
}

func oneOf(c byte, set string) bool { return bytes.IndexByte([]byte(set), c) >= 0 }

func hasPrefix(data []byte, prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }

func hasSuffix(data []byte, suffix string) bool { return bytes.HasSuffix(data, []byte(suffix)) }

// isEscape reports whether data[i:] starts with \n, \r or \t, spelt out as JSON
// spells them.
func isEscape(data []byte, i int) bool { return at(data, i) == '\\' && oneOf(at(data, i+1), "nrt") }

// lowered returns word in lower case, in buf. It is empty if word does not fit.
func lowered(buf *[32]byte, word []byte) []byte {
	if len(word) > len(buf) {
		return nil
	}
	for i, c := range word {
		if upper.has(c) {
			c += 'a' - 'A'
		}
		buf[i] = c
	}
	return buf[:len(word)]
}
