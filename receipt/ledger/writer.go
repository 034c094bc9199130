package ledger

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"

	"termgate/receipt"
)

// writerOptions: a run adds about five pages to the log, so one run in some
// four hundred pays for a checkpoint. On macOS only fullfsync reaches the disk.
const writerOptions = "mode=rw&_txlock=immediate&_synchronous=NORMAL&_pragma=fullfsync(1)" +
	"&_pragma=wal_autocheckpoint(2000)&_pragma=journal_size_limit(16777216)"

var (
	errClosed = errors.New("the ledger is closed")
	// errUnlocked is how a change that has done nothing asks for a transaction.
	errUnlocked = errors.New("this change needs the write lock")
)

// writer is the process's one connection for writing. Changes that arrive while
// it is busy share the next transaction, and so one commit and one sync. It has
// no goroutine: whichever caller gets the turn commits for all who wait, and a
// lone caller pays for no hand-over.
type writer struct {
	db *sql.DB

	mu    sync.Mutex
	queue []*job

	turn   chan struct{} // holding its one slot guards the fields below
	tx     tx
	synced bool // whether commits are set to sync
	closed bool
}

type job struct {
	change func(*tx) error // may be called again after a rollback
	sync   bool            // the commit must reach the disk
	// single promises that change runs one statement, which is atomic by itself.
	// If the job is alone, it is then spared BEGIN and COMMIT.
	single bool
	done   chan error
}

func newWriter(path string) (*writer, error) {
	db, err := openDB(path, writerOptions)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return &writer{db: db, turn: make(chan struct{}, 1)}, nil
}

// do applies j's change atomically, and returns once it is committed.
func (w *writer) do(j *job) error {
	j.done = make(chan error, 1)
	w.mu.Lock()
	w.queue = append(w.queue, j)
	w.mu.Unlock()

	select {
	case err := <-j.done:
		return err
	case w.turn <- struct{}{}:
	}
	w.mu.Lock()
	batch := w.queue
	w.queue = nil
	w.mu.Unlock()
	w.settle(batch)
	<-w.turn
	return <-j.done
}

// settle answers every job of batch. If they fail together each is tried alone,
// so that one's fault is not another's.
func (w *writer) settle(batch []*job) {
	if len(batch) == 0 {
		return
	}
	err := w.prepare(slices.ContainsFunc(batch, func(j *job) bool { return j.sync }))
	if j := batch[0]; err == nil && j.single && len(batch) == 1 {
		if err := j.change(&w.tx); !errors.Is(err, errUnlocked) {
			j.done <- err
			return
		}
	}
	if err == nil {
		err = w.tx.exec(`BEGIN IMMEDIATE`)
	}
	if err == nil {
		if err = w.commit(batch); err != nil && len(batch) > 1 {
			for i := range batch {
				w.settle(batch[i : i+1])
			}
			return
		}
	}
	for _, j := range batch {
		j.done <- err
	}
}

// prepare connects if need be, and sets whether commits sync.
func (w *writer) prepare(sync bool) error {
	if w.closed {
		return errClosed
	}
	if w.tx.conn == nil {
		conn, err := w.db.Conn(context.Background())
		if err != nil {
			return err
		}
		w.tx = tx{conn: conn, prepared: map[string]*sql.Stmt{}}
	}
	if sync != w.synced {
		// SQLite applies this pragma while preparing it, so it cannot be kept.
		pragma := `PRAGMA synchronous = NORMAL`
		if sync {
			pragma = `PRAGMA synchronous = FULL`
		}
		if _, err := w.tx.conn.ExecContext(context.Background(), pragma); err != nil {
			return err
		}
		w.synced = sync
	}
	return nil
}

func (w *writer) commit(batch []*job) (err error) {
	w.tx.locked = true
	defer func() {
		if w.tx.locked = false; err != nil {
			w.tx.head = receipt.Head{}
			_ = w.tx.exec(`ROLLBACK`) // After some errors SQLite has rolled back by itself.
		}
	}()
	for _, j := range batch {
		if err := j.change(&w.tx); err != nil {
			return err
		}
	}
	return w.tx.exec(`COMMIT`)
}

func (w *writer) close() error {
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	w.closed = true
	var err error
	if w.tx.conn != nil {
		for _, stmt := range w.tx.prepared {
			err = errors.Join(err, stmt.Close())
		}
		err = errors.Join(err, w.tx.conn.Close())
	}
	return errors.Join(err, w.db.Close())
}

// tx is the writer's connection while it makes a change. It prepares each
// statement once, when first used.
type tx struct {
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
	locked   bool         // a transaction is open, so no other process can write
	head     receipt.Head // the last one seen; another process may have moved on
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

// scanner is the one row of a query, or the reason why there is none.
type scanner interface{ Scan(dest ...any) error }

type failedRow struct{ err error }

func (r failedRow) Scan(...any) error { return r.err }

func (t *tx) row(query string, args ...any) scanner {
	stmt, err := t.prepare(query)
	if err != nil {
		return failedRow{err}
	}
	return stmt.QueryRow(args...)
}
