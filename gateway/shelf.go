package gateway

import (
	"container/list"
	"errors"
	"iter"
)

var errLapsed = errors.New("the plan has lapsed: plan it again")

// How much the gateway remembers of jobs that are not in progress. Beyond that,
// a plan must be made again, and a finished run is answered from its receipt.
const (
	recentBytes = 4 << 20
	recentJobs  = 16 // kept whatever they weigh
	spooledJobs = 512
	runWeight   = 4 << 10
)

// A shelf holds jobs, oldest first.
type shelf struct {
	jobs   list.List
	weight int
}

type shelfPlace struct {
	shelf   *shelf
	element *list.Element
	weight  int
}

func (s *shelf) len() int { return s.jobs.Len() }

func (s *shelf) push(j *job, weight int) {
	j.place = shelfPlace{s, s.jobs.PushBack(j), weight}
	s.weight += weight
}

func (s *shelf) pop() *job {
	j := s.jobs.Front().Value.(*job)
	j.takeDown()
	return j
}

func (s *shelf) all() iter.Seq[*job] {
	return func(yield func(*job) bool) {
		for e := s.jobs.Front(); e != nil; e = e.Next() {
			if !yield(e.Value.(*job)) {
				return
			}
		}
	}
}

func (j *job) takeDown() {
	if s := j.place.shelf; s != nil {
		s.jobs.Remove(j.place.element)
		s.weight -= j.place.weight
		j.place = shelfPlace{}
	}
}

func (g *Gateway) register(j *job) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.jobs[j.id] = j
	for _, r := range j.runs {
		g.jobs[r.id] = j
	}
}

// find returns the job that has an id, and the runs that the id stands for.
func (g *Gateway) find(caller Caller, id string) (*job, []*run) {
	g.mu.Lock()
	j := g.jobs[id]
	g.mu.Unlock()
	if j == nil || !caller.owns(j.caller.Name) {
		return nil, nil
	}
	for i, r := range j.runs {
		if r.id == id {
			return j, j.runs[i : i+1]
		}
	}
	return j, j.runs
}

// shelve puts a plan or a finished job among those that may be forgotten.
func (g *Gateway) shelve(j *job) {
	shelf, weight := &g.recent, 0
	if j.unfinished.Load() > 0 {
		weight = j.weight
	}
	for _, r := range j.runs {
		r.update(func() { weight += runWeight + len(r.record.Command) })
		if r.output.OnDisk() {
			shelf = &g.spooled
		} else {
			weight += int(r.output.Stdout.Size() + r.output.Stderr.Size())
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	j.takeDown()
	shelf.push(j, weight)
	for g.recent.len() > recentJobs && g.recent.weight > recentBytes {
		g.forget(g.recent.pop())
	}
	for g.spooled.len() > spooledJobs || g.spooled.len() > 1 && g.spool.Crowded() {
		g.forget(g.spooled.pop())
	}
}

// unshelve keeps a plan that is being executed from being forgotten.
func (g *Gateway) unshelve(j *job) {
	g.register(j)
	g.mu.Lock()
	defer g.mu.Unlock()
	if j.unfinished.Load() > 0 {
		j.takeDown()
	}
}

// forget drops a job that has been taken off its shelf. g.mu is held.
func (g *Gateway) forget(j *job) {
	delete(g.jobs, j.id)
	for _, r := range j.runs {
		delete(g.jobs, r.id)
	}
	j.discard()
}

// discard frees what a job holds. What has not started never will, and has no receipt.
func (j *job) discard() {
	for _, r := range j.runs {
		r.cancel(errLapsed)
		r.output.Release()
	}
}
