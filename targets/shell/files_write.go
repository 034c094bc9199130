package shell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"
)

// ErrWriteUnknown means that a write may or may not have been done.
var ErrWriteUnknown = errors.New("the outcome is unknown")

// writeGrace is how long a write whose context has ended waits to hear what became of it.
const writeGrace = 1500 * time.Millisecond

// A Write is the new content of a file.
type Write struct {
	Path    string // real
	Content io.Reader
	Size    int64
	Perm    fs.FileMode // for a file that is new
	Sudo    *Sudo       // set to write as root
}

// UsualPerm gives way to a directory's default ACL.
const UsualPerm fs.FileMode = 0o644

// WriteFile changes a file's content and nothing else, or makes the file and its
// directories; see scripts/write.sh. Once all of the content has been sent, the
// target finishes the write whatever becomes of ctx or the link.
func (s *Session) WriteFile(ctx context.Context, w Write) error {
	l, err := s.host.startShellAs(ctx, w.Sudo, plainShell)
	if err != nil {
		return err
	}
	defer l.close()
	var prepared, result bytes.Buffer
	preparing, storing := newExchange(&prepared, io.Discard), newExchange(&result, io.Discard)
	if err := l.call(ctx, preparing, writeRequest(w, preparing, storing)); err != nil {
		return err
	}
	kind, stage, _ := strings.Cut(prepared.String(), "\n")
	if err := kindError(w.Path, kind); err != nil && kind != "missing" {
		return err
	}
	if stage == "" {
		return fmt.Errorf("%s was not changed: there is no room for a copy of its content, beside it or in a temporary directory", w.Path)
	}
	if err := l.send(storing, ""); err != nil {
		return err
	}

	content := &io.LimitedReader{R: w.Content, N: w.Size}
	sendErr := sendContent(ctx, l, content)
	waitErr := storing.wait(ctx)
	if waitErr != nil && waitAtMost(writeGrace, storing.done) {
		waitErr = storing.wait(context.Background())
	}
	if waitErr != nil && content.N > 0 {
		return fmt.Errorf("%s was not changed: %w", w.Path, cmp.Or(context.Cause(ctx), sendErr, waitErr))
	}
	if waitErr != nil {
		return fmt.Errorf("%w: the content was sent, and then %s. The target finishes a write by itself, so read %s before you send it again. "+
			"If %s/old is there, it has not finished, and that is the backup", ErrWriteUnknown, waitErr.Error(), w.Path, stage)
	}
	switch status, said, _ := strings.Cut(result.String(), "\n"); status {
	case "0":
		return nil
	case "1":
		return fmt.Errorf("%s was not changed: %w", w.Path, cmp.Or(context.Cause(ctx), sendErr, errors.New(said)))
	default:
		return fmt.Errorf("%w: %s may be half written (%s), and its backup is %s/old", ErrWriteUnknown, w.Path, said, stage)
	}
}

// writeRequest ends in one line, which the shell reads whole before it runs any
// of it. So no content can ever be taken for commands.
func writeRequest(w Write, preparing, storing *exchange) string {
	perm := ""
	if w.Perm != UsualPerm {
		perm = fmt.Sprintf("%o", w.Perm)
	}
	prepare := call("prepare", w.Path, ".termgate-write."+newTag()) + " " + strings.Join(uploadDirs, " ")
	receive := call("receive", fmt.Sprint(w.Size), perm)
	storing.beginNow()
	return helperPath + fileScripts() + writeScript() +
		fmt.Sprintf("%s; %s; %s; [ -z \"$stage\" ] || { %s; %s; }; exit\n", beginAnswer(preparing), prepare, endAnswer(preparing), receive, endAnswer(storing))
}

// sendContent ends the shell's input however it goes. It returns an error of the
// content's; the shell reports its own.
func sendContent(ctx context.Context, l *link, content *io.LimitedReader) error {
	stdin := l.process.Stdin
	defer stdin.Close()
	defer context.AfterFunc(ctx, func() { _ = stdin.Close() })()
	buffer := append(make([]byte, 0, 256<<10), '\n')
	for {
		if _, err := stdin.Write(buffer); err != nil || content.N == 0 {
			return nil
		}
		n, err := io.ReadFull(content, buffer[:min(int64(cap(buffer)), content.N)])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errors.New("its source shrank while it was read")
		} else if err != nil {
			return err
		}
		buffer = buffer[:n]
	}
}
