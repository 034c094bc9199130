package ledger

import (
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"termgate/receipt"
)

//go:embed migrations/002.sql
var schema2 string

//go:embed migrations/003.sql
var schema3 string

// migration takes a ledger to a version, which is its user_version.
type migration struct {
	version int
	script  string
}

// migrations start with the first schema that was released. To change the
// schema, append a step; never edit one that is released.
var migrations = []migration{{2, schema2}, {3, schema3}}

var newestSchema = migrations[len(migrations)-1].version

const (
	// applicationID ("tgat") marks the file as ours in SQLite's header.
	applicationID = 0x74676174

	// retiredID ("tgar") takes its place once the ledger has been copied elsewhere.
	retiredID = 0x74676172

	// checkedPages is the size up to which Open looks at every page. Damage
	// deep in a larger file is named when it is met, and by Verify.
	checkedPages = 128
)

var (
	errOtherKeys = errors.New("signed with other keys")
	errRetired   = errors.New("retired")
)

// initialise builds an empty ledger in a file that nobody else can see yet.
// That needs no journal, and spares processes that start together the race to
// switch one file to WAL mode.
func initialise(path string, keys *receipt.Keys) (err error) {
	db, err := openDB(path, "_journal_mode=OFF&_synchronous=OFF")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := migrate(db, migrations); err != nil {
		return err
	}
	_, err = db.Exec(fmt.Sprintf(`INSERT INTO signer VALUES (?); PRAGMA application_id = %d; PRAGMA journal_mode = WAL`, applicationID), keys.Fingerprint())
	return err
}

// inspect returns the schema version of a ledger that keys may extend.
func inspect(db *sql.DB, path string, keys *receipt.Keys) (version int, err error) {
	var application, pages int
	for pragma, value := range map[string]*int{"application_id": &application, "user_version": &version, "page_count": &pages} {
		if err := db.QueryRow("PRAGMA " + pragma).Scan(value); err != nil {
			return 0, err
		}
	}
	if application == retiredID {
		var successor string
		_ = db.QueryRow(`SELECT successor FROM retired`).Scan(&successor) // It only adds to the message.
		return 0, fmt.Errorf("the ledger %s was copied to %s and %w; set `ledger`, or TERMGATE_LEDGER, to that database's URL", path, successor, errRetired)
	}
	if application != applicationID || version < migrations[0].version {
		return 0, damaged(path, "it is a database, but not a termgate ledger")
	}
	if version > newestSchema {
		return 0, fmt.Errorf("the ledger %s is %w (schema %d; this one knows %d); upgrade termgate", path, ErrNewer, version, newestSchema)
	}
	if pages <= checkedPages {
		if err := checkPages(path, db.QueryRow(`PRAGMA quick_check(1)`)); err != nil {
			return 0, err
		}
	}
	var ours bool
	if err := db.QueryRow(`SELECT EXISTS (SELECT 1 FROM signer WHERE fingerprint = ?)`, keys.Fingerprint()).Scan(&ours); err != nil {
		return 0, err
	}
	if !ours {
		return 0, otherKeys(path)
	}
	return version, nil
}

func otherKeys(path string) error {
	return fmt.Errorf("the ledger %s was %w than are now in %s; restore that file from a backup, or move the ledger and its -wal file aside to start a new one",
		path, errOtherKeys, filepath.Join(filepath.Dir(path), receipt.KeyFile))
}

// checkPages reads the outcome of one of SQLite's two checks of the whole file.
func checkPages(path string, outcome scanner) error {
	var finding string
	if err := outcome.Scan(&finding); err != nil {
		return explain(path, err)
	}
	if finding != "ok" {
		return damaged(path, strings.Join(strings.Fields(finding), " "))
	}
	return nil
}

// migrate applies the steps that db lacks: all of them, or none.
func migrate(db *sql.DB, steps []migration) error {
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
	for _, step := range steps {
		if step.version <= version {
			continue
		}
		if _, err := tx.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", step.script, step.version)); err != nil {
			return err
		}
	}
	return tx.Commit()
}
