package redact

import "bytes"

// The rules here find what keeps someone signed in: cookies and netrc files.

// cookieHeader masks the cookies that may hold a session in the Cookie or
// Set-Cookie header whose colon is at i, and returns where they end.
func (s *scanner) cookieHeader(i int) int {
	end := i
	if oneOf(at(s.data, end-1), `"'`) {
		end--
	}
	var buf [32]byte
	if !oneOf(at(s.data, end-1), "eE") || string(lowered(&buf, s.data[letter.skipBack(s.data, end, end-len(buf)):end])) != "cookie" {
		return 0
	}
	return s.cookies(len(s.data) - len(bytes.TrimLeft(s.data[i+1:], ` ["'`)))
}

// cookies masks in a list such as "a=1; b=2", and returns where it ends.
func (s *scanner) cookies(i int) int {
	const shortestSession = 16
	for {
		sep := (urlSafe | dot).skip(s.data[:min(len(s.data), i+maxName)], i)
		if sep == i || at(s.data, sep) != '=' {
			return i
		}
		end := sep + 1
		for end < len(s.data) && !space.has(s.data[end]) && !oneOf(s.data[end], `;,"'\`) {
			end++
		}
		if end == len(s.data) {
			s.hold(sep + 1)
		}
		var buf [32]byte
		name, value := s.data[i:sep], s.data[sep+1:end]
		lower := lowered(&buf, name)
		isSession := bytes.Contains(lower, []byte("sess")) || hasSuffix(lower, "sid") || classifyName(name) != harmless
		isAttribute := string(lower) == "domain" || string(lower) == "path"
		if !isAttribute && !isPlaceholder(value) && !isKeyword(value) && (isSession && len(value) >= minLiteral || len(value) >= shortestSession && looksRandom(value)) {
			s.mask(sep+1, end)
		}
		if at(s.data, end) != ';' {
			return end
		}
		i = blank.skip(s.data, end+1)
	}
}

// cookieJar masks the value in a line of curl's and wget's cookie files. Its
// third field, the path, is at i, and the last four are a flag, a time, a name and the value.
func (s *scanner) cookieJar(i int) {
	line, _, _ := bytes.Cut(s.data[i+1:min(len(s.data), i+maxLookahead)], []byte("\n"))
	fields := bytes.SplitN(line, []byte("\t"), 5)
	if len(fields) < 5 || string(fields[1]) != "TRUE" && string(fields[1]) != "FALSE" {
		return
	}
	if value := s.argument(i + 1 + len(line) - len(fields[4])); looksRandom(s.data[value.from:value.to]) {
		s.mask(value.from, value.to)
	}
}

// netrcPassword masks what follows the word "password" at i, if the words before
// it are those of a netrc file: "machine HOST" or "default", and perhaps "login USER".
func (s *scanner) netrcPassword(i int) {
	start := i + len("password")
	if !space.has(at(s.data, i-1)) || !blank.has(at(s.data, start)) {
		return
	}
	var words [4][]byte // the last one first
	before := s.data[max(0, i-maxLookahead):i]
	for n := range words {
		before = bytes.TrimRight(before, " \t\r\n")
		from := bytes.LastIndexAny(before, " \t\r\n:'\"") + 1
		words[n], before = before[from:], before[:from]
	}
	hasLogin := string(words[1]) == "login" && (string(words[3]) == "machine" || string(words[2]) == "default")
	if !hasLogin && (string(words[1]) != "machine" || !dot.any(words[0])) {
		return
	}
	if arg := s.argument(blank.skip(s.data, start)); !isPlaceholder(s.data[arg.from:arg.to]) && !isKeyword(s.data[arg.from:arg.to]) {
		s.mask(arg.from, arg.to)
	}
}
