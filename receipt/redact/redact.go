// Package redact hides secrets in text before an agent, a receipt or a person
// sees it, and makes control characters visible.
//
// It guards against accidents. It knows the forms that secrets usually take and
// the values that it is told; a command can always print one in another form.
// Every rule looks at a byte a bounded number of times, so time is linear.
package redact

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// Mark stands in for each secret, or for each line of a private key.
	Mark = "[termgate:masked]"

	// Context is how many bytes [Masker.Window] needs on each side of a window
	// to mask it as it would the whole stream. The largest RSA keys fit.
	Context = 16 << 10

	// A value shorter than minLiteral occurs by chance too often to be masked,
	// and so does one line of a value if it is shorter than minLiteralLine.
	minLiteral     = 5
	minLiteralLine = 16
)

// HasMark reports whether s holds masked text, which must not be saved or run
// in place of the real thing.
func HasMark(s string) bool { return strings.Contains(s, Mark) }

// Masker masks secrets. The zero value knows the well-known forms: private
// keys, tokens, passwords in URLs, and values given to secret-looking names. A
// Masker never changes, so it is safe for concurrent use.
type Masker struct {
	literals []string
}

// With returns a Masker that also masks these values wherever they occur.
func (m Masker) With(values ...string) Masker {
	m.literals = slices.Clip(m.literals) // so that appending leaves the caller's alone
	add := func(value string, shortest int) {
		value = strings.TrimSpace(value)
		if len(value) >= shortest && !isKeyword([]byte(value)) && !slices.Contains(m.literals, value) {
			m.literals = append(m.literals, value)
		}
	}
	for _, value := range values {
		add(value, minLiteral)
		// Terminals, grep and indenting all change what stands between lines.
		for line := range strings.Lines(value) {
			add(line, minLiteralLine)
		}
	}
	return m
}

// String returns s with its secrets masked, and otherwise unchanged.
func (m Masker) String(s string) string {
	data := []byte(s)
	spans := m.scan(data).spans
	if len(spans) == 0 {
		return s
	}
	return string(appendMasked(nil, data, spans, 0, len(data)))
}

const (
	shellSyntax = ";&|<>()`'\""
	wordBreaks  = shellSyntax + " \t\n"
)

// Command is String for a command line that a person must judge. A mask ends
// where the shell could start doing something else, so that TOKEN=x;reboot
// cannot hide its second half. Values given to With are masked as by
// [Masker.Script], since whoever wrote the line may have chosen them too.
func (m Masker) Command(s string) string {
	sc := scanner{data: []byte(s), open: len(s), shell: true}
	sc.findForms()
	for i, sp := range sc.spans {
		secret := sc.data[sp.from:sp.to]
		if n := bytes.IndexAny(secret, shellSyntax); n >= 0 {
			sc.spans[i].to = sp.from + len(bytes.TrimSuffix(secret[:n], []byte("$")))
		}
	}
	forms := sc.spans
	sc.spans = nil
	sc.findLiterals(m.literals)
	sc.spans = slices.Concat(forms, wordByWord(sc.data, sc.spans))
	sc.merge()
	return string(appendMasked(nil, sc.data, sc.spans, 0, len(s)))
}

// Obscures reports whether masking value in a command line would hide more than
// a credential: several words, or a short word that may be a program or a file.
func (m Masker) Obscures(line, value string) bool {
	const shortestToken = 12
	value = strings.TrimSpace(value)
	if !strings.Contains(line, value) || m.With(value).Command(line) == m.Command(line) {
		return false
	}
	separates := func(r rune) bool { return strings.ContainsRune(wordBreaks+"/", r) }
	return strings.ContainsAny(value, wordBreaks) ||
		len(value) < shortestToken && slices.Contains(strings.FieldsFunc(line, separates), value)
}

// Script is String for a file that a person must judge. Each word of a secret
// has a mask of its own, and the blanks and shell syntax between them show, so
// that no code can pass for part of a secret.
func (m Masker) Script(s string) string {
	data := []byte(s)
	return string(appendMasked(nil, data, wordByWord(data, m.scan(data).spans), 0, len(s)))
}

func wordByWord(data []byte, spans []span) []span {
	var words []span
	for _, sp := range spans {
		for from := sp.from; from < sp.to; {
			n := bytes.IndexAny(data[from:sp.to], wordBreaks)
			if n < 0 {
				n = sp.to - from
			}
			if n > 0 {
				words = append(words, span{from: from, to: from + n})
			}
			from += n + 1
		}
	}
	return words
}

// Window returns data[from:to], masked as it is within all of data, so that no
// page boundary unmasks anything. Each byte that is not UTF-8 becomes U+FFFD.
// It reads all of data: pass the window and [Context] on each side.
func (m Masker) Window(data []byte, from, to int) string {
	text := m.AppendWindow(nil, data, from, to)
	if utf8.Valid(text) {
		return string(text)
	}
	return string(bytes.Runes(text))
}

// AppendWindow appends [Masker.Window] to out, with all other bytes as they are.
func (m Masker) AppendWindow(out, data []byte, from, to int) []byte {
	if from >= to {
		return out
	}
	return appendMasked(out, data, m.scan(data).spans, from, to)
}

// Unsettled returns how many bytes at the end of a stream that is still growing
// must be held back, because what follows may make them part of a secret or of
// a UTF-8 character. It is at most [Context], and 0 for ordinary text and for
// prompts such as "Password: ".
func (m Masker) Unsettled(data []byte) int {
	data = data[max(0, len(data)-2*Context):]
	settled := min(m.scan(data).settled(), len(data)-partialRune(data))
	return min(len(data)-settled, Context)
}

// partialRune returns the length of the unfinished character that ends data.
func partialRune(data []byte) int {
	for n := 1; n < utf8.UTFMax && n <= len(data); n++ {
		if tail := data[len(data)-n:]; utf8.RuneStart(tail[0]) {
			if utf8.FullRune(tail) {
				return 0
			}
			return n
		}
	}
	return 0
}

// Env returns a copy of env that is fit to show. The values of secret-looking
// names are masked, there and wherever another value repeats them.
func Env(env map[string]string) map[string]string {
	if env == nil {
		return nil
	}
	var m Masker
	for name, value := range env {
		if SecretName(name) {
			m = m.With(value)
		}
	}
	shown := make(map[string]string, len(env))
	for name, value := range env {
		if value != "" && SecretName(name) {
			shown[name] = Mark
		} else {
			shown[name] = m.String(value)
		}
	}
	return shown
}
