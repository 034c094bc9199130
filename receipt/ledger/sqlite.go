package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"termgate/receipt/archive"
)

// File is the name of the database in the state directory.
const File = "ledger.db"

// sqliteStore is a ledger in a file. Every use first checks that the file is still
// the one that was opened. If it was deleted, replaced or restored, what is there
// now is opened instead.
type sqliteStore struct {
	ledger    *Ledger
	owner     *owner
	dir, path string

	// Guarded by the ledger's turn.
	incident   *incident // what happened to the ledger, until it is recorded
	main       fileState // as settled last saw it, and since when
	stillSince time.Time

	// Changing these needs both the turn and swap. A query holds swap for reading.
	swap     sync.RWMutex
	db       *database
	unusable error // why db is closed
}

// Open opens the ledger in dir, making the directory, the keys and the ledger
// as needed, and then calls [Ledger.Recover]. A ledger that is damaged, from a
// newer version or signed with other keys is refused and left as it is.
func Open(dir string) (*Ledger, error) { return open(dir, true) }

// OpenAsGuest is [Open] for a command that runs nothing. It can read and decide,
// but owns no run or request. Where nothing can be written, as on a full or
// read-only disk, it still reads, and leaves the ledger as it is.
func OpenAsGuest(dir string) (*Ledger, error) {
	l, err := open(dir, false)
	if err == nil || isRefusal(err) || !exists(filepath.Join(dir, File)) {
		return l, err
	}
	unwritable := err
	s, err := newSQLiteStore(dir)
	if err != nil {
		return nil, err
	}
	s.db, err = connectReadOnly(s.path, unwritable)
	if err != nil {
		return nil, s.explain(err)
	}
	s.ledger.keys.Store(s.db.keys)
	return s.ledger, nil
}

func newSQLiteStore(dir string) (*sqliteStore, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("find the state directory: %w", err)
	}
	l := newLedger(filepath.Join(dir, File), dir)
	s := &sqliteStore{ledger: l, owner: l.owner, dir: dir, path: l.name}
	l.store = s
	return s, nil
}

func open(dir string, asOwner bool) (*Ledger, error) {
	s, err := newSQLiteStore(dir)
	if err != nil {
		return nil, err
	}
	s.db, err = s.connect(nil)
	if err != nil {
		return nil, s.explain(err)
	}
	l := s.ledger
	l.keys.Store(s.db.keys)
	if asOwner {
		err = s.owner.join(s.db.seen)
	}
	if err == nil {
		err = l.Recover()
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (s *sqliteStore) close() error {
	// A restored backup may list as open the runs that this process has finished,
	// and only it knows better. A directory that was removed stays so.
	current := exists(s.dir) && s.refresh() == nil
	s.swap.Lock()
	defer s.swap.Unlock()
	s.unusable = errClosed
	s.owner.release()
	defer s.db.log.Close()
	if !current {
		return s.db.abandon()
	}
	return s.db.close()
}

func (s *sqliteStore) commit(batch []*job) error {
	return s.onCurrent(func() error { return s.db.commit(batch) })
}

// read calls use with the connections for reading, after a check that they are
// to the ledger that is there now. It does not wait for a writer, which makes the
// same check.
func (s *sqliteStore) read(use func(*sql.DB) error) error {
	select {
	case s.ledger.turn <- struct{}{}:
		err := s.refresh()
		<-s.ledger.turn
		if err != nil {
			return s.explain(err)
		}
	default:
	}
	s.swap.RLock()
	defer s.swap.RUnlock()
	if s.unusable != nil {
		return s.unusable
	}
	return s.explain(use(s.db.readers))
}

func (s *sqliteStore) each(query string, args []any, visit func(scanner) error) error {
	return s.read(func(db *sql.DB) error {
		rows, err := db.QueryContext(context.Background(), query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		return visitAll(rows, visit)
	})
}

func (s *sqliteStore) like(column, pattern string) string { return column + ` LIKE ` + pattern }

func (s *sqliteStore) renew() error              { return nil }
func (s *sqliteStore) alive(owner string) bool   { return s.owner.alive(owner) }
func (s *sqliteStore) others() ([]string, error) { return s.owner.others(), nil }
func (s *sqliteStore) edition() string           { return s.db.edition() }
func (s *sqliteStore) output() archive.Store     { return archive.Dir(filepath.Join(s.dir, "output")) }

func (s *sqliteStore) whereIs(owner string) string {
	return "the process that holds " + s.owner.pathOf(owner)
}

func (s *sqliteStore) checkStorage() error {
	return checkPages(s.path, s.ledger.row(`PRAGMA integrity_check(1)`))
}

func (s *sqliteStore) flush() error {
	return s.read(func(*sql.DB) error {
		if s.db.readOnly() {
			return nil
		}
		return s.db.log.Sync()
	})
}

func (s *sqliteStore) explain(err error) error { return explain(s.path, err) }

func explain(path string, err error) error {
	failure, ok := err.(*sqlite.Error) //nolint:errorlint // One that is wrapped has been explained.
	if !ok {
		return err
	}
	switch failure.Code() & 0xff { // without the extended part
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR: // the last: a table or column is gone
		return damaged(path, err.Error())
	case sqlite3.SQLITE_BUSY:
		return fmt.Errorf("the ledger %s stayed locked for %v; end the stopped termgate or the sqlite3 session that holds it: %w", path, lockTimeout, err)
	default:
		return fmt.Errorf("the ledger %s cannot be used; check that its disk has room and is writable: %w", path, err)
	}
}

func damaged(path, cause string) error {
	return fmt.Errorf("the ledger %s is %w (%s); restore it from a backup, or move it and its -wal file aside to start a new one", path, ErrDamaged, cause)
}

// isRefusal reports whether err is about what the ledger holds, so that no other
// way of opening it would help.
func isRefusal(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewer) || errors.Is(err, errOtherKeys) || errors.Is(err, errRetired)
}
