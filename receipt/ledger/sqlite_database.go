package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/sqlite"

	"termgate/receipt"
	"termgate/receipt/internal/durable"
)

const (
	// SQLite keeps its write-ahead log, and its index of that log, in files that
	// are named like the database, with these endings.
	logSuffix   = "-wal"
	indexSuffix = "-shm"

	// lockTimeout is how long a write waits for other processes.
	lockTimeout = 10 * time.Second

	// checkpointPages is the length at which the log is folded into the file. A
	// run adds about five pages, so one run in some four hundred pays for that.
	checkpointPages = 2000

	readConnections = 4
)

// On macOS only fullfsync reaches the disk.
var writerOptions = fmt.Sprintf("mode=rw&_txlock=immediate&_synchronous=NORMAL&_pragma=fullfsync(1)"+
	"&_pragma=wal_autocheckpoint(%d)&_pragma=journal_size_limit(16777216)", checkpointPages)

// preferFdatasync spares each synced commit the update of the file's times. On
// macOS there is no such call, and nothing changes.
var preferFdatasync = sync.OnceFunc(func() { _, _ = sqlite.Fdatasync(true) })

func openDB(path, options string) (*sql.DB, error) {
	preferFdatasync()
	name := url.URL{Scheme: "file", Path: path, RawQuery: fmt.Sprintf("_busy_timeout=%d&%s", lockTimeout.Milliseconds(), options)}
	return sql.Open("sqlite", name.String())
}

// database is one opening of the ledger's files.
type database struct {
	path       string
	keys       *receipt.Keys
	readers    *sql.DB // apart from the writer, so that no search delays a run
	writer     *sql.DB
	conn       *sqliteConn
	tx         tx
	unwritable error // why there is no writer

	// log is the -wal file. SQLite holds no lock on it, so opening it is safe.
	log *os.File

	// What the last check found, which owner tells other processes.
	owner        *owner
	seen         view
	keyFile      fileState
	schemaCookie int64 // SQLite raises it with each restore and change of schema
	dataVersion  int64 // changes when another connection commits
}

func (d *database) readOnly() bool { return d.unwritable != nil }

// connect opens the ledger, after creating it if need be, and brings it up to
// date. previous is what this process had open before, or nil.
func (s *sqliteStore) connect(previous *database) (*database, error) {
	if err := durable.MkdirPrivate(s.dir); err != nil {
		return nil, fmt.Errorf("prepare the state directory: %w", err)
	}
	if err := s.removeStaleFiles(previous); err != nil {
		return nil, fmt.Errorf("set the old log of %s aside: %w", s.path, err)
	}
	// In this order, a ledger that another process is just making cannot be
	// taken for a log without one.
	hasLog := exists(s.path + logSuffix)
	if !exists(s.path) {
		if hasLog {
			return nil, damaged(s.path, "the file is gone, but its -wal file is still there")
		}
		if err := create(s.path); err != nil {
			return nil, err
		}
	}
	if err := checkFile(s.path); err != nil {
		return nil, err
	}
	// SQLite gives the files beside the ledger the mode of the ledger.
	if err := durable.Restrict(s.path); err != nil {
		return nil, fmt.Errorf("open the ledger: %w", err)
	}
	d := &database{path: s.path, owner: s.owner}
	if err := d.open(hasLog, previous); err != nil {
		d.close()
		d.log.Close()
		return nil, err
	}
	return d, nil
}

func create(path string) error {
	keys, err := receipt.LoadKeys(filepath.Dir(path))
	if err != nil {
		return err
	}
	if err := durable.Create(path, func(f *os.File) error { return initialise(f.Name(), keys) }); err != nil {
		return fmt.Errorf("create the ledger %s: %w", path, err)
	}
	return nil
}

// checkFile refuses an empty file, which SQLite would take for new and whose log
// it would delete.
func checkFile(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("open the ledger: %w", err)
	case !info.Mode().IsRegular():
		return damaged(path, "it is not a regular file")
	case info.Size() == 0:
		return damaged(path, "it is empty")
	}
	return nil
}

