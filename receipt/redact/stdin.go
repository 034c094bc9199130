package redact

import (
	"bytes"
	"slices"
	"strings"
)

// The rules here find a password that a program is given on its standard input.

// TakesPassword reports whether a command line has a program that reads a
// password from its standard input, as sudo -S does. Neither such a line nor its
// stdin may be hashed for a record: a hash can confirm a guess.
func TakesPassword(line string) bool {
	separates := func(r rune) bool { return strings.ContainsRune(";&|\n()`", r) }
	for command := range bytes.FieldsFuncSeq([]byte(line), separates) {
		if readsPassword(command) {
			return true
		}
	}
	return false
}

// Passwords returns the values that a command line gives to such a program, by a
// pipe, a here-document or stdin. Pass them to [Masker.With], since the command
// may print them.
func Passwords(line, stdin string) (passwords []string) {
	if !TakesPassword(line) {
		return nil
	}
	s := scanner{data: []byte(line), shell: true}
	s.findPipedPasswords()
	for _, sp := range s.spans {
		passwords = append(passwords, line[sp.from:sp.to])
	}
	lines := passwordLines(line, stdin)
	for _, sp := range lines[:min(len(lines), maxPasswordLines)] {
		passwords = append(passwords, stdin[sp.from:sp.to])
	}
	return passwords
}

// Stdin is [Masker.Script] for the stdin of a command line. It also masks a
// password that the line reads there, however short.
func (m Masker) Stdin(line, stdin string) string {
	s := m.scan([]byte(stdin))
	if TakesPassword(line) {
		s.spans = append(s.spans, passwordLines(line, stdin)...)
		s.merge()
	}
	return string(appendMasked(nil, s.data, wordByWord(s.data, s.spans), 0, len(stdin)))
}

// maxPasswordLines bounds the values that one input adds to a Masker.
const maxPasswordLines = 256

// passwordLines returns the lines of an input that hold passwords. sudo and its
// like take the first, and leave the rest to their command.
func passwordLines(command, input string) (lines []span) {
	most := 1
	if strings.Contains(command, "passwd") { // old and new ones, or a list of accounts
		most = len(input)
	}
	from := 0
	for line := range strings.Lines(input) {
		if text := strings.TrimRight(line, "\r\n"); text != "" && len(lines) < most {
			lines = append(lines, span{from, from + len(text)})
		}
		from += len(line)
	}
	return lines
}

// readsPassword is true of a simple command that takes a password on its standard input.
func readsPassword(command []byte) bool {
	if !slices.ContainsFunc([]string{"su", "pass", "token", "kinit", "crypt"}, func(part string) bool { return bytes.Contains(command, []byte(part)) }) {
		return false // as most lines with a << in them do
	}
	var previous []byte
	isProgram, inSudo := true, false
	for word := range bytes.FieldsSeq(command) {
		word = bytes.Trim(word, `"'`)
		name := string(word[bytes.LastIndexByte(word, '/')+1:])
		switch {
		case inSudo && (name == "--stdin" || hasPrefix(word, "-") && letter.all(word[1:]) && strings.Contains(name, "S")):
			return true
		case isProgram && slices.Contains([]string{"su", "passwd", "chpasswd", "smbpasswd", "kinit", "cryptsetup"}, name):
			return true
		case slices.Contains([]string{"--password-stdin", "--passphrase-stdin", "--with-token", "--passphrase-fd", "--passphrase-fd=0"}, name):
			return true
		case name == "stdin" && hasPrefix(previous, "-pass"), name == "-stdin" && bytes.Contains(command, []byte("passwd")): // OpenSSL
			return true
		case string(previous) == "htpasswd" && hasPrefix(word, "-") && strings.Contains(name, "i"):
			return true
		}
		isOption := hasPrefix(word, "-") || slices.Contains([]string{"-u", "-g", "-p", "--user", "--prompt"}, string(previous))
		inSudo = name == "sudo" || inSudo && isOption
		isProgram = inSudo || isProgram && bytes.Contains(word, []byte("="))
		previous = word
	}
	return false
}

func (s *scanner) findPipedPasswords() {
	s.each("echo ", func(i int) { s.printedPassword(i, i+len("echo "), false) })
	s.each("printf ", func(i int) { s.printedPassword(i, i+len("printf "), true) })
	if s.shell { // elsewhere it is a plain word
		s.each("yes ", func(i int) { s.printedPassword(i, i+len("yes "), false) })
	}
	s.each("<<", s.hereDocumentPassword)
}

// commandAt returns the simple command that starts at i.
func (s *scanner) commandAt(i int) []byte {
	text := s.data[i:min(len(s.data), i+maxLookahead)]
	if end := bytes.IndexAny(text, ";&|\n"); end >= 0 {
		return text[:end]
	}
	return text
}

