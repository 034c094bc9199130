package ledger

import (
	"context"
	"database/sql"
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
		return l.explain(err)
	case l.turn <- struct{}{}:
	}
	l.queueMu.Lock()
	batch := l.queue
	l.queue = nil
	l.queueMu.Unlock()
	l.answer(batch)
	<-l.turn
	return l.explain(<-j.done)
}

// answer commits a batch and tells each of its jobs how that went. If one job
// spoils it, each is tried alone.
func (l *Ledger) answer(batch []*job) {
	if len(batch) == 0 {
		return
	}
	err := l.onCurrent(func() error { return l.db.commit(batch) })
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

// commit applies the changes in one transaction. It succeeds only if they are in
// the files that bear the ledger's name afterwards.
func (d *database) commit(batch []*job) error {
	if d.readOnly() {
		return d.unwritable
	}
	t := &d.tx
	if err := t.setSync(slices.ContainsFunc(batch, func(j *job) bool { return j.sync })); err != nil {
		return err
	}
	if err := t.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	if err := d.apply(batch); err != nil {
		_ = t.exec(`ROLLBACK`) // After some errors SQLite has rolled back by itself.
		return err
	}
	if err := d.checkFiles(); err != nil {
		return err
	}
	for _, do := range t.afterCommit {
		do()
	}
	return nil
}

func (d *database) apply(batch []*job) (err error) {
	if err := d.checkContents(); err != nil {
		return err
	}
	t := &d.tx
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
	return t.exec(`COMMIT`)
}

// tx is the process's one connection for writing. It prepares each statement
// once, when first used.
type tx struct {
	conn        *sql.Conn
	prepared    map[string]*sql.Stmt
	synced      bool         // whether commits are set to sync
	head        receipt.Head // the last one seen
	afterCommit []func()     // what the open transaction changes in memory
}

func (t *tx) setSync(sync bool) error {
	if sync == t.synced {
		return nil
	}
	pragma := `PRAGMA synchronous = NORMAL`
	if sync {
		pragma = `PRAGMA synchronous = FULL`
	}
	if err := t.execOnce(pragma); err != nil {
		return err
	}
	t.synced = sync
	return nil
}

// execOnce is for the pragmas that SQLite applies while preparing them, which
// cannot be kept.
func (t *tx) execOnce(pragma string) error {
	_, err := t.conn.ExecContext(context.Background(), pragma)
	return err
}

func (t *tx) close() error {
	if t.conn == nil {
		return nil
	}
	var err error
	for _, stmt := range t.prepared {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, t.conn.Close())
}

func (t *tx) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := t.prepared[query]; ok {
		return stmt, nil
	}
	stmt, err := t.conn.PrepareContext(context.Background(), query)
	if err == nil {
		t.prepared[query] = stmt
	}
	return stmt, err
}

func (t *tx) exec(query string, args ...any) error {
	_, err := t.changes(query, args...)
	return err
}

// changes runs a statement and reports whether it changed any row.
func (t *tx) changes(query string, args ...any) (bool, error) {
	stmt, err := t.prepare(query)
	if err != nil {
		return false, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func (t *tx) row(query string, args ...any) scanner {
	stmt, err := t.prepare(query)
	if err != nil {
		return scanFunc(func(...any) error { return err })
	}
	return stmt.QueryRow(args...)
}