func (d *database) open(hasLog bool, previous *database) (err error) {
	// If the keys are gone, this process may hold the only copy of them.
	d.keys, err = readKeys(d.path)
	restoreKeys := errors.Is(err, errOtherKeys) && previous != nil
	if restoreKeys {
		d.keys = previous.keys
	} else if err != nil {
		return err
	}
	go d.keys.Public() // Deriving the key takes as long as all the rest.

	if err := d.openReaders("mode=ro"); err != nil {
		return err
	}
	d.writer, err = openDB(d.path, writerOptions)
	if err != nil {
		return err
	}
	// A refused ledger must stay as it is, but closing a writer folds a log into
	// the file, and closing a reader leaves a new log behind.
	inspector := d.writer
	if hasLog {
		inspector = d.readers
	}
	version, err := inspect(inspector, d.path, d.keys)
	if err != nil {
		return err
	}
	if restoreKeys {
		if err := d.keys.Save(filepath.Dir(d.path)); err != nil {
			return err
		}
	}
	if err := durable.Restrict(d.keyPath()); err != nil {
		return fmt.Errorf("make the receipt keys private: %w", err)
	}
	if version < newestSchema {
		if err := migrate(d.writer, migrations); err != nil {
			return err
		}
	}
	conn, err := d.writer.Conn(context.Background())
	if err != nil {
		return err
	}
	d.conn = &sqliteConn{conn: conn, prepared: map[string]*sql.Stmt{}}
	d.tx = tx{statements: d.conn}
	return d.remember()
}

func readKeys(path string) (*receipt.Keys, error) {
	keys, err := receipt.ReadKeys(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, otherKeys(path)
	}
	return keys, err
}

func (d *database) keyPath() string { return filepath.Join(filepath.Dir(d.path), receipt.KeyFile) }

func (d *database) openReaders(options string) (err error) {
	d.readers, err = openDB(d.path, options)
	if err != nil {
		return err
	}
	d.readers.SetMaxOpenConns(readConnections)
	d.readers.SetMaxIdleConns(readConnections)
	return nil
}

// connectReadOnly opens a ledger of any released schema without writing to it.
// SQLite reads a database in WAL mode through an index, which it keeps in a
// shared file. Where that file cannot be made, no process can be writing, and an
// index in memory will do.
func connectReadOnly(path string, unwritable error) (*database, error) {
	keys, err := readKeys(path)
	if err != nil {
		return nil, err
	}
	if err := checkFile(path); err != nil {
		return nil, err
	}
	withoutIndexFile := "immutable=1"
	if stat(path+logSuffix).Size > 0 {
		withoutIndexFile = "mode=ro&vfs=unix-none&_pragma=locking_mode(EXCLUSIVE)"
	}
	d := &database{path: path, keys: keys, unwritable: unwritable}
	for _, options := range []string{"mode=ro", "mode=ro&readonly_shm=1", withoutIndexFile} {
		if err := d.openReaders(options); err != nil {
			return nil, err
		}
		_, err = inspect(d.readers, path, keys)
		if err == nil {
			d.seen.Files = statFiles(path)
			return d, nil
		}
		d.readers.Close()
	}
	return nil, err
}

// close closes the writer last, since the last connection to close folds the log
// into the file, which only a writer can do.
func (d *database) close() error {
	var err error
	if d.readers != nil {
		err = d.readers.Close()
	}
	return errors.Join(err, d.closeWriter())
}

// abandon closes the writer first, while a reader's lock keeps it from folding
// the log into a file that the log may no longer belong to.
func (d *database) abandon() error { return errors.Join(d.closeWriter(), d.readers.Close()) }

func (d *database) closeWriter() error {
	if d.writer == nil {
		return nil
	}
	err := errors.Join(d.conn.close(), d.writer.Close())
	d.writer = nil
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
