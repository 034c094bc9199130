package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"termgate/targets"
)

// uploadDirs are the places for a private file, best first, as shell words.
var uploadDirs = []string{`"${TMPDIR:-/tmp}"`, `"${XDG_RUNTIME_DIR-}"`, "/dev/shm", "/var/tmp", `"${HOME-}"`, "/tmp"}

// An input is the file that is a run's stdin.
type input struct {
	path    string // empty if there is none
	escaped string // if set, the shell makes the file, from this argument of printf's %b
}

// stageInput readies a run's stdin. A little goes with the command, once an upload
// has found a place for it.
func (s *Session) stageInput(ctx context.Context, data string) (input, error) {
	const little = 16 << 10
	switch {
	case data == "":
		return input{}, nil
	case len(data) <= little && s.inputDir != "":
		return input{s.inputDir + "termgate." + newTag(), escapeBytes(data)}, nil
	}
	file, err := s.host.upload(ctx, s.confine, data)
	s.inputDir, _ = path.Split(file)
	return input{path: file}, err
}

func escapeBytes(data string) string {
	var b strings.Builder
	for _, c := range []byte(data) {
		if c == '\n' || c >= ' ' && c <= '~' && c != '\\' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, `\0%03o`, c)
		}
	}
	return b.String()
}

// upload stores data in a private temporary file on the target, which its
// reader removes. It is never the input of a living shell, which would run
// as commands whatever a reader left unread.
func (h *Host) upload(ctx context.Context, confine *targets.Confinement, data string) (string, error) {
	first := int(h.uploadDir.Load())
	for i := range uploadDirs {
		index := (first + i) % len(uploadDirs)
		path, err := h.uploadTo(ctx, confine, uploadDirs[index], data)
		if err != nil {
			return "", err
		}
		if path != "" {
			h.uploadDir.Store(int32(index))
			return path, nil
		}
	}
	return "", errors.New("stdin and tty need a temporary file, and the target could store none in TMPDIR, XDG_RUNTIME_DIR, /dev/shm, /var/tmp, the home or /tmp: " +
		"make one of them writable, or free some space there")
}

// uploadTo returns no path if dir did not take all of data.
func (h *Host) uploadTo(ctx context.Context, confine *targets.Confinement, dir, data string) (string, error) {
	stored := newExchange(nil, nil)
	l, _, err := startProcess(ctx, h.target, func(tag, _ string) (targets.Launch, string, error) {
		script := fmt.Sprintf("%sPATH=%s:$PATH\n%s__tg_upload %s %s %d %s; exit\n", framesScript(), systemPath, uploadScript(), tag, stored.end, len(data), dir)
		return targets.Launch{Confine: confine}, script, nil
	})
	if err != nil {
		return "", err
	}
	defer l.close()
	if err := l.send(stored, ""); err != nil {
		return "", err
	}
	const timeout = 3 * stepTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the target did not store a temporary file within %v", timeout))
	defer cancel()
	defer context.AfterFunc(ctx, l.close)()
	// The script reports a short file, whatever the cause.
	_, _ = io.WriteString(l.process.Stdin, data)
	_ = l.process.Stdin.Close()
	if err := stored.wait(ctx); err != nil {
		return "", err
	}
	path, _ := find(stored.frames, kindEnd)
	return path, nil
}
