// Package archive keeps the output that is too long for a receipt, in files that
// all of a user's processes share. A receipt holds the hash of each file, so what
// is read back is as sure as the receipt itself.
package archive

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"termgate/receipt"
	"termgate/receipt/internal/durable"
)

// Stream is one of the two outputs of a run.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// Errors from [Archive.Read].
var (
	ErrNotKept = errors.New("not kept")
	ErrChanged = errors.New("changed since its receipt was signed")
)

// Archive is the kept output in one state directory. Only writing and trimming
// need its limits. It is safe for concurrent use.
type Archive struct {
	StateDir string
	KeepFor  time.Duration // 0 keeps nothing
	MaxBytes int64
}

func (a Archive) dir() string { return filepath.Join(a.StateDir, "output") }

func (a Archive) path(id string, stream Stream) string {
	return filepath.Join(a.dir(), filepath.Base(id+"."+string(stream)))
}

// Put stores what write writes, which must be masked already, and returns the
// hash for the receipt. It removes the oldest output if it needs the room. The
// hash is empty if nothing was kept.
func (a Archive) Put(id string, stream Stream, write func(io.Writer) error) (hash string, err error) {
	if a.KeepFor <= 0 || a.MaxBytes <= 0 {
		return "", nil
	}
	if err := durable.MkdirPrivate(a.dir()); err != nil {
		return "", err
	}
	path := a.path(id, stream)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	out := bufio.NewWriterSize(io.MultiWriter(file, sum), 64<<10)
	err = errors.Join(write(out), out.Flush())
	size, _ := file.Seek(0, io.SeekCurrent) // It cannot fail on a regular file.
	err = errors.Join(err, file.Close())
	if err == nil && size <= a.MaxBytes {
		err = a.account(size)
	}
	if err != nil || size > a.MaxBytes {
		os.Remove(path)
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// Read returns all that is kept of one stream of a run: the copy here, checked
// against the receipt, or the receipt's own if that is whole.
func (a Archive) Read(r receipt.Signed, stream Stream) ([]byte, error) {
	excerpt, size, hash := r.Stdout, r.StdoutBytes, r.StdoutKeptSHA256
	if stream == Stderr {
		excerpt, size, hash = r.Stderr, r.StderrBytes, r.StderrKeptSHA256
	}
	switch {
	case r.SharingRedacted:
		return nil, fmt.Errorf("output is %w for a redacted copy; use the id of the receipt", ErrNotKept)
	case hash == "" && (!r.OutputTruncated || size == 0):
		return []byte(excerpt), nil
	case hash == "":
		return nil, fmt.Errorf("the %s of run %s was %w beyond the excerpt in its receipt", stream, r.ID, ErrNotKept)
	}
	data, err := os.ReadFile(a.path(r.ID, stream))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the %s of run %s is %w any longer (see keep_output and limits.archive_bytes); its receipt has an excerpt", stream, r.ID, ErrNotKept)
	case err != nil:
		return nil, err
	case receipt.Hash(data) != hash:
		return nil, fmt.Errorf("the kept %s of run %s has %w; the receipt has an excerpt", stream, r.ID, ErrChanged)
	}
	return data, nil
}
