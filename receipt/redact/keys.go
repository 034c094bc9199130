package redact

import (
	"bytes"
	"encoding/base64"
	"regexp"
	"slices"
	"sync"
	"unicode/utf8"
)

// A private key is found as a chain of base64 runs, not as lines, because it is
// seldom seen clean: grep, diff and logs put text around each line, JSON spells
// the line ends out, and head and tail cut the BEGIN or END line off. Each run
// is masked by itself, so line numbers and the text around them stay.
const (
	// minWide is the shortest run that starts a chain without a BEGIN line.
	minWide = 48
	// minRun is the shortest run that continues one.
	minRun = 16
	// maxGap is the most text between two runs of a chain.
	maxGap = 512
	// headerLines is how many line ends may stand between BEGIN and the body.
	headerLines = 6
	// openSSHWidth is the length of a line in OpenSSH's keys. Hardly anything
	// else is wrapped there, so even a line from the middle can be told.
	openSSHWidth = 70
)

func (s *scanner) findKeys() {
	data := s.data
	s.each("PRIVATE KEY", func(i int) {
		switch line, kind := armourAround(data, i); kind {
		case "BEGIN":
			s.keyAfter(line)
		case "END":
			s.lastLinesBefore(line.from)
		}
	})
	s.each("Private-Lines: ", func(i int) { // PuTTY
		end := digit.skip(data, i+len("Private-Lines: "))
		s.keyAfter(span{end, end})
	})
	// Probing every minWide bytes finds each wide run and skips most text.
	for floor, i := 0, minWide-1; i < len(data); {
		from := base64Text.skipBack(data, i+1, floor)
		if i+1-from < minWide {
			i = from + minWide - 1
			continue
		}
		floor = s.keyFrom(runAt(data, from))
		i = floor + minWide - 1
	}
	last := base64Text.skipBack(data, len(data), len(data)-2*openSSHWidth)
	if len(data)-last < 2*openSSHWidth && isMixed(data[last:]) {
		s.hold(last)
	}
}

func (s *scanner) each(text string, visit func(int)) {
	for i := 0; ; i += len(text) {
		n := bytes.Index(s.data[i:], []byte(text))
		if n < 0 {
			return
		}
		i += n
		visit(i)
	}
}

// armourAround returns the "-----BEGIN … PRIVATE KEY-----" whose last two words
// are at i, and its first word.
func armourAround(data []byte, i int) (line span, kind string) {
	words := (upper | digit | blank).skipBack(data, i, i-40)
	line.from = dash.skipBack(data, words, words-5)
	line.to = dash.skip(data, (upper|blank).skip(data[:min(len(data), i+20)], i))
	for _, kind := range [...]string{"BEGIN", "END"} {
		if words-line.from >= 4 && hasPrefix(data[blank.skip(data, words):], kind) {
			return line, kind
		}
	}
	return line, ""
}

// keyAfter masks the key that follows a BEGIN line. A BEGIN line without a body,
// as in a parser's source, stays.
func (s *scanner) keyAfter(begin span) {
	before := len(s.spans)
	last := begin
	if first, ok := s.nextRun(begin.to, headerLines); ok {
		last = s.chain(first)
	}
	end := last.to
	if armour, ok := s.endAfter(end); ok && (end > begin.to || isBareBody(s.data[end:armour.from])) {
		s.maskEnding(end, armour)
	} else {
		if end > begin.to {
			s.maskLastLine(end)
		}
		if s.mayContinue(last) {
			s.hold(begin.from)
		}
	}
	if len(s.spans) > before {
		s.mask(begin.from, begin.to)
	}
}

