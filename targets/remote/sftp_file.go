package remote

import (
	"errors"
	"io"
	"io/fs"

	"github.com/pkg/sftp"
)

// Package sftp sends the packets of one call together, and then waits. Large
// calls therefore save round trips, up to the 64 packets that it keeps in flight.
const (
	sftpPacket = 32 << 10
	sftpBatch  = 64 * sftpPacket
)

// A fileReader reads further ahead the longer it is read.
type fileReader struct {
	file   *sftp.File
	buffer []byte
	unread []byte
	offset int
	err    error
}

func (r *fileReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.fill()
	}
	if len(r.unread) == 0 {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *fileReader) fill() {
	size := min(max(8*r.offset, sftpPacket), sftpBatch)
	if len(r.buffer) < size {
		r.buffer = make([]byte, size)
	}
	n, err := r.file.Read(r.buffer[:size])
	r.unread, r.offset = r.buffer[:n], r.offset+n
	switch {
	case !errors.Is(err, io.EOF):
		r.err = pathError("read", r.file.Name(), err)
	case n == 0 || size == sftpPacket:
		// A read of several packets takes any short one for the end, which is
		// wrong in /proc. Only these two cases are sure.
		r.err = io.EOF
	}
}

func (r *fileReader) Close() error { return pathError("close", r.file.Name(), r.file.Close()) }

// A fileWriter gathers writes into batches. The first failure sticks, so that a
// file with a gap is never reported as written.
type fileWriter struct {
	file    *sftp.File
	pending []byte
	err     error
}

func (w *fileWriter) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	if len(w.pending) >= sftpBatch || w.err != nil {
		if err := w.flush(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (w *fileWriter) flush() error {
	if len(w.pending) > 0 && w.err == nil {
		_, err := w.file.Write(w.pending)
		w.err = pathError("write", w.file.Name(), err)
	}
	w.pending = w.pending[:0]
	return w.err
}

// after runs an operation that must follow the writes made so far.
func (w *fileWriter) after(op string, operation func() error) error {
	if err := w.flush(); err != nil {
		return err
	}
	return pathError(op, w.file.Name(), operation())
}

func (w *fileWriter) Chmod(mode fs.FileMode) error {
	return w.after("chmod", func() error { return w.file.Chmod(mode) })
}

func (w *fileWriter) Chown(uid, gid int) error {
	return w.after("chown", func() error { return w.file.Chown(uid, gid) })
}

func (w *fileWriter) Sync() error {
	err := w.after("sync", w.file.Sync)
	var status *sftp.StatusError
	if w.err == nil && errors.As(err, &status) && status.FxCode() == sftp.ErrSSHFxOpUnsupported {
		return nil
	}
	return err
}

func (w *fileWriter) Close() error {
	return errors.Join(w.flush(), pathError("close", w.file.Name(), w.file.Close()))
}
