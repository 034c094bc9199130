package gateway

import (
	"cmp"
	"sync"
)

// arrivals keeps commands that were sent to one place in the order in which
// they were submitted, while each finds its session in a goroutine of its own.
type arrivals struct {
	mu   sync.Mutex
	last map[arrivalKey]chan struct{}
}

type arrivalKey struct {
	caller string
	place  Place
}

// A ticket is a command's place among the arrivals.
type ticket struct {
	ahead <-chan struct{} // closed once the command before has asked for its turn
	pass  func()          // lets the next one ask; it may be called again
}

func (a *arrivals) add(caller string, place Place) *ticket {
	place.Host, place.Session = cmp.Or(place.Host, LocalHost), cmp.Or(place.Session, defaultSession)
	key, passed := arrivalKey{caller, place}, make(chan struct{})
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.last == nil {
		a.last = map[arrivalKey]chan struct{}{}
	}
	ahead := a.last[key]
	a.last[key] = passed
	return &ticket{ahead, sync.OnceFunc(func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if close(passed); a.last[key] == passed {
			delete(a.last, key)
		}
	})}
}

// use calls ask once the commands ahead have asked or given up. They wait only
// for the same session to open. Without a ticket, it asks at once.
func (t *ticket) use(ask func()) {
	if t != nil {
		defer t.pass()
		if t.ahead != nil {
			<-t.ahead
		}
	}
	ask()
}

// forfeit gives a ticket up, used or not, without letting anyone jump the line.
func (t *ticket) forfeit() {
	if t != nil {
		go t.use(func() {})
	}
}
