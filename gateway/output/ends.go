package output

import (
	"io"
	"maps"
	"slices"

	"termgate/receipt/redact"
)

// The ends of a stream, its first and last [Limits.Ends] bytes, outlast the run.
// What of them lies past the part that is kept for paging waits in the spool, and
// is masked once the run is over: by then all of the run's secrets are known, and
// the middle of a long stream never needs masking.

// endSlot returns where the block at an offset waits. The first blocks have a
// slot each, and the rest take turns in as many again.
func (l Limits) endSlot(offset int64) int64 {
	n, perEnd := offset/blockSize, (l.Ends+redact.Context)/blockSize+2
	if n < perEnd {
		return n
	}
	return perEnd + n%perEnd
}

// holdEnds stores p, which starts at offset. Once the spool has had no room, the
// stream does without.
func (s *Stream) holdEnds(p []byte, offset int64) {
	spool := s.output.spool
	for len(p) > 0 && spool.limits.Ends > 0 && !s.endsDropped {
		slot, at := spool.limits.endSlot(offset), offset%blockSize
		n := min(int64(len(p)), blockSize-at)
		b, ok := s.endBlock(slot)
		if ok {
			_, err := b.file.WriteAt(p[:n], b.offset+at)
			ok = err == nil
		}
		if !ok {
			s.dropEnds()
		}
		p, offset = p[n:], offset+n
	}
}

func (s *Stream) endBlock(slot int64) (block, bool) {
	if b, ok := s.ends[slot]; ok {
		return b, true
	}
	b, ok := s.output.spool.allocate(s.output.caller)
	if !ok {
		return b, false
	}
	if s.ends == nil {
		s.ends = map[int64]block{}
	}
	s.ends[slot] = b
	return b, true
}

func (s *Stream) dropEnds() {
	if len(s.ends) > 0 {
		s.output.spool.free(s.output.caller, slices.Collect(maps.Values(s.ends)))
	}
	s.ends, s.endsDropped = nil, true
}

// DropEnds frees the room that only [Stream.WriteEnds] needs.
func (o *Output) DropEnds() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, s := range o.Streams() {
		s.dropEnds()
	}
}

// WriteEnds writes the ends of a closed stream, masked and otherwise exact, with
// a line between them if anything is left out.
func (s *Stream) WriteEnds(w io.Writer, m redact.Masker) error {
	size, headEnd, tailStart := s.endBounds()
	headEnd, err := s.writeMasked(w, m, 0, headEnd)
	if err != nil {
		return err
	}
	if tailStart > headEnd {
		if _, err := io.WriteString(w, gapLine(tailStart-headEnd)); err != nil {
			return err
		}
	}
	reached, err := s.writeMasked(w, m, max(headEnd, tailStart), size)
	if err == nil && reached < size {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (s *Stream) endBounds() (size, headEnd, tailStart int64) {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	each := s.output.spool.limits.Ends
	headEnd, tailStart = each, max(0, s.size-each)
	if s.size <= 2*each {
		headEnd = s.size
	}
	if s.kept < s.size && s.endsDropped {
		tailStart = max(tailStart, s.size-int64(max(0, len(s.tail)-redact.Context)))
	}
	return s.size, headEnd, tailStart
}

// writeMasked writes [from, to), or as much of its start as is at hand, and
// returns where it stopped.
func (s *Stream) writeMasked(w io.Writer, m redact.Masker, from, to int64) (int64, error) {
	for from < to {
		next, err := s.writeChunk(w, m, from, to)
		if err != nil || next == from {
			return from, err
		}
		from = next
	}
	return from, nil
}

func (s *Stream) writeChunk(w io.Writer, m redact.Masker, from, to int64) (next int64, err error) {
	const chunk = 256 << 10
	masking := s.output.spool.masking
	masking <- struct{}{}
	defer func() { <-masking }()

	start, end := max(0, from-redact.Context), min(to, from+chunk)
	data, whole := s.readEnds(start, end+redact.Context)
	i, j := int(from-start), min(int(end-start), len(data))
	if end < to || !whole {
		j -= m.Unsettled(data[:j]) // so that no secret is cut in two
	}
	if j <= i {
		return from, nil
	}
	_, err = w.Write(m.AppendWindow(nil, data, i, j))
	return start + int64(j), err
}

// readEnds returns the start of [from, to) that is at hand, and whether that is
// all that the stream has of it. The range must lie within one of the ends.
func (s *Stream) readEnds(from, to int64) (data []byte, whole bool) {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	to = min(to, s.size)
	if tailStart := s.size - int64(len(s.tail)); from >= tailStart {
		return s.tail[from-tailStart : to-tailStart], true
	}
	if from < s.kept {
		data = s.readKept(from, min(to, s.kept))
	}
	at := from + int64(len(data))
	for at >= s.kept && at < to {
		b, ok := s.ends[s.output.spool.limits.endSlot(at)]
		if !ok {
			break
		}
		part := make([]byte, min(to-at, blockSize-at%blockSize))
		if _, err := b.file.ReadAt(part, b.offset+at%blockSize); err != nil {
			break
		}
		data, at = append(data, part...), at+int64(len(part))
	}
	return data, at == to
}
