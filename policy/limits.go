package policy

// The limits keep the time and memory of a decision in proportion to the line.
const (
	maxLine  = 256 << 10
	maxDepth = 64
	// maxWords bounds the words that braces and variables add to a line.
	maxWords = 10000
	// maxWork bounds a walk, in bytes of words and scripts looked at.
	maxWork = 16 * maxLine
	// statementWork is what a statement costs, in the same unit.
	statementWork = 16
	// maxUnrolled bounds how often the body of nested for loops is walked with
	// the real items; past it, their values count as unknown.
	maxUnrolled = 256
	// maxVariables and maxDirs bound what a state tracks.
	maxVariables = 128
	maxDirs      = 8
	// maxPath is the longest path that a kernel opens.
	maxPath = 4096
)

// A limit says which limit a line went past, and the way out.
type limit string

const (
	tooLong        limit = "The command is longer than 256 KiB. Pass large text in stdin, or save it with write_file."
	tooDeep        limit = "The command is nested more than 64 deep. Split it into simpler commands."
	tooManyWords   limit = "The command expands to more than 10,000 words, or has more than 64 braces in one word. Use seq, or split the command."
	tooManyMatches limit = "The command's globs match more than 10,000 files. Narrow them, or use find."
	tooManyPaths   limit = "The command names more than 10,000 paths. Split it, or use find."
	tooMuchWork    limit = "The command expands to more than 4 MiB. Split it into simpler commands."
)

// A limitError carries a limit out of the parser.
type limitError struct{ limit }

func (e limitError) Error() string { return string(e.limit) }

func (l limit) decision() Decision {
	return Decision{Verdict: Deny, Effects: []Effect{Execute}, Risk: "high", Reason: string(l), Reasons: []string{string(l)}}
}

// charge charges work to the walk, and reports whether it may go on.
func (a *analysis) charge(work int) bool {
	a.work += work
	if a.work > maxWork {
		a.exceed(tooMuchWork)
	}
	return a.exceeded == ""
}

func (a *analysis) exceed(l limit) {
	if a.exceeded == "" {
		a.exceeded = l
	}
}

// nested runs f one level deeper, if the limits allow.
func (a *analysis) nested(f func()) {
	a.depth++
	if a.depth > maxDepth {
		a.exceed(tooDeep)
	}
	if a.exceeded == "" {
		f()
	}
	a.depth--
}
