package script

import "strings"

// Sed examines a sed script.
//
// Implementations disagree on whether a delimiter inside brackets ends an
// expression, and sed creates the files of its w commands before it meets a
// later error. So the script is read both ways, and the files of both count.
func Sed(text string) Report {
	aware, naive := sedReader{rest: text, brackets: true}, sedReader{rest: text}
	if !aware.script() && aware.Unproven == "" {
		aware.Unproven = "has syntax that the policy does not know"
	}
	naive.script()
	if aware.labelled && strings.Contains(text, "\\\n") {
		// BSD's labels run to the end of the line, and could take in the backslash.
		aware.Unproven = "has both a label and a continued line, which seds read differently"
	}
	if aware.Unproven == "" {
		aware.Unproven = naive.Unproven
	}
	return Report{append(aware.Reads, naive.Reads...), append(aware.Writes, naive.Writes...), aware.Unproven}
}

// sedReader consumes a script. Its methods report false at a syntax error.
type sedReader struct {
	Report
	rest     string
	brackets bool // a delimiter inside brackets is an ordinary character
	labelled bool
}

const blanks, digits = " \t", "0123456789"

func (r *sedReader) skip(set string) { r.rest = strings.TrimLeft(r.rest, set) }

func (r *sedReader) accept(prefix string) (ok bool) {
	r.rest, ok = strings.CutPrefix(r.rest, prefix)
	return ok
}

func (r *sedReader) line() (text string) {
	r.skip(blanks)
	text, r.rest, _ = strings.Cut(r.rest, "\n")
	return text
}

func (r *sedReader) script() bool {
	for r.skip(blanks + ";\n"); r.rest != ""; r.skip(blanks + ";\n") {
		if !r.address() || r.accept(",") && !r.address() {
			return false
		}
		r.skip(blanks + "!")
		if r.rest == "" || !r.command() {
			return false
		}
	}
	return true
}

func (r *sedReader) address() bool {
	r.skip(blanks)
	if r.accept(`\`) || strings.HasPrefix(r.rest, "/") {
		if !r.delimited(true, 1) {
			return false
		}
		r.skip("IM" + blanks)
		return true
	}
	r.skip(digits + "$+~" + blanks)
	return true
}

func (r *sedReader) command() bool {
	name := r.rest[0]
	r.rest = r.rest[1:]
	switch name {
	case '{', '}', '=', 'd', 'D', 'F', 'g', 'G', 'h', 'H', 'n', 'N', 'p', 'P', 'x', 'z':
	case 'l', 'q', 'Q':
		r.skip(blanks + digits)
	case '#':
		r.line()
	case ':', 'b', 't', 'T':
		// Ending a label early can only show more commands than sed would see.
		r.skip(blanks)
		r.rest = strings.TrimLeftFunc(r.rest, func(c rune) bool { return !strings.ContainsRune(blanks+";#\n", c) })
		r.labelled = true
	case 'a', 'i', 'c':
		for text := r.line(); (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1; {
			text = r.line()
		}
	case 'r', 'R':
		r.Reads = append(r.Reads, r.line())
	case 'w', 'W':
		r.Writes = append(r.Writes, r.line())
	case 'e':
		r.Unproven = "runs a command with e"
		r.line()
	case 'y':
		return r.delimited(false, 2)
	case 's':
		return r.delimited(true, 2) && r.flags()
	default:
		return false
	}
	return true
}

func (r *sedReader) flags() bool {
	before := r.rest
	r.skip("egpiImM" + digits + blanks)
	if strings.Contains(before[:len(before)-len(r.rest)], "e") {
		r.Unproven = "runs a command with the e flag"
	}
	if r.accept("w") {
		r.Writes = append(r.Writes, r.line())
		return true
	}
	return r.rest == "" || strings.IndexByte(";\n}#", r.rest[0]) >= 0
}

// delimited consumes a delimiter and the given number of parts that it ends.
func (r *sedReader) delimited(regexp bool, parts int) bool {
	s := r.rest
	if s == "" || s[0] > 127 || strings.IndexByte("\n\\[]", s[0]) >= 0 {
		return false
	}
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] == '\n':
			return false
		case s[i] == '\\':
			i++
		case s[i] == s[0]:
			regexp = false
			parts--
			if parts == 0 {
				r.rest = s[i+1:]
				return true
			}
		case s[i] == '[' && regexp && r.brackets:
			i = bracketEnd(s, i)
			if i < 0 {
				return false
			}
		}
	}
	return false
}
