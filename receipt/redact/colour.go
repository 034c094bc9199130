package redact

import (
	"bytes"
	"sort"
)

// An uncoloured text is one without its colour codes, which loggers, grep and jq
// put between a name and its value, and even inside a value.
type uncoloured struct {
	text []byte
	cuts []cut
}

// A cut says that from text[at] on, the original is removed bytes further.
type cut struct{ at, removed int }

const csi = "\x1b["

// stripColours returns data without colour codes, and whether it had any.
func stripColours(data []byte) (b uncoloured, coloured bool) {
	copied := 0
	for i := 0; ; {
		n := bytes.IndexByte(data[i:], csi[0])
		if n < 0 {
			break
		}
		i += n
		size := colourCode(data[i:])
		if size == 0 {
			i++
			continue
		}
		b.text = append(b.text, data[copied:i]...)
		i += size
		copied, b.cuts = i, append(b.cuts, cut{len(b.text), i - len(b.text)})
	}
	if copied == 0 {
		return b, false
	}
	b.text = append(b.text, data[copied:]...)
	return b, true
}

// colourCode returns the length of the code that data starts with, or of as much
// of one as has arrived. grep follows each with "erase in line", which counts too.
func colourCode(data []byte) int {
	const longest = 64
	if len(data) > 1 && !hasPrefix(data, csi) {
		return 0
	}
	for i := len(csi); i < len(data); i++ {
		switch c := data[i]; {
		case c == 'm' || c == 'K':
			return i + 1
		case i == longest || !digit.has(c) && c != ';' && c != ':':
			return 0
		}
	}
	return len(data)
}

// origin returns where text[i] stands in the original.
func (b uncoloured) origin(i int) int {
	n := sort.Search(len(b.cuts), func(n int) bool { return b.cuts[n].at > i })
	if n == 0 {
		return i
	}
	return i + b.cuts[n-1].removed
}

// findBehindColours adds the secrets that show once the colours are gone.
func (s *scanner) findBehindColours(literals []string) {
	b, coloured := stripColours(s.data)
	if !coloured {
		return
	}
	plain := scanner{data: b.text, open: len(b.text)}
	plain.findForms()
	plain.findLiterals(literals)
	for _, sp := range plain.spans {
		if sp.from < sp.to {
			s.mask(b.origin(sp.from), b.origin(sp.to-1)+1)
		}
	}
	s.hold(b.origin(plain.open))
}
