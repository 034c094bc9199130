package ledger

import (
	"context"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
)

// numbered holds each query as PostgreSQL spells it.
var numbered sync.Map

// translate turns ? and ?N into $N.
func translate(query string) string {
	if done, ok := numbered.Load(query); ok {
		return done.(string)
	}
	pieces := strings.Split(query, "?")
	for i, piece := range pieces[1:] {
		if piece == "" || piece[0] < '0' || piece[0] > '9' {
			pieces[i+1] = strconv.Itoa(i+1) + piece
		}
	}
	done := strings.Join(pieces, "$")
	numbered.Store(query, done)
	return done
}

// asBytes keeps PostgreSQL from reading escapes in a string that is for a bytea.
func asBytes(args []any) []any {
	converted := make([]any, len(args))
	for i, arg := range args {
		converted[i] = arg
		if text, ok := arg.(string); ok {
			converted[i] = []byte(text)
		}
	}
	return converted
}

// bytesAsText is a string that a bytea is scanned into.
type bytesAsText string

func (t *bytesAsText) ScanBytes(value []byte) error {
	*t = bytesAsText(value)
	return nil
}

type postgresRows struct{ pgx.Rows }

func (r postgresRows) Scan(dest ...any) error {
	converted := make([]any, len(dest))
	for i, d := range dest {
		converted[i] = d
		if text, ok := d.(*string); ok {
			converted[i] = (*bytesAsText)(text)
		}
	}
	return fromDatabase(r.Rows.Scan(converted...))
}

func (r postgresRows) Err() error { return fromDatabase(r.Rows.Err()) }

type querier interface {
	Query(ctx context.Context, query string, args ...any) (pgx.Rows, error)
}

func eachIn(ctx context.Context, q querier, query string, args []any, visit func(scanner) error) error {
	rows, _ := q.Query(ctx, translate(query), asBytes(args)...) // Its error comes again from the rows.
	defer rows.Close()
	return visitAll(postgresRows{rows}, visit)
}
