package redact

import (
	"bytes"
	"slices"
)

const (
	// maxName bounds the look back from a separator, and maxLookahead the look
	// ahead at a value that may turn out not to be a secret.
	maxName      = 80
	maxLookahead = 256
)

// binding is a secret-looking name and its separator, up to the value.
type binding struct {
	name             []byte
	start            int  // of the name
	value            int  // where the value starts
	quotedName       bool // as in JSON
	colon            bool // as in YAML or a header; otherwise an equals sign
	tight            bool // name=value, as in a shell, a .env file or a URL
	needsRandomValue bool // a name like CONTEXT_KEY outside a shell: the value must look random
	codeOnly         bool // a statement, such as one with := or =>, in which only a string can be a secret
}

// assignment masks the value after the : or = at sep, if the name before it
// looks secret and the value does not look like code. It returns the end of
// the value if that needs no second look, or 0.
func (s *scanner) assignment(sep int) int {
	b, ok := s.bindingAt(sep)
	if !ok || b.value == len(s.data) || s.blockScalar(b) {
		return 0
	}
	var secret span
	if oneOf(s.data[b.value], "fbu$@") && oneOf(at(s.data, b.value+1), `"'`) { // f"…" and its like
		b.value++
	}
	if quote := openingQuote(s.data[b.value:]); quote != nil {
		secret = s.quotedValue(b, quote)
	} else if !b.codeOnly {
		secret = s.bareValue(b)
	}
	if !b.needsRandomValue || looksRandom(s.data[secret.from:secret.to]) {
		s.mask(secret.from, secret.to)
	}
	return secret.to
}

func (s *scanner) bindingAt(sep int) (b binding, ok bool) {
	data, after := s.data, sep+1
	b.colon = data[sep] == ':'
	switch next := at(data, after); {
	case b.colon && next == '=', !b.colon && next == '>':
		b.codeOnly, b.colon = true, false
		after++
	case next == data[sep]: // == and ::
		return b, false
	}
	end := blank.skipBack(data, sep, sep-maxName)
	if at(data, end-1) == ']' && oneOf(at(data, end-2), `"'`) { // env["TOKEN"] =
		end--
	}
	b.quotedName = oneOf(at(data, end-1), `"'`)
	if b.quotedName {
		end--
		if at(data, end-1) == '\\' {
			end--
		}
	}
	if b.colon && !b.quotedName && !blank.has(at(data, after)) && !oneOf(at(data, after), `"'`) {
		return b, false // a time, an address, or grep's file:line
	}
	b.start = (urlSafe | dot).skipBack(data, end, end-maxName)
	if isEscape(data, b.start-1) && b.start < end {
		b.start++
	}
	b.name = bytes.TrimLeft(data[b.start:end], "-") // of an option or a diff
	if bytes.EqualFold(b.name, []byte("value")) {
		b.name = s.labelBefore(b.start)
	}
	kind := classifyName(b.name)
	if at(data, b.start-1) == ';' && bytes.EqualFold(b.name, []byte("pwd")) && at(data, after) != '/' {
		kind = likely // of a connection string; anywhere else it is a directory
	}
	if !namesSecret(b.name, kind) || b.colon && at(data, b.start-1) == '/' { // "/etc/passwd: not found"
		return b, false
	}
	b.value = blank.skip(data, after)
	b.tight = !b.colon && end == sep
	b.needsRandomValue = kind == possibly && (!b.tight || isShortName(b.name))
	b.codeOnly = b.codeOnly || s.isStatement(b)
	if b.colon && end < sep && blank.has(data[sep-1]) && bytes.Contains(s.lineBefore(b.start), []byte(" ? ")) {
		return b, false // proxy ? "Proxy-Authorization" : "Authorization"
	}
	if b.tight && b.value > after && !b.codeOnly && openingQuote(data[b.value:]) == nil {
		return b, false // TOKEN= command
	}
	return b, true
}

