// Package table holds what the policy knows about programs, as data, and
// matches a command's words against it. README.md describes the format of the
// files in programs/.
package table

import (
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
)

//go:embed programs/*.txt
var files embed.FS

// A Role says what a program does with an operand or an option's value. A role
// in parentheses, such as "(show|list)", is text that must match that pattern.
type Role string

// The roles. README.md explains each.
const (
	Text    Role = "text"
	Number  Role = "number"
	None    Role = "none"
	Link    Role = "link"
	List    Role = "list"
	Walk    Role = "walk"
	Read    Role = "read"
	Scan    Role = "scan"
	Search  Role = "search"
	Follow  Role = "follow"
	Write   Role = "write"
	Rewrite Role = "rewrite"
	Remove  Role = "remove"
	Move    Role = "move"
	Purge   Role = "purge"
	Maybe   Role = "maybe"
	Chdir   Role = "chdir"
	Names   Role = "names"
	Rev     Role = "rev"
	URL     Role = "url"
	Run     Role = "run"
	Command Role = "command"
	Shell   Role = "shell"
	Sed     Role = "sed"
	Awk     Role = "awk"
	Jq      Role = "jq"
)

var (
	pathRoles  = []Role{Link, List, Walk, Read, Scan, Search, Follow, Write, Rewrite, Remove, Move, Purge, Maybe, Chdir}
	otherRoles = []Role{Text, Number, None, Names, Rev, URL, Run, Command, Shell, Sed, Awk, Jq}
	effects    = []string{"write", "execute", "network", "outside", "secret", "privileged", "destructive", "forbidden"}
)

// A Trait is a fact about how a program reads its arguments or its input.
type Trait uint16

// The traits. README.md explains each.
const (
	Any Trait = 1 << iota
	Safe
	Ordered
	Words
	Bundled
	Detached
	IgnoresDoubleDash
	CountWithFollow
	Separate
	Interactive
	Pager
	Metadata
)

var traits = map[string]Trait{
	"any": Any, "safe": Safe, "ordered": Ordered, "words": Words, "bundled": Bundled, "detached": Detached,
	"ignores-double-dash": IgnoresDoubleDash, "count-with-follow": CountWithFollow, "separate": Separate, "interactive": Interactive, "pager": Pager, "metadata": Metadata,
}

// option describes one permitted option.
type option struct {
	values   []Role
	optional bool // the value counts only when attached
}

// condition is an "if" or "unless" line, or with no tests a "does" line.
type condition struct {
	tests    []string
	negated  bool
	effects  []string
	operands []string
	as       Role
	shift    bool
	options  map[string]option
}

// program is one entry of the table.
type program struct {
	traits     Trait
	options    map[string]option
	operands   []string // roles, of which one may end in "..."
	fallback   string   // the operand that is meant when none is given
	alone      []string // words that, as the only argument, make the call a read
	conditions []condition
	hint       string
}

// index maps each name to its entry, which is compiled on first use.
type index struct {
	bodies   map[string]string
	programs map[string]func() *program
	parents  map[string]bool
}

var load = sync.OnceValue(func() *index {
	x := &index{bodies: map[string]string{}, programs: map[string]func() *program{}, parents: map[string]bool{}}
	for header, body := range entries {
		for _, name := range expandNames(header) {
			if _, taken := x.bodies[name]; taken {
				panic("table: two entries for " + name)
			}
			x.bodies[name] = body
			x.programs[name] = sync.OnceValue(func() *program { return x.compile(name) })
			if parent, ok := parentOf(name); ok {
				x.parents[parent] = true
			}
		}
	}
	return x
})

// entries yields each entry's header line and the indented lines below it.
// The files are part of the program, so a fault in them is a panic, which the
// tests would meet first.
func entries(yield func(header, body string) bool) {
	names, err := fs.Glob(files, "programs/*.txt")
	if err != nil {
		panic(err)
	}
	for _, name := range names {
		data, err := files.ReadFile(name)
		if err != nil {
			panic(err)
		}
		for block := range strings.SplitSeq(string(data), "\n\n") {
			for strings.HasPrefix(block, "#") {
				_, block, _ = strings.Cut(block, "\n")
			}
			if header, body, _ := strings.Cut(block, "\n"); header != "" && !yield(header, body) {
				return
			}
		}
	}
}

// expandNames turns "docker ps, docker image ls|list" into three names.
func expandNames(header string) (all []string) {
	for spelling := range strings.SplitSeq(header, ", ") {
		names := []string{""}
		for field := range strings.FieldsSeq(spelling) {
			var longer []string
			for _, name := range names {
				for alternative := range strings.SplitSeq(field, "|") {
					longer = append(longer, strings.TrimPrefix(name+" "+alternative, " "))
				}
			}
			names = longer
		}
		all = append(all, names...)
	}
	return all
}

func parentOf(name string) (string, bool) {
	i := strings.LastIndexByte(name, ' ')
	return name[:max(i, 0)], i >= 0
}

// find returns an entry, or nil.
func (x *index) find(name string) *program {
	if get := x.programs[name]; get != nil {
		return get()
	}
	return nil
}

func (x *index) compile(name string) *program {
	p := &program{options: map[string]option{}}
	if parent, ok := parentOf(name); ok {
		p.inherit(x.find(parent))
	}
	for line := range strings.Lines(x.bodies[name]) {
		directive, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch directive {
		case ">", "#":
		case "options":
			for token := range strings.FieldsSeq(rest) {
				declare(p.options, token)
			}
		case "operands":
			p.operands = checkRoles(strings.Fields(rest))
		case "default":
			p.fallback = rest
		case "alone":
			p.alone = strings.Fields(rest)
		case "hint":
			p.hint = rest
		case "is":
			for trait := range strings.FieldsSeq(rest) {
				if traits[trait] == 0 {
					panic(fmt.Sprintf("table: %s has the unknown trait %q", name, trait))
				}
				p.traits |= traits[trait]
			}
		case "like":
			p.copy(x.find(rest))
		case "does":
			p.addCondition("", rest, false)
		case "if", "unless":
			tests, results, _ := strings.Cut(rest, ": ")
			p.addCondition(tests, results, directive == "unless")
		default:
			panic(fmt.Sprintf("table: %s has the unknown directive %q", name, directive))
		}
	}
	return p
}

// inherit gives a sub-command the options of its parent, with what follows
// from them.
func (p *program) inherit(parent *program) {
	p.traits = parent.traits & (Pager | Words | Ordered)
	if parent.traits&Separate != 0 {
		return
	}
	maps.Copy(p.options, parent.options)
	for _, c := range parent.conditions {
		if len(c.tests) > 0 && !c.negated {
			p.conditions = append(p.conditions, c)
		}
	}
}

func (p *program) copy(other *program) {
	p.traits |= other.traits
	maps.Copy(p.options, other.options)
	p.conditions = append(p.conditions, other.conditions...)
	p.operands, p.fallback, p.hint = other.operands, other.fallback, other.hint
}

func (p *program) addCondition(tests, results string, negated bool) {
	c := condition{negated: negated, options: map[string]option{}}
	for test := range strings.FieldsSeq(tests) {
		if test[0] != '-' || strings.Contains(test, "~") {
			c.tests = append(c.tests, test)
		} else {
			c.tests = append(c.tests, declare(p.options, test)...)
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

// IsPath reports whether a value in this role names a file.
func (r Role) IsPath() bool { return slices.Contains(pathRoles, r) }
