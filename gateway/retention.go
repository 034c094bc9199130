package gateway

import (
	"container/list"
	"slices"
	"sync"

	"termgate/gateway/inventory"
	"termgate/gateway/output"
)

// About how much memory a run takes, beside its texts: once it is over, and
// while its goroutine waits.
const (
	finishedWeight = 4 << 10
	parkedWeight   = 24 << 10
)

// A shelfKind sorts the batches that are not in progress, so that a flood of one
// kind does not push out another.
type shelfKind int

const (
	plans       shelfKind = iota
	smallOutput           // finished, with all output in memory
	largeOutput           // finished, with output in the spool
)

// shelfBytes is how much memory each of a caller's shelves may hold, beyond its
// newest batch.
var shelfBytes = [...]int{plans: 32 << 20, smallOutput: 4 << 20, largeOutput: 12 << 20}

// retention finds batches by id, and decides when to forget them. Then a plan
// must be made again, and a finished run is answered from its receipt. Each
// caller has its own shelves, and pushes out nothing of another's.
type retention struct {
	spool     *output.Spool
	inventory func() *inventory.Inventory

	mu      sync.Mutex
	byID    map[string]*batch // by its own id, and by that of each run
	shelves map[shelfKey]*shelf
	shelved map[*batch]shelved
}

type shelfKey struct {
	caller string
	kind   shelfKind
}

type shelf struct {
	batches list.List // oldest first
	weight  int
}

type shelved struct {
	shelf   *shelf
	element *list.Element
	weight  int
}

func newRetention(spool *output.Spool, inventory func() *inventory.Inventory) *retention {
	return &retention{spool: spool, inventory: inventory, byID: map[string]*batch{}, shelves: map[shelfKey]*shelf{}, shelved: map[*batch]shelved{}}
}

func (ret *retention) add(b *batch) {
	ret.mu.Lock()
	defer ret.mu.Unlock()
	ret.byID[b.id] = b
	for _, r := range b.runs {
		ret.byID[r.id] = b
	}
}

// find returns the batch that has an id, and the runs that the id stands for,
// if the caller may see them all.
func (ret *retention) find(caller Caller, id string) (*batch, []*run) {
	ret.mu.Lock()
	b := ret.byID[id]
	ret.mu.Unlock()
	if b == nil {
		return nil, nil
	}
	runs := b.runs
	if i := slices.IndexFunc(runs, func(r *run) bool { return r.id == id }); i >= 0 {
		runs = runs[i : i+1]
	}
	hidden := func(r *run) bool { return !ret.inventory().Sees(caller, b.caller.Name, r.look().record.Host) }
	if slices.ContainsFunc(runs, hidden) {
		return nil, nil
	}
	return b, runs
}

// all returns every batch that is in memory.
func (ret *retention) all() (batches []*batch) {
	ret.mu.Lock()
	defer ret.mu.Unlock()
	for id, b := range ret.byID {
		if id == b.id {
			batches = append(batches, b)
		}
	}
	return batches
}

func (ret *retention) shelvePlan(b *batch) {
	ret.shelve(b, plans, 2*b.weight+len(b.runs)*parkedWeight)
}

func (ret *retention) shelveFinished(b *batch) {
	kind, weight := smallOutput, b.masks.Weight()
	for _, r := range b.runs {
		memory, onDisk := r.output.Footprint()
		weight += finishedWeight + memory
		if onDisk {
			kind = largeOutput
		}
	}
	ret.shelve(b, kind, weight)
}

func (ret *retention) shelve(b *batch, kind shelfKind, weight int) {
	ret.mu.Lock()
	defer ret.mu.Unlock()
	if ret.byID[b.id] != b {
		return // a preview, or a plan that was forgotten
	}
	ret.takeDown(b)
	key := shelfKey{b.caller.Name, kind}
	s := ret.shelves[key]
	if s == nil {
		s = &shelf{}
		ret.shelves[key] = s
	}
	ret.shelved[b] = shelved{s, s.batches.PushBack(b), weight}
	s.weight += weight
	for s.batches.Len() > 1 && (s.weight-weight > shelfBytes[kind] || kind == largeOutput && ret.spool.Crowded(key.caller)) {
		ret.forget(s.batches.Front().Value.(*batch))
	}
}

// unshelve keeps a plan that is about to start from being forgotten.
func (ret *retention) unshelve(b *batch) {
	ret.mu.Lock()
	defer ret.mu.Unlock()
	ret.takeDown(b)
}

func (ret *retention) takeDown(b *batch) {
	if at, ok := ret.shelved[b]; ok {
		at.shelf.batches.Remove(at.element)
		at.shelf.weight -= at.weight
		delete(ret.shelved, b)
	}
}

func (ret *retention) forget(b *batch) {
	ret.takeDown(b)
	delete(ret.byID, b.id)
	for _, r := range b.runs {
		delete(ret.byID, r.id)
		r.cancel(errDiscarded)
		r.output.Release()
	}
}

// releaseOutput frees what the runs of a session that has ended keep in the spool.
func (ret *retention) releaseOutput(caller, sessionID string) {
	ret.mu.Lock()
	defer ret.mu.Unlock()
	s := ret.shelves[shelfKey{caller, largeOutput}]
	if s == nil {
		return
	}
	for e := s.batches.Front(); e != nil; e = e.Next() {
		for _, r := range e.Value.(*batch).runs {
			if r.look().sessionID == sessionID {
				r.output.Release()
			}
		}
	}
}

// close frees the spool. Output that is in memory can still be read.
func (ret *retention) close() {
	ret.mu.Lock()
	defer ret.mu.Unlock()
	for b := range ret.shelved {
		for _, r := range b.runs {
			r.output.Release()
		}
	}
}