// labelBefore returns the name that a "value" at i belongs to, where a pair is
// spelt out as Kubernetes and .NET do: name: DB_PASSWORD, value: x.
func (s *scanner) labelBefore(i int) []byte {
	const quoting = ` "'\`
	text := bytes.TrimRight(s.data[max(0, i-maxLookahead):i], quoting+",\t\r\n")
	start := (urlSafe | dot).skipBack(text, len(text), 0)
	head := bytes.TrimRight(text[:start], quoting)
	if !oneOf(at(head, len(head)-1), ":=") {
		return nil
	}
	head = bytes.TrimRight(head[:len(head)-1], quoting)
	if field := head[letter.skipBack(head, len(head), 0):]; !bytes.EqualFold(field, []byte("name")) && !bytes.EqualFold(field, []byte("key")) {
		return nil
	}
	return text[start:]
}

// isStatement reports whether the name is written as only source code writes
// one: as a field, with a sigil, or after a declaring word.
func (s *scanner) isStatement(b binding) bool {
	if hasPrefix(b.name, "self.") || hasPrefix(b.name, "this.") {
		return true
	}
	before := s.data[:b.start]
	if b.tight {
		return false
	}
	if oneOf(at(before, len(before)-1), "$@") || b.name[0] == '.' || hasSuffix(before, "->") {
		return true
	}
	switch string(s.wordBefore(b.start)) {
	case "var", "let", "const", "val":
		return true
	}
	return false
}

// wordBefore returns the word that one space sets apart from i, if any.
func (s *scanner) wordBefore(i int) []byte {
	if at(s.data, i-1) != ' ' {
		return nil
	}
	return s.data[letter.skipBack(s.data, i-1, i-maxName) : i-1]
}

// namesSecret is stricter than SecretName, since text is full of names like key
// and token_list. Those count only when written as environment variables are.
func namesSecret(name []byte, kind secrecy) bool {
	switch kind {
	case likely:
		return true
	case possibly:
		return isVariable(name) && bytes.IndexByte(name, '_') > 0 || string(name) == "_auth" || isShortName(name)
	default:
		return false
	}
}

// isShortName is true of the words that name a secret only if the value looks like one.
func isShortName(name []byte) bool {
	return slices.Contains([]string{"auth", "pass", "salt", "SALT", "Salt", "pepper", "PEPPER"}, string(name))
}

func looksRandom(value []byte) bool {
	return len(value) >= 8 && digit.any(value) && letter.any(value) && !bytes.ContainsAny(value, " \t[{\"")
}

// namesVariable reports whether value is a name such as "API_TOKEN".
func namesVariable(value []byte) bool {
	return (upper | underscore).all(value) && underscore.any(value) && classifyName(value) != harmless
}

func isVariable(name []byte) bool { return (upper | digit | underscore).all(name) }

// openingQuote returns the quote that text starts with, escaped or not.
func openingQuote(text []byte) []byte {
	switch {
	case oneOf(at(text, 0), `"'`):
		return text[:1]
	case hasPrefix(text, `\"`):
		return text[:2]
	default:
		return nil
	}
}

func (s *scanner) quotedValue(b binding, quote []byte) span {
	data, from := s.data, b.value+len(quote)
	if !b.quotedName && !alnum.has(at(data, from)) && s.insideQuotes(b.value, quote) {
		return span{} // The quote ends a prompt: input("Password: ")
	}
	to := from
	for to < len(data) && !oneOf(data[to], "\r\n\x00") && !bytes.HasPrefix(data[to:], quote) {
		if data[to] == '\\' && oneOf(at(data, to+1), `\"`) {
			to++
		}
		to++
	}
	if to == len(data) {
		s.hold(from)
	}
	from = skipScheme(b, data[:to], from)
	if value := data[from:to]; isPlaceholder(value) || isKeyword(value) || !b.tight && isLabel(b.name, value) || tellsAbout(b.name, value) {
		return span{}
	}
	return span{from, to}
}

// isLabel reports whether a string in source code only names something: a
// variable, the constant that holds it, or a lexer's kind of token.
func isLabel(name, value []byte) bool {
	if len(value) < 3 || namesVariable(value) || sameLetters(name[bytes.LastIndexByte(name, '.')+1:], value) {
		return true
	}
	if !bytes.EqualFold(name[max(0, len(name)-len("token")):], []byte("token")) {
		return false
	}
	return len(value) < 16 && !alnum.has(value[0]) || blank.any(value) && !digit.any(value)
}

// sameLetters reports whether two names differ only in style: API_KEY and apiKey.
func sameLetters(a, b []byte) bool {
	bare := func(name []byte) []byte {
		return slices.DeleteFunc(slices.Clone(name), (underscore | dash).has)
	}
	return len(b) <= maxName && bytes.EqualFold(bare(a), bare(b))
}

// insideQuotes reports whether the line so far has left quote open.
func (s *scanner) insideQuotes(i int, quote []byte) bool {
	return bytes.Count(s.lineBefore(i), quote)%2 == 1
}

func (s *scanner) lineBefore(i int) []byte {
	text := s.data[max(0, i-maxLookahead):i]
	return text[bytes.LastIndexByte(text, '\n')+1:]
}

// skipScheme steps over the word that comes first in an Authorization header.
func skipScheme(b binding, data []byte, from int) int {
	var buf [32]byte
	if end := letter.skip(data, from); at(data, end) == ' ' && hasSuffix(lowered(&buf, b.name), "authorization") {
		switch string(lowered(&buf, data[from:end])) {
		case "bearer", "basic", "token", "apikey", "negotiate":
			return end + 1
		}
	}
	return from
}

