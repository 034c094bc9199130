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
	// Remote is the command that it runs on another machine, or in a container.
	Remote []word.Value
	// Subcommand is the last word of Name, and Leading holds the options before it.
	Subcommand word.Value
	Leading    []Option
	Variables  []Variable
	Excludes   Excludes
	// Rest holds the words after the last sub-command.
	Rest []word.Value
	// HasSubcommands reports that the table has longer names that start with Name.
	HasSubcommands bool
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
	// Last is the word with which the option ends.
	Last word.Value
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

// Match sorts out the arguments of a program, which is fed the given input. It
// returns nil for a program that the table lacks.
func Match(program string, args []word.Value, input word.Value) *Call {
	names := index()[program]
	p := programAt(names, 0, nil)
	if p == nil || program[0] == '+' {
		return nil
	}
	c := &Call{Name: program}
	p, args = c.descend(p, names, args)
	c.Traits, c.Hint, c.Variables, c.Excludes, c.Rest = p.traits, p.hint, p.variables, p.excludes, args
	if len(args) == 1 && args[0].Kind == word.Literal && slices.Contains(p.alone, args[0].Text) {
		return c
	}
	if p.traits&Any != 0 {
		c.Operands = args
		return c
	}
	m := matcher{program: p, Call: c, input: input}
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

// descend follows the sub-commands as far as they lead to an entry, and returns it
// with the words that are left. A word on the way needs no entry of its own.
func (c *Call) descend(p *program, names []name, args []word.Value) (*program, []word.Value) {
	reached, rest := *c, args
	for depth := 0; slices.ContainsFunc(names, func(n name) bool { return len(n.subcommands) > depth }); depth++ {
		level := matcher{program: p, Call: &Call{}}
		var subcommand string
		var below []name
		rest = level.seek(rest, func(v word.Value) bool {
			subcommand = v.Text
			if p.traits&Caseless != 0 {
				subcommand = strings.ToLower(subcommand)
			}
			below = narrow(names, depth, subcommand)
			return v.Kind == word.Literal && len(below) > 0
		})
		if len(rest) == 0 {
			c.HasSubcommands = true
			break
		}
		for _, extra := range level.Operands { // it would be the sub-command
			level.unproven(extra, false)
		}
		level.finish(true)
		reached.Effects = append(reached.Effects, level.Effects...)
		reached.Unproven = append(reached.Unproven, level.Unproven...)
		reached.Uses = append(reached.Uses, level.Uses...)
		reached.Leading = append(reached.Leading, level.Options...)
		reached.Name, reached.Subcommand = reached.Name+" "+subcommand, rest[0]
		names, rest = below, rest[1:]
		if child := programAt(names, depth+1, p); child != nil {
			*c, p, args = reached, child, rest
		}
	}
	return p, args
}

// matcher reads the words of one program or sub-command.
type matcher struct {
	*program
	*Call
	input word.Value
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
		if (whole || attached) && m.isOpenOption(spelling) {
			return m.takeOpen(arg, attached, rest)
		}
		if !ok || !whole && !attached {
			m.unproven(arg, true)
		}
		if attached && !arg.Is(spelling+"=true") && m.isRequiredSwitch(name) {
			m.unproven(arg, true) // as in --dry-run=false
		}
		if attached {
			return m.take(name, arg, []word.Value{arg.From(len(spelling) + 1)}, rest)
		}
		return m.take(name, arg, nil, rest)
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
			return m.take(name, arg, []word.Value{arg.From(i + 1)}, rest)
		default:
			return m.take(name, arg, nil, rest)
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

// isRequiredSwitch reports whether an option takes no value, and spares the call an effect.
func (m matcher) isRequiredSwitch(name string) bool {
	return len(m.options[name].values) == 0 && slices.ContainsFunc(m.conditions, func(c condition) bool {
		return slices.ContainsFunc(c.clauses, func(c clause) bool { return c.negated && slices.Contains(c.tests, name) })
	})
}

// isOpenOption reports whether the entry is open to a long option. It is not to
// one that it lists, nor to what may be short for that.
func (m matcher) isOpenOption(spelling string) bool {
	if m.traits&Open == 0 || !strings.HasPrefix(spelling, "--") && m.traits&Words == 0 {
		return false
	}
	for name := range m.options {
		if strings.HasPrefix(name, spelling) {
			return false
		}
	}
	return true
}

// takeOpen passes over an option that the entry does not list. Whether the words
// after it are its values is unknown, so they count as operands.
func (m matcher) takeOpen(arg word.Value, attached bool, rest []word.Value) []word.Value {
	name, _, _ := strings.Cut(arg.Text, "=")
	m.Options = append(m.Options, Option{Name: name, Last: arg})
	if attached {
		m.Operands = append(m.Operands, arg.From(len(name)+1))
	}
	return rest
}

// take records an option with its values, and returns the words that it leaves.
func (m matcher) take(name string, last word.Value, values, rest []word.Value) []word.Value {
	o := m.options[name]
	for !o.optional && len(values) < len(o.values) && len(rest) > 0 {
		v := rest[0]
		values, rest, last = append(values, v), rest[1:], v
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
	m.Options = append(m.Options, Option{name, values, last})
	return rest
}

func looksLikeOption(v word.Value) bool {
	return len(v.Text) > 1 && v.Text[0] == '-' && !word.Digits(v.Text[1:2])
}

func (p *program) takesPaths() bool {
	return slices.ContainsFunc(p.operands, func(r string) bool { return !strings.HasPrefix(r, string(Text)) })
}
