package policy

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/word"
)

// fields expands words as the shell does for a command's arguments.
func (a *analysis) fields(words []*syntax.Word) []word.Value {
	b := builder{analysis: a, fields: make([]word.Value, 0, len(words))}
	for _, w := range words {
		before := len(b.fields)
		b.expand(w)
		if a.exceeded != "" {
			break
		}
		a.locate(b.fields[before:], w)
		a.words += max(len(b.fields)-before-1, 0)
		if a.words > maxWords*a.unrolled {
			a.exceed(tooManyWords)
		}
	}
	return b.fields
}

// expand adds the fields of one word.
func (b *builder) expand(w *syntax.Word) {
	text, plain := textWithoutExpansion(w)
	b.charge(len(text))
	if plain {
		b.fields = append(b.fields, word.Text(text))
		return
	}
	for _, w := range b.braces(w) {
		if b.exceeded == "" {
			b.unquoted(w.Parts)
			b.flush()
		}
	}
}

// locate tells the last field of a word where the line spells it.
func (a *analysis) locate(fields []word.Value, w *syntax.Word) {
	for i := range fields {
		fields[i].At = word.Position{}
	}
	if len(fields) == 0 || !a.spelt {
		return
	}
	at := a.origin
	at.Start, at.End = at.Start+int32(w.Pos().Offset()), at.Start+int32(w.End().Offset())
	at.Stable = !a.inLoop || !strings.ContainsAny(a.spelling(w), "$`")
	if len(fields) > 1 {
		at.Start = 0
	}
	fields[len(fields)-1].At = at
}

// textWithoutExpansion returns the value of the commonest words, which need no expanding.
func textWithoutExpansion(w *syntax.Word) (string, bool) {
	if len(w.Parts) == 1 {
		switch part := w.Parts[0].(type) {
		case *syntax.Lit:
			return part.Value, !strings.ContainsAny(part.Value, "\\*?[{~$`"+returnPlaceholder)
		case *syntax.SglQuoted:
			return part.Value, !part.Dollar && !strings.Contains(part.Value, returnPlaceholder)
		}
	}
	return "", false
}

// single expands a word that is neither split nor globbed, as in an assignment.
func (a *analysis) single(w *syntax.Word) word.Value {
	b := builder{analysis: a, whole: true}
	if w != nil {
		b.unquoted(w.Parts)
	}
	return b.value()
}

func literalText(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			text.WriteString(lit.Value)
		}
	}
	return text.String()
}

// A builder joins the parts of words into fields.
type builder struct {
	*analysis
	fields []word.Value
	// whole turns off splitting and globbing.
	whole bool
	field
}

// A field is the word being built.
type field struct {
	started               bool
	text, pattern, sample []byte
	globbed               bool // the pattern has an unquoted wildcard
	// nonLiteral holds the values that are not literal, and lead the length of the
	// text before the first of them.
	nonLiteral []word.Value
	lead       int
	many       bool
}

