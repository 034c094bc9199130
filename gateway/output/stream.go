package output

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"unicode/utf8"

	"termgate/gateway/reason"
	"termgate/receipt/redact"
)

// inMemory is how much of a stream is kept outside the spool.
const inMemory = 16 << 10

// A Stream is stdout or stderr. Its start is kept for as long as there is room,
// and from then on its end as well.
type Stream struct {
	output *Output
	size   int64
	hash   hash.Hash

	head   []byte  // the first kept bytes
	blocks []block // the rest of them
	kept   int64
	tail   []byte // the last bytes, once kept < size

	ends        map[int64]block // by slot; see ends.go
	endsDropped bool
}

// Write never fails: what cannot be kept is still counted and hashed.
func (s *Stream) Write(p []byte) (int, error) {
	o := s.output
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return len(p), nil
	}
	if s.hash == nil {
		s.hash = sha256.New()
	}
	s.hash.Write(p)
	if o.withheld {
		s.size += int64(len(p))
		return len(p), nil
	}
	rest := p
	// The tail must hold a reply's worth, with the context that masking needs.
	tailSize := o.spool.limits.Read + 2*redact.Context
	if s.kept == s.size {
		rest = s.keep(p)
		if len(rest) > 0 {
			s.tail = s.readKept(max(0, s.kept-int64(tailSize)), s.kept)
		}
	}
	if len(rest) > 0 {
		s.holdEnds(rest, s.size+int64(len(p)-len(rest)))
		rest = rest[max(0, len(rest)-tailSize):]
		stay := s.tail[max(0, len(s.tail)+len(rest)-tailSize):]
		s.tail = append(s.tail[:copy(s.tail, stay)], rest...)
	}
	s.size += int64(len(p))
	return len(p), nil
}

// keep stores as much of p as the limits and the disk allow, and returns the rest.
func (s *Stream) keep(p []byte) (rest []byte) {
	o := s.output
	// Each stream keeps its head, whatever the other has used.
	n := min(len(p), inMemory-len(s.head))
	s.head = append(s.head, p[:n]...)
	s.kept += int64(n)
	for p = p[n:]; len(p) > 0; p = p[n:] {
		room := o.spool.limits.PerRun - o.Stdout.kept - o.Stderr.kept
		at := (s.kept - inMemory) % blockSize
		if room <= 0 || at == 0 && !s.addBlock() {
			break
		}
		last := s.blocks[len(s.blocks)-1]
		n = int(min(int64(len(p)), room, blockSize-at))
		if _, err := last.file.WriteAt(p[:n], last.offset+at); err != nil {
			break // a full disk only ends the keeping
		}
		s.kept += int64(n)
	}
	return p
}

func (s *Stream) addBlock() bool {
	b, ok := s.output.spool.allocate(s.output.caller)
	if ok {
		s.blocks = append(s.blocks, b)
	}
	return ok
}

// readKept returns kept bytes. A failed read shows as bytes that were not kept.
func (s *Stream) readKept(from, to int64) []byte {
	data := make([]byte, to-from)
	got := int64(copy(data, s.head[min(from, int64(len(s.head))):]))
	for from+got < to {
		onDisk := from + got - inMemory
		b, at := s.blocks[onDisk/blockSize], onDisk%blockSize
		n, err := b.file.ReadAt(data[got:min(got+blockSize-at, to-from)], b.offset+at)
		got += int64(n)
		if err != nil {
			break
		}
	}
	return data[:got]
}

// Size returns how many bytes have been written.
func (s *Stream) Size() int64 {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	return s.size
}

// SHA256 returns the hash of all that has been written, in hexadecimal.
func (s *Stream) SHA256() string {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	h := s.hash
	if h == nil {
		h = sha256.New()
	}
	return hex.EncodeToString(h.Sum(nil))
}

// A Piece is masked text, and the range of real bytes that it stands for.
type Piece struct {
	Text     string
	From, To int64
}

// piece returns what is kept of [from, to), cut between characters and short of
// a secret that is still arriving. It is empty if the byte at from is not kept.
func (s *Stream) piece(m redact.Masker, from, to int64) Piece {
	start, end := max(0, from-redact.Context), min(s.size, to+redact.Context)
	var data []byte
	final := s.output.closed || end < s.size
	switch tailStart := s.size - int64(len(s.tail)); {
	case from >= to:
		return Piece{"", from, from}
	case start >= tailStart:
		data = s.tail[start-tailStart : end-tailStart]
	case from < s.kept:
		data = s.readKept(start, min(end, s.kept))
		final = final && int64(len(data)) == end-start
	default:
		return Piece{"", from, from}
	}
	limit := len(data)
	if !final {
		limit -= m.Unsettled(data)
	}
	i, j := boundary(data, int(from-start)), boundary(data, min(int(to-start), limit))
	if j <= i {
		return Piece{"", from, from}
	}
	return Piece{m.Window(data, i, j), start + int64(i), start + int64(j)}
}

