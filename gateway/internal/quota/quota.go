// Package quota bounds the memory that one caller's requests can take, on every
// transport: how many are in flight, how large they are together, and how much
// each can grow when it is decoded.
package quota

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// SmallBytes is the size up to which a request never waits for room, so that
// cancellations, answers and ordinary calls pass large uploads.
const SmallBytes = 32 << 10

// A Room bounds the bytes of the large requests that are in flight. Requests enter
// in the order in which they came.
type Room struct{ bytes *semaphore.Weighted }

// NewRoom returns a room for so many bytes.
func NewRoom(bytes int64) Room { return Room{semaphore.NewWeighted(bytes)} }

// A Quota is what one caller may have in flight.
type Quota struct {
	maxRequests int64
	requests    *semaphore.Weighted
	rooms       []Room
}

// New returns a quota of so many requests. A large one needs space in each of the
// rooms: first the caller's own, then any that it shares.
func New(requests int, rooms ...Room) *Quota {
	return &Quota{int64(requests), semaphore.NewWeighted(int64(requests)), rooms}
}

// Admit returns a ticket for one request, or nil if too many are in flight.
func (q *Quota) Admit() *Ticket {
	if !q.requests.TryAcquire(1) {
		return nil
	}
	return &Ticket{quota: q}
}

// Drain waits until no request is in flight or ctx ends.
func (q *Quota) Drain(ctx context.Context) {
	if err := q.requests.Acquire(ctx, q.maxRequests); err == nil {
		q.requests.Release(q.maxRequests)
	}
}

// A Ticket is one request's part of a quota. It belongs to one goroutine at a time.
type Ticket struct {
	quota *Quota // nil once the ticket is released or moved
	bytes int64
}

// Reserve waits, behind those that came first, until there is room for a request
// of this size, which must fit in each room.
func (t *Ticket) Reserve(ctx context.Context, size int64) error {
	if size <= SmallBytes {
		return nil
	}
	for i, room := range t.quota.rooms {
		if err := room.bytes.Acquire(ctx, size); err != nil {
			free(t.quota.rooms[:i], size)
			return err
		}
	}
	t.bytes += size
	return nil
}

// Shrink gives back the room that was reserved beyond size.
func (t *Ticket) Shrink(size int64) {
	if t.bytes > size {
		free(t.quota.rooms, t.bytes-size)
		t.bytes = size
	}
}

func free(rooms []Room, size int64) {
	for _, room := range rooms {
		room.bytes.Release(size)
	}
}

// Move passes what the ticket holds to a new one, for a call that outlives the
// request that brought it. Releasing the old ticket then does nothing.
func (t *Ticket) Move() *Ticket {
	moved := *t
	*t = Ticket{}
	return &moved
}

// Release ends the request.
func (t *Ticket) Release() {
	if t.quota == nil {
		return
	}
	t.Shrink(0)
	t.quota.requests.Release(1)
	t.quota = nil
}
