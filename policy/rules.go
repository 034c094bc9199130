package policy

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/word"
)

// A Rule is an operator's verdict on the simple commands that it matches.
type Rule struct {
	verdict Verdict
	text    string
	words   []string
	open    bool // any further words match too
}

// ParseRule checks one rule. The action is allow, ask or deny. The command is
// one simple command of plain words, of which a last * stands for any rest.
func ParseRule(action, command string) (Rule, error) {
	r := Rule{text: strings.TrimSpace(command)}
	if err := r.verdict.UnmarshalText([]byte(strings.ToLower(strings.TrimSpace(action)))); err != nil {
		return Rule{}, fmt.Errorf("action: %w", err)
	}
	args, err := simpleCommand(r.text)
	if err != nil {
		return Rule{}, fmt.Errorf("command %q: %w", command, err)
	}
	for i, arg := range args {
		if i == len(args)-1 && arg.Lit() == "*" {
			r.open = true
			break
		}
		text, ok := plainWord(arg)
		if !ok {
			return Rule{}, fmt.Errorf("command %q: word %d would be expanded by a shell; a rule has only plain or quoted words, and * alone as its last", command, i+1)
		}
		r.words = append(r.words, text)
	}
	if err := checkCanMatch(r.words); err != nil {
		return Rule{}, fmt.Errorf("command %q can never match: %w", command, err)
	}
	return r, nil
}

// toolNames matches termgate's tools, also as clients name them.
const toolNames = "execute_command|terminal_plan|terminal_execute|terminal_control|terminal_receipt|run_recipe|read_terminal_output|write_to_terminal|" +
	"send_control_character|list_targets|close_session|list_directory|read_file|search_files|write_file|copy_file|mcp__*"

// checkCanMatch refuses a rule that its operator would rely on in vain.
func checkCanMatch(words []string) error {
	if len(words) == 0 {
		return nil
	}
	program := words[0]
	hidden := func(r rune) bool { return r > unicode.MaxASCII && !unicode.IsPrint(r) }
	switch {
	case word.Like(toolNames, strings.ToLower(program)):
		return fmt.Errorf("%s is a tool, and rules match only shell commands; limit the tools with the mode and the workspace", program)
	case strings.ContainsFunc(strings.Join(words, ""), hidden):
		return errors.New("it holds an invisible character, such as a no-break space; type it again")
	case program == "", strings.HasPrefix(program, "-"), strings.HasSuffix(program, "/"):
		return errors.New("its first word must name a program")
	case strings.Contains(strings.Split(program, "/")[0], " "):
		return errors.New("the inner quotes make one word of it; leave them out")
	}
	return nil
}

func simpleCommand(text string) ([]*syntax.Word, error) {
	s, err := parse(text, true)
	if err != nil {
		return nil, err
	}
	statements := s.trees[0].file.Stmts
	if len(statements) == 0 {
		return nil, errors.New("it is empty; write the program and its arguments, such as \"make test\"")
	}
	first := statements[0]
	if _, ok := first.Cmd.(*syntax.DeclClause); ok {
		return simpleCommand(`\` + text)
	}
	call, ok := first.Cmd.(*syntax.CallExpr)
	if !ok || len(statements) > 1 || len(first.Redirs) > 0 || len(call.Assigns) > 0 || first.Background || first.Negated {
		return nil, errors.New("a rule matches one simple command, without pipes, lists, assignments or redirections; write one rule for each command")
	}
	return call.Args, nil
}

// plainWord returns the text of a word in which a shell would expand nothing.
func plainWord(w *syntax.Word) (string, bool) {
	var text strings.Builder
	for i, part := range w.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if hasWildcard(part.Value) || i == 0 && strings.HasPrefix(part.Value, "~") {
				return "", false
			}
			text.WriteString(unescape(part.Value, ""))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			inner := (&syntax.Word{Parts: part.Parts}).Lit()
			if inner == "" && len(part.Parts) > 0 {
				return "", false
			}
			text.WriteString(unescape(inner, escapedInQuotes))
		default:
			return "", false
		}
	}
	return text.String(), true
}

// match reports whether the rule matches for certain, and whether it might
// once the unknown words are known.
func (r *Rule) match(args []word.Value) (certain, possible bool) {
	certain = true
	for i, want := range r.words {
		if i == len(args) {
			return false, false
		}
		switch arg := args[i]; {
		case arg.Kind == word.Literal && (arg.Text == want || i == 0 && r.sameProgram(arg.Text, want)):
		case arg.Kind == word.Literal, arg.Kind == word.Pipe:
			return false, false
		case arg.Many:
			return false, true
		case arg.Kind == word.Unknown && !strings.HasPrefix(want, arg.Text):
			return false, false
		default:
			certain = false
		}
	}
	if r.open {
		return certain, true
	}
	for _, arg := range args[len(r.words):] {
		if !arg.Many || arg.Kind == word.Matched {
			return false, false
		}
		certain = false
	}
	return certain, true
}

// sameProgram is generous for a rule that restricts, and strict for one that
// allows: ./make is not the make that the operator meant.
func (r *Rule) sameProgram(given, want string) bool {
	if r.verdict != Allow {
		return path.Base(given) == path.Base(want)
	}
	name, system := programName(given)
	return system && name == want
}

// applyRules records the rules that restrict a command, and reports whether
// one allows it.
func (a *analysis) applyRules(args []word.Value) (allowed bool) {
	for i := range a.facts.Rules {
		r := &a.facts.Rules[i]
		switch certain, possible := r.match(args); {
		case r.verdict == Allow:
			allowed = allowed || certain
		case certain:
			a.record(finding{rule: r, what: "matches the operator's " + r.verdict.String() + " rule", object: r.text})
		case possible && !a.skipMildEffects:
			a.record(finding{rule: &askOnPossibleMatch, what: "has a word of unknown value, so it may match the operator's rule", object: r.text})
		}
	}
	return allowed
}

// askOnPossibleMatch gives the verdict on a command that may match a restricting rule.
var askOnPossibleMatch = Rule{verdict: Ask}
