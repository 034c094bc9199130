package gateway

import (
	"errors"
	"sync"
	"time"
)

var errStraggler = errors.New("it had not answered by the time the other hosts were put up for approval: send the command to it again")

// straggling keeps a dead host from holding up the approval of the others, which
// must list them all. It gives up on the rest when none has answered for a while.
type straggling struct {
	mu     sync.Mutex
	judged map[*run]bool
	timer  *time.Timer
}

func (s *straggling) note(j *job, r *run, asks bool) {
	const patience = 3 * time.Second
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.judged == nil {
		s.judged = map[*run]bool{}
	}
	if s.judged[r] = true; s.timer != nil {
		s.timer.Stop()
	}
	if len(s.judged) == len(j.runs) || !asks && s.timer == nil {
		return
	}
	s.timer = time.AfterFunc(patience, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, late := range j.runs {
			if !s.judged[late] {
				late.cancel(errStraggler)
			}
		}
	})
}
