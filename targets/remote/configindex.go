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

// A configIndex is what ssh cannot be asked about its config: which files it is
// made of, and which aliases it declares. What the config means is left to ssh.
type configIndex struct {
	home    string
	files   []string
	aliases []string
	// formatErr names a way of saving a file that ssh misreads, or rejects without saying why.
	formatErr error
}

func indexConfig(file, home string) *configIndex {
	x := &configIndex{home: home}
	x.read(file, map[string]bool{})
	return x
}

func (x *configIndex) read(file string, seenAliases map[string]bool) {
	if slices.Contains(x.files, file) {
		return
	}
	x.files = append(x.files, file)
	data, _ := os.ReadFile(file) // ssh reports a file that it cannot read
	text, marked := strings.CutPrefix(string(data), byteOrderMark)
	if marked {
		x.formatErr = fmt.Errorf("ssh cannot read %s, which begins with a byte order mark; save it as UTF-8 without a BOM", file)
	} else if body := strings.TrimSpace(text); strings.Contains(body, "\r") && !strings.Contains(body, "\n") {
		x.formatErr = fmt.Errorf("ssh reads %s as one line, since its lines end in CR alone; save it with LF line endings", file)
		return
	}
	for line := range strings.Lines(text) {
		keyword, arguments := splitDirective(line)
		for _, argument := range arguments {
			switch keyword {
			case "host":
				if !seenAliases[argument] && (targets.Address{Host: argument}).Validate() == nil {
					seenAliases[argument] = true
					x.aliases = append(x.aliases, argument)
				}
			case "include":
				pattern := expandHome(argument, x.home)
				if !filepath.IsAbs(pattern) {
					pattern = filepath.Join(x.home, ".ssh", pattern)
				}
				for _, included := range glob(pattern) {
					x.read(included, seenAliases)
				}
			}
		}
	}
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
