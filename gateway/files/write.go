package files

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"unicode/utf8"

	"termgate/targets"
)

// A Change is the content of a file before and after a write.
type Change struct {
	Old, New string
	Creates  bool
}

// Edit works out a write: content replaces oldText, which must occur once, or
// if that is nil the whole file. The file keeps its line ends and its byte
// order mark. Files of more than limit bytes are refused.
func Edit(files targets.Files, name, content string, oldText *string, limit int) (Change, error) {
	r, _, err := openRegular(files, name)
	if errors.Is(err, fs.ErrNotExist) && oldText == nil {
		return Change{New: content, Creates: true}, nil
	} else if err != nil {
		return Change{}, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return Change{}, err
	}
	if len(data) > limit {
		return Change{}, fmt.Errorf("%s is over the limit of %d bytes for write_file: change it with execute_command", name, limit)
	}
	old := string(data)
	if !utf8.ValidString(old) && strings.Contains(content, "\ufffd") {
		return Change{}, fmt.Errorf("%s is not UTF-8, and the U+FFFD that it was read with would replace its real bytes: change only the other parts, with old_text", name)
	}
	restyle := lineEnds(old)
	if oldText == nil {
		const bom = "\ufeff"
		if strings.HasPrefix(old, bom) && content != "" {
			content = bom + strings.TrimPrefix(content, bom)
		}
		return Change{Old: old, New: restyle(content)}, nil
	}

	wanted := restyle(*oldText)
	at := strings.Index(old, wanted)
	switch {
	case wanted == "":
		return Change{}, errors.New("old_text is empty: give the text to replace, or leave it out to replace the whole file")
	case at < 0 && strings.ContainsRune(old, 0):
		return Change{}, fmt.Errorf("%s is binary or UTF-16, and old_text does not occur in it: change it with execute_command", name)
	case at < 0:
		return Change{}, fmt.Errorf("old_text does not occur in %s: read the file again, and copy the text exactly", name)
	case strings.LastIndex(old, wanted) != at:
		return Change{}, fmt.Errorf("old_text occurs more than once in %s: add the lines around it", name)
	case content != *oldText && restyle(content) == wanted:
		return Change{}, fmt.Errorf("the edit changes only line ends, and write_file keeps those of %s: convert them with execute_command", name)
	}
	return Change{Old: old, New: old[:at] + restyle(content) + old[at+len(wanted):]}, nil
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

// Write replaces a file in one step, so that after a failure the old one is
// whole. An existing file keeps its mode, owner and group; a new one gets mode.
func Write(ctx context.Context, files targets.Files, name string, content io.Reader, mode fs.FileMode) (Report, error) {
	old, err := files.Lstat(name)
	exists := err == nil
	if exists {
		mode, err = old.Mode(), checkRegular(name, old)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = files.MkdirAll(path.Dir(name))
	}
	if err != nil {
		return Report{}, err
	}
	temp := path.Join(path.Dir(name), ".termgate-"+rand.Text())
	f, err := files.Create(temp)
	if err != nil {
		return Report{}, fmt.Errorf("a write makes a new file beside %s first: %w", name, err)
	}

	hash := sha256.New()
	size, err := io.Copy(f, io.TeeReader(interruptible{ctx, content}, hash))
	if err == nil && exists {
		err = keepOwner(files, f, temp, old)
	}
	if err == nil {
		err = cmp.Or(f.Chmod(mode), f.Sync()) // after the owner, whose change clears set-id bits
	}
	if err = cmp.Or(err, f.Close()); err == nil {
		err = files.Rename(temp, name)
	}
	if err != nil {
		_ = files.Remove(temp) // the failure above is the one to report
		return Report{}, fmt.Errorf("%s was not changed: %w", name, err)
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	return Report{Text: fmt.Sprintf("wrote %d bytes to %s, sha256 %s\n", size, name, sum), SHA256: sum}, nil
}

func keepOwner(files targets.Files, f targets.File, temp string, old targets.Info) error {
	made, err := files.Lstat(temp)
	if err != nil || made.UID == old.UID && made.GID == old.GID {
		return err
	}
	if err := f.Chown(old.UID, old.GID); err != nil {
		return fmt.Errorf("this account cannot keep its owner %d:%d (%w); change it in place with execute_command", old.UID, old.GID, err)
	}
	return nil
}

// Copy streams a file to another place, as [Write] stores it.
func Copy(ctx context.Context, source targets.Files, from string, destination targets.Files, to string) (Report, error) {
	r, info, err := openRegular(source, from)
	if err != nil {
		return Report{}, err
	}
	defer r.Close()
	// Large reads let SFTP keep many requests in flight.
	return Write(ctx, destination, to, bufio.NewReaderSize(r, 1<<20), info.Mode().Perm())
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	return r.Reader.Read(p)
}
