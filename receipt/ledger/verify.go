package ledger

import (
	"database/sql"
	"errors"
	"fmt"

	"termgate/receipt"
)

// Report is the outcome of a verification that found nothing wrong.
type Report struct {
	Count  int64  `json:"count"`
	Pruned int64  `json:"pruned,omitempty"` // how many came before those, as a checkpoint says
	Head   string `json:"head"`             // signed, one line; to be saved somewhere else
}

// Verify checks every signature and link of the chain, and the file that holds
// it. With a head from an earlier report, it also checks that the chain still
// leads through that head, which reveals a cut tail. A fault in the chain is a
// [*BrokenError]. progress may be nil.
func (l *Ledger) Verify(savedHead string, progress func(done, total int64)) (Report, error) {
	var saved receipt.Head
	span, err := l.Span()
	if err == nil && savedHead != "" {
		saved, err = l.Keys().OpenHead(savedHead)
	}
	if err != nil {
		return Report{}, err
	}
	head, err := l.checkChain(span, saved, progress)
	if err != nil {
		if now, _ := l.Span(); now.First > span.First {
			return Report{}, errors.New("the start of the chain was removed while it was checked; if a prune is under way, verify again once it is over")
		}
		return Report{}, err
	}
	if err := errors.Join(l.checkBlocks(span.Last), l.store.checkStorage()); err != nil {
		return Report{}, err
	}
	if err := l.store.flush(); err != nil {
		return Report{}, err
	}
	return Report{Count: span.Count(), Pruned: span.First - 1, Head: l.Keys().SignHead(head)}, nil
}

// checkChain returns the head of span, if that is whole and leads through saved.
func (l *Ledger) checkChain(span Span, saved receipt.Head, progress func(done, total int64)) (receipt.Head, error) {
	var head, checkpoint receipt.Head
	err := l.walk(span, func(s receipt.Signed, broken *BrokenError) error {
		if broken != nil {
			return broken
		}
		if s.Seq == span.First && s.Seq > 1 {
			head = receipt.Head{Seq: s.Seq - 1, Hash: s.Prev}
		}
		if s.Seq != head.Seq+1 {
			return l.broken(head.Seq+1, "is missing: the next one present is %d", s.Seq)
		}
		if s.Prev != head.Hash {
			return l.broken(s.Seq, "(id %q) does not follow the receipt before it: one of the two is from another history", s.ID)
		}
		before := head
		head = receipt.Head{Seq: s.Seq, Hash: s.Hash()}
		if head.Seq == saved.Seq && head != saved || before.Seq == saved.Seq && before != saved {
			return l.broken(saved.Seq, "is not the one in the saved head: the chain was cut and written anew")
		}
		if s.Checkpoint.Seq > checkpoint.Seq {
			checkpoint = s.Checkpoint
		}
		if progress != nil && (s.Seq%pageRows == 0 || s.Seq == span.Last) {
			progress(s.Seq-span.First+1, span.Count())
		}
		return nil
	})
	switch {
	case err != nil:
		return head, err
	case span.First > checkpoint.Seq+1:
		return head, l.broken(checkpoint.Seq+1, "is missing: the next one present is %d, and no prune accounts for that", span.First)
	case head.Seq < saved.Seq:
		return head, l.broken(head.Seq+1, "is missing: the chain ends at %d, but the saved head is at %d", head.Seq, saved.Seq)
	case saved.Seq > 0 && saved.Seq < span.First-1:
		return head, fmt.Errorf("the saved head is at receipt %d, which was pruned, so it cannot be checked; use one from receipt %d on", saved.Seq, span.First-1)
	}
	return head, nil
}

// checkBlocks finds a receipt that an edit to the blocks table hides from Search.
func (l *Ledger) checkBlocks(total int64) error {
	var seq int64
	err := l.row(`SELECT seq FROM receipts r WHERE seq <= ?1 AND NOT EXISTS (
		SELECT 1 FROM blocks b
		WHERE (b.last_seq, b.host, b.caller, b.status) = ((r.seq + ?2 - 1) / ?2 * ?2, r.host, r.caller, r.status)
		AND r.started_at BETWEEN b.earliest AND b.latest) LIMIT 1`, total/blockSize*blockSize, blockSize).Scan(&seq)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil
	case err != nil:
		return err
	default:
		return l.broken(seq, "is hidden from searches: the blocks table was edited")
	}
}
