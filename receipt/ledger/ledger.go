// Package ledger keeps the chain of receipts, and the runs and approvals that
// have none yet: in one SQLite file that all of a user's processes share, or in
// a PostgreSQL database that several machines do.
//
// It offers transitions, not rows. A run enters by Begin, or by Ask and then
// Claim, and leaves by Finish. If its process dies in between, another adopts it
// or writes its receipt, so that every run ends in exactly one.
//
// Each transition is written once, in SQL that both databases take. What differs
// is behind [store], in the files sqlite*.go and postgres*.go.
package ledger

import (
	"errors"
	"sync"
	"sync/atomic"

	"termgate/receipt"
	"termgate/receipt/archive"
)

// Errors that callers may want to tell apart, with errors.Is.
var (
	ErrNotFound = errors.New("not found")
	ErrRecorded = errors.New("already recorded")
	ErrDamaged  = errors.New("damaged")
	ErrNewer    = errors.New("from a newer version of termgate")
)

var (
	errClosed = errors.New("the ledger is closed")
	errGuest  = errors.New("the ledger was not opened for running")
)

// A store is the database under a ledger. Its queries take ? and ?N for parameters.
type store interface {
	// commit applies the jobs in one transaction, while no other process writes. It
	// first checks that the ledger is still the one that was opened. refresh is
	// that check alone. For these, and for close, the caller has the turn.
	commit(batch []*job) error
	refresh() error
	close() error

	// each calls visit for every row of a query. visit must not use the ledger.
	each(query string, args []any, visit func(scanner) error) error
	// like returns the condition that a column matches a pattern, in any letter case.
	like(column, pattern string) string

	// alive reports whether an owner may still act. One that may not never will
	// again. In doubt it is alive.
	alive(owner string) bool
	// renew shows that this process is alive, where that does not show by itself.
	renew() error
	// others names the other living owners, and whereIs helps a person to find one.
	others() ([]string, error)
	whereIs(owner string) string

	// edition tells this ledger from a copy that has taken its place.
	edition() string
	// settled reports whether the ledger can be used without disturbing a restore.
	settled() bool
	// flush makes sure that no crash takes back a receipt that can be read.
	flush() error
	// checkStorage looks for damage below the rows.
	checkStorage() error

	output() archive.Store
	// explain adds the ledger's name and the way out to an error of the database's.
	explain(err error) error
}

// Ledger is one process's handle on the shared record. It is safe for concurrent
// use.
type Ledger struct {
	store      store
	name       string // for people: a path, or a URL without its password
	owner      *owner
	keys       atomic.Pointer[receipt.Keys]
	generation atomic.Int64
	failing    atomic.Bool // the last commit failed

	queueMu sync.Mutex
	queue   []*job

	// Holding the one slot of turn gives the connection for writing, and guards
	// the fields below.
	turn    chan struct{}
	running map[string]*openRun // this process's runs that have no receipt yet
	closed  bool

	adopting sync.Mutex
	unsure   map[string][]Orphan // by scope: their adoption failed, yet may have been committed
}

func newLedger(name, stateDir string) *Ledger {
	return &Ledger{
		name: name, owner: &owner{stateDir: stateDir},
		turn: make(chan struct{}, 1), running: map[string]*openRun{}, unsure: map[string][]Orphan{},
	}
}

// Archive returns where the output of this ledger's runs is kept.
func (l *Ledger) Archive() archive.Archive { return archive.Archive{Store: l.store.output()} }

// Keys returns the keys that sign this ledger.
func (l *Ledger) Keys() *receipt.Keys { return l.keys.Load() }

// Probe returns an error if nothing can be recorded now.
func (l *Ledger) Probe() error {
	if err := l.store.renew(); err != nil || !l.failing.Load() {
		return l.store.explain(err)
	}
	// It writes only after a failure, so that it costs little while all is well.
	return l.write(false, func(t *tx) error {
		return errors.Join(t.exec(`INSERT INTO runs VALUES ('', '', NULL, '')`), t.exec(`DELETE FROM runs WHERE id = ''`))
	})
}

// Generation checks that the ledger is still the one that was opened, opens what
// is there now if not, and returns how often that has happened. Each time, the
// requests for approval were voided.
func (l *Ledger) Generation() (int, error) {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	err := l.store.refresh()
	return int(l.generation.Load()), l.store.explain(err)
}

// Close gives the ledger up. Runs that are still open count from then on as
// those of a dead process.
func (l *Ledger) Close() error {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	if l.closed {
		return nil
	}
	err := l.store.close()
	l.closed = true
	return err
}

// liveness is [store.alive] for the rows of one query. It asks once about each owner.
func (l *Ledger) liveness() func(owner string) bool {
	known := map[string]bool{}
	return func(owner string) bool {
		if _, asked := known[owner]; !asked {
			known[owner] = l.store.alive(owner)
		}
		return known[owner]
	}
}