func (s *scanner) bareValue(b binding) span {
	from := skipScheme(b, s.data, b.value)
	limit := min(len(s.data), from+maxLookahead)
	to := s.valueEnd(b, from, limit)
	if blank.skip(s.data[:limit], to) >= len(s.data) && (to == len(s.data) || !b.tight) {
		s.hold(from)
	}
	word := s.data[from:to]
	if !b.tight && limit == len(s.data) && bytes.ContainsAny(word, "([{") && !control.any(s.data[to:]) {
		s.hold(from) // The rest of the line tells whether it is a call.
	}
	value := bytes.TrimRight(word, ",;)}")
	if isPlaceholder(word) || isPlaceholder(value) || isKeyword(value) || isExpression(word) {
		return span{}
	}
	lineEnd := control.find(s.data[:limit], from)
	line := bytes.TrimRight(s.data[from:lineEnd], " ,;")
	if tellsAbout(b.name, value) || !s.shell && len(line) > len(value) && tellsAbout(b.name, line) {
		return span{}
	}
	if isConstant(value) && (!b.tight && !b.colon || hasPrefix(word[len(value):], ",")) {
		return span{}
	}
	isOption := hasPrefix(s.data[b.start:], "--") && len(value) >= 4 && classifyName(value) == harmless
	if certain := from > b.value || b.tight && (isVariable(b.name) || isOption); !certain && s.isCodeOrProse(b, value, to) {
		return span{}
	}
	if lineEnd == len(s.data) && !isVariable(b.name) {
		s.hold(from) // The rest of the line tells whether it is a caption.
	}
	if to == limit {
		to = s.valueEnd(b, to, len(s.data))
		if to == len(s.data) {
			s.hold(from)
		}
	}
	return span{from, from + len(bytes.TrimRight(s.data[from:to], ",;"))}
}

// valueEnd returns where a value without quotes ends, at limit at the latest.
func (s *scanner) valueEnd(b binding, i, limit int) int {
	data, before := s.data, at(s.data, b.start-1)
	for ; i < limit; i++ {
		switch c := data[i]; {
		case alnum.has(c):
		case s.shell && oneOf(c, shellSyntax):
			return i
		case space.has(c), isEscape(data, i) && data[i+1] != 't' && s.insideQuotes(b.start, []byte(`"`)):
			return i
		case oneOf(c, "&#)>") && oneOf(before, "?&#"), c == '&' && !isVariable(b.name) && startsParameter(data[i+1:]), hasPrefix(data[i:], `\u0026`):
			return i // the next part of a query or a form
		case c == ';' && before == ';', c == ',' && b.quotedName:
			return i // the next part of a connection string or an object
		case oneOf(c, `"'`) && !alnum.has(at(data, i+1)):
			return i // the end of a string that holds the whole assignment
		}
	}
	return i
}

// startsParameter reports whether text starts as "page=2" does.
func startsParameter(text []byte) bool {
	text = bytes.TrimPrefix(text[:min(len(text), maxName)], []byte("amp;"))
	end := (letter | underscore).skip(text, 0)
	return end >= 2 && lower.has(text[0]) && at(text, end) == '='
}

// isCodeOrProse judges a value without quotes whose name or spacing would suit
// source code or a message as well as a configuration file.
func (s *scanner) isCodeOrProse(b binding, value []byte, end int) bool {
	if len(value) < 4 || oneOf(value[0], "{[(") || s.opensBrackets(b.value) {
		return true
	}
	words := bytes.TrimRight(bytes.TrimLeft(value, "&*!@"), ".:?!)")
	if isKeyword(words) {
		return true
	}
	if !(identifier | dot).all(words) {
		return bytes.Contains(value, []byte("->")) || bytes.Contains(value, []byte("::"))
	}
	inList := end > b.value+len(value) || at(s.data, end) == ',' // a comma, semicolon or bracket follows
	refers := classifyName(words) != harmless && wordEnd(words, 0) < len(words)
	if digit.any(words) {
		return inList && refers || dot.any(words) && refers
	}
	next := blank.skip(s.data[:min(len(s.data), end+maxLookahead)], end)
	moreWords := next > end && !control.has(at(s.data, next)) && at(s.data, next) != '#'
	line := s.lineBefore(b.start)
	switch {
	case dot.any(words), bytes.EqualFold(words, b.name), inList && at(s.data, b.start-1) != ';':
		return true
	case b.tight:
		return at(s.data, b.start-1) == '('
	case moreWords, len(words) < 6:
		return true
	case b.colon:
		// "unexpected token: identifier" is a message, "token: AuthToken" a type.
		before := s.wordBefore(b.start)
		return refers && upper.has(words[0]) || len(before) > 0 && string(b.name) == "token" || lower.all(words) && isErrorWord(before)
	default:
		// Statements are indented or declared; the lines of an INI file are not.
		return (refers || isSecretVariableName(words)) && !isVariable(b.name) || blank.any(line)
	}
}

