package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// compile reads the lines of an entry. The parent is nil for a program itself.
func compile(body string, parent *program) *program {
	p := &program{options: map[string]option{}}
	if parent != nil {
		p.inherit(parent)
	}
	for line := range strings.Lines(body) {
		directive, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		p.addLine(directive, rest)
	}
	return p
}

func (p *program) addLine(directive, rest string) {
	fields := strings.Fields(rest)
	switch directive {
	case ">", "#":
	case "options":
		for _, token := range fields {
			declare(p.options, token)
		}
	case "operands":
		p.operands = checkRoles(fields)
	case "default":
		p.fallback = rest
	case "alone":
		p.alone = fields
	case "hint":
		p.hint = rest
	case "variables":
		for _, field := range fields {
			name, role, _ := strings.Cut(field, "=")
			checkRoles([]string{role})
			p.variables = append(p.variables, Variable{name, Role(role)})
		}
	case "excludes":
		options, after, _ := strings.Cut(rest, " after ")
		file, dir, _ := strings.Cut(options, " ")
		p.excludes = Excludes{file, dir, after}
	case "is":
		for _, trait := range fields {
			if traits[trait] == 0 {
				panic(fmt.Sprintf("table: unknown trait %q", trait))
			}
			p.traits |= traits[trait]
		}
	case "like":
		p.copy(programAt(index()[rest], 0, nil))
	case "does":
		p.addCondition("", rest)
	case "if":
		tests, results, _ := strings.Cut(rest, ": ")
		p.addCondition(tests, results)
	case "unless":
		p.addLine("if", "not "+rest)
	default:
		panic(fmt.Sprintf("table: unknown directive %q", directive))
	}
}

// inherit gives a sub-command the options of its parent, with what follows
// from them.
func (p *program) inherit(parent *program) {
	p.traits = parent.traits & (Pager | Words | Ordered | Caseless)
	p.variables = slices.Clip(parent.variables)
	if parent.traits&Separate != 0 {
		return
	}
	maps.Copy(p.options, parent.options)
	for _, c := range parent.conditions {
		if c.followsFromOptions() {
			p.conditions = append(p.conditions, c)
		}
	}
}

func (p *program) copy(other *program) {
	p.traits |= other.traits
	maps.Copy(p.options, other.options)
	p.conditions = append(p.conditions, other.conditions...)
	p.variables = append(p.variables, other.variables...)
	p.operands, p.fallback, p.alone, p.hint = other.operands, other.fallback, other.alone, other.hint
}

func (p *program) addCondition(tests, results string) {
	c := condition{options: map[string]option{}}
	if tests != "" {
		for text := range strings.SplitSeq(tests, " and ") {
			c.clauses = append(c.clauses, p.parseClause(text))
		}
	}
	for result := range strings.SplitSeq(results, ", ") {
		switch fields := strings.Fields(result); {
		case fields[0] == "operands":
			c.operands = checkRoles(fields[1:])
		case fields[0] == "as":
			c.as = Role(checkRoles(fields[1:])[0])
		case result == "shift":
			c.shift = true
		case result[0] == '-':
			declare(c.options, result)
		case slices.Contains(effects, result):
			c.effects = append(c.effects, result)
		default:
			panic(fmt.Sprintf("table: unknown result %q", result))
		}
	}
	p.conditions = append(p.conditions, c)
}

// parseClause also declares the options that the clause tests.
func (p *program) parseClause(text string) (c clause) {
	text, c.negated = strings.CutPrefix(text, "not ")
	for test := range strings.FieldsSeq(text) {
		if test[0] != '-' || strings.Contains(test, "~") {
			c.tests = append(c.tests, test)
		} else {
			c.tests = append(c.tests, declare(p.options, test)...)
		}
	}
	return c
}

// declare adds the options that one token spells, such as "-abc", "-kt=",
// "--color[=]" or "--file=read", and returns their names. A bare name leaves
// an earlier declaration as it is. "-name" is one option if written "-'name".
func declare(options map[string]option, token string) []string {
	var o option
	spelling, roles, valued := strings.Cut(token, "=")
	if valued {
		spelling, o.optional = strings.CutSuffix(spelling, "[")
		roles = strings.TrimSuffix(roles, "]")
		if roles == "" {
			roles = string(Text)
		}
		for _, role := range checkRoles(strings.Split(roles, ",")) {
			o.values = append(o.values, Role(role))
		}
	}
	var names []string
	switch {
	case strings.HasPrefix(spelling, "--"), spelling == numberOption:
		names = []string{spelling}
	case strings.HasPrefix(spelling, "-'"):
		names = []string{"-" + spelling[2:]}
	default:
		for _, letter := range spelling[1:] {
			names = append(names, "-"+string(letter))
		}
	}
	for _, name := range names {
		if _, known := options[name]; valued || !known {
			options[name] = o
		}
	}
	return names
}

// numberOption stands for an option such as the -20 of "head -20".
const numberOption = "-NUM"

func checkRoles(roles []string) []string {
	for _, spelling := range roles {
		role := Role(strings.TrimSuffix(spelling, "..."))
		if role[0] != '(' && !role.IsPath() && !slices.Contains(otherRoles, role) {
			panic(fmt.Sprintf("table: unknown role %q", role))
		}
	}
	return roles
}
