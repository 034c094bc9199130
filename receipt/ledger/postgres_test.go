package ledger

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"termgate/receipt"
	"termgate/receipt/archive"
	"termgate/receipt/ledger/ledgertest"
	"termgate/targets/targettest"
)

// through returns a URL whose link can be cut.
func through(t *testing.T, url string) (string, *targettest.Relay) {
	port := ledgertest.Postgres(t).Port
	relay := targettest.NewRelay(t, port)
	return strings.Replace(url, strconv.Itoa(port), strconv.Itoa(relay.Port), 1), relay
}

// keep finishes a run whose output is kept.
func keep(l *Ledger, text string, maxBytes int64) receipt.Signed {
	r := ended(draft("cat"))
	r.OutputTruncated, r.StdoutSHA256 = true, receipt.Hash([]byte(text))
	check(l.Archive().Keep(r, archive.Stdout, archive.Limits{KeepFor: time.Hour, MaxBytes: maxBytes}, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}))
	check(l.Finish(r))
	return must(l.Get(r.ID))
}

func kept(l *Ledger, r receipt.Signed) string {
	stream, err := l.Archive().Open(r, archive.Stdout)
	if err != nil {
		return err.Error()
	}
	defer stream.Close()
	return string(must(io.ReadAll(stream)))
}

func TestKeptOutputIsShared(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		a, b := pair(t, dir)
		first, second := keep(a, "\\x00\x00\xff one", 16), keep(a, "\\x00\x00\xff two", 16)
		if old, last := kept(b, first), kept(b, second); !strings.Contains(old, "not kept any longer") || last != "\\x00\x00\xff two" {
			t.Errorf("got %q and %q", old, last)
		}
		check(b.Archive().RemoveBefore(time.Now().Add(time.Second)))
		if got := kept(a, second); !strings.Contains(got, "not kept any longer") {
			t.Errorf("got %q", got)
		}
	})
}

