package files

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/text/encoding"

	"termgate/targets/shell"
)

// A Change is the text of a file before and after a write.
type Change struct {
	Old, New string
	Creates  bool

	encoding encoding.Encoding // nil if the text is stored as it is
}

// Edit works out a write: content replaces oldText, which must occur once, or
// if that is nil the whole file. The file keeps its encoding, its line ends and
// its byte order mark. Files of more than limit bytes are refused.
func Edit(ctx context.Context, files *shell.Files, name, content string, oldText *string, limit int) (Change, error) {
	file, err := files.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) && oldText == nil {
		return Change{New: content, Creates: true}, nil
	} else if err != nil {
		return Change{}, err
	}
	var data strings.Builder
	data.Grow(int(min(file.Size, int64(limit)+1)))
	if _, err := io.Copy(&data, io.LimitReader(file, int64(limit)+1)); err != nil {
		return Change{}, err
	}
	if data.Len() > limit {
		return Change{}, fmt.Errorf("%s is over the limit of %d bytes for write_file: change it with execute_command", name, limit)
	}
	var c Change
	c.Old, c.encoding = decode(data.String())
	c.New, err = replace(name, c.Old, content, oldText)
	return c, err
}

// replace returns the new text of a file.
func replace(name, old, content string, oldText *string) (string, error) {
	if replacesBinary := oldText == nil && strings.ContainsRune(old, 0); replacesBinary {
		return content, nil
	}
	if err := checkEncoding(name, old, content); err != nil {
		return "", err
	}
	restyle := lineEnds(old)
	if oldText == nil {
		const bom = "\ufeff"
		if strings.HasPrefix(old, bom) && content != "" {
			content = bom + strings.TrimPrefix(content, bom)
		}
		return restyle(content), nil
	}

	wanted := restyle(*oldText)
	at := strings.Index(old, wanted)
	switch {
	case wanted == "":
		return "", errors.New("old_text is empty: give the text to replace, or leave it out to replace the whole file")
	case at < 0 && strings.ContainsRune(old, 0):
		return "", fmt.Errorf("%s is binary, or UTF-16 without a byte order mark, and old_text does not occur in it: change it with execute_command", name)
	case at < 0:
		return "", fmt.Errorf("old_text does not occur in %s: read the file again, and copy the text exactly", name)
	case strings.LastIndex(old, wanted) != at:
		return "", fmt.Errorf("old_text occurs more than once in %s: add the lines around it", name)
	case content != *oldText && restyle(content) == wanted:
		return "", fmt.Errorf("the edit changes only line ends, and write_file keeps those of %s: convert them with execute_command", name)
	}
	return old[:at] + restyle(content) + old[at+len(wanted):], nil
}

// lineEnds returns what gives text the line ends of file, if that has one kind.
func lineEnds(file string) func(text string) string {
	switch lines, crlf := strings.Count(file, "\n"), strings.Count(file, "\r\n"); {
	case lines == 0:
	case crlf == lines:
		return strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n").Replace
	case crlf == 0:
		return strings.NewReplacer("\r\n", "\n").Replace
	}
	return func(text string) string { return text }
}

// A Store is [shell.Session.WriteFile].
type Store func(context.Context, shell.Write) error

// Write stores the new text of a change.
func Write(ctx context.Context, store Store, name string, c Change) (Report, error) {
	content := strings.NewReader(encode(c.New, c.encoding))
	return write(ctx, store, shell.Write{Path: name, Content: content, Size: content.Size(), Perm: shell.UsualPerm})
}

// Copy streams a file to another place. Of one that grows, it takes what was there at first.
func Copy(ctx context.Context, source *shell.Files, from string, store Store, to string) (Report, error) {
	file, err := source.Open(ctx, from)
	if err != nil {
		return Report{}, err
	}
	w := shell.Write{Path: to, Content: file, Size: file.Size, Perm: file.Perm}
	// The files of /proc and /sys say that they are empty, or a page long.
	const page, most = 64 << 10, 16 << 20
	if file.Size <= page {
		data, err := io.ReadAll(io.LimitReader(file, most))
		if err != nil {
			return Report{}, err
		} else if len(data) == most {
			return Report{}, fmt.Errorf("%s is far longer than its size says: have a command save it to a file, and copy that", from)
		}
		w.Content, w.Size = bytes.NewReader(data), int64(len(data))
	}
	return write(ctx, store, w)
}

func write(ctx context.Context, store Store, w shell.Write) (Report, error) {
	hash := sha256.New()
	w.Content = io.TeeReader(w.Content, hash)
	if err := store(ctx, w); err != nil {
		return Report{}, err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	return Report{Text: fmt.Sprintf("wrote %d bytes to %s, sha256 %s\n", w.Size, w.Path, sum), SHA256: sum}, nil
}