const (
	escapedInQuotes    = "$`\"\\"
	escapedInDocuments = "$`\\"
	wildcards          = `*?[`
	specialInPatterns  = `*?[]\`
)

// unescape drops the backslashes before the given characters, or before any.
func unescape(text, escapable string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (escapable == "" || strings.IndexByte(escapable, text[i+1]) >= 0) {
			i++
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

// literal adds text in which nothing is special.
func (b *builder) literal(text string) {
	b.started = true
	if !b.charge(len(text)) {
		return
	}
	text = strings.ReplaceAll(text, returnPlaceholder, "\r")
	b.text, b.sample = append(b.text, text...), append(b.sample, text...)
	special := specialInPatterns
	if b.globbed {
		special += "!^-" // within brackets, quoting changes the meaning of these too
	}
	b.pattern = appendEscaped(b.pattern, text, special)
}

// bare adds unquoted text, in which wildcards and backslashes count.
func (b *builder) bare(text string) {
	if b.whole {
		b.literal(unescape(text, ""))
		return
	}
	if text == "" || !b.charge(len(text)) {
		return
	}
	text = strings.ReplaceAll(text, returnPlaceholder, "\r")
	plain := unescape(text, "")
	b.started, b.globbed = true, b.globbed || strings.ContainsAny(text, wildcards)
	b.text, b.sample, b.pattern = append(b.text, plain...), append(b.sample, plain...), append(b.pattern, text...)
}

// add adds a value as it is.
func (b *builder) add(v word.Value) {
	if v.Kind == word.Literal && v.Pattern == "" {
		b.literal(v.Text)
		return
	}
	if len(b.nonLiteral) == 0 {
		b.lead = len(b.text)
	}
	b.started, b.many = true, b.many || v.Many
	if b.charge(len(v.Text) + len(v.Pattern) + 1) {
		b.nonLiteral = append(b.nonLiteral, v)
		b.text, b.pattern, b.sample = append(b.text, v.Text...), append(b.pattern, v.Pattern...), append(b.sample, v.Sample...)
	}
}

// split adds the value of an unquoted expansion, which the shell cuts at blanks
// and then globs.
func (b *builder) split(v word.Value) {
	switch {
	case b.whole:
		b.add(v)
	case v.Kind == word.Literal && v.Pattern == "":
		if strings.Contains(v.Text, `\`) && strings.ContainsAny(v.Text, wildcards) {
			b.add(word.Value{Many: true}) // shells differ on whether it escapes
			return
		}
		for text := v.Text; text != "" && b.exceeded == ""; {
			n := strings.IndexAny(text, " \t\n")
			if n < 0 {
				n = len(text)
			}
			b.bare(strings.ReplaceAll(text[:n], `\`, `\\`))
			text = text[n:]
			if text != "" {
				b.flush()
				text = text[1:]
			}
		}
	case v.Kind == word.Found:
		v.Many, v.Loose = true, true
		b.add(v)
	case v.Kind == word.Plain && !strings.ContainsAny(v.Text, " \t\n"+wildcards):
		v.Many = v.Text == "" || v.Loose
		b.add(v)
	case v.Kind == word.Literal, v.Kind == word.Matched && !v.Loose, v.Kind == word.Pipe:
		b.add(v)
	default:
		b.add(word.Value{Many: true, Loose: v.Kind == word.Unknown && v.Loose})
	}
}

func (b *builder) unquoted(parts []syntax.WordPart) {
	if strings.Contains(literalText(parts), "~") {
		parts = b.tilde(parts)
	}
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			b.checkText(part.Value)
			b.bare(part.Value)
		case *syntax.SglQuoted:
			b.singleQuoted(part)
		case *syntax.DblQuoted:
			if len(part.Parts) == 0 {
				b.literal("")
			}
			b.quoted(part.Parts, escapedInQuotes)
		case *syntax.ProcSubst:
			b.detaches = true
			b.substitute(part.Stmts)
			b.add(word.Value{Kind: word.Pipe})
		default:
			if b.allArguments(part, b.split) {
				continue
			}
			b.split(b.expansion(part))
		}
	}
}

func (b *builder) quoted(parts []syntax.WordPart, escapable string) {
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			b.checkText(lit.Value)
			b.literal(unescape(lit.Value, escapable))
		} else if !b.allArguments(part, b.add) {
			b.add(b.expansion(part))
		}
	}
}

// allArguments adds the words of "$@", if that is what the part is.
func (b *builder) allArguments(part syntax.WordPart, add func(word.Value)) bool {
	if p, ok := part.(*syntax.ParamExp); !ok || b.whole || !isSimple(p) || p.Param.Value != "@" {
		return false
	}
	for i, v := range b.arguments() {
		if i > 0 {
			b.flush()
		}
		add(v)
	}
	return true
}

// checkText guards against a fault of the parser: what the parser calls plain text must
// hold nothing that a shell could take for a substitution.
func (a *analysis) checkText(text string) {
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case text[i] == '`', text[i] == '$' && i+1 < len(text) && strings.IndexByte("({[", text[i+1]) >= 0:
			a.unproven("has quoting that shells read differently", "", "use single quotes")
			return
		}
	}
}

