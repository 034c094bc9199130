package ledger

import (
	"bufio"
	"cmp"
	"io"

	"termgate/receipt"
)

// Export writes the receipts that follow after to w as JSON Lines, oldest first,
// and returns where to go on from. It passes a row that fails its check to
// flag, and goes on.
func (l *Ledger) Export(w io.Writer, after int64, flag func(*BrokenError)) (int64, error) {
	held, err := l.Span()
	if err != nil || held.Last <= after {
		return after, err
	}
	// A power cut must not take back a seq that the reader has seen.
	if err := l.store.flush(); err != nil {
		return after, err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	err = l.walk(Span{after + 1, held.Last}, func(s receipt.Signed, broken *BrokenError) error {
		if broken != nil {
			flag(broken)
			return nil
		}
		_, err := out.Write(append(s.JSON, '\n'))
		return err
	})
	return held.Last, cmp.Or(err, out.Flush())
}