// keyFrom masks the chain that starts with first if it is a key, by its content
// or by the END line after it. It returns the end of the chain.
func (s *scanner) keyFrom(first span) int {
	if !looksEncoded(s.data[first.from:first.to]) {
		return first.to
	}
	before := len(s.spans)
	last := s.chain(first)
	runs, end := s.spans[before:], last.to
	// What comes before the first sign of a key may be anything else.
	sign := len(runs)
	bare := slices.ContainsFunc(runs, func(run span) bool { return isPEMLine(s.data[run.from:run.to]) }) && s.isBare(first, last)
	for i, run := range runs {
		if text := s.data[run.from:run.to]; startsKey(text) || isOpenSSHLine(text) || bare && isPEMLine(text) {
			sign = i
			break
		}
	}
	armour, closed := s.endAfter(end)
	isKey := closed || sign < len(runs)
	for isKey && sign > 0 && end-runs[sign-1].from < Context && (closed || isWrapped(runs[sign-1])) {
		sign--
	}
	s.spans = append(s.spans[:before], runs[sign:]...)
	if closed {
		s.maskEnding(end, armour)
		return end
	}
	if isKey {
		s.maskLastLine(end)
	}
	if (isKey || isWrapped(first) || isWrapped(last)) && s.mayContinue(last) {
		s.hold(max(first.from, end-Context))
	}
	return end
}

// announcement matches the text before base64 that says what it is: a SHA-384 hash,
// the content of an XML element, or a binary file in a mail, YAML or a script.
var announcement = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(sha-?384[^\n]*|<[a-z][^<>\n]*>\s*|(base64|!!binary)[^\n]*\s*)$`)
})

// isBare reports whether a chain is lines from the middle of some PEM text, with
// nothing to say that it is a certificate or the like.
func (s *scanner) isBare(first, last span) bool {
	before, after := s.data[max(0, first.from-maxGap):first.from], s.data[last.to:min(len(s.data), last.to+maxGap)]
	if begin := bytes.LastIndex(before, []byte("BEGIN ")); begin >= 0 && hasSuffix(bytes.TrimRight(before[:begin], " "), "----") && !bytes.Contains(before[begin:], []byte("END ")) {
		return false
	}
	if dashes := bytes.Index(after, []byte("-----")); dashes >= 0 && hasPrefix(after[dashes:], "-----END") {
		return false
	}
	if hasPrefix(bytes.TrimPrefix(s.data[first.from:], []byte("+")), "MII") { // the start of DER, which startsKey judges
		return false
	}
	if announcement().Match(before[max(0, len(before)-80):]) {
		return false
	}
	// One alone may be a SHA-384 hash, which has a label or quotes.
	labelled := hasSuffix(before, ": ") || oneOf(at(before, len(before)-1), `="'`)
	return first != last || !labelled && space.has(at(after, 0))
}

// chain masks run and those that follow it closely, and returns the last.
func (s *scanner) chain(run span) span {
	for {
		s.mask(run.from, run.to)
		next, ok := s.nextRun(run.to, 1)
		if !ok {
			return run
		}
		run = next
	}
}

// nextRun returns the next encoded run, unless armour, more than maxGap bytes or
// more than that many line ends come first.
func (s *scanner) nextRun(i, lineEnds int) (span, bool) {
	for limit := min(len(s.data), i+maxGap); i < limit; {
		switch c := s.data[i]; {
		case base64Text.has(c):
			run := runAt(s.data, i)
			if looksEncoded(s.data[run.from:run.to]) {
				return run, true
			}
			i = run.to
			continue
		case c == '\n':
			lineEnds--
		}
		if lineEnds < 0 || hasPrefix(s.data[i:], "----") {
			break
		}
		i++
	}
	return span{}, false
}

// runAt returns the base64 run at i with its padding, less the n of a \n.
func runAt(data []byte, i int) span {
	end := equals.skip(data, base64Text.skip(data, i))
	if isEscape(data, i-1) {
		i++
	}
	return span{i, end}
}

