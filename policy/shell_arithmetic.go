package policy

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/word"
)

// arithmetic walks an expression. Bash evaluates a variable's value as another
// expression, whose subscripts can run commands, so every operand must be known
// to be a number.
func (a *analysis) arithmetic(x syntax.ArithmExpr) {
	if !a.charge(1) {
		return
	}
	switch e := x.(type) {
	case nil:
	case *syntax.BinaryArithm:
		if isAssignment(e.Op) {
			a.arithmetic(e.Y)
			a.assignNumber(e.X, e.Op != syntax.Assgn)
			return
		}
		a.arithmetic(e.X)
		before := a.state
		a.arithmetic(e.Y)
		if e.Op != syntax.Comma {
			a.state = a.merge(a.state, before) // after && or ?, it may be skipped
		}
	case *syntax.UnaryArithm:
		if e.Op == syntax.Inc || e.Op == syntax.Dec {
			a.assignNumber(e.X, true)
		} else {
			a.arithmetic(e.X)
		}
	case *syntax.ParenArithm:
		a.nested(func() { a.arithmetic(e.X) })
	case *syntax.Word:
		a.checkNumber(e)
	default:
		a.unproven("has arithmetic that the policy does not know", "", "")
	}
}

func isAssignment(op syntax.BinAritOperator) bool {
	return strings.HasSuffix(op.String(), "=") && op != syntax.Eql && op != syntax.Neq && op != syntax.Leq && op != syntax.Geq
}

// loopInit walks the first clause of a for loop, such as i=0, which cannot fail.
func (a *analysis) loopInit(x syntax.ArithmExpr) {
	a.arithmetic(x)
	if e, ok := x.(*syntax.BinaryArithm); ok && e.Op == syntax.Assgn {
		name, named := e.X.(*syntax.Word)
		if value, ok := e.Y.(*syntax.Word); ok && named && word.Digits(value.Lit()) {
			a.assign(name.Lit(), word.Number())
		}
	}
}

// assignNumber records that arithmetic sets a variable. After an error, such as a
// division by zero, the old value stays, so that must be a number too.
func (a *analysis) assignNumber(x syntax.ArithmExpr, readsFirst bool) {
	w, ok := x.(*syntax.Word)
	if !ok || !syntax.ValidName(w.Lit()) {
		a.unproven("assigns to an element of an array", "", "")
		a.arithmetic(x)
		return
	}
	if readsFirst {
		a.checkNumber(w)
	}
	a.assign(w.Lit(), either(a.variable(a.state, w.Lit()), word.Number()))
}

// checkNumber checks that a word is a number, or names a variable that holds one.
func (a *analysis) checkNumber(w *syntax.Word) {
	if word.Digits(w.Lit()) {
		return
	}
	v := a.single(w)
	if v.Kind == word.Literal && syntax.ValidName(v.Text) {
		v = a.variable(a.state, v.Text)
	}
	if _, err := strconv.ParseInt(strings.TrimPrefix(v.Text, "10#"), 0, 64); !v.Numeric() && (v.Kind != word.Literal || err != nil) {
		a.unproven("does arithmetic on a value that may not be a number, which can run a command:", a.spelling(w), "compare with [ ], or use expr")
	}
}