// printedPassword masks the arguments, from i on, of the echo or printf at start,
// if it is piped to a program that reads a password.
func (s *scanner) printedPassword(start, i int, hasFormat bool) {
	line, _, ended := bytes.Cut(s.data[i:min(len(s.data), i+2*maxLookahead)], []byte("\n"))
	if identifier.has(at(s.data, start-1)) {
		return
	}
	// After a word it may be part of a prompt, which must not wait.
	if !ended && i+len(line) == len(s.data) && len(s.wordBefore(start)) <= len("c") {
		s.hold(i)
	}
	if bytes.IndexByte(line, '|') < 0 && at(s.data, start-1) != '(' {
		return
	}
	var words []span
	end := i + len(line)
	for ; i < end && !oneOf(s.data[i], ";&|<>()`"); i = blank.skip(s.data, i) {
		word := s.shellWord(i, end)
		words, i = append(words, word), word.to
	}
	if !readsPassword(s.readerOf(start, min(i, end), end)) {
		return
	}
	for n, word := range words {
		text := s.data[word.from:word.to]
		isFormat := hasFormat && n == 0 && len(words) > 1
		isOption := !hasFormat && n == 0 && text[0] == '-' && len(bytes.Trim(text[1:], "neE")) == 0
		if !isFormat && !isOption {
			s.maskPasswordWord(word)
		}
	}
}

// readerOf returns the command whose stdin starts with what the command from
// start to end prints, or nil. Its line ends at limit.
func (s *scanner) readerOf(start, end, limit int) []byte {
	before := bytes.TrimRight(s.lineBefore(start), " \t")
	if outer, found := bytes.CutSuffix(before, []byte("< <(")); found {
		return outer[bytes.LastIndexAny(outer, ";&|")+1:]
	}
	startsGroup := hasSuffix(before, "{") || hasSuffix(before, "(") && !hasSuffix(before, "$(")
	if n := bytes.IndexAny(s.data[end:limit], ")}"); startsGroup && n >= 0 && oneOf(s.data[end], ";&)") {
		end = blank.skip(s.data, end+n+1)
	}
	if at(s.data, end) != '|' {
		return nil
	}
	skipped := "& \t"
	if s.shell { // a stream does not wait for its next line
		skipped += "\\\r\n"
	}
	rest := s.data[end+1 : min(len(s.data), end+maxLookahead)]
	return s.commandAt(end + 1 + len(rest) - len(bytes.TrimLeft(rest, skipped)))
}

// shellWord returns the word at i with its quotes. It is never empty.
func (s *scanner) shellWord(i, limit int) span {
	end, quote := i, byte(0)
	for ; end < limit && (quote != 0 || end == i || !oneOf(s.data[end], " \t\r\n;&|<>()`")); end++ {
		switch c := s.data[end]; {
		case c == '\\' && quote != '\'':
			end++
		case c == quote:
			quote = 0
		case quote == 0 && oneOf(c, `"'`):
			quote = c
		}
	}
	return span{i, min(end, limit)}
}

// maskPasswordWord masks a word, less its quotes and a last \n.
func (s *scanner) maskPasswordWord(word span) {
	text := s.data[word.from:word.to]
	from := word.to - len(bytes.TrimLeft(text, `"'`))
	text = bytes.TrimSuffix(bytes.TrimRight(s.data[from:word.to], `"'`), []byte(`\n`))
	literal := at(s.data, from-1) == '\'' && !hasPrefix(text, Mark)
	if literal || !isPlaceholder(text) {
		s.mask(from, from+len(text))
	}
}

// hereDocumentPassword masks the here-string, or the first line of the
// here-document, that starts at i, if its line reads a password.
func (s *scanner) hereDocumentPassword(i int) {
	limit := min(len(s.data), i+2*maxLookahead)
	rest, _, _ := bytes.Cut(s.data[i:limit], []byte("\n"))
	before := s.lineBefore(i)
	_, piped, _ := bytes.Cut(rest, []byte("|"))
	if !readsPassword(before[bytes.LastIndexAny(before, ";&|")+1:]) && !readsPassword(piped) {
		return
	}
	end := i + len(rest)
	word := span{end + 1, end + 1}
	switch {
	case hasPrefix(rest, "<<<"):
		word = s.shellWord(blank.skip(s.data[:end], i+len("<<<")), end)
	case end < limit:
		word.to = control.find(s.data[:limit], blank.skip(s.data[:limit], word.from))
	default:
		return
	}
	if word.to == len(s.data) {
		s.hold(word.from)
	}
	s.maskPasswordWord(word)
}
