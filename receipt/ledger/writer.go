package ledger

import (
	"errors"
	"slices"

	"termgate/receipt"
)

// job is a change that waits for its commit.
type job struct {
	change func(*tx) error // may be called again after a rollback
	sync   bool            // the commit must reach the disk
	done   chan error
}

// write applies change atomically, and returns once it is committed, with sync
// to the disk.
//
// Changes that arrive while the writer is busy share the next transaction, and
// so one commit and one sync. There is no goroutine for this: whichever caller
// gets the turn commits for all who wait.
func (l *Ledger) write(sync bool, change func(*tx) error) error {
	j := &job{change: change, sync: sync, done: make(chan error, 1)}
	l.queueMu.Lock()
	l.queue = append(l.queue, j)
	l.queueMu.Unlock()

	select {
	case err := <-j.done:
		return l.store.explain(err)
	case l.turn <- struct{}{}:
	}
	l.queueMu.Lock()
	batch := l.queue
	l.queue = nil
	l.queueMu.Unlock()
	l.answer(batch)
	<-l.turn
	return l.store.explain(<-j.done)
}

// answer commits a batch and tells each of its jobs how that went. If one job
// spoils it, each is tried alone.
func (l *Ledger) answer(batch []*job) {
	if len(batch) == 0 {
		return
	}
	err := l.store.commit(batch)
	l.failing.Store(err != nil)
	if failed, ok := errors.AsType[changeError](err); ok {
		err = failed.error
		if len(batch) > 1 {
			for i := range batch {
				l.answer(batch[i : i+1])
			}
			return
		}
	}
	for _, j := range batch {
		j.done <- err
	}
}

// changeError is the fault of one change, and not of its whole transaction.
type changeError struct{ error }

func (e changeError) Unwrap() error { return e.error }

func needsSync(batch []*job) bool {
	return slices.ContainsFunc(batch, func(j *job) bool { return j.sync })
}

// statements runs SQL in a store's open transaction. A store may hold back those
// whose outcome is not asked for, and report their failure from a later call.
type statements interface {
	exec(query string, args ...any) error
	// mustChange is exec, and fails with otherwise if no row is changed.
	mustChange(otherwise error, query string, args ...any) error
	// changes reports whether a statement changed any row.
	changes(query string, args ...any) (bool, error)
	each(query string, args []any, visit func(scanner) error) error
	// eraseDeleted has the rows that are deleted from now on overwritten, where that can be asked for.
	eraseDeleted() error
}

// tx is what a change works on.
type tx struct {
	statements
	head        receipt.Head // the last one seen
	afterCommit []func()     // what the open transaction changes in memory
}

// apply makes the changes of a batch, and then calls commit.
func (t *tx) apply(batch []*job, commit func() error) (err error) {
	t.afterCommit = nil
	head := t.head
	defer func() {
		if err != nil {
			t.head = head
		}
	}()
	for _, j := range batch {
		if err := j.change(t); err != nil {
			return changeError{err}
		}
	}
	return commit()
}

func (t *tx) committed() {
	for _, do := range t.afterCommit {
		do()
	}
}