// endAfter returns the END line of a private key if it is the next armour.
func (s *scanner) endAfter(i int) (span, bool) {
	text := s.data[i:min(len(s.data), i+2*maxGap)]
	dashes := bytes.Index(text, []byte("----"))
	if dashes < 0 {
		return span{}, false
	}
	n := bytes.Index(text[dashes:min(len(text), dashes+60)], []byte("PRIVATE KEY"))
	if n < 0 {
		return span{}, false
	}
	line, kind := armourAround(s.data, i+dashes+n)
	if kind != "END" || line.from < i {
		return span{}, false
	}
	// Room for a short last line and PGP's checksum.
	between := s.data[i:line.from]
	return line, bytes.Count(between, []byte("\n")) <= 3 || isBareBody(between)
}

// isBareBody reports whether text is lines of base64 and nothing else.
func isBareBody(text []byte) bool {
	text = bytes.ReplaceAll(text, []byte(`\n`), []byte("\n"))
	for line := range bytes.Lines(text) {
		if !(base64Text | equals).all(bytes.TrimSpace(line)) {
			return false
		}
	}
	return control.any(text) && alnum.any(text)
}

// maskEnding masks an END line and the short runs between i and it.
func (s *scanner) maskEnding(i int, armour span) {
	for i < armour.from {
		if !base64Text.has(s.data[i]) {
			i++
			continue
		}
		run := runAt(s.data, i)
		i = run.to
		// What is followed by one of these is a file name, line number or time.
		if !oneOf(at(s.data, i), ":-._\t") && alnum.any(s.data[run.from:run.to]) {
			s.mask(run.from, run.to)
		}
	}
	s.mask(armour.from, armour.to)
}

// maskLastLine masks the short or cut line that may follow a chain ending at i.
func (s *scanner) maskLastLine(i int) {
	data := s.data[:min(len(s.data), i+maxGap)]
	for _, lineEnd := range [...]string{"\r", "\n", `\r`, `\n`} {
		if hasPrefix(data[i:], lineEnd) {
			i += len(lineEnd)
		}
	}
	end := i
	for end < len(data) && !oneOf(data[end], "\r\n\\\"") {
		end++
	}
	s.maskRunEndingAt(end, i)
	s.maskMixedRuns(i, i+lineEndAfter(data[i:], 2))
}

// lineEndAfter returns where the nth line of text ends, or armour begins.
func lineEndAfter(text []byte, n int) int {
	for i, c := range text {
		if c == '\n' {
			n--
		}
		if n == 0 || c == '-' && hasPrefix(text[i:], "----") {
			return i
		}
	}
	return len(text)
}

// maskMixedRuns masks what is too short to be told from a name anywhere else,
// but stands right beside a key.
func (s *scanner) maskMixedRuns(i, limit int) {
	data := s.data[:limit]
	for i = base64Text.find(data, i); i < limit; i = base64Text.find(data, i) {
		run := runAt(data, i)
		if isMixed(data[run.from:run.to]) {
			s.mask(run.from, run.to)
		}
		i = run.to
	}
}

// lastLinesBefore masks the short lines before an END line, which may be all
// that is left of a key.
func (s *scanner) lastLinesBefore(armour int) {
	floor := max(0, armour-maxGap/2)
	if n := bytes.LastIndex(s.data[floor:armour], []byte("----")); n >= 0 {
		floor += n
	}
	s.maskMixedRuns(floor, armour)
	text := s.data[floor:armour]
	end := max(bytes.LastIndexByte(text, '\n'), bytes.LastIndex(text, []byte(`\n`)))
	if end >= 0 {
		s.maskRunEndingAt(floor+len(bytes.TrimSuffix(text[:end], []byte("\r"))), floor)
	}
}

// maskRunEndingAt masks the run that ends at end, unless it is a plain word.
func (s *scanner) maskRunEndingAt(end, floor int) {
	from := base64Text.skipBack(s.data, equals.skipBack(s.data, end, floor), floor)
	if from < end && isEscape(s.data, from-1) {
		from++
	}
	if run := s.data[from:end]; len(run) > 1 && letter.any(run) && !lower.all(run[1:]) {
		s.mask(from, end)
	}
}

