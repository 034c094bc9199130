package table

import (
	"embed"
	"io/fs"
	"path"
	"strings"
	"sync"

	"termgate/policy/internal/word"
)

//go:embed programs/*.txt
var files embed.FS

// An entry is one block of the table. It is compiled on first use, once for each
// parent that it is reached through.
type entry struct {
	body     string
	compiled sync.Map // *program to *program
}

// A name is one way to reach an entry: a pattern for each word after the program's.
type name struct {
	subcommands []string
	*entry
}

// index holds the names of each program, in the order of the files. Patterns are
// not expanded, so a thousand sub-commands on one line cost no more than one.
var index = sync.OnceValue(func() map[string][]name {
	programs := make(map[string][]name, 1024)
	for b := range blocks {
		e := &entry{body: b.body}
		for words := range spellings(b.header) {
			for program := range strings.SplitSeq(words[0], "|") {
				programs[program] = append(programs[program], name{words[1:], e})
			}
		}
	}
	return programs
})

// A block is an entry's header line and the indented lines below it.
type block struct{ file, header, body string }

// blocks yields every entry. The files are part of the program, so a fault in them
// is a panic, which the tests would meet first.
func blocks(yield func(block) bool) {
	paths, err := fs.Glob(files, "programs/*.txt")
	if err != nil {
		panic(err)
	}
	for _, file := range paths {
		data, err := files.ReadFile(file)
		if err != nil {
			panic(err)
		}
		for text := range strings.SplitSeq(string(data), "\n\n") {
			for strings.HasPrefix(text, "#") {
				_, text, _ = strings.Cut(text, "\n")
			}
			header, body, _ := strings.Cut(text, "\n")
			if header != "" && !yield(block{path.Base(file), header, body}) {
				return
			}
		}
	}
}

// spellings yields the words of each name in a header. A name whose second word
// is in brackets is yielded with it and without.
func spellings(header string) func(yield func([]string) bool) {
	return func(yield func([]string) bool) {
		for spelling := range strings.SplitSeq(header, ", ") {
			words := strings.Split(spelling, " ")
			if len(words) > 1 && words[1][0] == '[' {
				words[1] = strings.Trim(words[1], "[]")
				if !yield(append([]string{words[0]}, words[2:]...)) {
					return
				}
			}
			if !yield(words) {
				return
			}
		}
	}
}

// narrow returns the names that have this sub-command at a depth.
func narrow(names []name, depth int, subcommand string) (matching []name) {
	for _, n := range names {
		if depth < len(n.subcommands) && word.Like(n.subcommands[depth], subcommand) {
			matching = append(matching, n)
		}
	}
	return matching
}

// programAt returns the first entry whose name ends at a depth, or nil.
func programAt(names []name, depth int, parent *program) *program {
	for _, n := range names {
		if len(n.subcommands) != depth {
			continue
		}
		p, ok := n.compiled.Load(parent)
		if !ok {
			p, _ = n.compiled.LoadOrStore(parent, compile(n.body, parent))
		}
		return p.(*program)
	}
	return nil
}
