package policy

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/word"
)

// iteration walks one round of a loop, and leaves the state that holds whether the
// round ran to its end, was cut short, or did not run.
func (a *analysis) iteration(body func()) {
	outer, exits := a.exits, []state{a.state}
	a.exits = &exits
	body()
	a.exits = outer
	for _, s := range exits {
		a.state = a.merge(s, a.state)
	}
	if outer != nil {
		// "break 2" leaves the outer loop from here.
		*outer = append(*outer, a.state)
	}
}

// repeat walks a loop until another round would not change the state. That comes
// soon, since a value that changes becomes unknown.
func (a *analysis) repeat(body func()) {
	for rounds := 1; a.exceeded == ""; rounds++ {
		before := a.state
		a.iteration(body)
		if a.state.equal(before) {
			return
		}
		if rounds > 1 && len(a.state.dirs) > len(before.dirs) {
			a.state.dirs = unknownDir
		}
	}
}

func (a *analysis) while(c *syntax.WhileClause, in stream) {
	a.repeat(func() {
		ended := a.list(c.Cond, in).failed
		if c.Until {
			a.state, ended = ended, a.state
		}
		a.mergeOutcome(a.list(c.Do, stream{}))
		a.state = a.merge(a.state, ended)
	})
}

func (a *analysis) forLoop(c *syntax.ForClause) {
	body := func() { a.mergeOutcome(a.list(c.Do, stream{})) }
	part := "for " + a.spelling(c.Loop)
	a.part = part
	switch loop := c.Loop.(type) {
	case *syntax.CStyleLoop:
		a.loopInit(loop.Init)
		a.repeat(func() {
			a.arithmetic(loop.Cond)
			a.iteration(body)
			a.part = part
			a.arithmetic(loop.Post)
		})
	case *syntax.WordIter:
		items := a.fields(loop.Items)
		if !loop.InPos.IsValid() {
			items = a.arguments()
		}
		if c.Select {
			items = []word.Value{{Many: true}}
			a.assign("REPLY", word.Value{})
		}
		a.iterate(loop.Name.Value, items, body)
	}
}

// iterate walks a loop's body once for each item.
func (a *analysis) iterate(name string, items []word.Value, body func()) {
	items = slices.Clone(items)
	for i := range items {
		items[i].At = word.Position{} // so that equal values compare as equal
	}
	if len(items) == 0 || len(items)*a.unrolled > maxUnrolled {
		var all word.Value
		for i, item := range items {
			if i == 0 {
				all = item
			}
			all = either(all, item)
		}
		all.Many = true
		items = []word.Value{all}
	}
	outer := a.unrolled
	a.unrolled *= len(items)
	for _, item := range items {
		walk := a.iteration
		if item.Many {
			walk = a.repeat
			item.Many = false
			if item.Kind == word.Unknown {
				item.Text = ""
			}
			item.Loose = item.Loose && item.Kind != word.Plain
		}
		walk(func() {
			a.assign(name, item)
			body()
		})
	}
	a.unrolled = outer
}
