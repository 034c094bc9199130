package ledger

import (
	"bytes"
	"database/sql"
	"errors"
	"io"
	"io/fs"
	"sync/atomic"
	"time"

	"termgate/receipt/archive"
)

// postgresOutput is an [archive.Store] in the table outputs.
type postgresOutput struct {
	store *postgresStore
	added atomic.Int64 // bytes, since the table was last summed up
}

func (o *postgresOutput) Put(name string, maxBytes int64, write func(io.Writer) error) error {
	var body bytes.Buffer
	if err := write(&body); err != nil {
		return err
	}
	err := o.store.execute(`INSERT INTO outputs VALUES (?, ?, coalesce(?, ''::bytea))
		ON CONFLICT (name) DO UPDATE SET body = excluded.body`, name, time.Now().UnixMicro(), body.Bytes())
	if err != nil || o.added.Add(int64(body.Len())) < maxBytes/64 {
		return err
	}
	return o.Remove(time.Unix(0, 0), maxBytes)
}

type keptStream struct{ *bytes.Reader }

func (keptStream) Close() error { return nil }

func (o *postgresOutput) Get(name string) (io.ReadSeekCloser, error) {
	var body []byte
	err := o.store.ledger.row(`SELECT body FROM outputs WHERE name = ?`, name).Scan(&body)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fs.ErrNotExist
	}
	return keptStream{bytes.NewReader(body)}, err
}

func (o *postgresOutput) Remove(before time.Time, maxBytes int64) error {
	o.added.Store(0)
	if err := o.store.execute(`DELETE FROM outputs WHERE stored_at < ?`, before.UnixMicro()); err != nil {
		return err
	}
	var items []archive.Item
	err := o.store.each(`SELECT name, length(body) FROM outputs WHERE (SELECT sum(length(body)) FROM outputs) > ? ORDER BY stored_at`,
		[]any{maxBytes}, func(row scanner) error {
			var item archive.Item
			err := row.Scan(&item.Name, &item.Size)
			items = append(items, item)
			return err
		})
	if err != nil || len(items) == 0 {
		return err
	}
	var names [][]byte
	for name := range archive.Surplus(items, maxBytes) {
		names = append(names, []byte(name))
	}
	return o.store.execute(`DELETE FROM outputs WHERE name = ANY (?)`, names)
}
