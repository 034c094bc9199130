package table

import (
	"slices"
	"strings"

	"termgate/policy/internal/word"
)

// A Call is a command's words, sorted out by the table.
type Call struct {
	// Name is the program with its sub-commands, such as "git stash list".
	Name   string
	Traits Trait
	// Effects holds what the program and its options do, paths aside.
	Effects []Effect
	// Unproven holds the words that keep the call from being a proved read.
	Unproven []Unproven
	Uses     []Use
	Options  []Option
	Operands []word.Value
	// Command is the command that a wrapper runs.
	Command []word.Value
	// Rest holds the words after the last sub-command.
	Rest []word.Value
	// Hint says how to use the program as a read.
	Hint string
}

// An Effect is named as in the policy. Cause is the word that brings it about,
// or empty if the program has it anyway.
type Effect struct{ Name, Cause string }

// An Unproven is a word that the table does not permit where it stands.
type Unproven struct {
	Word   word.Value
	Option bool
}

// A Use is a value in its role.
type Use struct {
	Role  Role
	Value word.Value
}

// An Option is one option as given, under its full name.
type Option struct {
	Name   string
	Values []word.Value
}

// Has reports whether any of the named options was given.
func (c *Call) Has(names ...string) bool {
	return slices.ContainsFunc(c.Options, func(o Option) bool { return slices.Contains(names, o.Name) })
}

// Only reports whether every word was understood and no option but the named
// ones was given. A name such as "-abc" stands for three short options.
func (c *Call) Only(names ...string) bool {
	return len(c.Unproven) == 0 && !slices.ContainsFunc(c.Options, func(o Option) bool {
		return !slices.ContainsFunc(names, func(name string) bool {
			return name == o.Name || len(o.Name) == 2 && !strings.HasPrefix(name, "--") && name != numberOption && strings.Contains(name, o.Name[1:])
		})
	})
}

// Values returns the values given to the named options, in order.
func (c *Call) Values(names ...string) (values []word.Value) {
	for _, o := range c.Options {
		if slices.Contains(names, o.Name) {
			values = append(values, o.Values...)
		}
	}
	return values
}

// Match sorts out the arguments of a program. It returns nil for a program
// that the table lacks.
func Match(name string, args []word.Value) *Call {
	x := load()
	p := x.find(name)
	if p == nil || name[0] == '+' || strings.Contains(name, " ") {
		return nil
	}
	c := &Call{Name: name}
	for x.parents[c.Name] {
		level := matcher{program: p, Call: &Call{}}
		isSubcommand := func(v word.Value) bool { return v.Kind == word.Literal && x.programs[c.Name+" "+v.Text] != nil }
		rest := level.seek(args, isSubcommand)
		if len(rest) == 0 {
			break
		}
		for _, extra := range level.Operands { // it would be the sub-command
			level.unproven(extra, false)
		}
		level.finish(true)
		c.Effects = append(c.Effects, level.Effects...)
		c.Unproven = append(c.Unproven, level.Unproven...)
		c.Uses = append(c.Uses, level.Uses...)
		c.Name += " " + rest[0].Text
		p, args = x.find(c.Name), rest[1:]
	}
	c.Traits, c.Hint, c.Rest = p.traits, p.hint, args
	if len(args) == 1 && args[0].Kind == word.Literal && slices.Contains(p.alone, args[0].Text) {
		return c
	}
	if p.traits&Any != 0 {
		c.Operands = args
		return c
	}
	m := matcher{program: p, Call: c}
	if p.traits&Bundled != 0 {
		args = p.unbundle(args)
	}
	rest := m.scan(args, p.traits&Ordered != 0)
	if c.Operands == nil {
		c.Operands = rest
	} else {
		c.Operands = append(c.Operands, rest...)
	}
	m.finish(false)
	return c
}

// matcher reads the words of one program or sub-command.
type matcher struct {
	*program
	*Call
}

