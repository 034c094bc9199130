package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"termgate/receipt/archive"
)

const (
	connectTimeout = 5 * time.Second
	// queryTimeout bounds a read. The longest looks at every receipt's columns.
	queryTimeout = 10 * time.Minute
)

// postgresStore is a ledger in a database. It keeps no state in a session, and
// uses neither session locks nor LISTEN, so a pooler can stand in between.
type postgresStore struct {
	ledger  *Ledger
	config  *pgxpool.Config
	readers *pgxpool.Pool
	// leases is apart, so that no search delays a renewal, and a visitor of rows
	// can ask who is alive.
	leases *pgxpool.Pool
	lease  lease
	kept   postgresOutput

	// Guarded by the ledger's turn.
	writer *postgresConn // nil until it is needed, and after a failure
	tx     tx

	ctx  context.Context // ends with the store
	stop context.CancelFunc
}

// Connect is [Open] for the ledger in the PostgreSQL database at a URL. It makes
// the tables if there are none. The keys are those in the state directory.
func Connect(address, stateDir string) (*Ledger, error) { return connect(address, stateDir, true) }

// ConnectAsGuest is [OpenAsGuest] for PostgreSQL. It can read a read-only database.
func ConnectAsGuest(address, stateDir string) (*Ledger, error) {
	return connect(address, stateDir, false)
}

func connect(address, stateDir string, asOwner bool) (*Ledger, error) {
	s, err := newPostgresStore(address, stateDir)
	if err != nil {
		return nil, err
	}
	if err := s.open(asOwner); err != nil {
		s.ledger.Close()
		return nil, s.explain(err)
	}
	return s.ledger, nil
}

func (s *postgresStore) open(asOwner bool) error {
	readOnly, err := s.prepare()
	switch {
	case err != nil, readOnly && !asOwner:
		return err
	case readOnly:
		return s.refusal("is read-only; name the primary, and an account that may write")
	}
	if asOwner {
		if err := s.join(); err != nil {
			return err
		}
	}
	if err := s.evict(s.ledger.owner.ended()...); err != nil {
		return err
	}
	return s.ledger.Recover()
}

func newPostgresStore(address, stateDir string) (*postgresStore, error) {
	config, term, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	stateDir, err = filepath.Abs(stateDir)
	if err != nil {
		return nil, fmt.Errorf("find the state directory: %w", err)
	}
	c := config.ConnConfig
	name := fmt.Sprintf("postgres://%s/%s", net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), cmp.Or(c.Database, c.User))
	s := &postgresStore{ledger: newLedger(name, stateDir), config: config, lease: lease{term: term, fenced: make(chan struct{})}}
	s.ledger.store, s.kept.store = s, s
	s.ctx, s.stop = context.WithCancel(context.Background())
	if err := s.openPools(); err != nil {
		defer s.stop()
		return nil, s.explain(databaseError{err})
	}
	return s, nil
}

// parseURL never quotes its argument, of which any part may be a misplaced password.
func parseURL(address string) (config *pgxpool.Config, term time.Duration, err error) {
	const form = "write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any of @ / ? # % in the password percent-encoded"
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" || strings.Contains(u.EscapedPath()+u.Fragment, "@") ||
		u.User == nil && u.Port() != "" && strings.Contains(u.RawQuery, "@") {
		return nil, 0, errors.New("the ledger's URL is not one of PostgreSQL's; " + form)
	}
	config, err = pgxpool.ParseConfig(address)
	if err != nil {
		_, cause, _ := strings.Cut(err.Error()[strings.LastIndex(err.Error(), "`")+1:], ": ") // after the quoted URL
		return nil, 0, fmt.Errorf("the ledger's URL cannot be used: %s", cause)
	}
	c := config.ConnConfig
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, connectTimeout)
	term, err = time.ParseDuration(cmp.Or(c.RuntimeParams["lease"], defaultLease))
	if err != nil || term < time.Second {
		return nil, 0, errors.New("lease, in the ledger's URL, must be a time of at least 1s")
	}
	delete(c.RuntimeParams, "lease")
	return config, term, nil
}

func (s *postgresStore) openPools() error {
	ctx, cancel := context.WithTimeout(s.ctx, lockTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, s.config.ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// A pooler greets with a process id of its own, and may lose prepared statements.
	var pid uint32
	if err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol).Scan(&pid); err != nil {
		return err
	}
	if pid != conn.PgConn().PID() {
		s.config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	s.config.MaxConns = readConnections
	s.config.PingTimeout = s.lease.patience()
	s.readers, err = pgxpool.NewWithConfig(s.ctx, s.config.Copy())
	if err != nil {
		return err
	}
	s.config.MaxConns = 2
	s.leases, err = pgxpool.NewWithConfig(s.ctx, s.config.Copy())
	return err
}

func (s *postgresStore) close() error {
	s.leave()
	s.stop()
	s.dropWriter()
	s.readers.Close()
	s.leases.Close()
	return nil
}

func (s *postgresStore) each(query string, args []any, visit func(scanner) error) error {
	ctx, cancel := s.whileReachable()
	defer cancel()
	return s.explain(eachIn(ctx, s.readers, query, args, visit))
}

// whileReachable returns the context of a query, which may take long, but not on
// a link over which the lease cannot be renewed either.
func (s *postgresStore) whileReachable() (context.Context, context.CancelFunc) {
	link, up := s.lease.link(s.ctx)
	if !up {
		return context.WithTimeout(s.ctx, s.lease.patience())
	}
	return context.WithTimeout(link, queryTimeout)
}

func (s *postgresStore) like(column, pattern string) string {
	return fmt.Sprintf(`encode(%s, 'escape') ILIKE encode(%s, 'escape') COLLATE "C" ESCAPE ''`, column, pattern)
}

// Every commit checks the end of the chain, and one that adds to it is synchronous.
// The pages are PostgreSQL's to look after.

func (s *postgresStore) refresh() error        { return nil }
func (s *postgresStore) flush() error          { return nil }
func (s *postgresStore) checkStorage() error   { return nil }
func (s *postgresStore) settled() bool         { return true }
func (s *postgresStore) edition() string       { return "" }
func (s *postgresStore) output() archive.Store { return &s.kept }

// A databaseError comes from PostgreSQL or the link to it, and is not explained yet.
type databaseError struct{ error }

func (e databaseError) Unwrap() error { return e.error }

func fromDatabase(err error) error {
	if err == nil {
		return nil
	}
	return databaseError{err}
}

func (s *postgresStore) explain(err error) error {
	failure, ours := err.(databaseError) //nolint:errorlint // One that is wrapped has been explained.
	if !ours {
		return err
	}
	refused, answered := errors.AsType[*pgconn.PgError](err)
	switch {
	case s.ctx.Err() != nil && errors.Is(err, context.Canceled):
		return errClosed
	case answered && refused.Code == "25006": // read_only_sql_transaction
		return s.refusal("is read-only; name the primary, and an account that may write")
	case answered && refused.Code == "08P01": // protocol_violation
		return s.refusal("is behind a pooler that refuses (%s); it must reach the database, and pool by session or by transaction", refused.Message)
	case answered:
		return s.refusal("cannot be used: %w", refused)
	}
	return s.refusal("cannot be reached; check that PostgreSQL runs there: %s", strings.Join(strings.Fields(failure.Error()), " "))
}

func (s *postgresStore) refusal(format string, args ...any) error {
	return fmt.Errorf("the ledger %s %w", s.ledger.name, fmt.Errorf(format, args...))
}
