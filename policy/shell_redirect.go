package policy

import (
	"maps"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// direction says how the line opened a descriptor.
type direction uint8

const (
	notOpened direction = iota
	forInput
	forOutput
)

// redirected is what a statement's redirections change for its command.
type redirected struct {
	input       stream
	mayFail     bool
	mixesOutput bool // standard output may get other text than the command's own
}

func (a *analysis) redirections(list []*syntax.Redirect, in stream) redirected {
	r := redirected{input: in}
	before := a.state.vars
	for _, redirect := range list {
		from, to := redirect.Pos().Offset(), min(redirect.Word.End().Offset(), uint(len(a.source)))
		a.part = a.source[min(from, to):to]
		a.redirect(redirect, &r)
	}
	// A simple command's words are really expanded first, without the new value.
	if len(list) > 0 && !maps.Equal(before, a.state.vars) {
		a.unproven("assigns a variable within a redirection", "", "")
	}
	return r
}

func (a *analysis) redirect(r *syntax.Redirect, result *redirected) {
	way, fd := forOutput, 1
	switch r.Op {
	case syntax.RdrIn, syntax.RdrInOut, syntax.DplIn, syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc:
		way, fd = forInput, 0
	}
	if r.N != nil {
		fd = descriptor(r.N.Value)
		if fd < 0 {
			fd = 0
			a.unproven("opens a descriptor that may outlast the command", "", "use one of 0 to 9")
		}
	}
	// /dev/stdout opens descriptor 1 anew, for writing, however it was opened.
	if fd <= 2 && way != a.directionOf(fd) {
		a.unproven("turns a standard stream around", "", "")
	}
	if fd == 0 {
		result.input = stream{}
	}
	result.mixesOutput = result.mixesOutput || fd == 1
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		if text := a.hereDocument(r); fd == 0 && text.Kind == word.Literal {
			result.input.each = text
		}
	case syntax.WordHdoc:
		if text := a.single(r.Word); fd == 0 && text.Kind == word.Literal {
			result.input.each = text
		}
	default:
		a.open(r, fd, way, result)
	}
	a.opened[fd] = way
}

// open judges a redirection to a file or to another descriptor.
func (a *analysis) open(r *syntax.Redirect, fd int, way direction, result *redirected) {
	role := table.Overwrite
	switch r.Op {
	case syntax.RdrIn:
		role = table.Search // a directory can be walked through /dev/stdin
	case syntax.AppOut, syntax.AppAll:
		role = table.Write
	}
	if output, ok := a.soleProcessSubstitution(r.Word); ok {
		result.mixesOutput = result.mixesOutput || way == forOutput
		if fd == 0 {
			result.input = output
		}
		return
	}
	for _, target := range a.fields([]*syntax.Word{r.Word}) {
		if r.Op == syntax.DplIn || r.Op == syntax.DplOut {
			if target.Is("-") {
				a.closed = true
				continue
			}
			if target.Kind == word.Literal && word.Digits(strings.TrimSuffix(target.Text, "-")) {
				result.mixesOutput = true
				if a.directionOf(descriptor(target.Text)) != way {
					result.mayFail = true
					a.unproven("uses a descriptor that the line did not open that way", "", "")
				}
				continue
			}
			// Bash expands the word after >& a second time if it is no number.
			if target.Kind != word.Literal || strings.ContainsAny(target.Text, "$`~") {
				a.unproven("has a target that the shell may expand again", "", "")
			}
		}
		if target.Is("/dev/null") && fd == 0 {
			result.input.each = word.Text("")
		}
		if !target.Is("/dev/null") {
			result.mayFail, result.mixesOutput = true, result.mixesOutput || way == forOutput
		}
		if target.Kind == word.Matched {
			// A POSIX sh does not expand a glob here.
			a.usePath(role, word.Text(target.Text))
		}
		a.usePath(role, fileNamed(target))
	}
}

// soleProcessSubstitution walks a word that is one process substitution.
func (a *analysis) soleProcessSubstitution(w *syntax.Word) (stream, bool) {
	if p, ok := w.Parts[0].(*syntax.ProcSubst); ok && len(w.Parts) == 1 {
		a.detaches = true
		return a.substitute(p.Stmts), true
	}
	return stream{}, false
}

// descriptor returns the number of a descriptor from 0 to 9, or -1.
func descriptor(text string) int {
	if len(text) != 1 || !word.Digits(text) {
		return -1
	}
	return int(text[0] - '0')
}

// directionOf says how a descriptor may be used. Those above 2 belong to the
// session, unless the line opened them.
func (a *analysis) directionOf(fd int) direction {
	switch {
	case fd < 0:
		return notOpened
	case fd == 0:
		return forInput
	case fd <= 2:
		return forOutput
	}
	return a.opened[fd]
}

func (a *analysis) hereDocument(r *syntax.Redirect) word.Value {
	delimiter, plain := plainWord(r.Word)
	if !plain || strings.ContainsAny(a.spelling(r.Word), "$`\n") {
		a.unproven("has a delimiter that shells read differently", "", "use a plain word such as 'END'")
	}
	if r.Hdoc == nil {
		return word.Text("")
	}
	if delimiter != r.Word.Lit() { // quoted, so that the body is plain text
		return word.Text(r.Hdoc.Lit())
	}
	// Bash looks for the delimiter before it parses what the body holds.
	body := a.spelling(r.Hdoc)
	if lines := strings.Split(strings.ReplaceAll(body, "\t", ""), "\n"); strings.Contains(body, "\\\n") || hasLine(lines[:len(lines)-1], delimiter) {
		a.unproven("has a body whose end shells find differently", "", "quote the delimiter")
	}
	b := builder{analysis: a, whole: true}
	b.quoted(r.Hdoc.Parts, escapedInDocuments)
	return b.value()
}

func hasLine(lines []string, prefix string) bool {
	for _, line := range lines {
		if rest, ok := strings.CutPrefix(line, prefix); ok && (rest == "" || strings.Contains(rest, ")")) {
			return true
		}
	}
	return false
}
