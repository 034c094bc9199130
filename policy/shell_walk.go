package policy

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/word"
)

// An analysis is one walk over a line.
type analysis struct {
	facts   *Facts
	lookups *lookups
	state   state
	frame

	findings      []finding
	defines       []string
	git           gitUse
	changesShell  bool
	detaches      bool // the shell does not wait for some process
	interactive   bool
	suppliedInput bool
	usesSudo      bool
	// takesSQL reports a database client that may be given commands later.
	takesSQL bool
	counts   counts
	// patterns matches the commands that ask, and beyondPatterns reports that more does.
	patterns       []string
	beyondPatterns bool
	// line is what the caller sent, and exclusions are to be added to it.
	line       string
	exclusions []exclusion
	// skipMildEffects leaves out writes and executes, for text that may not be shell.
	skipMildEffects bool
	// assumeSuccess assumes that the line's changes work; see asTrusted.
	assumeSuccess bool

	exceeded           limit
	depth, work, words int
}

// A frame is where in the line the walk is. It is restored on the way out.
type frame struct {
	source string
	bash   bool
	// origin is where source starts in the line, if spelt is set: code that comes
	// from a variable stands nowhere in it.
	origin word.Position
	spelt  bool
	// programWord is the word that names the current program.
	programWord word.Value
	// leading holds the words that say what the current command is, if a rule can.
	leading []word.Value
	// inShellCode reports code that is given to a shell as a value.
	inShellCode bool
	// input is the text that the current simple command is fed, through any wrappers.
	input word.Value
	// inLoop reports that a word may be reached again, with another value.
	inLoop    bool
	inBusybox bool
	// sudoRead reports a sudo that adds nothing if its command only reads.
	sudoRead bool
	// remote reports a command for another machine, or for a container.
	remote bool
	// part is the text that findings are blamed on.
	part string
	// allowedByRule reports that an allow rule matched the enclosing command.
	allowedByRule bool
	// forked reports that changes to the shell do not reach the session.
	forked bool
	// concurrent reports a pipeline or a background job within function.
	concurrent bool
	function   string
	// envCleared reports that a wrapper has dropped variables of the environment.
	envCleared bool
	// opened holds, for each descriptor that the line opened, how it did.
	opened [10]direction
	// closed reports that a descriptor was closed. The next file opened may get
	// its number, and then /dev/stdout leads to that file.
	closed bool
	// unrolled is how often the enclosing for loops walk this place.
	unrolled int
	// exits collects the states at break and continue.
	exits *[]state
}

// A stream is what is known of the text that a command prints or is fed.
type stream struct {
	// each describes every line, or for literal text the whole.
	each word.Value
	// nul reports that NUL and not newline ends each.
	nul bool
}

// An outcome is the result of a statement. The state after its success is left
// in the analysis.
type outcome struct {
	failed state
	output stream
}

func newAnalysis(f *Facts, answers *lookups) *analysis {
	a := &analysis{facts: f, lookups: answers, state: state{dirs: unknownDir}, frame: frame{unrolled: 1}}
	if strings.HasPrefix(f.Dir, "/") {
		a.state.dirs = []word.Value{word.Text(f.Dir)}
	}
	return a
}

// done is the outcome of a statement that leaves the same state either way.
func (a *analysis) done() outcome { return outcome{failed: a.state} }

// mergeOutcome forgets whether the last statement succeeded.
func (a *analysis) mergeOutcome(o outcome) { a.state = a.merge(a.state, o.failed) }

// script walks every reading of a script.
func (a *analysis) script(s *parsed, in stream) {
	outer, start := a.frame, a.state
	defer func() { a.frame = outer }()
	a.source = s.source
	a.part = s.source
	if strings.ContainsAny(s.source, returnPlaceholder+"\x7f") {
		a.unproven("holds a control character that shells treat specially", "", "leave it out")
	}
	if splitsToken(s.source) || continuesComment(s.source) {
		a.unproven("continues a line within a word or a comment", "", "put a blank before the backslash, and none after a #")
	}
	end := start.asUnreachable()
	for _, r := range s.trees {
		a.state, a.bash = start, r.bash
		a.mergeOutcome(a.list(r.file.Stmts, in))
		end = a.merge(a.state, end)
	}
	a.state = end
}

