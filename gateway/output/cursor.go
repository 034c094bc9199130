package output

import (
	"sync"

	"termgate/receipt/redact"
)

// A Cursor marks how much of an output one reader has had.
type Cursor struct {
	output *Output
	mu     sync.Mutex
	at     [2]int64
}

// Cursor returns a cursor at the start of o.
func (o *Output) Cursor() *Cursor { return &Cursor{output: o} }

// Skip moves the cursor past excerpts that its reader has had from another.
func (c *Cursor) Skip(excerpts [2]Excerpt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, excerpt := range excerpts {
		c.at[i] = max(c.at[i], excerpt.To)
	}
}

// Unread returns how many bytes of each stream follow the cursor.
func (c *Cursor) Unread() []int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return []int64{c.output.Stdout.Size() - c.at[0], c.output.Stderr.Size() - c.at[1]}
}

// HasNews reports whether Next would return any text. What masking holds back
// for now does not count.
func (c *Cursor) HasNews(m redact.Masker) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, s := range c.output.Streams() {
		unread := s.Size() - c.at[i]
		if unread > redact.Context || unread > 0 && s.Last(m, c.at[i], redact.Context).Text != "" {
			return true
		}
	}
	return false
}

// Next returns about limit bytes of each stream, and moves to the end.
func (c *Cursor) Next(m redact.Masker, limit int) (excerpts [2]Excerpt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, s := range c.output.Streams() {
		excerpts[i] = s.Excerpt(m, c.at[i], limit)
		c.at[i] = max(c.at[i], excerpts[i].To)
	}
	return excerpts
}
