package shell

import (
	"embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
)

//go:embed scripts/*.sh
var scriptFiles embed.FS

var (
	framesScript   = load("frames")
	leaderScript   = load("leader")
	sessionScript  = load("session")
	reaperScript   = load("reaper")
	resolverScript = load("resolver")
	filesScript    = load("files")
	writeScript    = load("write")
	sudoScript     = load("sudo")
	askpassScript  = load("askpass")
	holderScript   = load("holder")
	loginScript    = load("login")
	recordScript   = load("record")
	journalScript  = load("journal")
	collectScript  = load("collect")
	uploadScript   = load("upload")
	terminalScript = load("terminal")
)

// sessionScripts returns the functions that every living shell needs.
func sessionScripts() string { return framesScript() + recordScript() + sessionScript() }

// fileScripts returns the functions that look paths up and read files.
func fileScripts() string { return resolverScript() + filesScript() }

// load returns a script without its comments and indentation: bash reads a pipe
// one byte, and one system call, at a time.
func load(name string) func() string {
	return sync.OnceValue(func() string {
		text, err := scriptFiles.ReadFile("scripts/" + name + ".sh")
		if err != nil {
			panic(err) // embedded at build time
		}
		var b strings.Builder
		for line := range strings.Lines(string(text)) {
			line = strings.TrimLeft(line, "\t")
			if line != "\n" && line[0] != '#' {
				b.WriteString(line)
			}
		}
		return b.String()
	})
}

// quote makes s one literal word in any POSIX shell.
func quote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// assignments renders vars as NAME='value' words, each between before and after.
func assignments(vars map[string]string, before, after string) string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		b.WriteString(before + name + "=" + quote(vars[name]) + after)
	}
	return b.String()
}

var variableName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`) })

// CheckEnv reports a name or value that a shell cannot take as a variable.
func CheckEnv(env map[string]string) error {
	readOnly := []string{"BASHOPTS", "BASH_VERSINFO", "EUID", "PPID", "SHELLOPTS", "UID"}
	for name, value := range env {
		switch {
		case !variableName().MatchString(name):
			return fmt.Errorf("env name %q is not valid: use letters, digits and _, and no digit first", name)
		case slices.Contains(readOnly, name) || strings.HasPrefix(name, "__tg_"):
			return fmt.Errorf("env name %s belongs to the shell: write `env %[1]s=VALUE PROGRAM` in the command instead", name)
		case strings.ContainsRune(value, 0):
			return fmt.Errorf("env value of %s holds a NUL byte, which no variable can: pass it as stdin", name)
		}
	}
	return nil
}