// shrink asks for a piece of limit bytes, and for less while its text is longer
// than that: masks and U+FFFD take more room than what they stand for.
func shrink(limit int, piece func(n int64) Piece) Piece {
	const least = 64
	for n := int64(limit); ; n = n * 2 / 3 {
		if p := piece(n); len(p.Text) <= limit || len(p.Text) <= int(p.To-p.From) || n < least {
			return p
		}
	}
}

// boundary moves i back to the start of the character that it is in.
func boundary(data []byte, i int) int {
	for back := i - 1; i < len(data) && back >= max(0, i-utf8.UTFMax+1); back-- {
		if _, size := utf8.DecodeRune(data[back:]); back+size > i {
			return back
		}
	}
	return i
}

// Page returns at most limit bytes from offset on.
func (s *Stream) Page(m redact.Masker, offset int64, limit int) (Piece, error) {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	if offset < 0 || offset > s.size {
		return Piece{}, fmt.Errorf("offset %d is outside the output, which has %d bytes: use 0 to %[2]d", offset, s.size)
	}
	p := shrink(limit, func(n int64) Piece { return s.piece(m, offset, min(s.size, offset+n)) })
	resumes := s.size - int64(max(0, len(s.tail)-redact.Context))
	switch {
	case p.To > offset || offset == s.size || s.kept == s.size || offset >= resumes:
		return p, nil
	case s.kept == 0 && s.tail == nil:
		return Piece{}, ErrReleased
	}
	return Piece{}, fmt.Errorf("bytes %d to %d were counted but not kept: read on at offset %[2]d, or run the command again with its output sent to a file", offset, resumes)
}

// ErrReleased means that an output was dropped to make room, or with its session.
var ErrReleased = reason.NotFound.Errorf("this output is no longer kept, because its session ended or newer output needed the room: terminal_receipt has its start and end")

// Last returns at most limit bytes at the end of the stream, none before from.
func (s *Stream) Last(m redact.Masker, from int64, limit int) Piece {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	return s.piece(m, max(from, s.size-int64(limit)), s.size)
}

// Before returns at most limit bytes that end at end.
func (s *Stream) Before(m redact.Masker, end int64, limit int) Piece {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	return s.piece(m, max(0, end-int64(limit)), end)
}

// Ahead masks text as if it were written next, and leaves out a secret that may
// still be arriving.
func (s *Stream) Ahead(m redact.Masker, text string) string {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	data := slices.Clone(s.tail[max(0, len(s.tail)-redact.Context):])
	if s.kept == s.size {
		data = s.readKept(max(0, s.size-redact.Context), s.size)
	}
	from := len(data)
	data = append(data, text...)
	return m.Window(data, from, max(from, len(data)-m.Unsettled(data)))
}

// An Excerpt is the output from some offset to its present end, with the middle
// left out if it is too long.
type Excerpt struct {
	Text string
	To   int64
	// Gap is the range that was left out; it is empty if none was.
	Gap [2]int64
}

// Cut reports whether anything was left out.
func (e Excerpt) Cut() bool { return e.Gap[1] > e.Gap[0] }

// Excerpt returns about limit bytes of what follows from: all, or head and tail.
func (s *Stream) Excerpt(m redact.Masker, from int64, limit int) Excerpt {
	s.output.mu.Lock()
	defer s.output.mu.Unlock()
	if s.size-from <= int64(limit) {
		if p := s.piece(m, from, s.size); len(p.Text) <= limit && (p.To == s.size || !s.output.closed) {
			return Excerpt{Text: p.Text, To: p.To}
		}
	}
	const gapNote = 48 // about the length of the line that stands for the gap
	half := max(0, limit-gapNote) / 2
	head := shrink(half, func(n int64) Piece { return s.piece(m, from, min(s.size, from+n)) })
	tail := shrink(half, func(n int64) Piece { return s.piece(m, max(head.To, s.size-n), s.size) })
	if tail.To == tail.From && s.output.closed {
		tail = Piece{"", s.size, s.size}
	}
	if tail.From == head.To {
		return Excerpt{Text: head.Text + tail.Text, To: tail.To}
	}
	return Excerpt{
		Text: head.Text + gapLine(tail.From-head.To) + tail.Text,
		To:   tail.To,
		Gap:  [2]int64{head.To, tail.From},
	}
}

func gapLine(bytes int64) string { return fmt.Sprintf("\n[… %d bytes left out …]\n", bytes) }
