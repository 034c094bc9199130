package ledger

import (
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"termgate/receipt"
)

//go:embed migrations/postgres-001.sql
var postgresSchema string

// postgresVersion is that of the schema, which the table termgate holds.
const postgresVersion = 1

// prepare makes the tables of an empty database, and checks those of another.
func (s *postgresStore) prepare() (readOnly bool, err error) {
	var made bool
	err = s.ledger.row(`SELECT current_setting('transaction_read_only')::bool, to_regclass('termgate') IS NOT NULL`).Scan(&readOnly, &made)
	switch {
	case err != nil:
		return false, err
	case !made && readOnly:
		return true, s.refusal("is read-only, and holds no ledger; name the primary, and an account that may write")
	case !made:
		keys, err := receipt.LoadKeys(s.ledger.owner.stateDir)
		if err != nil {
			return false, err
		}
		err = s.exclusively(func(t pgx.Tx) error { return s.create(t, keys) })
		if err != nil {
			return false, err
		}
	}

	keys, err := receipt.ReadKeys(s.ledger.owner.stateDir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, s.otherKeys()
	} else if err != nil {
		return false, err
	}
	s.ledger.keys.Store(keys)
	var version int
	var fingerprint string
	if err := s.ledger.row(`SELECT version, fingerprint FROM termgate`).Scan(&version, &fingerprint); err != nil {
		return false, err
	}
	return readOnly, s.accept(version, fingerprint)
}

// exclusively runs a transaction that holds the chain's lock, and needs no tables.
func (s *postgresStore) exclusively(do func(pgx.Tx) error) error {
	var failure error
	err := pgx.BeginTxFunc(s.ctx, s.readers, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(t pgx.Tx) error {
		if _, err := t.Exec(s.ctx, `SET LOCAL synchronous_commit = on; SELECT `+chainLock); err != nil {
			return err
		}
		failure = do(t)
		return failure
	})
	if failure != nil {
		return failure
	}
	return fromDatabase(err)
}

// create makes the tables, unless another process has been quicker.
func (s *postgresStore) create(t pgx.Tx, keys *receipt.Keys) error {
	ctx, cancel := context.WithTimeout(s.ctx, lockTimeout)
	defer cancel()
	var tables int
	var made bool
	err := t.QueryRow(ctx, `SELECT count(*), coalesce(bool_or(tablename = 'termgate'), false) FROM pg_tables WHERE schemaname = current_schema()`).Scan(&tables, &made)
	switch {
	case err != nil || made:
		return fromDatabase(err)
	case tables > 0:
		return s.refusal("is not empty: it has another program's tables; give termgate a database of its own, or a schema with search_path in the URL")
	}
	if _, err := t.Exec(ctx, postgresSchema); err != nil {
		return fromDatabase(err)
	}
	_, err = t.Exec(ctx, `INSERT INTO termgate VALUES ($1, $2)`, postgresVersion, []byte(keys.Fingerprint()))
	return fromDatabase(err)
}

// accept returns an error unless this process can extend a ledger that says so of itself.
func (s *postgresStore) accept(version int, fingerprint string) error {
	switch {
	case version > postgresVersion:
		return s.refusal("is %w (schema %d; this one knows %d); upgrade termgate", ErrNewer, version, postgresVersion)
	case fingerprint != s.ledger.Keys().Fingerprint():
		return s.otherKeys()
	}
	return nil
}

func (s *postgresStore) otherKeys() error {
	return s.refusal("is %w: %s is missing, or is a different key; copy that file from a gateway of this ledger",
		errOtherKeys, filepath.Join(s.ledger.owner.stateDir, receipt.KeyFile))
}
