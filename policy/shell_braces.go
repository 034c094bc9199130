package policy

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"termgate/policy/internal/word"
)

// braces returns the words that brace expansion makes of one.
func (a *analysis) braces(w *syntax.Word) []*syntax.Word {
	opening := strings.Count(literalText(w.Parts), "{")
	if !a.bash || opening == 0 {
		return []*syntax.Word{w}
	}
	if opening > maxDepth {
		a.exceed(tooManyWords)
		return nil
	}
	split := *w
	syntax.SplitBraces(&split)
	// Bash pairs stray braces in its own way, and expands what braces join, so
	// that {$,}HOME and $a{b,c} name variables.
	_, afterBrace, _ := strings.Cut(literalText(split.Parts), "{")
	ambiguous := word.Like("*,*}*", afterBrace)
	for i, part := range split.Parts {
		if _, ok := part.(*syntax.BraceExp); ok {
			ambiguous = ambiguous || strings.Contains(literalText(w.Parts), "$") || strings.Contains(literalText(split.Parts[i:]), "}") && afterBrace != ""
			ambiguous = ambiguous || slices.ContainsFunc(w.Parts, func(p syntax.WordPart) bool {
				e, ok := p.(*syntax.ParamExp)
				return ok && e.Short && a.follows(e, "{,}")
			})
		}
	}
	if ambiguous {
		a.unproven("has braces that the policy cannot pair as the shell would", "", "quote them")
	}
	var words []*syntax.Word
	for w, err := range expand.BracesSeq(nil, &split) {
		if err != nil || len(words) == maxWords {
			a.exceed(tooManyWords)
		}
		if a.exceeded != "" || !a.charge(len(w.Parts)*opening) {
			return nil
		}
		words = append(words, w)
	}
	return words
}

// follows reports whether one of the characters comes right after a node.
func (a *analysis) follows(n syntax.Node, characters string) bool {
	end := int(n.End().Offset())
	return end < len(a.source) && strings.IndexByte(characters, a.source[end]) >= 0
}
