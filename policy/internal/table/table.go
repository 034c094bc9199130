// Package table holds what the policy knows about programs, as data, and
// matches a command's words against it. README.md describes the format of the
// files in programs/.
package table

import "slices"

// A Role says what a program does with an operand or an option's value. A role
// in parentheses, such as "(show|list)", is text that must match that pattern.
type Role string

// The roles. README.md explains each.
const (
	Text       Role = "text"
	Number     Role = "number"
	Name       Role = "name"
	None       Role = "none"
	Link       Role = "link"
	List       Role = "list"
	Walk       Role = "walk"
	Read       Role = "read"
	Scan       Role = "scan"
	Digest     Role = "digest"
	Search     Role = "search"
	Follow     Role = "follow"
	Write      Role = "write"
	Overwrite  Role = "overwrite"
	Output     Role = "output"
	Create     Role = "create"
	Rewrite    Role = "rewrite"
	Remove     Role = "remove"
	Move       Role = "move"
	Purge      Role = "purge"
	Maybe      Role = "maybe"
	Chdir      Role = "chdir"
	Names      Role = "names"
	Rev        Role = "rev"
	URL        Role = "url"
	Host       Role = "host"
	Run        Role = "run"
	Config     Role = "config"
	Kubeconfig Role = "kubeconfig"
	Command    Role = "command"
	Remote     Role = "remote"
	Shell      Role = "shell"
	Sed        Role = "sed"
	Awk        Role = "awk"
	Jq         Role = "jq"
	SQL        Role = "sql"
)

var (
	pathRoles  = []Role{Link, List, Walk, Read, Scan, Digest, Search, Follow, Write, Overwrite, Output, Create, Rewrite, Remove, Move, Purge, Maybe, Chdir}
	otherRoles = []Role{Text, Number, Name, None, Names, Rev, URL, Host, Run, Config, Kubeconfig, Command, Remote, Shell, Sed, Awk, Jq, SQL}
	effects    = []string{"write", "execute", "network", "outside", "secret", "privileged", "destructive", "forbidden"}
)

// A Trait is a fact about how a program reads its arguments or its input.
type Trait uint32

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
	History
	Open
	Caseless
	Fetch
	Database
	Applet
	Patch
	RunsGit
	Imports
)

var traits = map[string]Trait{
	"any": Any, "safe": Safe, "ordered": Ordered, "words": Words, "bundled": Bundled, "detached": Detached,
	"ignores-double-dash": IgnoresDoubleDash, "count-with-follow": CountWithFollow, "separate": Separate, "interactive": Interactive, "pager": Pager,
	"metadata": Metadata, "history": History, "open": Open, "caseless": Caseless, "fetch": Fetch, "database": Database, "applet": Applet, "patch": Patch, "runs-git": RunsGit, "imports": Imports,
}

// option describes one permitted option.
type option struct {
	values   []Role
	optional bool // the value counts only when attached
}

// A clause holds if any of its tests does or, if it is negated, none.
type clause struct {
	tests   []string
	negated bool
}

// condition is an "if" or "unless" line, or with no clauses a "does" line.
type condition struct {
	clauses  []clause
	effects  []string
	operands []string
	as       Role
	shift    bool
	options  map[string]option
}

// followsFromOptions reports whether it takes an option to meet the condition,
// which is when it also holds for a program's sub-commands.
func (c condition) followsFromOptions() bool {
	isOperand := func(test string) bool { return test[0] != '-' }
	return len(c.clauses) > 0 && !c.clauses[0].negated && !slices.ContainsFunc(c.clauses[0].tests, isOperand)
}

// A Variable is one of the environment that a program takes in a role.
type Variable struct {
	Name string
	Role Role
}

// Excludes says how a program that searches a tree is told to leave files out.
type Excludes struct {
	// File and Dir are the options, to which a pattern for a name is attached.
	File, Dir string
	// After is an option that would take them back if it came later.
	After string
}

// program is one entry of the table.
type program struct {
	traits     Trait
	options    map[string]option
	operands   []string // roles, of which one may end in "..."
	fallback   string   // the operand that is meant when none is given
	alone      []string // words that, as the only argument, make the call a read
	conditions []condition
	variables  []Variable
	excludes   Excludes
	hint       string
}

// IsPath reports whether a value in this role names a file.
func (r Role) IsPath() bool { return slices.Contains(pathRoles, r) }
