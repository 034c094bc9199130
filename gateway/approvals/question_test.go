package approvals_test

import (
	"errors"
	"testing"
	"time"

	"termgate/gateway/approvals"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

// A desk has one question, which covers the runs one and two.
type desk struct {
	*testing.T
	*approvals.Approvals
	question *approvals.Question
}

func newDesk(t *testing.T, lifetime time.Duration) *desk {
	t.Parallel()
	book, err := ledger.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { book.Close() })
	d, now := &desk{T: t, Approvals: approvals.NewForCommandLine(book)}, time.Now()
	request := ledger.Request{ID: "plan", Digest: "digest", CreatedAt: now, ExpiresAt: now.Add(lifetime), Targets: []ledger.Target{{Host: "local"}}}
	d.question, err = d.Ask(inventory.Caller{Name: "agent"}, request, 0, []*receipt.Receipt{{ID: "one"}, {ID: "two"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.question.Close)
	return d
}

func (d *desk) decide(approve bool) error {
	person := approvals.Principal{Caller: inventory.Caller{Name: "someone"}, Channel: approvals.CommandLine}
	_, err := d.Decide(person, "plan", approvals.Answer{Approve: approve})
	return err
}

func (d *desk) answer(approve bool) {
	d.Helper()
	if err := d.decide(approve); err != nil {
		d.Fatal(err)
	}
	<-d.question.Answered()
}

func (d *desk) is(want approvals.State) {
	d.Helper()
	if got, _ := d.question.State(); got != want {
		d.Fatalf("it is %s, not %s", got, want)
	}
}

func (d *desk) use(id string, want reason.Code) {
	d.Helper()
	if err := d.question.Use(ledger.Start{Draft: &receipt.Receipt{ID: id}}); reason.Of(err) != want {
		d.Fatalf("using it for %s: %v, and not %q", id, err, want)
	}
}

func TestAnApprovalStartsEachOfItsRunsOnce(t *testing.T) {
	d := newDesk(t, time.Hour)
	d.use("one", reason.LedgerUnavailable)
	d.is(approvals.Waiting)
	d.answer(true)
	d.is(approvals.Approved)
	d.use("another", reason.LedgerUnavailable)
	d.is(approvals.Approved)
	d.use("one", "")
	d.is(approvals.Used)
	d.use("one", reason.LedgerUnavailable)
	d.use("two", "")
}

func TestTheFirstAnswerIsFinal(t *testing.T) {
	d := newDesk(t, time.Hour)
	d.answer(false)
	if err := d.decide(true); !errors.Is(err, ledger.ErrNotWaiting) {
		t.Errorf("a second answer: %v", err)
	}
	d.is(approvals.Denied)
	d.use("one", reason.PersonDenied)
}

func TestAQuestionLapses(t *testing.T) {
	d := newDesk(t, 0)
	<-d.question.Answered()
	d.is(approvals.Lapsed)
	if d.decide(true) == nil {
		t.Error("it could still be approved")
	}
}

func TestAnApprovalLapsesUnlessItIsUsed(t *testing.T) {
	const lifetime = 3 * time.Second
	t.Run("unused", func(t *testing.T) {
		d := newDesk(t, lifetime)
		d.answer(true)
		<-d.question.Done()
		d.use("one", reason.Lapsed)
	})
	t.Run("used", func(t *testing.T) {
		d := newDesk(t, lifetime)
		d.answer(true)
		d.use("one", "")
		time.Sleep(lifetime)
		d.use("two", "")
	})
}

func TestAClosedQuestionTakesNoAnswer(t *testing.T) {
	d := newDesk(t, time.Hour)
	d.question.Close()
	if err := d.decide(true); !errors.Is(err, ledger.ErrNotWaiting) {
		t.Errorf("got %v", err)
	}
}

func TestAnAgentDecidesNothing(t *testing.T) {
	d := newDesk(t, time.Hour)
	for _, p := range []approvals.Principal{
		{Caller: inventory.Caller{Name: "agent"}, Channel: approvals.Console},
		{Caller: inventory.Caller{Name: "agent"}, Channel: approvals.Elicitation},
		{Caller: inventory.Caller{Name: "other", Elicitation: true}, Channel: approvals.Elicitation},
	} {
		if _, err := d.Decide(p, "plan", approvals.Answer{Approve: true}); !errors.Is(err, approvals.ErrForbidden) {
			t.Errorf("%+v: %v", p, err)
		}
	}
	d.is(approvals.Waiting)
}