// list walks statements in order. Only a lone one keeps what is known of its
// input and output.
func (a *analysis) list(statements []*syntax.Stmt, in stream) outcome {
	if len(statements) == 1 {
		return a.statement(statements[0], in)
	}
	o := a.done()
	for _, s := range statements {
		a.mergeOutcome(o)
		o = outcome{failed: a.statement(s, stream{}).failed}
	}
	return o
}

// subshell runs f in a copy of the shell.
func (a *analysis) subshell(f func()) {
	outer, before := a.frame, a.state
	a.forked, a.exits = true, nil
	f()
	a.frame, a.state = outer, before
}

func (a *analysis) spelling(n syntax.Node) string {
	from, to := n.Pos().Offset(), min(n.End().Offset(), uint(len(a.source)))
	return a.source[min(from, to):to]
}

func (a *analysis) statement(s *syntax.Stmt, in stream) outcome {
	if !a.charge(statementWork) {
		return a.done()
	}
	if s.Background || s.Coprocess || s.Disown {
		a.detaches = true
		a.subshell(func() {
			a.concurrent = true
			a.foreground(s, stream{})
		})
		return a.done()
	}
	return a.foreground(s, in)
}

func (a *analysis) foreground(s *syntax.Stmt, in stream) outcome {
	outer, before := a.frame, a.state
	changes, exclusions := a.counts.unruledChanges, len(a.exclusions)
	r := a.redirections(s.Redirs, in)
	writesOutput := a.counts.unruledChanges > changes
	o := a.command(s.Cmd, r.input)
	if writesOutput || a.counts.unruledChanges > changes && isPipeline(s.Cmd) {
		a.runAsWritten(exclusions)
	}
	if r.mayFail {
		o.failed = a.merge(o.failed, before)
	}
	if r.mixesOutput || r.mayFail && o.output.each.Text != "" {
		o.output = stream{}
	}
	if s.Negated {
		a.state, o.failed = o.failed, a.state
	}
	a.frame = outer
	return o
}

func (a *analysis) command(c syntax.Command, in stream) (o outcome) {
	switch c := c.(type) {
	case nil:
		return a.done()
	case *syntax.CallExpr:
		return a.simple(c, in)
	case *syntax.DeclClause:
		a.declaration(c)
		return a.done()
	case *syntax.BinaryCmd:
		return a.chain(c, in)
	}
	o = a.done()
	a.nested(func() { o = a.compound(c, in) })
	return o
}

func (a *analysis) compound(c syntax.Command, in stream) outcome {
	switch c := c.(type) {
	case *syntax.Block:
		return a.list(c.Stmts, in)
	case *syntax.Subshell:
		a.subshell(func() { a.list(c.Stmts, stream{}) })
	case *syntax.IfClause:
		a.conditional(c)
	case *syntax.CaseClause:
		a.cases(c)
	case *syntax.WhileClause:
		a.inLoop = true
		a.while(c, in)
	case *syntax.ForClause:
		a.inLoop = true
		a.forLoop(c)
	case *syntax.FuncDecl:
		a.define(c)
	case *syntax.TimeClause:
		if c.Stmt != nil {
			return a.statement(c.Stmt, in)
		}
	case *syntax.TestClause:
		a.part = a.spelling(c)
		a.testExpression(c.X)
	case *syntax.ArithmCmd:
		a.part = a.spelling(c)
		a.arithmetic(c.X)
	case *syntax.LetClause:
		a.part = a.spelling(c)
		for _, x := range c.Exprs {
			a.arithmetic(x)
		}
		// These are ordinary words to the shell, which globs and redirects them.
		if strings.ContainsAny(a.part, "<>*?|&") {
			a.unproven("has an operator that the shell reads first", "", "write it as (( … ))")
		}
	case *syntax.CoprocClause:
		a.part = "coproc"
		a.unproven("starts a coprocess", "", "")
		a.subshell(func() { a.statement(c.Stmt, stream{}) })
	default:
		a.part = a.spelling(c)
		a.unproven("is syntax that the policy does not know", "", "")
	}
	return a.done()
}

