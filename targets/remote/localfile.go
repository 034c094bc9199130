package remote

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
)

const byteOrderMark = "\uFEFF"

// readText reads a file that a person may have saved with an editor.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	return strings.TrimPrefix(string(data), byteOrderMark), err
}

// splitLines splits text at line endings of any kind.
func splitLines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
}

// fileStamp returns a value that changes when a file does.
func fileStamp(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size(), info.Mode())
}

func expandHome(path, home string) string {
	first, rest, _ := strings.Cut(path, "/")
	name, ok := strings.CutPrefix(first, "~")
	if !ok {
		return path
	}
	if name != "" {
		account, err := user.Lookup(name)
		if err != nil {
			return path
		}
		home = account.HomeDir
	}
	return filepath.Join(home, rest)
}

// maxQuoted is how many characters of another's words an error repeats.
const maxQuoted = 500

// oneLine makes a program's output fit in an error.
func oneLine(output string) string {
	return fmt.Sprintf("%.*q", maxQuoted, strings.Join(strings.Fields(output), " "))
}
