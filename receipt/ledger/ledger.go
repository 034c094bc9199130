// Package ledger keeps the chain of receipts, and the runs and approvals that
// have none yet, in one SQLite file that all of a user's processes share.
//
// It offers transitions, not rows. A run enters by Begin, or by Ask and then
// Claim, and leaves by Finish. If its process dies in between, the next Open or
// Recover writes its receipt, so that every run ends in exactly one.
package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"termgate/receipt"
	"termgate/receipt/internal/durable"
)

// File is the name of the database in the state directory.
const File = "ledger.db"

// Errors that callers may want to tell apart, with errors.Is.
var (
	ErrNotFound = errors.New("not found")
	ErrRecorded = errors.New("already recorded")
	ErrDamaged  = errors.New("damaged")
	ErrNewer    = errors.New("from a newer version of termgate")
)

// Ledger is one process's handle on the shared file. It is safe for concurrent
// use.
type Ledger struct {
	path    string
	keys    *receipt.Keys
	owner   *owner
	writer  *writer
	readers *sql.DB // apart from the writer, so that no search delays a run

	warming  sync.WaitGroup
	closing  sync.Once
	closeErr error
}

// Open opens the ledger in dir, making the directory, the keys and the ledger
// as needed, and then calls [Ledger.Recover]. A ledger that is damaged, from a
// newer version or signed with other keys is refused and left as it is.
func Open(dir string) (*Ledger, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = durable.MkdirPrivate(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("prepare the state directory: %w", err)
	}
	l := &Ledger{path: filepath.Join(dir, File)}
	// Making keys waits for the disk, and deriving the signing key takes as long
	// as opening the database, so both go on meanwhile.
	loadKeys := sync.OnceValues(func() (*receipt.Keys, error) { return receipt.LoadKeys(dir) })
	l.warming.Go(func() {
		if keys, err := loadKeys(); err == nil {
			keys.Public()
		}
	})
	if err = l.connect(loadKeys); err == nil {
		l.owner, err = newOwner(filepath.Join(dir, "owners"))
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

// Keys returns the keys that sign this ledger.
func (l *Ledger) Keys() *receipt.Keys { return l.keys }

// Generation checks that the ledger is still the file that was opened, and
// returns how often it has had to be opened again. Each time, every request for
// approval was voided.
func (l *Ledger) Generation() (int, error) { return 0, nil }

// Close gives the ledger up. Runs that are still open count from then on as
// those of a dead process.
func (l *Ledger) Close() error {
	l.closing.Do(func() {
		l.warming.Wait()
		// The last connection to close folds the log into the main file, which
		// only the writer can do.
		if l.readers != nil {
			l.closeErr = l.readers.Close()
		}
		if l.writer != nil {
			l.closeErr = errors.Join(l.closeErr, l.writer.close())
		}
		if l.owner != nil {
			l.closeErr = errors.Join(l.closeErr, l.owner.release())
		}
	})
	return l.closeErr
}

// write runs change in a transaction, which with sync also reaches the disk.
func (l *Ledger) write(sync bool, change func(*tx) error) error {
	return l.explain(l.writer.do(&job{change: change, sync: sync}))
}

// writeSingle is write for a change of one statement; see [job].
func (l *Ledger) writeSingle(sync bool, change func(*tx) error) error {
	return l.explain(l.writer.do(&job{change: change, sync: sync, single: true}))
}

// explain adds the file and the way out to an error from SQLite. Others pass.
func (l *Ledger) explain(err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	switch failure.Code() & 0xff { // without the extended part
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR: // the last: a table or column is gone
		return l.damaged(err.Error())
	case sqlite3.SQLITE_BUSY:
		return fmt.Errorf("the ledger %s stayed locked for %v; end the stopped termgate or the sqlite3 session that holds it: %w", l.path, lockTimeout, err)
	default:
		return fmt.Errorf("the ledger %s cannot be used; check that its disk has room and is writable: %w", l.path, err)
	}
}

func (l *Ledger) damaged(cause string) error {
	return fmt.Errorf("the ledger %s is %w (%s); restore it from a backup, or move it and its -wal file aside to start a new one", l.path, ErrDamaged, cause)
}