// unbundle rewrites tar's old style, "czf a", as "-c -z -f a".
func (p *program) unbundle(args []word.Value) []word.Value {
	if len(args) == 0 || args[0].Kind != word.Literal || strings.HasPrefix(args[0].Text, "-") {
		return args
	}
	var out []word.Value
	rest := args[1:]
	for _, letter := range args[0].Text {
		name := "-" + string(letter)
		out = append(out, word.Text(name))
		if len(p.options[name].values) > 0 && len(rest) > 0 {
			out, rest = append(out, rest[0]), rest[1:]
		}
	}
	return append(out, rest...)
}

// seek reads options, and returns the words from the sub-command on, if there is
// one. It looks past what may be the value of an unlisted option, so that
// "pip --proxy x install" still shows its effects. Such a call is never a read.
func (m matcher) seek(args []word.Value, isSubcommand func(word.Value) bool) []word.Value {
	for {
		rest := m.scan(args, true)
		if len(rest) == 0 || isSubcommand(rest[0]) {
			return rest
		}
		at := len(args) - len(rest)
		if at == 0 || len(m.Unproven) == 0 || m.Unproven[len(m.Unproven)-1].Word != args[at-1] || strings.Contains(args[at-1].Text, "=") {
			return nil
		}
		m.use(Maybe, rest[0])
		m.Operands, args = append(m.Operands, rest[0]), rest[1:]
	}
}

// scan reads options and operands. It returns the words after "--" or, if
// stop is set, those from the first operand on.
func (m matcher) scan(args []word.Value, stop bool) []word.Value {
	for len(args) > 0 {
		arg := args[0]
		switch {
		case arg.Is("--"):
			if m.traits&IgnoresDoubleDash != 0 {
				m.unproven(arg, true)
			}
			return args[1:]
		case len(arg.Text) > 1 && arg.Text[0] == '-' && (arg.Kind == word.Literal || !arg.Many):
			args = m.option(arg, args[1:])
			continue
		case arg.MayHideOption() && !m.harmlessAsOption(arg):
			m.unproven(arg, true)
		}
		if stop {
			return args
		}
		m.Operands, args = append(m.Operands, arg), args[1:]
	}
	return nil
}

// harmlessAsOption reports whether it does no harm if the value turns out to be an
// option. A found file's name is tolerated even if an option could name a file
// to read, since the agent did not choose that name.
func (m matcher) harmlessAsOption(v word.Value) bool {
	if m.traits&Safe == 0 {
		return false
	}
	if v.Kind == word.Found {
		return true
	}
	for _, o := range m.options {
		if slices.ContainsFunc(o.values, func(r Role) bool { return r != Text }) {
			return false
		}
	}
	return true
}

func (m matcher) unproven(v word.Value, option bool) {
	m.Unproven = append(m.Unproven, Unproven{v, option})
}

