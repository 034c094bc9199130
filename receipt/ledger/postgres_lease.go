package ledger

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/singleflight"
)

// A process is alive for as long as it has a row in the table owners. It renews
// that row, and any other deletes it once its lease has run out. Deleting takes
// the chain's lock, under which every write looks for its own row, so a process
// that was given up can write nothing more, however long it was stopped.

// ErrFenced is why a process whose lease was ended can record nothing.
var ErrFenced = errors.New("this termgate was out of touch with the ledger for longer than its lease, and others have taken its work over")

const defaultLease = "10s"

type lease struct {
	term     time.Duration
	fenced   chan struct{}
	renewals singleflight.Group
	stop     func() // ends the renewing

	mu        sync.Mutex
	renewed   time.Time // by this machine's clock
	backSince time.Time // by the database's: since when it has been in reach
	up        context.Context
	cut       context.CancelFunc
}

func (l *lease) beat() time.Duration { return l.term / 10 }

// patience is how long PostgreSQL and this process each wait for a silent other.
func (l *lease) patience() time.Duration { return max(3*l.beat(), time.Second) }

// grace is how long owners have to renew once the database is back.
func (l *lease) grace() time.Duration { return l.term * 3 / 2 }

// link returns a context that ends when a renewal next fails, and whether the last one succeeded.
func (l *lease) link(otherwise context.Context) (ctx context.Context, up bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.up == nil { // a guest renews nothing
		return otherwise, true
	}
	return l.up, l.up.Err() == nil
}

func (l *lease) lose() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.fenced:
	default:
		close(l.fenced)
	}
	return ErrFenced
}

// Fenced is closed once this process has found that it has lost its lease. The
// ledger is then of no more use, and a new one must be opened.
func (l *Ledger) Fenced() <-chan struct{} {
	if s, shared := l.store.(*postgresStore); shared {
		return s.lease.fenced
	}
	return nil
}

// join makes this process an owner. It also locks its file in the state directory,
// by which its successor on this machine knows at once that it has ended.
func (s *postgresStore) join() error {
	o, l := s.ledger.owner, &s.lease
	if err := o.join(view{}); err != nil {
		return err
	}
	err := s.ledger.row(`INSERT INTO owners (name, renewed_at, lease) VALUES (?, now(), ?) RETURNING pg_postmaster_start_time()`, o.name, l.term).Scan(&l.backSince)
	if err != nil {
		return err
	}
	l.renewed = time.Now()
	l.up, l.cut = context.WithCancel(s.ctx)
	ctx, cancel := context.WithCancel(s.ctx)
	l.stop = cancel
	go every(ctx, l.beat(), s.renew)
	go every(ctx, l.beat(), s.evictExpired)
	return nil
}

// every does something until ctx ends. What fails is tried again, and the
// failures show in the calls that need the database.
func every(ctx context.Context, interval time.Duration, do func() error) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			_ = do()
		}
	}
}

// leave ends the lease, if the database can be reached. If not, it runs out.
func (s *postgresStore) leave() {
	o := s.ledger.owner
	if s.lease.stop == nil {
		o.release()
		return
	}
	s.lease.stop()
	if _, up := s.lease.link(s.ctx); up && s.commit([]*job{{change: removeOwners(o.name), sync: true}}) == nil {
		o.release()
		return
	}
	o.unlock() // The file that it leaves tells the next process here.
}

// renew sends one renewal at a time, however many ask.
func (s *postgresStore) renew() error {
	_, err, _ := s.lease.renewals.Do("", func() (any, error) { return nil, s.sendRenewal() })
	return err
}

func (s *postgresStore) sendRenewal() error {
	l := &s.lease
	ctx, cancel := context.WithTimeout(s.ctx, l.patience())
	defer cancel()
	var now time.Time
	err := s.leases.QueryRow(ctx, `UPDATE owners SET renewed_at = now() WHERE name = $1
		RETURNING renewed_at, set_config('synchronous_commit', 'off', true)`, []byte(s.ledger.owner.name)).Scan(&now, nil)
	if errors.Is(err, pgx.ErrNoRows) {
		return l.lose()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.up == nil {
		return errGuest
	}
	if err != nil {
		if ctx.Err() != nil {
			l.cut()
		}
		// The other connections may be dead too, or to a server that is no longer the primary.
		s.readers.Reset()
		s.leases.Reset()
		return fromDatabase(err)
	}
	if l.up.Err() != nil {
		l.up, l.cut = context.WithCancel(s.ctx)
	}
	if time.Since(l.renewed) > l.patience() {
		l.backSince = now
	}
	l.renewed = time.Now()
	return nil
}

// evictExpired ends the leases that have run out, and writes the receipts that
// dead owners owe. An owner that has not been heard of since this process last
// lost touch may have been cut off too, and gets the grace.
func (s *postgresStore) evictExpired() error {
	l := &s.lease
	l.mu.Lock()
	inTouch, backSince := time.Since(l.renewed) <= l.patience(), l.backSince
	l.mu.Unlock()
	if !inTouch {
		return nil
	}
	const expired = `SELECT name FROM owners WHERE renewed_at + lease < now() AND (renewed_at >= ? OR now() > ?)`
	names, err := s.ledger.column(expired, backSince, backSince.Add(l.grace()))
	if err != nil {
		return err
	}
	if err := s.evict(append(names, s.ledger.owner.ended()...)...); err != nil {
		return err
	}
	return s.ledger.Recover()
}

func (s *postgresStore) evict(names ...string) error {
	if len(names) == 0 {
		return nil
	}
	for _, name := range names {
		// One that was cut off in the middle of a statement is not idle, and still has
		// the lock. This fails for another role's process, which is then left to TCP.
		_ = s.execute(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = ?`, writerName(name))
	}
	return s.ledger.write(true, removeOwners(names...))
}

func removeOwners(names ...string) func(*tx) error {
	return func(t *tx) error {
		for _, name := range names {
			err := errors.Join(t.exec(`DELETE FROM owners WHERE name = ?`, name), t.exec(`UPDATE homes SET left_at = now() WHERE owner = ?`, name))
			if err != nil {
				return err
			}
		}
		return t.exec(`DELETE FROM homes WHERE left_at < now() - interval '1 day'`)
	}
}

// execute runs a statement that needs neither the chain's lock nor the lease.
func (s *postgresStore) execute(query string, args ...any) error {
	return s.each(query, args, func(scanner) error { return nil })
}

func (s *postgresStore) alive(owner string) bool {
	if owner == s.ledger.owner.name && owner != "" {
		return true
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.lease.patience())
	defer cancel()
	var found bool
	err := s.leases.QueryRow(ctx, `SELECT EXISTS (SELECT 1 FROM owners WHERE name = $1)`, []byte(owner)).Scan(&found)
	return found || err != nil
}

func (s *postgresStore) others() ([]string, error) {
	return s.ledger.column(`SELECT name FROM owners WHERE name <> ?`, s.ledger.owner.name)
}

func (s *postgresStore) whereIs(owner string) string { return "the process " + writerName(owner) }
