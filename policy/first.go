// Package policy decides whether a command may run.
package policy

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Rule is an operator's verdict on matching commands.
type Rule struct{ verdict Verdict }

// ParseRule checks one rule of the configuration.
func ParseRule(action, command string) (Rule, error) {
	var r Rule
	if strings.TrimSpace(command) == "" {
		return r, fmt.Errorf("the command is empty")
	}
	return r, r.verdict.UnmarshalText([]byte(action))
}

func decide(e Effect, f Facts) Decision {
	d := Decision{Effects: []Effect{e}, Risk: "low", ReadOnly: e == Read, Reason: "The effect is " + string(e) + "."}
	d.Reasons = []string{d.Reason}
	switch {
	case e == Read, f.Mode == Trusted && (e == Write || e == Execute):
		d.Verdict = Allow
	case f.Mode == Trusted, f.Mode == Confirm:
		d.Verdict = Ask
	}
	return d
}

// Judge decides on a command line.
func Judge(c Command, f Facts, _ Lookup) (Decision, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(c.Line), "")
	if err != nil {
		return Decision{}, err
	}
	effect := Read
	for n := range syntax.Preorder(file) {
		switch n := n.(type) {
		case *syntax.File, *syntax.Stmt, *syntax.Word, *syntax.Lit, *syntax.SglQuoted:
		case *syntax.CallExpr:
			if len(n.Args) == 0 || !slices.Contains([]string{"echo", "pwd", "true", "sleep"}, n.Args[0].Lit()) {
				effect = Execute
			}
		default:
			effect = Execute
		}
	}
	return decide(effect, f), nil
}

// Access is what a file tool does with a path.
type Access int

// The kinds of access.
const (
	List Access = iota
	ReadFile
	Search
	WriteFile
)

// JudgeFile decides on a file tool's access to an absolute path.
func JudgeFile(access Access, name string, f Facts, look Lookup) (Decision, Entry, error) {
	found, err := look(Query{Paths: []string{name}})
	if err != nil {
		return Decision{}, Entry{}, err
	}
	e := found.Paths[0]
	switch {
	case Private(e.Real, f):
		return decide(Secret, f), e, nil
	case !strings.HasPrefix(e.Real+"/", f.Workspace+"/"):
		return decide(Outside, f), e, nil
	case access == WriteFile:
		return decide(Write, f), e, nil
	}
	return decide(Read, f), e, nil
}

// JudgeInput decides on text typed into a running command.
func JudgeInput(_ string, into Decision, f Facts, _ Lookup) Decision {
	if into.ReadOnly && !into.obeysInput {
		return decide(Read, f)
	}
	return decide(Execute, f)
}

// Private reports whether searches must skip a path.
func Private(realPath string, _ Facts) bool {
	return path.Base(realPath) == ".env" || strings.Contains(realPath, "/.ssh/")
}
