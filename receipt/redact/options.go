package redact

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

// The rules here find a secret that no = or : leads up to: the argument of an
// option, the word after a directive, and the content of an XML element.

// maxArgument bounds the search for the end of an argument.
const maxArgument = 4096

// beforeOption holds what stands before an option in a command line, a list of
// arguments or /proc's cmdline.
const beforeOption = " \t\n\x00\"'"

// A passwordOption is an option that takes a password only in some programs.
type passwordOption struct {
	// programs are named earlier in the command. A sub-command can stand for its program.
	programs string
	// attached and detached report where the value may be: as in -pVALUE, or -p VALUE.
	attached, detached bool
	// afterUser, if set, stands between a user and the password.
	afterUser string
}

const (
	mysqlClients = "mysql mysqldump mysqladmin mysqlcheck mysqlimport mysqlbinlog mysqlpump mysqlshow mysqlsh mariadb mariadb-dump mariadb-admin"
	mongoClients = "mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat mongotop"
	ldapClients  = "ldapsearch ldapadd ldapmodify ldapdelete ldappasswd ldapwhoami"
	snmpClients  = "snmpwalk snmpget snmpset snmpbulkwalk"
)

var passwordOptions = map[string][]passwordOption{
	"-p": {
		{programs: mysqlClients + " 7z 7za rar unrar", attached: true},
		{programs: mongoClients + " login cqlsh cypher-shell rabbitmqadmin couchbase-cli xfreerdp rdesktop", attached: true, detached: true},
	},
	"-P":           {{programs: "sqlcmd bcp osql tsql ipmitool mosquitto_pub mosquitto_sub zip unzip", attached: true, detached: true}}, //nolint:misspell // the programs' names
	"-a":           {{programs: "redis-cli valkey-cli redis-benchmark keydb-cli", detached: true}},
	"-w":           {{programs: ldapClients + " add-generic-password", detached: true}},
	"-k":           {{programs: "openssl", detached: true}},
	"-c":           {{programs: snmpClients, detached: true}},
	"-A":           {{programs: snmpClients, detached: true}},
	"-X":           {{programs: snmpClients, detached: true}},
	"-u":           {{"curl", true, true, ":"}, {"lftp", false, true, ","}},
	"-U":           {{"smbclient rpcclient smbget net", true, true, "%"}, {"curl", false, true, ":"}},
	"--user":       {{"curl etcdctl", false, true, ":"}},
	"--proxy-user": {{"curl", false, true, ":"}},
	"--creds":      {{"podman skopeo buildah", false, true, ":"}},
	"--pass":       {{programs: "redis-cli valkey-cli", detached: true}},
}

// option masks the argument, if it is a secret, of the option that starts at i.
func (s *scanner) option(i int) {
	end := urlSafe.skip(s.data[:min(len(s.data), i+maxName)], i)
	name := s.data[i:end]
	if len(name) < 2 {
		return
	}
	next, listed := s.nextArgument(end)
	key := name
	if name[1] != '-' {
		key = name[:2]
	}
	for _, o := range passwordOptions[string(key)] {
		attached := len(name) > len(key) || next == 0
		if (attached && o.attached || !attached && o.detached) && s.isArgumentOf(o.programs, i, listed) {
			if attached {
				next = i + len(key)
			}
			s.passwordArgument(o.afterUser, next)
			return
		}
	}
	switch {
	case next == 0:
	case string(name) == "-p" && hasSuffix(s.data[:i], "sshpass "): // any later -p is the port of its ssh
		s.passwordArgument("", next)
	case string(name) == "-b" || string(name) == "--cookie":
		s.cookies(s.argument(next).from)
	case slices.Contains([]string{"-pass", "-passin", "-passout", "-password"}, string(name)) && hasPrefix(s.data[s.argument(next).from:], "pass:"): // OpenSSL
		s.passwordArgument(":", next)
	case classifyName(name) == likely || string(name) == "--pass":
		if arg := s.argument(next); s.isOptionValue(name, arg, listed) {
			s.mask(arg.from, arg.to)
		}
	}
}

// nextArgument returns where the argument after the one that ends at i starts, or
// 0. It is listed if the two are items of a list, as JSON and YAML have them, or
// stand on lines of their own.
func (s *scanner) nextArgument(i int) (next int, listed bool) {
	data := s.data[:min(len(s.data), i+maxLookahead)]
	if at(data, i) == 0 && i < len(data) {
		return i + 1, true
	}
	quoted := oneOf(at(data, i), `"'`)
	if quoted && !oneOf(at(data, i+1), ",\r\n") {
		return 0, false
	} else if quoted {
		i++
	}
	if quoted && data[i] == ',' {
		i++
	}
	next = blank.skip(data, i)
	if hasPrefix(data[next:], "\\\n") { // a command that goes on
		return blank.skip(data, next+2), false
	}
	if !oneOf(at(data, next), "\r\n") {
		if next == i && !quoted || quoted && !oneOf(at(data, next), `"'`) {
			return 0, false
		}
		return next, quoted
	}
	if s.shell && !quoted {
		return 0, false // the next line is another command
	}
	next = blank.skip(data, next+bytes.IndexByte(data[next:], '\n')+1)
	if hasPrefix(data[next:], "- ") {
		next += len("- ")
	}
	return next, true
}

