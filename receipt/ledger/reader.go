package ledger

import (
	"database/sql"
	"errors"
)

// scanner is the one row of a query, or the reason why there is none.
type scanner interface{ Scan(dest ...any) error }

type scanFunc func(dest ...any) error

func (f scanFunc) Scan(dest ...any) error { return f(dest...) }

// errEnough is how a visitor ends a query early.
var errEnough = errors.New("no more rows are wanted")

type rows interface {
	scanner
	Next() bool
	Err() error
}

func visitAll(rows rows, visit func(scanner) error) error {
	for rows.Next() {
		if err := visit(rows); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// A source is a store, or a transaction of one.
type source interface {
	each(query string, args []any, visit func(scanner) error) error
}

// firstRow returns the first row of a query, which runs when that is scanned.
func firstRow(from source, query string, args []any) scanner {
	return scanFunc(func(dest ...any) error {
		found := false
		err := from.each(query, args, func(row scanner) error {
			found = true
			if err := row.Scan(dest...); err != nil {
				return err
			}
			return errEnough
		})
		if err == nil && !found {
			return sql.ErrNoRows
		}
		return err
	})
}

// column returns the values of a query that selects one column of text.
func column(from source, query string, args ...any) ([]string, error) {
	var values []string
	err := from.each(query, args, func(row scanner) error {
		var value string
		err := row.Scan(&value)
		values = append(values, value)
		return err
	})
	return values, err
}

func (t *tx) row(query string, args ...any) scanner     { return firstRow(t, query, args) }
func (l *Ledger) row(query string, args ...any) scanner { return firstRow(l.store, query, args) }

func (l *Ledger) column(query string, args ...any) ([]string, error) {
	return column(l.store, query, args...)
}

func (l *Ledger) each(query string, args []any, visit func(scanner) error) error {
	return l.store.each(query, args, visit)
}
