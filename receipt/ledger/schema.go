package ledger

import (
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"modernc.org/sqlite"

	"termgate/receipt"
	"termgate/receipt/internal/durable"
)

//go:embed migrations/001.sql
var firstSchema string

//go:embed migrations/002.sql
var closeRunTrigger string

//go:embed migrations/003.sql
var thirdSchema string

// migrations[n] takes a ledger from version n, its user_version, to n+1. To
// change the schema, append a step; never edit one.
var migrations = []string{firstSchema, closeRunTrigger, thirdSchema}

const (
	// applicationID ("tgat") marks the file as ours in SQLite's header.
	applicationID = 0x74676174

	// lockTimeout is how long a write waits for other processes.
	lockTimeout = 10 * time.Second

	// checkedPages is the size up to which Open looks at every page. Damage
	// deep in a larger file is named when it is met, and by Verify.
	checkedPages = 128
)

// preferFdatasync spares each synced commit the update of the file's times. On
// macOS there is no such call, and nothing changes.
var preferFdatasync = sync.OnceFunc(func() { _, _ = sqlite.Fdatasync(true) })

func openDB(path, options string) (*sql.DB, error) {
	name := url.URL{Scheme: "file", Path: path, RawQuery: fmt.Sprintf("_busy_timeout=%d&%s", lockTimeout.Milliseconds(), options)}
	return sql.Open("sqlite", name.String())
}

// connect creates the file if need be, inspects it, and brings it up to date.
func (l *Ledger) connect(loadKeys func() (*receipt.Keys, error)) (err error) {
	preferFdatasync()
	// In this order, a ledger that another process is just making cannot be
	// taken for a log without one.
	hasLog := exists(l.path + "-wal")
	if !exists(l.path) {
		if hasLog {
			return l.damaged("the file is gone, but its -wal file is still there")
		}
		if err := durable.Create(l.path, func(f *os.File) error { return initialise(f, loadKeys) }); err != nil {
			return fmt.Errorf("create the ledger %s: %w", l.path, err)
		}
	}
	if l.keys, err = loadKeys(); err != nil {
		return err
	}
	if err := l.admit(); err != nil {
		return err
	}
	if l.readers, err = openDB(l.path, "mode=ro"); err != nil {
		return err
	}
	l.readers.SetMaxOpenConns(4)
	if l.writer, err = newWriter(l.path); err != nil {
		return err
	}
	// A refused ledger must stay as it is, but closing a writer folds a log into
	// the file, and closing a reader leaves a new log behind.
	inspector := l.writer.db
	if hasLog {
		inspector = l.readers
	}
	version, err := l.inspect(inspector)
	if err == nil && version < len(migrations) {
		err = migrate(l.writer.db, migrations)
	}
	return l.explain(err)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// initialise builds an empty ledger in a file that nobody else can see yet.
// That needs no journal, and spares processes that start together the race to
// switch one file to WAL mode.
func initialise(f *os.File, loadKeys func() (*receipt.Keys, error)) (err error) {
	db, err := openDB(f.Name(), "_journal_mode=OFF&_synchronous=OFF")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := migrate(db, migrations); err != nil {
		return err
	}
	keys, err := loadKeys()
	if err != nil {
		return err
	}
	_, err = db.Exec(fmt.Sprintf(`INSERT INTO signer VALUES (?); PRAGMA application_id = %d; PRAGMA journal_mode = WAL`, applicationID), keys.Fingerprint())
	return err
}

// admit makes the file private, as SQLite then makes those beside it, and
// refuses an empty one, which SQLite would take for new and whose log it would
// delete.
func (l *Ledger) admit() error {
	info, err := os.Stat(l.path)
	switch {
	case err != nil:
		return fmt.Errorf("open the ledger: %w", err)
	case !info.Mode().IsRegular():
		return l.damaged("it is not a regular file")
	case info.Size() == 0:
		return l.damaged("it is empty")
	}
	return durable.Restrict(l.path)
}

// inspect returns the schema version of a ledger that this process may use.
func (l *Ledger) inspect(db *sql.DB) (version int, err error) {
	var application, pages int
	for pragma, value := range map[string]*int{"application_id": &application, "user_version": &version, "page_count": &pages} {
		if err := db.QueryRow("PRAGMA " + pragma).Scan(value); err != nil {
			return 0, err
		}
	}
	if version > len(migrations) {
		return 0, fmt.Errorf("the ledger %s is %w (schema %d; this one knows %d); upgrade termgate", l.path, ErrNewer, version, len(migrations))
	}
	if application != applicationID || version < 1 {
		return 0, l.damaged("it is a database, but not a termgate ledger")
	}
	if pages <= checkedPages {
		if err := l.checkPages(db, "quick_check"); err != nil {
			return 0, err
		}
	}
	var ours bool
	if err := db.QueryRow(`SELECT EXISTS (SELECT 1 FROM signer WHERE fingerprint = ?)`, l.keys.Fingerprint()).Scan(&ours); err != nil {
		return 0, err
	}
	if !ours {
		return 0, fmt.Errorf("the ledger %s was signed with other keys than those now in %s; restore that file from a backup, or move the ledger and its -wal file aside to start a new one",
			l.path, filepath.Join(filepath.Dir(l.path), receipt.KeyFile))
	}
	return version, nil
}

// checkPages runs one of SQLite's two checks of the whole file.
func (l *Ledger) checkPages(db *sql.DB, check string) error {
	var finding string
	if err := db.QueryRow("PRAGMA " + check + "(1)").Scan(&finding); err != nil {
		return l.explain(err)
	}
	if finding != "ok" {
		return l.damaged(strings.Join(strings.Fields(finding), " "))
	}
	return nil
}

// migrate applies the steps that db lacks: all of them, or none.
func migrate(db *sql.DB, steps []string) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // Nothing is left to undo after a commit.
	// Read under the lock: another process may have been quicker.
	var version int
	if err := tx.QueryRow(`PRAGMA user_version`).Scan(&version); err != nil {
		return err
	}
	for ; version < len(steps); version++ {
		if _, err := tx.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", steps[version], version+1)); err != nil {
			return fmt.Errorf("migrate to schema %d: %w", version+1, err)
		}
	}
	return tx.Commit()
}
