package redact

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
)

// span is the place of a secret: data[from:to].
type span struct{ from, to int }

// scanner collects the secrets in data.
type scanner struct {
	data  []byte
	spans []span
	// open is the first byte whose masking could change if data went on.
	open int
	// shell is set if data is a command line, where syntax ends a value.
	shell bool
	words commandWords
}

func (m Masker) scan(data []byte) scanner {
	s := scanner{data: data, open: len(data)}
	s.findForms()
	s.findLiterals(m.literals)
	s.findBehindColours(m.literals)
	s.merge()
	return s
}

func (s *scanner) mask(from, to int) { s.spans = append(s.spans, span{from, to}) }

func (s *scanner) hold(from int) { s.open = min(s.open, from) }

// settled returns how much of data can be passed on without cutting a secret.
func (s scanner) settled() int {
	for _, sp := range s.spans {
		if sp.from < s.open && s.open < sp.to {
			return sp.from
		}
	}
	return s.open
}

// triggers marks the pairs of bytes at which a rule has something to look at.
// Everything else costs one look-up.
var triggers = sync.OnceValue(func() *[1 << 16]bool {
	var pairs [1 << 16]bool
	for before := range 128 {
		pairs[before<<8|'='], pairs[before<<8|':'] = true, true
	}
	for c := byte('a'); c <= 'z'; c++ {
		pairs[int(c)<<8|'>'], pairs[int(c-'a'+'A')<<8|'>'] = true, true
	}
	for _, before := range []byte(beforeOption) {
		pairs[int(before)<<8|'-'] = true
	}
	pairs['p'<<8|'('], pairs['x'<<8|'('] = true, true
	for _, form := range tokenForms {
		end := form.prefix[len(form.prefix)-2:]
		pairs[int(end[0])<<8|int(end[1])] = true
	}
	return &pairs
})

func (s *scanner) findForms() {
	s.findKeys()
	s.findDirectives()
	s.findPipedPasswords()
	s.holdDSN()
	var resume tokenResume
	for i := nextTrigger(s.data, 1); i < len(s.data); i = nextTrigger(s.data, i+1) {
		switch c := s.data[i]; {
		case c == ':' && hasPrefix(s.data[i:], "://"):
			s.url(i + len("://"))
		case c == ':':
			i = max(i, s.cookieHeader(i)-1, s.assignment(i)-1)
		case c == '=':
			i = max(i, s.assignment(i)-1)
		case c == '(':
			s.dsnPassword(i)
		case c == '>':
			s.element(i)
		case c == '-' && oneOf(s.data[i-1], beforeOption):
			s.option(i)
		default:
			s.token(i+1, &resume)
		}
	}
}

func nextTrigger(data []byte, i int) int {
	if i >= len(data) {
		return i
	}
	pairs, pair := triggers(), uint16(data[i-1])
	for n, c := range data[i:] {
		pair = pair<<8 | uint16(c)
		if pairs[pair] {
			return i + n
		}
	}
	return len(data)
}

func (s *scanner) findLiterals(literals []string) {
	for _, text := range literals {
		literal := []byte(text)
		at := 0
		for {
			n := bytes.Index(s.data[at:], literal)
			if n < 0 {
				break
			}
			s.mask(at+n, at+n+len(literal))
			at += n + len(literal)
		}
		for i := max(at, len(s.data)-min(len(literal), maxHeld)); i < s.open; i++ {
			if bytes.HasPrefix(literal, s.data[i:]) {
				s.hold(i)
			}
		}
	}
}

// merge sorts the spans, joins those that touch and drops the empty ones.
func (s *scanner) merge() {
	slices.SortFunc(s.spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	merged := s.spans[:0]
	for _, sp := range s.spans {
		if last := len(merged) - 1; last >= 0 && sp.from <= merged[last].to {
			merged[last].to = max(merged[last].to, sp.to)
		} else if sp.from < sp.to {
			merged = append(merged, sp)
		}
	}
	s.spans = merged
}

// appendMasked appends data[from:to] with a Mark for each span that reaches in.
func appendMasked(out, data []byte, spans []span, from, to int) []byte {
	out = slices.Grow(out, to-from)
	for _, sp := range spans {
		if sp.to > from && sp.from < to && from < to {
			out = append(append(out, data[from:max(from, sp.from)]...), Mark...)
			from = min(sp.to, to)
		}
	}
	return append(out, data[from:to]...)
}
