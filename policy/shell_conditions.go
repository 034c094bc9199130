package policy

import (
	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// testExpression walks what stands within [[ ]].
func (a *analysis) testExpression(x syntax.TestExpr) {
	switch e := x.(type) {
	case *syntax.ParenTest:
		a.nested(func() { a.testExpression(e.X) })
	case *syntax.BinaryTest:
		for _, side := range []syntax.TestExpr{e.X, e.Y} {
			a.testOperand(e.Op.String(), side)
		}
	case *syntax.UnaryTest:
		a.testOperand(e.Op.String(), e.X)
	case *syntax.Word:
		a.testOperand("", e)
	}
}

func (a *analysis) testOperand(op string, x syntax.TestExpr) {
	w, ok := x.(*syntax.Word)
	switch {
	case !ok:
		a.testExpression(x)
	case word.Like("-eq|-ne|-lt|-le|-gt|-ge", op):
		a.checkNumber(w)
	case op == "-v" || op == "-R":
		a.checkName(a.single(w))
	case word.Like(fileTests, op) || word.Like(fileComparisons, op):
		a.usePath(testRole(op), a.single(w))
	default:
		if word.Like("*<(*|*>(*", literalText(w.Parts)) {
			a.unproven("has a pattern that the shell may take for a substitution", "", "quote it")
		}
		a.single(w)
	}
}

const (
	fileTests       = "-a|-b|-c|-d|-e|-f|-g|-G|-h|-k|-L|-N|-O|-p|-r|-s|-S|-u|-w|-x"
	fileComparisons = "-nt|-ot|-ef"
)

func testRole(op string) table.Role {
	if op == "-L" || op == "-h" {
		return table.Link
	}
	return table.List
}

// test judges the arguments of test or [. Its -v evaluates a subscript in the
// name that follows, so no word that may be -v may stand before an unknown one.
func (a *analysis) test(args []word.Value) {
	for i, v := range args {
		mayBeV := v.Is("-v") || v.Is("-R") || v.MayHideOption()
		switch {
		case v.Many && (v.MayHideOption() || v.Kind == word.Plain && i > 0 && args[i-1].MayHideOption()):
			a.unproven("has an unquoted word of unknown value", "", "put it in double quotes")
		case i+1 == len(args):
		case mayBeV && !args[i+1].Is("]") && !args[i+1].Numeric():
			if next := args[i+1]; next.Kind != word.Literal || word.Like("*[*", next.Text) {
				a.unproven("may test a variable with a subscript, which can run a command", "", "")
			}
		case v.Kind != word.Literal:
		case word.Like(fileComparisons, v.Text) && i > 0:
			a.usePath(table.List, args[i-1])
			a.usePath(table.List, args[i+1])
		case word.Like(fileTests, v.Text) && (v.Text != "-a" || i == 0):
			a.usePath(testRole(v.Text), args[i+1])
		}
	}
}
