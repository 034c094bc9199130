// Package archive keeps the output that is too long for a receipt, where all who
// share the ledger find it. A receipt holds the hash of each stream, so what
// is read back is as sure as the receipt itself.
package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"time"

	"termgate/receipt"
)

// Stream is one of the two outputs of a run.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// Errors from [Archive.Open].
var (
	ErrNotKept = errors.New("not kept")
	ErrChanged = errors.New("changed since its receipt was signed")
)

// Limits say how long output is kept, and how much of it. The zero value keeps none.
type Limits struct {
	KeepFor  time.Duration
	MaxBytes int64
}

// A Store holds streams by name. It is safe for concurrent use.
type Store interface {
	// Put stores what write gives, unless write fails. Older streams make room.
	Put(name string, maxBytes int64, write func(io.Writer) error) error
	// Get returns an error that wraps [fs.ErrNotExist] for a stream that is gone.
	Get(name string) (io.ReadSeekCloser, error)
	// Remove removes what was stored before a time, and then the [Surplus].
	Remove(before time.Time, maxBytes int64) error
}

// Archive is the kept output in a store.
type Archive struct{ Store }

// nameOf is CALLER.ID.STREAM, with a hash for the caller, whose name may be anything.
func nameOf(r *receipt.Receipt, stream Stream) string {
	return filepath.Base(fmt.Sprintf("%.16s.%s.%s", receipt.Hash([]byte(r.Caller)), r.ID, stream))
}

// Trim removes the output that is past the limits.
func (a Archive) Trim(limits Limits) error {
	return a.Remove(time.Now().Add(-limits.KeepFor), limits.MaxBytes)
}

// RemoveBefore removes the output that was stored before t.
func (a Archive) RemoveBefore(t time.Time) error { return a.Remove(t, math.MaxInt64) }

// excerpt returns what a receipt holds of a stream, and whether that is all of it.
func (s Stream) excerpt(r *receipt.Receipt) (text string, whole bool) {
	text, hash := r.Stdout, r.StdoutSHA256
	if s == Stderr {
		text, hash = r.Stderr, r.StderrSHA256
	}
	return text, !r.OutputTruncated || receipt.Hash([]byte(text)) == hash
}

// keptHash returns the field of a receipt that vouches for the copy of a stream.
func (s Stream) keptHash(r *receipt.Receipt) *string {
	if s == Stderr {
		return &r.StderrKeptSHA256
	}
	return &r.StdoutKeptSHA256
}

// Keep stores a stream that r, which is not signed yet, does not hold whole, and
// notes its hash in r. write gives the stream, masked. Older output makes room.
func (a Archive) Keep(r *receipt.Receipt, stream Stream, limits Limits, write func(io.Writer) error) error {
	if _, whole := stream.excerpt(r); whole || limits.KeepFor <= 0 {
		return nil
	}
	sum := sha256.New()
	err := a.Put(nameOf(r, stream), limits.MaxBytes, func(w io.Writer) error {
		var size counter
		err := write(io.MultiWriter(w, sum, &size))
		if err == nil && int64(size) > limits.MaxBytes {
			return fmt.Errorf("its %d bytes are over limits.archive_bytes", size)
		}
		return err
	})
	if err == nil {
		*stream.keptHash(r) = hex.EncodeToString(sum.Sum(nil))
	}
	return err
}

type counter int64

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// Open returns all that is kept of one stream of a run: the copy here, once it
// has been checked against the receipt, or the receipt's own if that is whole.
func (a Archive) Open(r receipt.Signed, stream Stream) (io.ReadCloser, error) {
	excerpt, whole := stream.excerpt(&r.Receipt)
	hash := *stream.keptHash(&r.Receipt)
	switch {
	case r.SharingRedacted:
		return nil, fmt.Errorf("output is %w for a redacted copy; use the id of the receipt", ErrNotKept)
	case whole:
		return io.NopCloser(strings.NewReader(excerpt)), nil
	case hash == "":
		return nil, fmt.Errorf("the %s of run %s was %w beyond the excerpt in its receipt, which `termgate receipt show` prints", stream, r.ID, ErrNotKept)
	}
	file, err := a.Get(nameOf(&r.Receipt, stream))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the %s of run %s is %w any longer (see keep_output and limits.archive_bytes); its receipt has an excerpt", stream, r.ID, ErrNotKept)
	}
	if err != nil {
		return nil, err
	}
	if err := check(file, hash); err != nil {
		file.Close()
		return nil, fmt.Errorf("the kept %s of run %s: %w; its receipt has an excerpt", stream, r.ID, err)
	}
	return file, nil
}

// check compares a file with its hash, and rewinds it.
func check(file io.ReadSeeker, hash string) error {
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return err
	}
	if hex.EncodeToString(sum.Sum(nil)) != hash {
		return ErrChanged
	}
	_, err := file.Seek(0, io.SeekStart)
	return err
}
