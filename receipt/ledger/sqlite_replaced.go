package ledger

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"termgate/receipt"
)

// SQLite goes on using the files that it has open, whatever becomes of their
// names, and trusts its log and its cache over what the file holds. This file
// notices what SQLite does not.

// fileID tells a file from all others, for as long as someone has it open. It is
// zero for a file that is missing.
type fileID struct{ Device, Inode uint64 }

// fileSet identifies the three files that SQLite uses as one database.
type fileSet struct{ Main, Log, Index fileID }

// fileState changes whenever a file is written.
type fileState struct {
	ID             fileID
	Size, Modified int64
}

func stat(path string) fileState {
	var s unix.Stat_t
	if unix.Stat(path, &s) != nil {
		return fileState{}
	}
	return fileState{fileID{uint64(s.Dev), s.Ino}, s.Size, s.Mtim.Nano()} //nolint:unconvert // Dev is narrower on macOS.
}

func statFiles(path string) fileSet {
	return fileSet{stat(path).ID, stat(path + logSuffix).ID, stat(path + indexSuffix).ID}
}

// logPosition changes with every checkpoint, which is how SQLite writes to the
// main file.
type logPosition struct {
	Salt   [8]byte // new each time the log starts again; zero while it is empty
	Folded int64   // how many of the log's pages are in the main file
}

// view is the ledger's files as one process last saw them.
type view struct {
	Files    fileSet
	Main     fileState
	Position logPosition
}

// overwritten reports whether the main file has been written since v, though no
// checkpoint has come between.
func (v view) overwritten(now view) bool {
	return v.Files == now.Files && v.Position == now.Position && v.Main != now.Main
}

// remember notes what later checks compare with.
func (d *database) remember() (err error) {
	// A copy made with VACUUM INTO is not in WAL mode.
	var mode string
	if err := d.tx.row(`PRAGMA journal_mode = WAL`).Scan(&mode); err != nil {
		return err
	}
	// Asking a reader also leaves one connected, which abandon needs.
	if err := d.readers.QueryRow(`PRAGMA schema_version`).Scan(&d.schemaCookie); err != nil {
		return err
	}
	d.dataVersion = -1
	if err := d.checkContents(); err != nil {
		return err
	}
	d.log, err = os.Open(d.path + logSuffix)
	if err != nil {
		return fmt.Errorf("open the ledger's log: %w", err)
	}
	d.seen.Position, _, err = readPosition(d.tx.row(countLog), d.log)
	d.seen.Files, d.seen.Main, d.keyFile = statFiles(d.path), stat(d.path), stat(d.keyPath())
	return err
}

// edition names what is under the ledger's name now. No copy has the same.
func (d *database) edition() string { return fmt.Sprint(d.seen.Main, d.keyFile, d.schemaCookie) }

// checkFiles returns a [replacedError] unless the names still stand for the
// files that are open, and nothing but SQLite has written to those.
func (d *database) checkFiles() error {
	main := stat(d.path)
	switch {
	case main.ID == fileID{}:
		return replacedError("the ledger was deleted")
	case main.ID != d.seen.Files.Main:
		return replacedError("the ledger was replaced")
	case main.Size == 0:
		return replacedError("the ledger was emptied")
	case stat(d.path+logSuffix).ID != d.seen.Files.Log, stat(d.path+indexSuffix).ID != d.seen.Files.Index:
		return replacedError("the ledger's log was deleted or replaced")
	case d.readOnly():
		return nil
	}
	if keyFile := stat(d.keyPath()); keyFile != d.keyFile {
		keys, err := readKeys(d.path)
		if err != nil || keys.Fingerprint() != d.keys.Fingerprint() {
			return replacedError("the ledger's keys were deleted or replaced")
		}
		d.keyFile = keyFile
	}
	if main == d.seen.Main && readSalt(d.log) == d.seen.Position.Salt {
		return nil
	}
	return d.checkWrites(main)
}

// checkWrites tells a checkpoint from a copy over the main file. A process that
// has been idle has missed checkpoints, so what the others saw counts too.
func (d *database) checkWrites(main fileState) error {
	const overwritten = replacedError("the ledger was overwritten")
	position, underWay, err := readPosition(d.tx.row(countLog), d.log)
	if err != nil {
		return overwritten
	}
	if stat(d.path) != main {
		return nil // It is being written, and the next check will tell by what.
	}
	now := view{d.seen.Files, main, position}
	switch {
	case main == d.seen.Main || underWay:
	case position == logPosition{}:
		// All empty logs look alike, but the one that a checkpoint left has been used.
		var version int64
		err := d.tx.row(`PRAGMA data_version`).Scan(&version)
		if err != nil || version == d.dataVersion && d.seen.overwritten(now) {
			return overwritten
		}
	case slices.ContainsFunc(append(d.owner.othersViews(), d.seen), func(v view) bool { return v.overwritten(now) }):
		return overwritten
	}
	d.seen = now
	d.owner.describe(now)
	return nil
}

// countLog is the query that readPosition reads. It changes nothing.
const countLog = `PRAGMA wal_checkpoint(NOOP)`

// readPosition also reports whether a checkpoint may be under way.
func readPosition(counts scanner, log *os.File) (p logPosition, underWay bool, err error) {
	var busy bool
	var pages int64
	err = counts.Scan(&busy, &pages, &p.Folded)
	if pages > 0 {
		p.Salt = readSalt(log)
	}
	return p, pages >= checkpointPages && p.Folded < pages, err
}

// readSalt reads the log's header, as https://sqlite.org/fileformat2.html lays
// it out.
func readSalt(log *os.File) (salt [8]byte) {
	_, _ = log.ReadAt(salt[:], 16) // An empty log has none.
	return salt
}

// checkContents catches up with other processes. It returns a [replacedError] if
// one of them restored a backup, or cut the chain.
func (d *database) checkContents() error {
	var version, cookie int64
	err := d.tx.row(`PRAGMA data_version`).Scan(&version)
	if err != nil || version == d.dataVersion {
		return err
	}
	if err := d.tx.row(`PRAGMA schema_version`).Scan(&cookie); err != nil {
		return err
	}
	if cookie != d.schemaCookie {
		return replacedError("the ledger was restored from a backup, or rebuilt")
	}
	if known := d.tx.head; known.Seq > 0 {
		found, err := d.tx.findHead(`WHERE seq >= ? ORDER BY seq`, known.Seq)
		if err != nil {
			return err
		}
		var first int64
		if err := d.tx.row(`SELECT coalesce(min(seq), 0) FROM receipts`).Scan(&first); err != nil {
			return err
		}
		if pruned := first > known.Seq; found != known && !pruned {
			return errCutOff
		}
	}
	head, err := d.tx.findHead(`ORDER BY seq DESC`)
	if err != nil {
		return err
	}
	d.tx.head, d.dataVersion = head, version
	return nil
}

// findHead returns the first receipt that clause selects, as a head.
func (t *tx) findHead(clause string, args ...any) (receipt.Head, error) {
	var seq int64
	var body []byte
	err := t.row(`SELECT seq, body FROM receipts `+clause+` LIMIT 1`, args...).Scan(&seq, &body)
	if errors.Is(err, sql.ErrNoRows) {
		return receipt.Head{}, nil
	}
	return receipt.Head{Seq: seq, Hash: receipt.Hash(body)}, err
}
