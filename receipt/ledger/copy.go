package ledger

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"termgate/receipt/archive"
)

// copied are the tables, and their columns, that outlast the processes of a ledger.
var copied = [][2]string{
	{"receipts", "seq id host caller status started_at body"},
	{"blocks", "last_seq host caller status earliest latest"},
	{"requests", "id owner digest created_at expires_at state who how decided_at entry person reason"},
	{"sessions", "scope caller host user name owner expires_at"},
	{"grants", "id caller owner expires_at body"},
	{"people", "issuer subject email name"},
	{"sign_ins", "token_sha256 expires_at body"},
}

// Copy moves the SQLite ledger in stateDir into the empty PostgreSQL database at
// a URL, verifies both, and retires the file, so that the chain never forks. It
// can be repeated after any failure.
func Copy(stateDir, address string) (Report, error) {
	if path := filepath.Join(stateDir, File); !exists(path) {
		return Report{}, fmt.Errorf("there is no ledger %s to copy; a gateway makes a new one in an empty database by itself", path)
	}
	from, err := open(stateDir, false)
	if err != nil {
		return Report{}, err
	}
	defer from.Close()
	to, err := newPostgresStore(address, stateDir)
	if err != nil {
		return Report{}, err
	}
	defer to.ledger.Close()
	to.ledger.keys.Store(from.Keys())

	var report Report
	// The file's lock is held throughout, so nothing is added that the copy would lack.
	err = from.write(true, func(t *tx) error {
		if err := from.checkUnused(t); err != nil {
			return err
		}
		report, err = from.Verify("", nil)
		if err != nil {
			return err
		}
		if err := to.exclusively(func(into pgx.Tx) error { return to.fill(into, from, t) }); err != nil {
			return to.explain(err)
		}
		if _, err := to.ledger.Verify(report.Head, nil); err != nil {
			return err
		}
		return errors.Join(
			t.exec(`CREATE TABLE retired (successor TEXT NOT NULL)`),
			t.exec(`INSERT INTO retired VALUES (?)`, to.ledger.name),
			t.exec(fmt.Sprint(`PRAGMA application_id = `, retiredID)),
		)
	})
	return report, err
}

func (l *Ledger) checkUnused(t *tx) error {
	if others := l.owner.others(); len(others) > 0 {
		return fmt.Errorf("the ledger %s is in use by %s; stop every termgate first, stdio ones too", l.name, l.store.whereIs(others[0]))
	}
	open, err := column(t, `SELECT id FROM runs LIMIT 1`)
	if len(open) > 0 {
		return fmt.Errorf("the ledger %s is in use: run %s goes on, and has no receipt yet; start termgate, let that run end, and stop it again", l.name, open[0])
	}
	return err
}

// fill copies a ledger whose transaction is t, unless an earlier attempt has.
func (s *postgresStore) fill(into pgx.Tx, from *Ledger, t *tx) error {
	if err := s.create(into, from.Keys()); err != nil {
		return err
	}
	var version int
	var fingerprint, hash []byte
	var inUse bool
	err := into.QueryRow(s.ctx, `SELECT version, fingerprint, EXISTS (SELECT 1 FROM owners WHERE renewed_at + lease > now()),
		(SELECT sha256(body) FROM receipts ORDER BY seq DESC LIMIT 1) FROM termgate`).Scan(&version, &fingerprint, &inUse, &hash)
	if err != nil {
		return fromDatabase(err)
	}
	switch same := fmt.Sprintf("%x", hash) == t.head.Hash; {
	case inUse, string(fingerprint) != from.Keys().Fingerprint(), hash != nil && !same:
		return s.refusal("is not empty: it holds a ledger already; copy into a new database")
	case version > postgresVersion, hash != nil:
		return s.accept(version, string(fingerprint))
	}
	for _, table := range copied {
		if err := s.copyRows(into, table[0], strings.Fields(table[1]), rowsOf(t, table[0], strings.Fields(table[1]))); err != nil {
			return err
		}
	}
	return s.copyRows(into, "outputs", []string{"name", "stored_at", "body"}, keptIn(from.store.output().(archive.Dir)))
}

func (s *postgresStore) copyRows(into pgx.Tx, table string, columns []string, rows iter.Seq2[[]any, error]) error {
	if _, err := into.Exec(s.ctx, `DELETE FROM `+table); err != nil {
		return fromDatabase(err)
	}
	next, stop := iter.Pull2(rows)
	defer stop()
	_, err := into.CopyFrom(s.ctx, pgx.Identifier{table}, columns, pgx.CopyFromFunc(func() ([]any, error) {
		row, err, more := next()
		if !more || err != nil {
			return nil, err
		}
		return asBytes(row), nil
	}))
	return fromDatabase(err)
}

func rowsOf(t *tx, table string, columns []string) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		err := t.each(fmt.Sprintf(`SELECT %s FROM %s`, strings.Join(columns, ", "), table), nil, func(row scanner) error {
			values, dest := make([]any, len(columns)), make([]any, len(columns))
			for i := range values {
				dest[i] = &values[i]
			}
			if !yield(values, row.Scan(dest...)) {
				return errEnough
			}
			return nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

func keptIn(dir archive.Dir) iter.Seq2[[]any, error] {
	return func(yield func([]any, error) bool) {
		items, err := dir.List()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			yield(nil, err)
			return
		}
		for _, item := range items {
			body, err := readKept(dir, item.Name)
			if !yield([]any{item.Name, item.StoredAt.UnixMicro(), body}, err) {
				return
			}
		}
	}
}

func readKept(dir archive.Dir, name string) ([]byte, error) {
	file, err := dir.Get(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}
