// Package ledger keeps the chain of receipts, and the runs and approvals that
// have none yet, in one SQLite file that all of a user's processes share.
//
// It offers transitions, not rows. A run enters by Begin, or by Ask and then
// Claim, and leaves by Finish. If its process dies in between, the next Open or
// Recover writes its receipt, so that every run ends in exactly one.
//
// Every use first checks that the ledger is still the one that was opened. If
// it was deleted, replaced or restored, what is there now is opened instead.
package ledger

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"termgate/receipt"
	"termgate/receipt/archive"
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

var (
	errClosed = errors.New("the ledger is closed")
	errGuest  = errors.New("the ledger was not opened for running")
)

// Ledger is one process's handle on the shared file. It is safe for concurrent
// use.
type Ledger struct {
	dir, path  string
	owner      *owner
	keys       atomic.Pointer[receipt.Keys]
	generation atomic.Int64

	queueMu sync.Mutex
	queue   []*job

	// Holding the one slot of turn gives the connection for writing, and guards
	// the fields below.
	turn     chan struct{}
	running  map[string]openRun // this process's runs that have no receipt yet
	incident *incident          // what happened to the ledger, until it is recorded
	closed   bool

	// Changing these needs both turn and swap. A query holds swap for reading.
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
	l, err = newLedger(dir)
	if err != nil {
		return nil, err
	}
	l.db, err = connectReadOnly(l.path, unwritable)
	if err != nil {
		return nil, l.explain(err)
	}
	l.keys.Store(l.db.keys)
	return l, nil
}

func newLedger(dir string) (*Ledger, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("find the state directory: %w", err)
	}
	return &Ledger{
		dir: dir, path: filepath.Join(dir, File), owner: &owner{stateDir: dir},
		turn: make(chan struct{}, 1), running: map[string]openRun{},
	}, nil
}

func open(dir string, asOwner bool) (*Ledger, error) {
	l, err := newLedger(dir)
	if err != nil {
		return nil, err
	}
	l.db, err = l.connect(nil)
	if err != nil {
		return nil, l.explain(err)
	}
	l.keys.Store(l.db.keys)
	if asOwner {
		err = l.owner.join(l.db.seen)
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

// Archive returns where the output of this ledger's runs is kept.
func (l *Ledger) Archive() archive.Archive {
	return archive.Archive{Dir: filepath.Join(l.dir, "output")}
}

// Keys returns the keys that sign this ledger.
func (l *Ledger) Keys() *receipt.Keys { return l.keys.Load() }

// Generation checks that the ledger is still the one that was opened, opens what
// is there now if not, and returns how often that has happened. Each time, the
// requests for approval were voided.
func (l *Ledger) Generation() (int, error) {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	err := l.refresh()
	return int(l.generation.Load()), l.explain(err)
}

// Close gives the ledger up. Runs that are still open count from then on as
// those of a dead process.
func (l *Ledger) Close() error {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	if l.closed {
		return nil
	}
	// A restored backup may list as open the runs that this process has finished,
	// and only it knows better. A directory that was removed stays so.
	current := exists(l.dir) && l.refresh() == nil
	l.swap.Lock()
	defer l.swap.Unlock()
	l.closed, l.unusable = true, errClosed
	l.owner.release()
	defer l.db.log.Close()
	if !current {
		return l.db.abandon()
	}
	return l.db.close()
}

// explain adds the file and the way out to an error from SQLite. Others pass.
func (l *Ledger) explain(err error) error { return explain(l.path, err) }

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
	return errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewer) || errors.Is(err, errOtherKeys)
}
