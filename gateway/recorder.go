package gateway

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"termgate/gateway/notify"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

const (
	retryEvery = 500 * time.Millisecond
	// maxUnstarted bounds the receipts of what never started that wait for the
	// ledger. The others need no bound: nothing starts while it cannot be written.
	maxUnstarted = 1024
)

// A recorder stores receipts, and keeps trying with those that the ledger cannot
// take yet.
type recorder struct {
	ledger   *ledger.Ledger
	log      *slog.Logger
	notifier *notify.Notifier

	mu                 sync.Mutex
	started, unstarted []owed
	retry              *time.Timer // set while there are any
	closed             bool
}

// An owed is a receipt on its way to the ledger.
type owed struct {
	receipt.Receipt
	started bool
	stored  chan struct{} // closed once it is there
}

// store returns an error if the receipt is not in the ledger yet.
func (rec *recorder) store(final owed) error {
	err := rec.finish(final)
	if err == nil {
		return nil
	}
	rec.log.Error("storing a receipt", "id", final.ID, "status", final.Status, "error", err)
	rec.mu.Lock()
	defer rec.mu.Unlock()
	switch {
	case final.started:
		rec.started = append(rec.started, final)
	case len(rec.unstarted) < maxUnstarted:
		rec.unstarted = append(rec.unstarted, final)
	default:
		return fmt.Errorf("the receipt could not be stored: %w", err)
	}
	if rec.retry == nil {
		rec.retry = time.AfterFunc(retryEvery, rec.tryAgain)
	}
	return fmt.Errorf("the receipt could not be stored yet, and termgate keeps trying: %w", err)
}

// finish tells of a change that failed once its receipt is stored, and so only one
// gateway does. A receipt that is there already is from a commit whose answer was lost.
func (rec *recorder) finish(final owed) error {
	if err := rec.ledger.Finish(&final.Receipt); err != nil && !errors.Is(err, ledger.ErrRecorded) {
		return err
	}
	close(final.stored)
	if message, failed := notify.OfFailure(final.Receipt); failed && final.started {
		rec.notifier.Send(message)
	}
	return nil
}

func (rec *recorder) tryAgain() {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.retry = nil
	if !rec.closed && rec.flush() != nil {
		rec.retry = time.AfterFunc(retryEvery, rec.tryAgain)
	}
}

// flush stores what it can, the runs that started first. rec.mu is held.
func (rec *recorder) flush() error {
	for _, backlog := range []*[]owed{&rec.started, &rec.unstarted} {
		for len(*backlog) > 0 {
			if err := rec.finish((*backlog)[0]); err != nil {
				return fmt.Errorf("%d receipts are not stored: %w", len(rec.started)+len(rec.unstarted), err)
			}
			*backlog = (*backlog)[1:]
		}
	}
	return nil
}

func (rec *recorder) close() error {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	rec.closed = true
	return rec.flush()
}
