package redact

import (
	"bytes"
	"slices"
	"strings"
)

// The rules here find a secret that no = or : leads up to: the argument of an
// option, the word after a directive, and the content of an XML element.

// maxArgument bounds the search for the end of an argument.
const maxArgument = 4096

// A passwordOption is an option that takes a password only in some programs.
type passwordOption struct {
	option   string // with its space, unless the password is attached
	programs []string
	withUser bool // the argument is user:password
}

var passwordOptions = [...]passwordOption{
	{"-u ", []string{"curl"}, true},
	{"--user ", []string{"curl"}, true},
	{"--proxy-user ", []string{"curl"}, true},
	{"-p", []string{"mysql", "mysqldump", "mysqladmin", "mysqlcheck", "mysqlimport", "mariadb", "mariadb-dump", "mariadb-admin"}, false},
	{"-a ", []string{"redis-cli", "valkey-cli"}, false},
}

// option masks the argument, if it is a secret, of the option that starts at i.
func (s *scanner) option(i int) {
	for _, o := range &passwordOptions {
		if hasPrefix(s.data[i:], o.option) && s.isArgumentOf(o.programs, i) {
			s.passwordArgument(o, i+len(o.option))
			return
		}
	}
	end := urlSafe.skip(s.data[:min(len(s.data), i+maxName)], i)
	if name := s.data[i:end]; hasSuffix(s.data[:i], "sshpass ") && string(name) == "-p" && at(s.data, end) == ' ' {
		s.passwordArgument(passwordOption{}, end+1) // any later -p is the port of its ssh
	} else if hasPrefix(name, "--") && at(s.data, end) == ' ' && classifyName(name) == likely {
		// Help and prose have a plain word here: "pass --token to log in".
		if arg := s.argument(end + 1); looksLikePassword(s.data[arg.from:arg.to]) {
			s.mask(arg.from, arg.to)
		}
	}
}

func (s *scanner) passwordArgument(o passwordOption, i int) {
	arg := s.argument(i)
	value := s.data[arg.from:arg.to]
	if o.withUser && !hasPrefix(value, Mark) {
		_, value, _ = bytes.Cut(value, []byte(":"))
	}
	switch string(value) {
	case "rint", "rint0", "rintf", "rune", "erm", "ath": // find -name mysql -print
		return
	}
	publishesPort := bytes.Contains(value, []byte(":")) && len(bytes.Trim(value, "0123456789.:")) == 0
	if !isPlaceholder(value) && !publishesPort {
		s.mask(arg.to-len(value), arg.to)
	}
}

// isArgumentOf reports whether one of programs is named before i in the same
// simple command.
func (s *scanner) isArgumentOf(programs []string, i int) bool {
	line := s.lineBefore(i)
	line = line[max(bytes.LastIndexAny(line, ";|"), bytes.LastIndex(line, []byte("&&")))+1:]
	for word := range bytes.FieldsSeq(line) {
		start := urlSafe.skipBack(word, len(word), 0)
		inPlace := at(word, start-1) != '/' || hasSuffix(word[:start], "bin/")
		if inPlace && slices.Contains(programs, string(word[start:])) {
			return true
		}
	}
	return false
}

// argument returns the word of a command line that starts at i, less its quotes.
// It is empty if the word is too long to be judged.
func (s *scanner) argument(i int) span {
	limit := min(len(s.data), i+maxArgument)
	ends := " \t\r\n\x00" + shellSyntax
	if quote := at(s.data, i); oneOf(quote, `"'`) && !s.insideQuotes(i, []byte{quote}) {
		i, ends = i+1, "\r\n\x00"+string(quote)
	}
	if n := bytes.IndexAny(s.data[i:limit], ends); n >= 0 {
		return span{i, i + n}
	}
	if limit < len(s.data) {
		return span{}
	}
	s.hold(i)
	return span{i, limit}
}

// looksLikePassword tells one from a word, a name, a path and another option.
func looksLikePassword(value []byte) bool {
	return len(value) >= 6 && !oneOf(value[0], "-/.~[") && !isPlaceholder(value) &&
		!bytes.Contains(bytes.TrimRight(value, "="), []byte("=")) && // docker's --secret id=db1
		(digit.any(value) || bytes.ContainsAny(value[:len(value)-1], "!@#%^+"))
}

// directives are followed by a password: in the configuration of Redis,
// keepalived and LDAP, and, in quotes, in SQL.
var directives = []string{"requirepass ", "masterauth ", "auth_pass ", "bindpw ", "PASSWORD '", "with password '", "IDENTIFIED BY '"}

// findDirectives masks the secrets that only a keyword leads up to.
func (s *scanner) findDirectives() {
	for _, keyword := range directives {
		s.each(keyword, func(i int) { s.lastArgument(i + len(strings.TrimSuffix(keyword, "'"))) })
	}
	s.each("ENV ", s.dockerVariable)
	s.each("define(", s.phpConstant)
}

// dockerVariable masks the value of a Dockerfile's ENV NAME value, at i.
func (s *scanner) dockerVariable(i int) {
	start := i + len("ENV ")
	end := identifier.skip(s.data[:min(len(s.data), start+maxName)], start)
	if s.shell || alnum.has(at(s.data, i-1)) || at(s.data, end) != ' ' || classifyName(s.data[start:end]) != likely {
		return
	}
	s.lastArgument(end + 1)
}

// lastArgument masks the word at i. Without quotes, more words make it prose.
func (s *scanner) lastArgument(i int) {
	if arg := s.argument(i); !blank.has(at(s.data, arg.to)) && !isPlaceholder(s.data[arg.from:arg.to]) {
		s.mask(arg.from, arg.to)
	}
}

// phpConstant masks the value of define('NAME', 'value'), at i.
func (s *scanner) phpConstant(i int) {
	head := s.data[:min(len(s.data), i+maxName)]
	start := blank.skip(head, i+len("define(")) + 1
	end := identifier.skip(head, start)
	if !oneOf(at(head, start-1), `"'`) || at(head, end+1) != ',' {
		return
	}
	b := binding{name: head[start:end], start: start, value: blank.skip(head, end+2), quotedName: true}
	kind, quote := classifyName(b.name), openingQuote(s.data[b.value:])
	if quote == nil || kind == harmless {
		return
	}
	const shortestKey = 16
	if secret := s.quotedValue(b, quote); kind == likely || secret.to-secret.from >= shortestKey {
		s.mask(secret.from, secret.to)
	}
}

// element masks the content of an element such as <password>, whose opening tag
// ends at i.
func (s *scanner) element(i int) {
	start := (urlSafe | dot).skipBack(s.data, i, i-maxName)
	name, from := s.data[start:i], i+1
	// In a command line the brackets may be redirections, whose files must show.
	if at(s.data, start-1) != '<' || classifyName(name) != likely || oneOf(at(s.data, from), " :") ||
		s.shell && !s.insideQuotes(i, []byte(`'`)) && !s.insideQuotes(i, []byte(`"`)) {
		return
	}
	rest := s.data[from:min(len(s.data), from+maxLookahead)]
	n := bytes.IndexAny(rest, "<\n")
	if n < 0 {
		n = len(rest)
	}
	switch value, closing := rest[:n], "</"+string(name)+">"; {
	case hasPrefix(rest[n:], closing) && !isPlaceholder(value) && !isKeyword(value):
		s.mask(from, from+n)
	case from+len(rest) == len(s.data) && bytes.HasPrefix([]byte(closing), rest[n:]):
		s.hold(from)
	}
}
