package word

import (
	"strings"
	"sync"
)

// Like reports whether s matches a pattern in which "*" stands for any text
// and "|" separates alternatives.
func Like(pattern, s string) bool {
	for pattern != "" {
		alternative := pattern
		if n := strings.IndexByte(pattern, '|'); n >= 0 {
			alternative, pattern = pattern[:n], pattern[n+1:]
		} else {
			pattern = ""
		}
		if like(alternative, s) {
			return true
		}
	}
	return false
}

// Compile returns Like for one long pattern. On first use it sorts the
// alternatives by a byte that the text must have at its start or its end.
func Compile(pattern string) func(string) bool {
	type index struct {
		byFirst, byLast [256][]string
		others          []string
	}
	sorted := sync.OnceValue(func() *index {
		x := new(index)
		for p := range strings.SplitSeq(pattern, "|") {
			switch first, last := p[0], p[len(p)-1]; {
			case last != '*':
				x.byLast[last] = append(x.byLast[last], p)
			case first != '*':
				x.byFirst[first] = append(x.byFirst[first], p)
			default:
				x.others = append(x.others, p)
			}
		}
		return x
	})
	return func(s string) bool {
		x := sorted()
		return s != "" && (anyLike(x.byLast[s[len(s)-1]], s) || anyLike(x.byFirst[s[0]], s)) || anyLike(x.others, s)
	}
}

func anyLike(patterns []string, s string) bool {
	for _, pattern := range patterns {
		if like(pattern, s) {
			return true
		}
	}
	return false
}

func like(pattern, s string) bool {
	for pattern != "" && pattern[0] != '*' {
		if s == "" || s[0] != pattern[0] {
			return false
		}
		pattern, s = pattern[1:], s[1:]
	}
	if pattern == "" {
		return s == ""
	}
	for pattern = pattern[1:]; ; {
		n := strings.IndexByte(pattern, '*')
		if n < 0 {
			return strings.HasSuffix(s, pattern)
		}
		at := strings.Index(s, pattern[:n])
		if at < 0 {
			return false
		}
		pattern, s = pattern[n+1:], s[at+n:]
	}
}
