package policy

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/word"
)

// expansion walks a parameter, a substitution or arithmetic, and returns what
// is known of its value.
func (a *analysis) expansion(part syntax.WordPart) (v word.Value) {
	switch part := part.(type) {
	case *syntax.ParamExp:
		if isSimple(part) {
			return a.variable(a.state, part.Param.Value)
		}
		a.nested(func() { v = a.parameter(part) })
	case *syntax.CmdSubst:
		if part.TempFile || part.ReplyVar {
			a.unproven("runs a substitution in the shell itself", "", "use $( )")
		}
		// Within backquotes, shells remove backslashes before they parse.
		if part.Backquotes && word.Like("*\\\\*|*\\\"*|*\\$*|*#*|*\n*|*`*`*`*", a.spelling(part)) {
			a.unproven("has backquotes around text that shells read differently", "", "use $( )")
		}
		if output := a.substitute(part.Stmts); !output.nul {
			output.each.Text = strings.TrimRight(output.each.Text, "\n")
			return output.each
		}
	case *syntax.ArithmExp:
		a.nested(func() { a.arithmetic(part.X) })
		return word.Number()
	default:
		a.unproven("has syntax that the policy does not know:", a.spelling(part), "")
	}
	return v
}

func (a *analysis) substitute(statements []*syntax.Stmt) (output stream) {
	a.nested(func() {
		a.subshell(func() {
			a.allowedByRule, a.opened = false, [10]direction{}
			output = a.list(statements, stream{}).output
		})
	})
	return output
}

func isSimple(p *syntax.ParamExp) bool {
	return p.Param != nil && !p.Excl && !p.Length && !p.Width && p.Index == nil && p.Slice == nil && p.Repl == nil && p.Exp == nil && p.Names == 0
}

func (a *analysis) parameter(p *syntax.ParamExp) word.Value {
	if p.Param == nil {
		a.unproven("has syntax that the policy does not know:", a.spelling(p), "")
		return word.Value{Many: true}
	}
	name := p.Param.Value
	v := a.variable(a.state, name)
	all := name == "@" || p.Names != 0
	if p.Index != nil {
		v = word.Value{}
		if w, ok := p.Index.(*syntax.Word); ok && (w.Lit() == "@" || w.Lit() == "*") {
			all = true
		} else {
			a.arithmetic(p.Index)
		}
	}
	if p.Excl && (!all || name == "@" || p.Exp != nil || p.Slice != nil || p.Repl != nil) {
		a.unproven("expands a variable named by another, which can run a command:", a.spelling(p), "")
	}
	switch {
	case p.Length:
		return word.Number()
	case p.Slice != nil:
		a.arithmetic(p.Slice.Offset)
		a.arithmetic(p.Slice.Length)
	case p.Repl != nil:
		a.operand(p.Repl.Orig)
		a.operand(p.Repl.With)
	case p.Exp != nil:
		v = a.modified(name, v, p.Exp)
		if !all && !p.Excl {
			return v
		}
	}
	return word.Value{Many: all}
}

// modified returns the value of ${name…} with an operator such as :- or %.
func (a *analysis) modified(name string, v word.Value, e *syntax.Expansion) word.Value {
	operand := a.operand(e.Word)
	set := v.Kind != word.Unknown && v.Text != ""
	switch e.Op {
	case syntax.AssignUnset, syntax.AssignUnsetOrNull:
		if !set {
			a.assign(name, word.Value{})
		}
		fallthrough
	case syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.ErrorUnset, syntax.ErrorUnsetOrNull:
		if set {
			return v
		}
		if v.Numeric() && operand.Numeric() {
			return word.Number()
		}
	case syntax.RemSmallSuffix, syntax.RemLargeSuffix:
		if v.Kind == word.Literal && v.Pattern == "" && operand.Kind == word.Literal && !strings.ContainsAny(operand.Text, wildcards+`\~`) {
			return word.Text(strings.TrimSuffix(v.Text, operand.Text))
		}
	case syntax.OtherParamOps:
		if !word.Like("Q|U|L|u|E|A|a|K|k", operand.Text) {
			a.unproven("expands a value as a prompt, which can run a command", "", "")
		}
	}
	return word.Value{Many: operand.Many}
}

// operand walks the word within ${…}. Whether quotes count there depends on
// the shell, the operator and the quotes outside, so they hide nothing: bash may
// even drop them first, and find a substitution in "$""(id)".
func (a *analysis) operand(w *syntax.Word) word.Value {
	if w == nil {
		return word.Text("")
	}
	var text strings.Builder
	for _, part := range w.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(literalText(part.Parts))
			if part.Dollar {
				text.WriteByte('$')
			}
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
			if strings.ContainsAny(part.Value, `"}`) || part.Dollar && !word.Like(`\n|\t|\r`, part.Value) {
				text.WriteByte('$')
			}
		}
	}
	if word.Like("*$*|*`*|*'*|*<*(*|*>*(*", text.String()) {
		a.unproven("has quoting that shells read differently:", a.spelling(w), "put the text in a variable first")
	}
	v := a.single(w)
	v.Many = v.Many || strings.Contains(a.spelling(w), "@")
	return v
}
