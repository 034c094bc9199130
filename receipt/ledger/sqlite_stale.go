package ledger

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"termgate/receipt"
)

// removeStaleFiles moves away a log or index that a living process has open for
// another database than is there now. SQLite would lay that log over the new
// file, and damage it. The log of a process that has died is never touched.
func (s *sqliteStore) removeStaleFiles(previous *database) error {
	views := func() []view {
		if previous == nil {
			return s.owner.othersViews()
		}
		return append(s.owner.othersViews(), previous.seen)
	}
	for _, v := range views() {
		var stale fileSet
		switch held, now := v.Files, statFiles(s.path); {
		case now.Log != held.Log:
			if now.Index == held.Index {
				stale.Index = now.Index
			}
		case now.Main != held.Main || stat(s.path).Size == 0:
			stale = now
		// After a copy over the file, the log may still fit. Only reading all can tell.
		case previous != nil && v == previous.seen || s.seemsOverwritten(v):
			if errors.Is(checkWhole(s.path, "mode=ro"), ErrDamaged) && checkWhole(s.path, "immutable=1") == nil {
				stale = now
			}
		}
		// If that process has ended meanwhile, new files may have the same numbers.
		if stale != (fileSet{}) && slices.Contains(views(), v) {
			return s.setAside(stale)
		}
	}
	return nil
}

// seemsOverwritten is [view.overwritten] for a process that has nothing open yet.
func (s *sqliteStore) seemsOverwritten(v view) bool {
	now := view{Files: statFiles(s.path), Main: stat(s.path)}
	if now.Main == v.Main || v.Position == (logPosition{}) {
		return false
	}
	log, err := os.Open(s.path + logSuffix)
	if err != nil {
		return false
	}
	defer log.Close()
	db, err := openDB(s.path, "mode=ro")
	if err != nil {
		return false
	}
	defer db.Close()
	var underWay bool
	now.Position, underWay, err = readPosition(db.QueryRow(countLog), log)
	return err != nil || !underWay && v.overwritten(now)
}

// setAside removes those of the files that are still there: the index, the main
// file if it is empty, and the log, which stays under another name since it may
// hold the only copy of some receipts.
func (s *sqliteStore) setAside(stale fileSet) error {
	// Under this lock no one removes what another process has just made.
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	now := statFiles(s.path)
	hasLog := stale.Log != fileID{}
	if hasLog && now.Log != stale.Log || !hasLog && now.Index != stale.Index {
		return nil
	}
	if err := os.Remove(s.path + indexSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !hasLog {
		return nil
	}
	if main := stat(s.path); main.ID != (fileID{}) && main.Size == 0 {
		if err := os.Remove(s.path); err != nil {
			return err
		}
	}
	return os.Rename(s.path+logSuffix, s.path+logSuffix+".stale-"+receipt.NewID())
}

// checkWhole returns an error that wraps [ErrDamaged] unless the database, as
// options open it, is sound and its chain is of one piece.
func checkWhole(path, options string) error {
	keys, err := readKeys(path)
	if err != nil {
		return err
	}
	db, err := openDB(path, options)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := inspect(db, path, keys); err != nil {
		return explain(path, err)
	}
	if err := checkPages(path, db.QueryRow(`PRAGMA integrity_check(1)`)); err != nil {
		return err
	}
	var missing int64
	var last []byte
	err = db.QueryRow(`SELECT coalesce(max(seq) - min(seq) + 1 - count(*), 0), (SELECT body FROM receipts ORDER BY seq DESC LIMIT 1) FROM receipts`).Scan(&missing, &last)
	if err != nil {
		return explain(path, err)
	}
	if last != nil {
		_, err = keys.Open(last)
	}
	if missing > 0 || errors.Is(err, receipt.ErrOtherKey) {
		return damaged(path, "it mixes two histories")
	}
	return nil
}