func TestGrantsAndPeopleAreShared(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		a, b := pair(t, dir)
		grant := Grant{ID: "g", Asker: Asker{Caller: `a\b`, Served: true}, ExpiresAt: time.Now().Add(time.Hour)}
		check(a.Ask(request("req"), draft("make")))
		check(b.Decide("req", by("root", true), &grant))
		check(b.BeginGranted(must(b.GrantsOf(`a\b`))[0], Start{Draft: draft("make")}))
		check(a.Revoke("g"))
		wantError(t, b.BeginGranted(grant, Start{Draft: draft("make")}), ErrLapsed, "g")

		must(a.Recognise(Person{Issuer: "i", Subject: "1", Email: "x@example.com"}))
		check(a.SignIn("hash", must(b.Recognise(Person{Issuer: "i", Subject: "2", Email: "x@example.com"})), grant.ExpiresAt))
		if got := must(b.SignedIn("hash")); got.Name != "x@example.com#2" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAGatewayThatFallsSilentIsFenced(t *testing.T) {
	url := ledgertest.Postgres(t).Empty(t)
	far, link := through(t, url)
	dir := machineOf(t, url+"&lease=3s", "")
	b, a := openIn(t, dir), openIn(t, machineOf(t, far+"&lease=1s", dir))
	change, read := draft("make"), draft("ls")
	check(errors.Join(a.Begin(Start{change, &Handle{"serve", time.Now().Add(time.Hour), nil}}, true), a.Begin(Start{Draft: read}, false)))
	must(a.Registry().Settle("key", true, "note"))
	if home := must(b.Registry().Settle("key", true, "")); home.Gateway != a.owner.name {
		t.Errorf("got %+v", home)
	}

	// It falls silent while it holds the chain's lock.
	wantError(t, a.write(false, func(*tx) error {
		link.Silence()
		run(b, "meanwhile", true)
		targettest.Await(t, "the adoption", func() bool { return len(must(b.Adopt("serve", nil))) == 1 })
		link.Cut()
		link.Resume()
		return nil
	}), nil, "cannot be reached")
	<-a.Fenced()
	targettest.Await(t, "the refusal", func() bool { return errors.Is(a.Finish(ended(change)), ErrFenced) })
	wantError(t, a.Begin(Start{Draft: draft("true")}, true), ErrFenced, "")
	wantError(t, a.Probe(), ErrFenced, "")
	check(errors.Join(b.Finish(change), b.Recover()))
	if got, home := must(b.Get(read.ID)), must(b.Registry().Settle("key", false, "")); got.Status != receipt.Lost || home != (Home{b.owner.name, "note"}) {
		t.Errorf("got %s and %+v", got.JSON, home)
	}
}

func TestACrashOfTheDatabaseLosesNothing(t *testing.T) {
	server := ledgertest.Postgres(t)
	url := server.Empty(t)
	far, link := through(t, url)
	dir := machineOf(t, url+"&lease=4s", "")
	a, slow := openIn(t, dir), openIn(t, machineOf(t, far+"&lease=1s", dir))
	change := draft("make")
	check(slow.Begin(Start{Draft: change}, true))
	run(a, "ls", false)
	link.Refuse()
	server.Crash()
	wantError(t, a.Begin(Start{Draft: draft("true")}, true), nil, "cannot be reached")
	wantError(t, a.Probe(), nil, "cannot be reached")
	time.Sleep(1300 * time.Millisecond) // past the lease of the slow one
	server.Start(t)
	targettest.Await(t, "the renewal", func() bool { return a.Probe() == nil })
	check(a.store.(*postgresStore).evictExpired())
	link.Resume()
	targettest.Await(t, "the receipt", func() bool { return slow.Finish(ended(change)) == nil })
	if report := must(a.Verify("", nil)); report.Count != 2 || must(a.Generation()) != 0 {
		t.Errorf("got %+v", report)
	}
}

func TestAnAdoptionWhoseOutcomeIsUnknownIsNotLost(t *testing.T) {
	onEachStore(t, func(t *testing.T, dir string) {
		a, b := pair(t, dir)
		change := draft("make")
		check(errors.Join(a.Begin(Start{change, &Handle{"serve", time.Now().Add(time.Hour), nil}}, true), a.Close()))
		b.unsure["serve"] = must(b.Adopt("serve", nil)) // as if the answer to its commit had been lost
		if again, third := must(b.Adopt("serve", nil)), must(b.Adopt("serve", nil)); len(again) != 1 || len(third) != 0 {
			t.Errorf("got %v, then %v", again, third)
		}
	})
}

func TestARestoredDatabaseIsNoticed(t *testing.T) {
	dir := machineOf(t, ledgertest.Postgres(t).Empty(t), "")
	l, waiting := openIn(t, dir), draft("make")
	fill(l, 3, nil)
	check(errors.Join(l.Ask(request("req"), waiting), l.Decide("req", by("root", true), nil)))
	tamper(dir, `DELETE FROM receipts WHERE seq > 1`)
	wantError(t, l.Claim("req", "digest", Start{Draft: waiting}), ErrLapsed, "voided")
	if got := must(l.at(2)); got.ReasonCode != "ledger_replaced" || !strings.Contains(got.Reason, "termgate-head-1:3:") || must(l.Generation()) != 1 {
		t.Errorf("got %s", got.JSON)
	}
	tamper(dir, `UPDATE termgate SET version = version + 1`)
	wantError(t, l.Begin(Start{Draft: draft("true")}, false), ErrNewer, "upgrade")
	wantError(t, l.Probe(), ErrNewer, "")
	tamper(dir, `UPDATE termgate SET version = version - 1`)
	check(l.Probe())
}

func TestABadDatabaseIsRefusedByName(t *testing.T) {
	const password = "s3cret"
	server := ledgertest.Postgres(t)
	good, foreign := server.Empty(t), server.Empty(t)
	check(ledgertest.Exec(foreign, `CREATE TABLE orders (id int)`))
	dir := machineOf(t, good, "")
	run(openIn(t, dir), "true", false)
	otherKeys := t.TempDir()
	must(receipt.LoadKeys(otherKeys))
	readOnly := good + "&default_transaction_read_only=on"
	for _, c := range []struct{ url, dir, want string }{
		{"mysql://u:" + password + "@127.0.0.1/db", dir, "not one of PostgreSQL's"},
		{"postgres://u:1/" + password + "@127.0.0.1/db", dir, "percent-encoded"},
		{"postgres://u:1?" + password + "@127.0.0.1/db", dir, "percent-encoded"},
		{"postgres://u:%" + password + "@127.0.0.1/db", dir, "percent-encoded"},
		{"postgres://u:" + password + "@127.0.0.1/db?sslmode=perhaps", dir, "sslmode"},
		{fmt.Sprintf("postgres://u:%s@127.0.0.1:%d/db", password, targettest.FreePort(t)), dir, "cannot be reached"},
		{strings.Replace(good, "postgres@", "nobody:"+password+"@", 1), dir, `role "nobody" does not exist`},
		{readOnly, dir, "read-only"},
		{foreign, dir, "not empty"},
		{good, otherKeys, "different key"},
		{good, t.TempDir(), "is missing"},
	} {
		_, err := Connect(c.url, c.dir)
		if wantError(t, err, nil, c.want); err != nil && strings.Contains(err.Error(), password) {
			t.Errorf("the password is in %q", err)
		}
	}
	guest := must(ConnectAsGuest(readOnly, dir))
	defer guest.Close()
	must(guest.Verify("", nil))
}

func TestCopy(t *testing.T) {
	server, dir := ledgertest.Postgres(t), copyOf(t, "testdata/schema2")
	url, taken := server.Empty(t), machineOf(t, server.Empty(t), dir)
	run(openIn(t, taken), "true", false)
	l := openIn(t, dir)
	fill(l, blockSize, func(_ int, r *receipt.Receipt) { r.Host = "a\x00\\x" })
	long := keep(l, "long", 100)
	_, err := Copy(dir, url)
	wantError(t, err, nil, "in use")
	check(l.Close())
	_, err = Copy(dir, urlOf(taken))
	wantError(t, err, nil, "not empty")

	interrupted := copyOf(t, dir) // as if the copy had been killed before it retired the file
	report := must(Copy(dir, url))
	if again := must(Copy(interrupted, url)); again != report || report.Count != blockSize+6 {
		t.Errorf("got %+v, then %+v", report, again)
	}
	_, err = OpenAsGuest(dir)
	wantError(t, err, errRetired, "TERMGATE_LEDGER")
	check(os.WriteFile(filepath.Join(dir, "url"), []byte(url), 0o600))
	l = openIn(t, dir)
	run(l, "later", false)
	if after := must(l.Verify(report.Head, nil)); after.Count != report.Count+1 || kept(l, long) != "long" {
		t.Errorf("got %+v", after)
	}
}

// BenchmarkThreeWriters has three ledgers, each with 32 callers, append to one chain.
func BenchmarkThreeWriters(b *testing.B) {
	const callers, each = 3 * 32, 100
	for name, record := range map[string]func(*Ledger){
		"receipts": func(l *Ledger) { check(l.Finish(ended(draft("echo ok")))) },
		"changes":  func(l *Ledger) { run(l, "echo ok", true) },
	} {
		b.Run(name, func(b *testing.B) {
			dir := machineOf(b, ledgertest.Postgres(b).Empty(b), "")
			writers := []*Ledger{openIn(b, dir), openIn(b, dir), openIn(b, dir)}
			for b.Loop() {
				var calling sync.WaitGroup
				for i := range callers {
					calling.Go(func() {
						for range each {
							record(writers[i%3])
						}
					})
				}
				calling.Wait()
			}
			var size float64
			check(writers[0].row(`SELECT pg_total_relation_size('receipts')::float8 / count(*) FROM receipts`).Scan(&size))
			b.ReportMetric(float64(b.N*callers*each)/b.Elapsed().Seconds(), "receipts/s")
			b.ReportMetric(size, "B/receipt")
		})
	}
}
