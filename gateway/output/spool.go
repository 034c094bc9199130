// Package output keeps what a run prints: counted and hashed in full, kept up
// to a limit, and masked whenever it is read. Masking at reading, with the
// bytes around the part that is read, keeps it off the path of bulk output and
// lets offsets be those of the real bytes.
package output

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

// A Spool is the disk space that runs share.
type Spool struct {
	dir           string
	total, perRun int64
	replyBytes    int
	used          atomic.Int64
}

// NewSpool returns a spool in dir that holds total bytes, and perRun of one
// run. replyBytes is the most that will be read at once.
func NewSpool(dir string, total, perRun int64, replyBytes int) *Spool {
	return &Spool{dir: dir, total: total, perRun: perRun, replyBytes: replyBytes}
}

// Crowded reports whether finished runs should make room.
func (s *Spool) Crowded() bool { return s.used.Load() > s.total/4*3 }

// reserve takes up to n bytes of the spool, and returns how many it got.
func (s *Spool) reserve(n int64) int64 {
	over := min(n, max(0, s.used.Add(n)-s.total))
	s.used.Add(-over)
	return n - over
}

// create returns a file that has no name, so that no other process can open it
// and no crash can leave it behind.
func (s *Spool) create() (*os.File, error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(s.dir, "output-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Output is the two streams of one run. It is safe for concurrent use.
type Output struct {
	Stdout, Stderr Stream

	spool  *Spool
	mu     sync.Mutex
	closed bool
}

// New returns an empty Output.
func (s *Spool) New() *Output {
	o := &Output{spool: s}
	o.Stdout.output, o.Stderr.output = o, o
	return o
}

// Streams returns stdout and stderr, in that order.
func (o *Output) Streams() [2]*Stream { return [2]*Stream{&o.Stdout, &o.Stderr} }

// Close ends the writing. What was held back as a possible start of a secret
// can be read from now on.
func (o *Output) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
}

// OnDisk reports whether the output takes room in the spool.
func (o *Output) OnDisk() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.Stdout.file != nil || o.Stderr.file != nil
}

// Release gives back the output's room in the spool. Its size and hash stay.
func (o *Output) Release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	for _, s := range o.Streams() {
		if s.file != nil {
			s.file.Close()
			o.spool.used.Add(-s.reserved)
			s.file, s.kept, s.reserved, s.tail = nil, 0, 0, nil
		}
	}
}

// Share returns the most that each of several streams may put into a reply of
// limit bytes, given how much each has. Those that have less give up the rest.
func Share(limit int, sizes ...int64) int {
	slices.Sort(sizes)
	left := int64(limit)
	for i, size := range sizes {
		if share := left / int64(len(sizes)-i); size > share {
			return int(share)
		}
		left -= size
	}
	return limit
}
