package quota

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
)

const large = 2 * SmallBytes

// reserve starts a request, and returns what reports whether it has room by now.
func reserve(ctx context.Context, q *Quota, size int64) (*Ticket, func() bool) {
	ticket, result := q.Admit(), make(chan error, 1)
	go func() {
		if err := ticket.Reserve(ctx, size); err == nil {
			result <- nil
		}
	}()
	synctest.Wait()
	return ticket, func() bool {
		synctest.Wait()
		return len(result) > 0
	}
}

func TestLargeRequestsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := NewRoom(2 * large)
		caller := func() *Quota { return New(10, NewRoom(large), shared) }
		a, b, c := caller(), caller(), caller()
		first, _ := reserve(t.Context(), a, large)
		_, second := reserve(t.Context(), a, large)
		_, small := reserve(t.Context(), a, SmallBytes)
		_, another := reserve(t.Context(), b, large)
		if second() || !small() || !another() {
			t.Fatalf("room: a second large request %v, a small one %v, another caller's %v", second(), small(), another())
		}

		ctx, giveUp := context.WithCancel(t.Context())
		reserve(ctx, c, large)
		giveUp()
		_, third := reserve(t.Context(), c, large)
		moved := first.Move()
		first.Release()
		if third() {
			t.Fatal("three callers are in a room for two")
		}
		moved.Release()
		if !third() || second() {
			t.Errorf("the caller that waited for the shared room has it: %v; the one that just left it: %v", third(), second())
		}
	})
}

func TestRequestsInFlightAreCounted(t *testing.T) {
	q := New(1)
	ticket := q.Admit()
	if q.Admit() != nil {
		t.Error("a second request was admitted")
	}
	ticket.Release()
	if q.Admit() == nil {
		t.Error("a request that has ended still counts")
	}
}

func TestCheckItems(t *testing.T) {
	list := func(items int) []byte { return []byte("[" + strings.Repeat("0,", items-3) + "0]") }
	if err := CheckItems(list(MaxItems)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := CheckItems(list(MaxItems + 1)); !errors.Is(err, ErrTooManyItems) {
		t.Errorf("past the limit: %v", err)
	}
}