func isPipe(op syntax.BinCmdOperator) bool { return op == syntax.Pipe || op == syntax.PipeAll }

// isPipeline counts a simple command as a pipeline of one.
func isPipeline(c syntax.Command) bool {
	if link, ok := c.(*syntax.BinaryCmd); ok {
		return isPipe(link.Op)
	}
	_, simple := c.(*syntax.CallExpr)
	return simple
}

// chain walks a pipeline, or a list joined by && and ||. The tree leans left
// and may be very long, so it is flattened first.
func (a *analysis) chain(last *syntax.BinaryCmd, in stream) outcome {
	links := []*syntax.BinaryCmd{last}
	for {
		left := links[len(links)-1].X
		c, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || isPipe(c.Op) != isPipe(last.Op) || left.Negated || len(left.Redirs) > 0 {
			break
		}
		links = append(links, c)
	}
	slices.Reverse(links)
	if isPipe(last.Op) {
		return a.pipeline(links, in)
	}
	o := a.statement(links[0].X, stream{})
	for _, link := range links {
		if link.Op == syntax.AndStmt {
			if a.assumesStepsSucceeded() {
				o.failed = o.failed.asUnreachable()
			}
			o.failed = a.merge(a.statement(link.Y, stream{}).failed, o.failed)
			continue
		}
		succeeded := a.state
		a.state = o.failed
		o = a.statement(link.Y, stream{})
		a.state = a.merge(succeeded, a.state)
	}
	return outcome{failed: o.failed}
}

func (a *analysis) pipeline(links []*syntax.BinaryCmd, in stream) outcome {
	stage := func(s *syntax.Stmt) {
		a.subshell(func() {
			a.concurrent = true
			in = a.statement(s, in).output
		})
	}
	stage(links[0].X)
	for _, link := range links {
		if link.Op == syntax.PipeAll {
			in = stream{}
		}
		stage(link.Y)
	}
	return outcome{a.state, in}
}

func (a *analysis) conditional(c *syntax.IfClause) {
	end := a.state.asUnreachable()
	for ; c != nil; c = c.Else {
		otherwise := a.state.asUnreachable()
		if len(c.Cond) > 0 {
			otherwise = a.list(c.Cond, stream{}).failed
		}
		a.mergeOutcome(a.list(c.Then, stream{}))
		end, a.state = a.merge(end, a.state), otherwise
	}
	a.state = a.merge(end, a.state)
}

func (a *analysis) cases(c *syntax.CaseClause) {
	a.part = "case " + a.spelling(c.Word)
	a.single(c.Word)
	for _, item := range c.Items {
		for _, pattern := range item.Patterns {
			a.part = a.spelling(pattern)
			a.single(pattern)
		}
		// An item may be skipped, or fall through to the next.
		before := a.state
		a.mergeOutcome(a.list(item.Stmts, stream{}))
		a.state = a.merge(a.state, before)
	}
}

// define judges a function's body where it is defined, with its arguments
// unknown, since any later call is an execute that trusted mode allows.
func (a *analysis) define(c *syntax.FuncDecl) {
	if c.Name == nil {
		a.unproven("defines a function without a name", "", "")
		return
	}
	name := c.Name.Value
	a.part = name + "()"
	a.unproven("defines a function, which can stand in for any program", "", "run the commands directly")
	a.checkSessionName(name)
	a.charge(len(a.defines))
	if !slices.Contains(a.defines, name) {
		a.defines = append(a.defines, name)
	}
	a.subshell(func() {
		a.function, a.concurrent = name, false
		a.state.arguments = nil
		a.statement(c.Body, stream{})
	})
}
