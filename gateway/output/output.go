// Package output keeps what a run prints: counted and hashed in full, kept up
// to a limit, and masked whenever it is read. Masking at reading, with the
// bytes around the part that is read, keeps it off the path of bulk output and
// lets offsets be those of the real bytes.
package output

import (
	"slices"
	"sync"
)

// StreamNames are the names of [Output.Streams].
var StreamNames = [2]string{"stdout", "stderr"}

// Output is the two streams of one run. It is safe for concurrent use.
type Output struct {
	Stdout, Stderr Stream

	spool    *Spool
	caller   string
	mu       sync.Mutex
	closed   bool
	withheld bool
}

// New returns an empty Output, whose room counts against a caller's.
func (s *Spool) New(caller string) *Output {
	o := &Output{spool: s, caller: caller}
	o.Stdout.output, o.Stderr.output = o, o
	return o
}

// Streams returns stdout and stderr, in that order.
func (o *Output) Streams() [2]*Stream { return [2]*Stream{&o.Stdout, &o.Stderr} }

// Withhold has the output counted and hashed, and none of it kept, of what has
// come or will.
func (o *Output) Withhold() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.withheld = true
	for _, s := range o.Streams() {
		s.dropEnds()
		s.drop()
	}
}

// Close ends the writing. What was held back as a possible start of a secret
// can be read from now on.
func (o *Output) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
}

// Footprint returns how much memory the output holds, and whether it takes room
// in the spool.
func (o *Output) Footprint() (memory int, onDisk bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.Streams() {
		memory += cap(s.head) + cap(s.tail)
		onDisk = onDisk || len(s.blocks) > 0
	}
	return memory, onDisk
}

// Release drops each stream that takes room in the spool. Sizes and hashes stay.
func (o *Output) Release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	for _, s := range o.Streams() {
		s.dropEnds()
		if len(s.blocks) > 0 {
			s.drop()
		}
	}
}

func (s *Stream) drop() {
	s.output.spool.free(s.output.caller, s.blocks)
	s.head, s.blocks, s.tail, s.kept = nil, nil, nil, 0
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
