package remote

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"termgate/targets"
)

// An outline is what ssh cannot be asked about its config: which files it is
// made of, and which aliases it declares. What the config means is left to ssh.
type outline struct {
	home     string
	patterns []string // of Include lines
	files    []string
	aliases  []string
	// flaw is a way of saving a file that ssh misreads, or rejects without saying why.
	flaw error
}

func outlineConfig(file, home string) *outline {
	o := &outline{home: home}
	o.read(file, map[string]bool{})
	return o
}

func (o *outline) read(file string, seenAliases map[string]bool) {
	if slices.Contains(o.files, file) {
		return
	}
	o.files = append(o.files, file)
	data, _ := os.ReadFile(file) // ssh reports a file that it cannot read
	text, marked := strings.CutPrefix(string(data), byteOrderMark)
	if marked {
		o.flaw = fmt.Errorf("ssh cannot read %s, which begins with a byte order mark; save it as UTF-8 without a BOM", file)
	} else if body := strings.TrimSpace(text); strings.Contains(body, "\r") && !strings.Contains(body, "\n") {
		o.flaw = fmt.Errorf("ssh reads %s as one line, since its lines end in CR alone; save it with LF line endings", file)
		return
	}
	for line := range strings.Lines(text) {
		keyword, arguments := splitDirective(line)
		for _, argument := range arguments {
			switch keyword {
			case "host":
				if !seenAliases[argument] && (targets.Address{Host: argument}).Validate() == nil {
					seenAliases[argument] = true
					o.aliases = append(o.aliases, argument)
				}
			case "include":
				pattern := expandHome(argument, o.home)
				if !filepath.IsAbs(pattern) {
					pattern = filepath.Join(o.home, ".ssh", pattern)
				}
				o.patterns = append(o.patterns, pattern)
				for _, included := range glob(pattern) {
					o.read(included, seenAliases)
				}
			}
		}
	}
}

// stamp returns a value that changes when a file of the config is edited,
// added or removed.
func (o *outline) stamp() string {
	var b strings.Builder
	b.WriteString(fileStamp(o.files[0]))
	for _, pattern := range o.patterns {
		for _, file := range glob(pattern) {
			b.WriteString("\n" + file + " " + fileStamp(file))
		}
	}
	return b.String()
}

// glob matches as glob(3) does, where a wildcard passes over hidden files.
func glob(pattern string) []string {
	matches, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
	hidden := func(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }
	return slices.DeleteFunc(matches, func(match string) bool { return hidden(match) && !hidden(pattern) })
}

// splitDirective splits a line of ssh_config into its lower-cased keyword and
// its unquoted arguments.
func splitDirective(line string) (keyword string, arguments []string) {
	line = strings.TrimSpace(line)
	end := strings.IndexAny(line, " \t=")
	if end < 0 {
		return "", nil
	}
	var quote rune
	words := strings.FieldsFunc(strings.TrimLeft(line[end:], " \t="), func(r rune) bool {
		switch {
		case r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote = r
		}
		return quote == 0 && unicode.IsSpace(r)
	})
	for _, word := range words {
		if strings.HasPrefix(word, "#") {
			break
		}
		arguments = append(arguments, strings.Trim(word, `"'`))
	}
	return strings.ToLower(line[:end]), arguments
}
