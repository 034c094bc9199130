package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"termgate/receipt"
)

// chainLock ("tgat") is the advisory lock that a transaction holds to write to its schema.
const chainLock = `pg_advisory_xact_lock(x'74676174'::int, hashtext(current_schema()))`

// postgresConn is the process's one connection for writing. It sends statements
// together, so that a transaction costs three round trips however many receipts
// it holds.
type postgresConn struct {
	conn    *pgx.Conn
	ctx     context.Context // of the open transaction
	pending pgx.Batch
}

func (c *postgresConn) queue(query string, args []any) *pgx.QueuedQuery {
	return c.pending.Queue(translate(query), asBytes(args)...)
}

// refusedError is the outcome of one statement, on a connection that is sound.
type refusedError struct{ error }

func (c *postgresConn) send() error {
	batch := c.pending
	c.pending = pgx.Batch{}
	err := c.conn.SendBatch(c.ctx, &batch).Close()
	if refused, ok := errors.AsType[refusedError](err); ok {
		return refused.error
	}
	return fromDatabase(err)
}

func (c *postgresConn) exec(query string, args ...any) error {
	c.queue(query, args)
	return nil
}

func (c *postgresConn) mustChange(otherwise error, query string, args ...any) error {
	c.queue(query, args).Exec(func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() == 0 {
			return refusedError{otherwise}
		}
		return nil
	})
	return nil
}

func (c *postgresConn) changes(query string, args ...any) (changed bool, err error) {
	c.queue(query, args).Exec(func(tag pgconn.CommandTag) error {
		changed = tag.RowsAffected() > 0
		return nil
	})
	err = c.send()
	return changed, err
}

func (c *postgresConn) each(query string, args []any, visit func(scanner) error) error {
	var visited error
	c.queue(query, args).Query(func(rows pgx.Rows) error {
		visited = visitAll(postgresRows{rows}, visit)
		return nil
	})
	if err := c.send(); err != nil {
		return err
	}
	return visited
}

func (c *postgresConn) eraseDeleted() error { return nil } // VACUUM frees their space.

func (s *postgresStore) commit(batch []*job) error {
	if s.ledger.closed {
		return errClosed
	}
	const attempts = 3
	for range attempts {
		err := s.transact(batch, false)
		if !errors.Is(err, errCutOff) {
			return err
		}
		what := incident{errCutOff, s.ledger.Keys().SignHead(s.tx.head)}
		reconcile := func(t *tx) error { return s.ledger.reconcile(t, what) }
		if err := s.transact([]*job{{change: reconcile, sync: true}}, true); err != nil {
			return err
		}
		s.ledger.generation.Add(1)
	}
	return s.refusal("keeps being replaced; try again when the restore is over")
}

// transact commits a batch. One that is reconciling takes the chain as it finds it.
func (s *postgresStore) transact(batch []*job, reconciling bool) (err error) {
	ctx, cancel := s.whileReachable()
	defer cancel()
	ctx, cancel = context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	known := s.tx.head
	defer func() {
		if err != nil {
			s.tx.head = known
			s.rollBack(err)
		}
	}()
	reused := s.writer != nil
	err = s.begin(ctx, reconciling)
	if reused && err != nil && s.writer.conn.IsClosed() { // It had died unnoticed.
		s.dropWriter()
		err = s.begin(ctx, reconciling)
	}
	if err != nil {
		return err
	}
	c, before := s.writer, s.tx.head
	err = s.tx.apply(batch, func() error {
		// A receipt that a crash took back could not be told from one that was cut off.
		wait := "off"
		if needsSync(batch) || s.tx.head != before {
			wait = "on"
		}
		c.queue(`SET LOCAL synchronous_commit = `+wait, nil)
		if err := c.send(); err != nil {
			return changeError{err}
		}
		c.queue(`COMMIT`, nil)
		return c.send()
	})
	if failed, ok := errors.AsType[changeError](err); ok && c.conn.IsClosed() {
		return failed.error // No change is to blame.
	}
	if err == nil {
		s.tx.committed()
	}
	return err
}

// begin takes the chain's lock, finds its end, and checks that this process may
// extend it. PostgreSQL ends the transaction of a process that hangs in it.
func (s *postgresStore) begin(ctx context.Context, reconciling bool) error {
	if s.writer == nil {
		config := s.config.ConnConfig.Copy()
		config.RuntimeParams["application_name"] = writerName(s.ledger.owner.name)
		conn, err := pgx.ConnectConfig(ctx, config)
		if err != nil {
			return fromDatabase(err)
		}
		s.writer = &postgresConn{conn: conn}
		s.tx.statements = s.writer
	}
	c, known := s.writer, s.tx.head
	c.ctx = ctx
	c.queue(`BEGIN ISOLATION LEVEL READ COMMITTED`, nil)
	c.queue(fmt.Sprint(`SET LOCAL idle_in_transaction_session_timeout = `, s.lease.patience().Milliseconds()), nil)
	c.queue(`SELECT `+chainLock, nil)
	var version int
	var fingerprint, knownHash string
	var alive bool
	var first int64
	var head receipt.Head
	const hash = `convert_to(encode(sha256(body), 'hex'), 'UTF8')`
	err := s.tx.row(`SELECT version, fingerprint, EXISTS (SELECT 1 FROM owners WHERE name = ?),
		coalesce((SELECT min(seq) FROM receipts), 0), (SELECT `+hash+` FROM receipts WHERE seq = ?), coalesce(last.seq, 0), last.hash
		FROM termgate LEFT JOIN (SELECT seq, `+hash+` AS hash FROM receipts ORDER BY seq DESC LIMIT 1) last ON true`,
		s.ledger.owner.name, known.Seq).Scan(&version, &fingerprint, &alive, &first, &knownHash, &head.Seq, &head.Hash)
	if err == nil {
		err = s.accept(version, fingerprint)
	}
	switch pruned := first > known.Seq; {
	case err != nil:
		return err
	case reconciling:
	case knownHash != known.Hash && !pruned:
		return errCutOff
	case !alive && !s.ledger.owner.isGuest():
		return s.lease.lose()
	}
	s.tx.head = head
	return nil
}

// writerName is how an owner's connection for writing shows in pg_stat_activity.
func writerName(owner string) string { return "termgate " + owner }

// rollBack gives the connection up after a fault of the database's, since another
// server may be the primary by now.
func (s *postgresStore) rollBack(cause error) {
	c := s.writer
	if c == nil {
		return
	}
	c.pending = pgx.Batch{}
	if _, err := c.conn.Exec(c.ctx, `ROLLBACK`); err != nil || errors.As(cause, new(databaseError)) {
		s.dropWriter()
	}
}

func (s *postgresStore) dropWriter() {
	if s.writer == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.lease.beat())
	defer cancel()
	_ = s.writer.conn.Close(ctx) // The socket is closed in any case.
	s.writer = nil
}
