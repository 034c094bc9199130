package table

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"termgate/policy/internal/word"
)

// finish applies the conditions and gives every value its role. Before a
// sub-command, only what follows from an option applies.
func (m matcher) finish(beforeSubcommand bool) {
	roles := m.operands
	var changed []map[string]option
	for _, c := range m.conditions {
		if beforeSubcommand && (len(c.clauses) == 0 || c.clauses[0].negated) {
			continue
		}
		cause, holds := m.holds(c)
		if !holds {
			continue
		}
		for _, effect := range c.effects {
			m.Effects = append(m.Effects, Effect{effect, cause})
		}
		roles = c.apply(roles)
		if len(c.options) > 0 {
			changed = append(changed, c.options)
		}
	}
	for _, given := range m.Options {
		o := m.options[given.Name]
		for _, options := range changed {
			if other, ok := options[given.Name]; ok {
				o = other
			}
		}
		for i, v := range given.Values[:min(len(given.Values), len(o.values))] {
			m.use(o.values[i], v)
		}
	}
	if !beforeSubcommand {
		m.assign(roles)
	}
}

// holds reports whether a condition applies, and the first word that makes it so.
func (m matcher) holds(c condition) (cause string, ok bool) {
	for _, clause := range c.clauses {
		match, found := m.firstMatch(clause)
		if found == clause.negated {
			return "", false
		}
		cause = cmp.Or(cause, match)
	}
	return cause, true
}

// listTest matches an operand that is a list from another command, as $(docker ps -q) is,
// or all that xargs adds.
const listTest = "..."

func isList(v word.Value) bool {
	return v.Loose && (v.Kind == word.Unknown || v.Kind == word.Plain && v.Many)
}

// firstMatch returns the word that passes one of a clause's tests.
func (m matcher) firstMatch(c clause) (match string, found bool) {
	for _, test := range c.tests {
		name, pattern, onValue := strings.Cut(test, "~")
		values := m.Operands
		switch {
		case test == listTest:
			if slices.ContainsFunc(values, isList) {
				return "", true
			}
			continue
		case test[0] == '~':
			if i := slices.IndexFunc(values, func(v word.Value) bool { return word.Like(test[1:], strings.ToLower(v.Text)) }); i >= 0 {
				return values[i].Text, true
			}
			continue
		case test[0] == '<':
			text := strings.ToLower(strings.TrimSpace(m.input.Text))
			if m.input.Kind == word.Literal && (text == test[1:] || word.Like(strings.ReplaceAll(test[1:], "+", " "), text)) {
				return "", true
			}
			continue
		case test[0] != '-':
			pattern = test
		case onValue:
			values = m.Values(name)
		case m.Has(name):
			return name, true
		default:
			continue
		}
		for _, v := range values {
			if v.Kind == word.Literal && word.Like(pattern, strings.ToLower(v.Text)) || pattern == "*" && c.negated {
				return v.Text, true
			}
			if mayMatch(v, pattern) && !c.negated {
				m.unproven(v, false)
			}
		}
	}
	return "", false
}

// mayMatch reports whether a value that is not literal could fit a pattern. No
// pattern is meant for numbers. The match of a glob never starts with a sign, and
// a file's name has no two slashes in a row but those that the line spells.
func mayMatch(v word.Value, pattern string) bool {
	doubled := func(v word.Value) bool { return v.Kind == word.Unknown || strings.Contains(v.Text, "//") }
	switch {
	case v.Kind == word.Literal:
		return false
	case v.Kind == word.Matched && strings.Contains(pattern, "//"):
		return doubled(v)
	case v.Kind == word.Found && strings.Contains(pattern, "//"):
		return slices.ContainsFunc(v.Tree.Roots, doubled)
	case v.Kind == word.Plain && strings.Contains(pattern, "/"):
		return strings.Contains(v.Text, "/")
	case v.Kind == word.Pipe && strings.Contains(pattern, ":"):
		return false
	case v.Kind == word.Matched:
		return pattern != "+*" && pattern != "@*"
	}
	return pattern == "*" || !v.Numeric()
}

// apply returns the roles of the operands as the condition changes them.
func (c condition) apply(roles []string) []string {
	if c.operands != nil {
		roles = c.operands
	}
	if c.shift && len(roles) > 1 {
		roles = roles[1:]
	}
	if i := slices.IndexFunc(roles, isVariadic); c.as != "" && i >= 0 {
		roles = slices.Clone(roles)
		roles[i] = string(c.as) + "..."
	}
	return roles
}

func isVariadic(role string) bool { return strings.HasSuffix(role, "...") }

// assign gives each operand its role. After a value that may be any number of
// words, an operand gets every role in which it could land.
func (m matcher) assign(roles []string) {
	operands := m.Operands
	fixed, repeated := roles, None
	if i := slices.IndexFunc(roles, isVariadic); i >= 0 {
		fixed, repeated = roles[:i], Role(strings.TrimSuffix(roles[i], "..."))
		if last := len(operands) - 1; i+1 < len(roles) && last >= 0 {
			m.use(Role(roles[i+1]), operands[last])
			if !operands[last].Many {
				operands = operands[:last]
			}
		}
	}
	position, uncertain := 0, false
	for i, v := range operands {
		if repeated == Command && position >= len(fixed) {
			m.Command = operands[i:]
			return
		}
		if repeated == Remote && position >= len(fixed) {
			m.Remote = operands[i:]
			return
		}
		uncertain = uncertain || v.Many
		for at := min(position, len(fixed)); at <= len(fixed); at++ {
			if at < len(fixed) {
				m.use(Role(fixed[at]), v)
			} else {
				m.use(repeated, v)
			}
			if !uncertain {
				break
			}
		}
		if !v.Many || v.Kind == word.Matched || v.Kind == word.Literal {
			position++
		}
	}
	if m.fallback != "" && position <= len(fixed) && repeated != Scan && repeated != Read {
		m.use(repeated, word.Text(m.fallback))
	}
}

func (m matcher) use(role Role, v word.Value) {
	switch {
	case role == Text, role == Number && v.Numeric():
	case role == Name && v.Kind == word.Literal && isName(v.Text), role == Output && v.Is("-"):
	case role == Output:
		m.Uses = append(m.Uses, Use{Write, v})
	case role == None, role == Name, role == Number, role == Command, role == Remote:
		m.unproven(v, false)
	case role[0] != '(':
		m.Uses = append(m.Uses, Use{role, v})
	case v.Kind != word.Literal || !word.Like(string(role[1:len(role)-1]), v.Text):
		m.unproven(v, false)
	}
}

// isName reports whether text is one word to a program that parses its arguments again.
func isName(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.:/*@", r)
	}) && !strings.HasPrefix(text, "-")
}