// isErrorWord reports whether word, before "password:", makes the rest a cause.
func isErrorWord(word []byte) bool {
	var buf [32]byte
	word = lowered(&buf, word)
	switch string(word) {
	case "invalid", "wrong", "bad", "incorrect", "empty", "expired", "unknown", "unexpected", "malformed", "weak",
		"read", "get", "parse", "check", "verify", "validate", "hash", "decode", "decrypt", "refresh", "change", "update",
		"missing", "reading", "getting", "parsing", "checking", "verifying", "validating", "hashing", "decoding", "decrypting":
		return true
	}
	return false
}

// isSecretVariableName reports whether word is what a variable with a secret is called.
func isSecretVariableName(word []byte) bool {
	switch string(word) {
	case "password", "passwd", "passphrase", "apikey", "credentials":
		return true
	}
	return false
}

// isConstant reports whether value is a number as a table of constants has them.
func isConstant(value []byte) bool {
	value = bytes.TrimPrefix(value, []byte("-"))
	if digits, isHex := bytes.CutPrefix(value, []byte("0x")); isHex {
		return len(digits) <= 8 && len(bytes.Trim(digits, "0123456789abcdefABCDEF")) == 0
	}
	end := digit.skip(value, 0)
	rest := value[end:]
	return 0 < end && end <= 3 && (len(rest) == 0 || hasPrefix(rest, "<<")) || hasPrefix(value, "1*") && !digit.any(rest) // ABNF
}

// opensBrackets reports whether the name at i is followed by a bracket that is
// closed on its line, or left open in the way of code that goes on below.
func (s *scanner) opensBrackets(i int) bool {
	line, _, _ := bytes.Cut(s.data[i:min(len(s.data), i+maxLookahead)], []byte("\n"))
	line = bytes.TrimLeft(bytes.TrimSpace(line), "&*")
	rest := line[(identifier|dot).skip(line, 0):]
	kind := bytes.IndexByte([]byte("([{"), at(rest, 0))
	return kind >= 0 && (bytes.IndexByte(rest, ")]}"[kind]) > 0 || oneOf(rest[len(rest)-1], ",([{"))
}

// isExpression reports whether word starts a call, an index or a generic type.
func isExpression(word []byte) bool {
	end := (identifier | dot).skip(word, 0)
	open := bytes.IndexByte([]byte("([<{"), at(word, end))
	if open < 0 || end == 0 || digit.has(word[0]) {
		return false
	}
	rest := bytes.TrimRight(word[end+1:], ",;")
	closer := ")]>}"[open]
	return len(rest) == 0 || oneOf(rest[0], `"'`) || rest[0] == closer || rest[len(rest)-1] == closer ||
		!digit.any(word[:end]) && (identifier|dot).all(rest) && !digit.any(rest)
}

// isPlaceholder reports whether value only stands for a secret: a variable, a
// substitution, a template's slot, a format verb, or something masked already.
func isPlaceholder(value []byte) bool {
	if len(bytes.Trim(value, "*.•| ")) == 0 || hasPrefix(value, Mark) {
		return true
	}
	rest, last := value[1:], value[len(value)-1]
	switch value[0] {
	case '$':
		name := rest[:identifier.skip(rest, 0)]
		return oneOf(at(rest, 0), "{(") || len(name) > 0 && (len(name) == len(rest) && (isVariable(name) || !digit.any(name)) ||
			isVariable(name) && !digit.has(name[0]) && len(name) > 2)
	case '{':
		return at(rest, 0) == '{' || last == '}'
	case '<':
		return last == '>' || at(rest, 0) == '%'
	case '%':
		return len(rest) <= 3 || oneOf(rest[0], "svqT") && !alnum.has(rest[1]) || last == '%' || oneOf(rest[0], "({")
	case '#':
		return at(rest, 0) == '{'
	case '>':
		return len(rest) <= 1
	default:
		return value[0] == '`'
	}
}

// isKeyword reports whether value is a switch, a type or a word for nothing.
func isKeyword(value []byte) bool {
	var buf [32]byte
	switch string(lowered(&buf, value)) {
	case "true", "false", "yes", "no", "on", "off", "0", "1", "null", "nil", "none", "undefined", "required", "optional",
		"string", "str", "bytes", "boolean", "number", "object", "unknown", "await", "bearer", "basic", "read", "write", "compat":
		return true
	}
	return false
}
