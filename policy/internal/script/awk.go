package script

import "strings"

// Awk examines an awk program. It is a lexer and no parser: awk reaches beyond
// its input only through a few tokens, so it is enough to tell code from
// strings, comments and regular expressions, and to give up wherever gawk,
// mawk, busybox and BSD awk might tell them apart differently.
func Awk(text string) Report {
	l := awkLexer{rest: text}
	for l.rest != "" && l.Unproven == "" {
		l.token()
	}
	return l.Report
}

// slash says what a "/" would mean after the last token.
type slash int

const (
	startsRegexp slash = iota
	divides
	ambiguous
)

type awkLexer struct {
	Report
	rest string
	next slash
	// parens holds, for each open parenthesis, whether it starts the condition
	// of an if, for or while.
	parens []bool
	last   string // the last token, if it was a name
	// printing and getting report that the statement has had a print or a
	// getline, after which ">" and "<" name files.
	printing, getting bool
	printDepth        int
}

func (l *awkLexer) accept(prefix string) (ok bool) {
	l.rest, ok = strings.CutPrefix(l.rest, prefix)
	return ok
}

func (l *awkLexer) token() {
	c, last := l.rest[0], l.last
	if c == ' ' || c == '\t' || c == '\r' {
		l.rest = l.rest[1:]
		return
	}
	l.last = ""
	switch {
	case l.accept("\\\n"):
		l.last = last
		if l.rest != "" && last != "" && isNameByte(l.rest[0]) {
			l.Unproven = "continues a line in the middle of a name"
		}
	case c == '#':
		_, l.rest, _ = strings.Cut(l.rest, "\n")
		l.newline()
	case l.accept("\n"):
		l.newline()
	case c == '"':
		l.quoted()
		l.next = divides
	case c == '/' && l.next == ambiguous:
		l.Unproven = "has a / that may or may not start a regular expression"
	case c == '/' && l.next == startsRegexp:
		l.regexp()
		l.next = ambiguous
	case isNameByte(c) || c == '.':
		l.name()
	case l.accept("++"), l.accept("--"):
		l.next = ambiguous
	case l.accept("||"):
		l.next = startsRegexp
	default:
		l.rest = l.rest[1:]
		l.operator(c, last)
	}
}

// newline ends a statement, unless the line ended in an operator or a comma.
func (l *awkLexer) newline() {
	if l.next != startsRegexp && len(l.parens) == 0 {
		l.printing, l.getting = false, false
	}
	l.next = startsRegexp
	if len(l.parens) > 0 {
		l.next = ambiguous
	}
}

func (l *awkLexer) operator(c byte, last string) {
	l.next = startsRegexp
	switch c {
	case '(':
		l.parens = append(l.parens, last == "if" || last == "while" || last == "for" || last == "switch")
	case ')':
		n := len(l.parens) - 1
		if n < 0 {
			l.Unproven = "has unbalanced parentheses"
			return
		}
		l.next = divides
		if l.parens[n] {
			l.next = ambiguous
		}
		l.parens = l.parens[:n]
	case ']':
		l.next = divides
	case '$':
		l.next = ambiguous
	case ';', '{', '}':
		l.printing, l.getting = false, false
	case '|':
		l.Unproven = "pipes to or from a command"
	case '>':
		if l.printing && len(l.parens) <= l.printDepth {
			l.accept(">")
			l.file(&l.Writes, "redirects its output")
		}
	case '<':
		if l.getting {
			l.file(&l.Reads, "reads a file with getline")
		}
	case '@', '\\', '`', '\'':
		l.Unproven = "uses " + string(c) + ", which the policy does not follow"
	}
}

// file notes the target of a redirection, if it is one plain string.
func (l *awkLexer) file(list *[]string, unproven string) {
	l.rest = strings.TrimLeft(l.rest, blanks)
	if strings.HasPrefix(l.rest, `"`) {
		name := l.quoted()
		*list = append(*list, name)
		after := strings.TrimLeft(l.rest, blanks)
		l.next = divides
		if !strings.Contains(name, `\`) && (after == "" || strings.IndexByte(";})\n", after[0]) >= 0) {
			return
		}
	}
	l.Unproven = unproven
}

func (l *awkLexer) name() {
	n := 1
	for n < len(l.rest) && isNameByte(l.rest[n]) {
		n++
	}
	name := l.rest[:n]
	l.rest, l.last, l.next = l.rest[n:], name, divides
	if isDigit(name[0]) || name[0] == '.' {
		// A name may follow a number at once, as in 1system("id").
		if word := strings.TrimLeft(name, ".0123456789eE"); len(word) > 1 && strings.Trim(word, "xXabcdefABCDEF"+digits) != "" {
			l.Unproven = "joins a number and a name"
		}
		return
	}
	switch name {
	case "system", "extension":
		l.Unproven = "calls " + name
	case "ARGV", "ARGC", "SYMTAB":
		l.Unproven = "uses " + name + ", which can change the files that it reads"
	case "print", "printf":
		l.printing, l.printDepth, l.next = true, len(l.parens), startsRegexp
	case "getline":
		l.getting, l.next = true, ambiguous
	case "return", "else", "do", "exit":
		l.next = startsRegexp
	case "length", "case", "default", "in", "next", "nextfile", "break", "continue", "delete", "BEGIN", "END":
		l.next = ambiguous
	}
}

// quoted consumes a string and returns what stands between its quotes.
func (l *awkLexer) quoted() string {
	s := l.rest
	for i := 1; i < len(s) && s[i] != '\n'; i++ {
		switch s[i] {
		case '\\':
			i++
		case '"':
			l.rest = s[i+1:]
			return s[1:i]
		}
	}
	l.Unproven = "has an unclosed string"
	return ""
}

// regexp consumes a regular expression. An awk that ends it at a slash inside
// brackets is left with an invalid expression and runs nothing, unless it also
// differs on where the brackets end, which takes a backslash.
func (l *awkLexer) regexp() {
	s := l.rest
	for i := 1; i < len(s) && s[i] != '\n'; i++ {
		switch s[i] {
		case '\\':
			i++
		case '/':
			l.rest = s[i+1:]
			return
		case '[':
			i = agreedBracketEnd(s, i)
			if i < 0 {
				l.Unproven = "has brackets in a regular expression that awks read differently"
				return
			}
		}
	}
	l.Unproven = "has an unclosed regular expression"
}

// agreedBracketEnd is bracketEnd for awks that may take "\]" as a member, or
// count the brackets inside.
func agreedBracketEnd(s string, open int) int {
	end := bracketEnd(s, open)
	if end < 0 {
		return -1
	}
	members := s[open+1 : end]
	if strings.HasSuffix(strings.ReplaceAll(members, `\\`, ""), `\`) {
		n := strings.IndexByte(s[end+1:], ']')
		if n < 0 || strings.ContainsAny(s[end+1:end+1+n], "/\\\n") {
			return -1
		}
		return end + 1 + n
	}
	if strings.Contains(members, "/") && strings.ContainsAny(members, "[]") {
		return -1
	}
	return end
}
