package ledger

import (
	"context"
	"database/sql"
	"errors"
)

// commit applies the changes in one transaction. It succeeds only if they are in
// the files that bear the ledger's name afterwards.
func (d *database) commit(batch []*job) error {
	if d.readOnly() {
		return d.unwritable
	}
	c := d.conn
	if err := c.setSync(needsSync(batch)); err != nil {
		return err
	}
	if err := c.exec(`BEGIN IMMEDIATE`); err != nil {
		return err
	}
	if err := d.apply(batch); err != nil {
		_ = c.exec(`ROLLBACK`) // After some errors SQLite has rolled back by itself.
		return err
	}
	if err := d.checkFiles(); err != nil {
		return err
	}
	d.tx.committed()
	return nil
}

func (d *database) apply(batch []*job) error {
	if err := d.checkContents(); err != nil {
		return err
	}
	return d.tx.apply(batch, func() error { return d.conn.exec(`COMMIT`) })
}

// sqliteConn is the process's one connection for writing. It prepares each statement
// once, when first used.
type sqliteConn struct {
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
	synced   bool // whether commits are set to sync
}

func (c *sqliteConn) setSync(sync bool) error {
	if sync == c.synced {
		return nil
	}
	pragma := `PRAGMA synchronous = NORMAL`
	if sync {
		pragma = `PRAGMA synchronous = FULL`
	}
	if err := c.execOnce(pragma); err != nil {
		return err
	}
	c.synced = sync
	return nil
}

// execOnce is for the pragmas that SQLite applies while preparing them, which
// cannot be kept.
func (c *sqliteConn) execOnce(pragma string) error {
	_, err := c.conn.ExecContext(context.Background(), pragma)
	return err
}

func (c *sqliteConn) close() error {
	if c == nil {
		return nil
	}
	var err error
	for _, stmt := range c.prepared {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, c.conn.Close())
}

func (c *sqliteConn) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := c.prepared[query]; ok {
		return stmt, nil
	}
	stmt, err := c.conn.PrepareContext(context.Background(), query)
	if err == nil {
		c.prepared[query] = stmt
	}
	return stmt, err
}

func (c *sqliteConn) exec(query string, args ...any) error {
	_, err := c.changes(query, args...)
	return err
}

func (c *sqliteConn) changes(query string, args ...any) (bool, error) {
	stmt, err := c.prepare(query)
	if err != nil {
		return false, err
	}
	result, err := stmt.Exec(args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func (c *sqliteConn) mustChange(otherwise error, query string, args ...any) error {
	changed, err := c.changes(query, args...)
	if err == nil && !changed {
		return otherwise
	}
	return err
}

func (c *sqliteConn) each(query string, args []any, visit func(scanner) error) error {
	stmt, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := stmt.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return visitAll(rows, visit)
}

func (c *sqliteConn) eraseDeleted() error { return c.execOnce(`PRAGMA secure_delete = ON`) }