// mayContinue reports whether all that follows last could be the start of a key's
// further lines: what stood before last on its line, then text without spaces.
// A prompt or a sentence is not, and so is never held back.
func (s *scanner) mayContinue(last span) bool {
	rest := s.data[last.to:]
	if len(rest) > maxGap || bytes.Count(rest, []byte("\n")) > 3 {
		return false
	}
	rest, armour, _ := bytes.Cut(rest, []byte("-----"))
	suffix, rest, _ := bytes.Cut(rest, []byte("\n"))
	if !(upper | digit | blank).all(bytes.TrimLeft(armour, "-")) || hasPrefix(suffix, " ") {
		return false
	}
	margin := s.lineBefore(last.from)
	for line := range bytes.Lines(rest) {
		n := 0
		for n < min(len(line), len(margin)) && (line[n] == margin[n] || (digit|blank).has(line[n]) && (digit|blank).has(margin[n])) {
			n++
		}
		if word := bytes.IndexByte(line[n:], ' '); word >= 0 && !oneOf(at(line, n+word-1), `"'`) {
			return false
		}
	}
	return true
}

// isMixed reports whether run could be a short piece of a key.
func isMixed(run []byte) bool { return len(run) >= minRun && upper.count(run) >= 2 && lower.any(run) }

// looksEncoded tells base64, two fifths of which is capitals, from words, paths
// and hexadecimal. The longer the run, the less it takes.
func looksEncoded(run []byte) bool {
	if len(run) < minRun {
		return false
	}
	sample := run[:min(len(run), 2*openSSHWidth)]
	capitals := upper.count(sample)
	if len(run) >= 60 {
		return capitals >= 6
	}
	return 4*capitals >= len(sample) && lower.any(sample)
}

// isWrapped reports whether run is as wide as encoders make their lines, with or
// without the + of a diff.
func isWrapped(run span) bool {
	switch run.to - run.from {
	case 64, 65, openSSHWidth, openSSHWidth + 1, 76, 77:
		return true
	}
	return false
}

func isOpenSSHLine(run []byte) bool {
	if len(run) == openSSHWidth+1 && run[0] == '+' {
		run = run[1:]
	}
	return len(run) == openSSHWidth && upper.count(run) >= 16 && lower.count(run) >= 8 && digit.any(run)
}

// isPEMLine reports whether run is as wide as PEM's lines, and encodes random bytes.
func isPEMLine(run []byte) bool {
	const width = 64
	if len(run) == width+1 && run[0] == '+' {
		run = run[1:]
	}
	if len(run) != width || upper.count(run) < 12 || lower.count(run) < 12 || letter.all(run) || bytes.Contains(run, []byte("ABCDEFGH")) {
		return false
	}
	var buf [width / 4 * 3]byte
	n, _ := base64.StdEncoding.Decode(buf[:], run) // What did decode is enough.
	high := 0
	for _, c := range buf[:n] {
		high += int(c >> 7)
	}
	return high >= 10 && !utf8.Valid(buf[:n])
}

// startsKey reports whether run decodes to the start of a private key: OpenSSH's
// format, a whole PEM file encoded once more, or a DER sequence that opens with
// version 0 or 1 as PKCS #1, PKCS #8 and SEC 1 do and certificates do not.
func startsKey(run []byte) bool {
	run = bytes.TrimPrefix(run, []byte("+"))
	if len(run) < minWide || !oneOf(run[0], "bLM") {
		return false
	}
	var buf [48]byte
	n, _ := base64.StdEncoding.Decode(buf[:], run[:min(len(run), 64)&^3]) // What did decode is enough.
	head := buf[:n]
	if at(head, 0) != 0x30 {
		return hasPrefix(head, "openssh-key-v1") || hasPrefix(head, "-----BEGIN") && bytes.Contains(head, []byte("PRIVATE KEY"))
	}
	body := 2
	if length := at(head, 1); length > 0x80 {
		body += int(length - 0x80)
	}
	return at(head, body) == 0x02 && at(head, body+1) == 1 && at(head, body+2) <= 1 && oneOf(at(head, body+3), "\x02\x04\x30")
}
