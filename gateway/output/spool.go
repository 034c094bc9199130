package output

import (
	"os"
	"slices"
	"sync"
)

// blockSize is the unit in which the spool hands out room.
const blockSize = 16 << 10

// Limits bound what is kept.
type Limits struct {
	Total, PerCaller, PerRun int64
	// Read is the most that will be read at once.
	Read int
	// Ends is how much of each end of a stream [Stream.WriteEnds] gives.
	Ends int64
}

// A Spool is the disk space that all runs share. It is one file, so that kept
// output costs no descriptors, and that file has no name, so that no other
// process can open it and no crash can leave it behind.
type Spool struct {
	dir    string
	limits Limits
	// masking has a place for each chunk that is being masked, which bounds the
	// memory of runs that end together.
	masking chan struct{}

	mu        sync.Mutex
	file      *os.File // nil while no block is in use
	inUse     []bool   // for each block of the file
	firstFree int      // no block before it is free
	used      map[string]int64
}

// NewSpool returns a spool in dir.
func NewSpool(dir string, limits Limits) *Spool {
	return &Spool{dir: dir, limits: limits, masking: make(chan struct{}, 8), used: map[string]int64{}}
}

// Crowded reports whether a caller's finished runs should make room.
func (s *Spool) Crowded(caller string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used[caller] > s.limits.PerCaller/4*3
}

// A block is a part of the spool's file, which stays open while it is in use.
type block struct {
	file   *os.File
	offset int64
}

// allocate returns a free block, if the limits and the disk allow one.
func (s *Spool) allocate(caller string) (block, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.firstFree < len(s.inUse) && s.inUse[s.firstFree] {
		s.firstFree++
	}
	offset := int64(s.firstFree) * blockSize
	if offset+blockSize > s.limits.Total || s.used[caller]+blockSize > s.limits.PerCaller {
		return block{}, false
	}
	if s.file == nil {
		file, err := createUnnamed(s.dir)
		if err != nil {
			return block{}, false
		}
		s.file = file
	}
	if s.firstFree == len(s.inUse) {
		s.inUse = append(s.inUse, false)
	}
	s.inUse[s.firstFree] = true
	s.used[caller] += blockSize
	return block{s.file, offset}, true
}

// free gives blocks back, and shortens the file to the last one in use.
func (s *Spool) free(caller string, blocks []block) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range blocks {
		i := int(b.offset / blockSize)
		s.inUse[i] = false
		s.firstFree = min(s.firstFree, i)
		s.used[caller] -= blockSize
	}
	for i, used := range slices.Backward(s.inUse) {
		if used {
			s.inUse = s.inUse[:i+1]
			_ = s.file.Truncate(int64(i+1) * blockSize) // if it fails, the room is only used again later
			return
		}
	}
	s.file.Close()
	s.file, s.inUse = nil, nil
}

func createUnnamed(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f, err := os.CreateTemp(dir, "output-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