func (b *builder) singleQuoted(q *syntax.SglQuoted) {
	if !q.Dollar {
		b.literal(q.Value)
		return
	}
	// Format knows the escapes of printf, which differ from these in \c, in NUL
	// and in octal numbers past a byte.
	text, _, err := expand.Format(nil, q.Value, nil)
	if err != nil || word.Like(`*\c*|*\4*|*\5*|*\6*|*\7*`, q.Value) || strings.ContainsAny(text, "\x00\\"+returnPlaceholder) {
		b.add(word.Value{})
		return
	}
	b.literal(text)
}

// tilde expands the start of a word, and returns the parts that are left.
func (b *builder) tilde(parts []syntax.WordPart) []syntax.WordPart {
	n := 0
	for n < len(parts) {
		if _, ok := parts[n].(*syntax.Lit); !ok {
			break
		}
		n++
	}
	text := literalText(parts[:n])
	if name, value, ok := strings.Cut(text, "="); ok && !b.whole && b.bash && syntax.ValidName(name) && strings.HasPrefix(value, "~") {
		b.literal(name + "=") // as in "dd of=~/file"
		text = value
	}
	user, _, slash := strings.Cut(text, "/")
	switch user, ok := strings.CutPrefix(user, "~"); {
	case !ok, !slash && n < len(parts), strings.Contains(user, `\`):
		return append([]syntax.WordPart{&syntax.Lit{Value: text}}, parts[n:]...)
	case user == "":
		b.add(b.variable(b.state, "HOME"))
	default:
		// Where the account's home is, only the target knows; this is the usual place.
		b.unproven("names a directory that the policy cannot resolve:", "~"+user, "write the path out")
		b.literal(strings.Replace("/home/"+user, "/home/root", "/root", 1))
	}
	rest := ""
	if slash {
		rest = text[strings.IndexByte(text, '/'):]
	}
	return append([]syntax.WordPart{&syntax.Lit{Value: rest}}, parts[n:]...)
}

// value returns the field as built so far.
func (b *builder) value() word.Value {
	v := word.Text(string(b.text))
	if len(b.nonLiteral) == 0 {
		return v
	}
	first := b.nonLiteral[0]
	if len(b.nonLiteral) == 1 && len(b.text) == len(first.Text) {
		return first
	}
	unknown := word.Value{Text: v.Text[:b.lead], Many: b.many}
	if first.Kind == word.Unknown {
		unknown.Text += first.Text
	} else if first.Kind == word.Found && !first.Loose && b.lead == 0 {
		unknown.Text = "." // some path, and no option
	}
	v.Pattern, v.Sample, v.Many = string(b.pattern), string(b.sample), b.many && len(b.text) == 0
	for _, part := range b.nonLiteral {
		switch {
		case part.Kind == word.Unknown, part.Kind == word.Found, part.Kind == word.Pipe:
			return unknown
		case part.Many && (part.Kind != word.Plain || part.Loose), part.Kind != first.Kind:
			return unknown // the text around it would join only its first and last word
		case part.Sample == "":
			v.Sample = ""
		}
		v.Kind, v.Loose = part.Kind, v.Loose || part.Loose
	}
	if v.Kind == word.Matched && strings.ContainsAny(v.Text, " \t\n") {
		v.Loose = true
	}
	return v
}

// flush ends the field.
func (b *builder) flush() {
	if b.started && b.exceeded == "" {
		v := b.value()
		switch {
		case !b.globbed || !hasWildcard(string(b.pattern)):
			b.fields = append(b.fields, v)
		case v.Kind == word.Unknown, v.Kind == word.Found, word.Like(unportableGlobs, string(b.pattern)):
			b.fields = append(b.fields, word.Value{Many: true})
		default:
			v.Pattern = string(b.pattern)
			b.fields = append(b.fields, b.glob(v)...)
		}
	}
	b.field = field{text: b.text[:0], pattern: b.pattern[:0], sample: b.sample[:0]}
}
