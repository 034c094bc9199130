package policy

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// parsed is shell text with its syntax trees.
type parsed struct {
	source string
	// trees holds one tree for bash. For sh it holds the POSIX reading and,
	// since sh may be bash or busybox, which know more syntax, that of bash.
	trees []syntaxTree
}

type syntaxTree struct {
	file *syntax.File
	bash bool
}

// returnPlaceholder replaces carriage returns while parsing. The parser takes them
// for blanks, but to a shell they are ordinary characters.
const returnPlaceholder = "\x01"

func parse(source string, bash bool) (*parsed, error) {
	if len(source) > maxLine {
		return nil, limitError{tooLong}
	}
	if strings.Contains(source, "\x00") {
		return nil, errors.New("the command holds a NUL byte, which no shell can take; pass binary data in a file")
	}
	text := strings.ReplaceAll(source, "\r", returnPlaceholder)
	file, err := parseAs(text, bash)
	if err != nil {
		if !bash {
			if _, other := parseAs(text, true); other == nil {
				return nil, fmt.Errorf("%w; this is bash syntax: write it for a POSIX sh, or run it with bash -c '…' if the target has bash", describe(err, source))
			}
		}
		return nil, describe(err, source)
	}
	s := &parsed{source, []syntaxTree{{file, bash}}}
	if !bash && strings.ContainsAny(text, "{[($&") {
		if file, err := parseAs(text, true); err == nil {
			s.trees = append(s.trees, syntaxTree{file, true})
		}
	}
	return s, nil
}

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

func parseAs(text string, bash bool) (*syntax.File, error) {
	p := parsers.Get().(*syntax.Parser)
	defer parsers.Put(p)
	language := syntax.LangPOSIX
	if bash {
		language = syntax.LangBash
	}
	syntax.Variant(language)(p)
	return p.Parse(&depthLimitedReader{rest: text}, "")
}

// depthLimitedReader stops a parser that has recursed too far. The parser has no
// limit of its own, and counting brackets beforehand would mistake the text in
// quotes and here-documents for nesting. It reads 1 KiB at a time, so the depth
// of the stack at each read bounds it. The walk enforces the exact limit.
type depthLimitedReader struct {
	rest    string
	started bool
}

func (r *depthLimitedReader) Read(p []byte) (int, error) {
	const maxFrames = 48 * maxDepth // a level of arithmetic takes about 25 frames
	if r.started && r.rest != "" && runtime.Callers(maxFrames, make([]uintptr, 1)) > 0 {
		return 0, limitError{tooDeep}
	}
	n, err := strings.NewReader(r.rest).Read(p)
	r.rest, r.started = r.rest[n:], true
	return n, err
}

// describe words a parser's error for the agent.
func describe(err error, source string) error {
	at := func(pos syntax.Pos, cause string) error {
		if strings.Contains(source, "\r\n") {
			cause += "; the lines end in CRLF, and the shell takes the CR for part of a word"
		}
		return fmt.Errorf("syntax error at line %d, column %d: %s", pos.Line(), pos.Col(), cause)
	}
	if e, ok := errors.AsType[syntax.ParseError](err); ok {
		return at(e.Pos, e.Text)
	}
	if e, ok := errors.AsType[syntax.LangError](err); ok {
		shell := "bash"
		if e.LangUsed == syntax.LangPOSIX {
			shell = "a POSIX sh"
		}
		return at(e.Pos, fmt.Sprintf("%s: not understood by %s, which would run this", e.Feature, shell))
	}
	return err
}

// splitsToken reports whether a continued line could join two characters into
// one token, such as "$(", which the shell sees and the parser may not.
func splitsToken(source string) bool {
	for {
		before, after, found := strings.Cut(source, "\\\n")
		if !found || after == "" {
			return false
		}
		if before != "" && strings.ContainsAny(before[len(before)-1:], "$<>&|;(){[!=~") && !strings.ContainsAny(after[:1], " \t") {
			return true
		}
		source = after
	}
}

// continuesComment reports whether a line with a "#" ends in a backslash. A
// shell ends a comment there, but the parser may continue the command.
func continuesComment(source string) bool {
	for line := range strings.Lines(source) {
		if !strings.HasSuffix(line, "\\\n") {
			continue
		}
		for i := range len(line) {
			if line[i] == '#' && (i == 0 || strings.IndexByte(" \t;&|()`", line[i-1]) >= 0) {
				return true
			}
		}
	}
	return false
}
