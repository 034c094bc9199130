package policy

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/word"
)

// simple walks a simple command with its assignments.
func (a *analysis) simple(c *syntax.CallExpr, in stream) outcome {
	a.part, a.input = a.spelling(c), in.each
	args := a.fields(c.Args)
	if len(args) == 0 {
		for _, x := range c.Assigns {
			a.assign(x.Name.Value, a.assigned(x))
		}
		return a.done()
	}
	if len(c.Assigns) == 0 {
		return a.run(args, in)
	}
	before := a.state
	for _, x := range c.Assigns {
		v := a.assigned(x)
		if x.Name.Value != "IFS" || !args[0].Is("read") {
			a.checkVariable(x.Name.Value, v)
		} else if !v.Is("") {
			in = stream{}
		}
		a.pass(x.Name.Value, v)
	}
	o := a.run(args, in)
	// Before a special builtin an assignment may last, and otherwise it does not.
	builtin := builtinNamed(args[0].Text) != nil
	if builtin {
		a.markShellChanged()
	}
	for _, s := range []*state{&a.state, &o.failed} {
		for _, x := range c.Assigns {
			old := a.variable(before, x.Name.Value)
			if builtin {
				old = either(old, a.variable(*s, x.Name.Value))
			}
			*s = s.with(x.Name.Value, old)
		}
		s.passed = before.passed
	}
	return o
}

// pass puts a variable into the environment of the command that follows.
func (a *analysis) pass(name string, v word.Value) {
	a.charge(maxVariables)
	a.state = a.state.with(name, v)
	a.state.passed = append(slices.Clip(a.state.passed), name)
}

// run judges a command as the shell finds it: a function, a builtin or a program.
func (a *analysis) run(args []word.Value, in stream) outcome {
	name := args[0]
	a.charge(len(a.defines))
	if name.Kind != word.Literal || name.Many {
		a.markShellChanged()
	} else if slices.Contains(a.facts.Functions, name.Text) || slices.Contains(a.defines, name.Text) {
		a.unproven("calls a function of the session:", name.Text, "run the program with \"command "+name.Text+"\"")
		if name.Text == a.function && a.concurrent {
			a.note(Forbidden, "is a fork bomb: the function starts copies of itself", "")
		}
	}
	return a.runBuiltin(args, in)
}

// runBuiltin is run without functions.
func (a *analysis) runBuiltin(args []word.Value, in stream) outcome {
	builtin := builtinNamed(args[0].Text)
	if builtin == nil || args[0].Kind != word.Literal {
		a.checkSessionName(args[0].Text)
		output := a.program(args, in)
		return outcome{a.state, output}
	}
	outer := a.allowedByRule
	a.allowedByRule = a.applyRules(args) || outer
	o := builtin(a, invocation{args[0].Text, args[1:], in})
	a.allowedByRule = outer
	return o
}