// option reads one word of options, and returns the words that it leaves.
func (m matcher) option(arg word.Value, rest []word.Value) []word.Value {
	text, whole := arg.Text, arg.Kind == word.Literal
	if _, ok := m.options[numberOption]; ok && (whole && word.Digits(text[1:]) || arg.Sample != "" && word.Digits(arg.Sample[1:])) {
		m.Options = append(m.Options, Option{Name: numberOption})
		return rest
	}
	if m.traits&CountWithFollow != 0 && whole && word.Digits(strings.TrimSuffix(text[1:], "f")) {
		m.Options = append(m.Options, Option{Name: numberOption}, Option{Name: "-f"})
		return rest
	}
	if arg.Kind == word.Plain || arg.Kind == word.Matched {
		// Only the text before the first varying part is certain.
		text = arg.Pattern[:strings.IndexAny(arg.Pattern+"*", `*?[\`)]
	}
	if strings.HasPrefix(text, "--") || m.traits&Words != 0 {
		spelling, _, attached := strings.Cut(text, "=")
		name, ok := m.longName(spelling)
		if !ok || !whole && !attached {
			m.unproven(arg, true)
		}
		if attached {
			return m.take(name, []word.Value{arg.From(len(spelling) + 1)}, rest)
		}
		return m.take(name, nil, rest)
	}
	for i := 1; i < len(text); i++ {
		name := "-" + text[i:i+1]
		o, ok := m.options[name]
		switch {
		case !ok:
			m.unproven(arg, true)
		case len(o.values) == 0:
			m.Options = append(m.Options, Option{Name: name})
		case i+1 < len(text) || !whole:
			if i+1 == len(text) && arg.Kind == word.Unknown && len(rest) > 0 {
				m.unproven(arg, true) // an empty value would make the option take the next word
			}
			if m.traits&Detached != 0 && !word.Digits(text[i+1:]) {
				m.unproven(arg, true)
			}
			return m.take(name, []word.Value{arg.From(i + 1)}, rest)
		default:
			return m.take(name, nil, rest)
		}
	}
	if !whole {
		m.unproven(arg, true)
	}
	return rest
}

// longName returns the option that a spelling means, and whether that is
// certain. An abbreviation might also fit an option that the table leaves out.
func (m matcher) longName(spelling string) (string, bool) {
	if _, ok := m.options[spelling]; ok || spelling == "--help" || spelling == "--version" {
		return spelling, ok || m.traits&Safe != 0
	}
	var fits []string
	for name := range m.options {
		if strings.HasPrefix(name, spelling) {
			fits = append(fits, name)
		}
	}
	if len(fits) != 1 {
		return spelling, false
	}
	return fits[0], m.traits&Safe != 0
}

// take records an option with its values, and returns the words that it leaves.
func (m matcher) take(name string, values, rest []word.Value) []word.Value {
	o := m.options[name]
	for !o.optional && len(values) < len(o.values) && len(rest) > 0 {
		v := rest[0]
		values, rest = append(values, v), rest[1:]
		if looksLikeOption(v) && m.traits&Safe == 0 && name != "-e" && name != "--sort" {
			m.unproven(v, true) // in some version, the option before it may take no value
		}
		if !v.Many {
			continue
		}
		// Further words spill over, and with none the next word is the value.
		m.Operands = append(m.Operands, v)
		mayVanish := v.Kind != word.Matched && v.Kind != word.Literal && len(rest) > 0
		if (v.MayHideOption() || mayVanish) && (!m.harmlessAsOption(word.Value{}) || m.takesPaths()) {
			m.unproven(v, true)
		}
	}
	m.Options = append(m.Options, Option{name, values})
	return rest
}

func looksLikeOption(v word.Value) bool {
	return len(v.Text) > 1 && v.Text[0] == '-' && !word.Digits(v.Text[1:2])
}

func (p *program) takesPaths() bool {
	return slices.ContainsFunc(p.operands, func(r string) bool { return !strings.HasPrefix(r, string(Text)) })
}

// finish applies the conditions and gives every value its role. Before a
// sub-command, only what follows from an option applies.
func (m matcher) finish(beforeSubcommand bool) {
	roles := m.operands
	var changed []map[string]option
	for _, c := range m.conditions {
		if beforeSubcommand && (len(c.tests) == 0 || c.negated) {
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

// holds reports whether a condition applies, and the word that makes it so.
func (m matcher) holds(c condition) (cause string, ok bool) {
	for _, test := range c.tests {
		name, pattern, onValue := strings.Cut(test, "~")
		values := m.Operands
		switch {
		case test[0] != '-':
			pattern = test
		case onValue:
			values = m.Values(name)
		case m.Has(name):
			return name, !c.negated
		default:
			continue
		}
		for _, v := range values {
			if v.Kind == word.Literal && word.Like(pattern, strings.ToLower(v.Text)) || pattern == "*" && c.negated {
				return v.Text, !c.negated
			}
			if mayMatch(v, pattern) && !c.negated {
				m.unproven(v, false)
			}
		}
	}
	return "", c.negated || len(c.tests) == 0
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
	case role == None, role == Number, role == Command:
		m.unproven(v, false)
	case role[0] != '(':
		m.Uses = append(m.Uses, Use{role, v})
	case v.Kind != word.Literal || !word.Like(string(role[1:len(role)-1]), v.Text):
		m.unproven(v, false)
	}
}
