package ledger

import "database/sql"

// read calls use with the connections for reading, after a check that they are
// to the ledger that is there now. It does not wait for a writer, which makes the
// same check.
func (l *Ledger) read(use func(*sql.DB) error) error {
	select {
	case l.turn <- struct{}{}:
		err := l.refresh()
		<-l.turn
		if err != nil {
			return l.explain(err)
		}
	default:
	}
	l.swap.RLock()
	defer l.swap.RUnlock()
	if l.unusable != nil {
		return l.unusable
	}
	return l.explain(use(l.db.readers))
}

// each calls visit for every row of a query. visit must not use the ledger.
func (l *Ledger) each(query string, args []any, visit func(scanner) error) error {
	return l.read(func(db *sql.DB) error {
		rows, err := db.Query(query, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			if err := visit(rows); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// row returns the first row of a query, which runs when that is scanned.
func (l *Ledger) row(query string, args ...any) scanner {
	return scanFunc(func(dest ...any) error {
		return l.read(func(db *sql.DB) error { return db.QueryRow(query, args...).Scan(dest...) })
	})
}

// column returns the values of a query that selects one column of text.
func (l *Ledger) column(query string, args ...any) ([]string, error) {
	var values []string
	err := l.each(query, args, func(row scanner) error {
		var value string
		err := row.Scan(&value)
		values = append(values, value)
		return err
	})
	return values, err
}

// scanner is the one row of a query, or the reason why there is none.
type scanner interface{ Scan(dest ...any) error }

type scanFunc func(dest ...any) error

func (f scanFunc) Scan(dest ...any) error { return f(dest...) }