// isOptionValue tells the value of an option such as --password from the word
// that follows it in help and prose: "pass --token to log in".
func (s *scanner) isOptionValue(name []byte, arg span, listed bool) bool {
	value, after := s.data[arg.from:arg.to], s.data[arg.to:]
	if len(value) < 4 || value[0] == '-' || isPlaceholder(value) || isKeyword(value) || tellsAbout(name, value) {
		return false
	}
	isLast := !blank.has(at(after, 0)) || hasPrefix(after, " -") || hasPrefix(after, ` \`)
	if listed {
		return isLast && !blank.any(value) && !isLabel(name, value) && !isVariable(value) && !hasSuffix(value, ":") || looksLikePassword(value) && isLast
	}
	if len(after) == 1 {
		s.hold(arg.from)
	}
	isProse := isVariable(value) || oneOf(value[len(value)-1], ".,:]") || classifyName(value) != harmless && letter.all(value) && len(value) <= len("password") ||
		slices.Contains([]string{"argument", "parameter", "required", "provided", "specified", "explicitly"}, string(value))
	return looksLikePassword(value) || isLast && len(value) >= 8 && alnum.has(value[0]) && !isProse && !equals.any(value)
}

func (s *scanner) passwordArgument(afterUser string, i int) {
	arg := s.argument(i)
	value := s.data[arg.from:arg.to]
	if afterUser != "" && !hasPrefix(value, Mark) {
		_, value, _ = bytes.Cut(value, []byte(afterUser))
	}
	switch string(value) {
	case "rint", "rint0", "rintf", "rune", "erm", "ath": // find -name mysql -print
		return
	}
	publishesPort := bytes.Contains(value, []byte(":")) && len(bytes.Trim(value, "0123456789.:")) == 0
	if !isPlaceholder(value) && !publishesPort && !hasPrefix(value, "-") {
		s.mask(arg.to-len(value), arg.to)
	}
}

// commandWords is what has been read of the words before an option. Each is read once.
type commandWords struct {
	end, lineStart int
	// programs holds the latest of passwordPrograms in the simple command.
	programs [3]span
}

var passwordPrograms = sync.OnceValue(func() map[string]bool {
	all := map[string]bool{}
	for _, options := range passwordOptions {
		for _, o := range options {
			for program := range strings.FieldsSeq(o.programs) {
				all[program] = true
			}
		}
	}
	return all
})

// maxCommand is how far before an option its program may be named.
const maxCommand = 2 * maxLookahead

func (s *scanner) readWordsUpTo(limit int) {
	w, data := &s.words, s.data[:limit]
	for i := max(w.end, limit-maxCommand); i < limit; i++ {
		switch c := data[i]; {
		case c == ';', c == '|', c == '&' && at(data, i+1) == '&':
			clear(w.programs[:])
		case c == '\n' && at(data, i-1) != '\\':
			w.lineStart = i
		case urlSafe.has(c):
			end := urlSafe.skip(data, i)
			// A directory may have a program's name, and login(1) has a -p of its own.
			inPlace := (at(data, i-1) != '/' || hasSuffix(data[:i], "bin/")) && oneOf(at(data, end), beforeOption+"\r")
			if name := data[i:end]; inPlace && passwordPrograms()[string(name)] && (string(name) != "login" || isSubcommandAt(data, i)) {
				w.programs = [...]span{{i, end}, w.programs[0], w.programs[1]}
			}
			i = end - 1
		}
	}
	w.end = limit
}

// isArgumentOf reports whether one of programs is named before i in the same
// simple command, or in the same list of arguments.
func (s *scanner) isArgumentOf(programs string, i int, listed bool) bool {
	s.readWordsUpTo(i)
	for _, named := range s.words.programs {
		if named.to == 0 || named.from < i-maxCommand || named.from < s.words.lineStart && !listed {
			break
		}
		for program := range strings.SplitSeq(programs, " ") {
			if program == string(s.data[named.from:named.to]) {
				return true
			}
		}
	}
	return false
}

// isSubcommandAt reports whether the word at i follows one that can be a program's name.
func isSubcommandAt(line []byte, i int) bool {
	before := bytes.TrimRight(line[max(0, i-maxName):i], beforeOption+",-\r")
	return lower.has(at(before, len(before)-1))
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
	s.each("password", s.netrcPassword)
	s.each("\t/", s.cookieJar)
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
	case hasPrefix(rest[n:], closing) && !isPlaceholder(value) && !isKeyword(value) && !tellsAbout(name, value):
		s.mask(from, from+n)
	case from+len(rest) == len(s.data) && bytes.HasPrefix([]byte(closing), rest[n:]):
		s.hold(from)
	}
}
