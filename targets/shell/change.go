package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

var (
	// ErrLinkDown means that a change cannot be reached now. It goes on.
	ErrLinkDown = errors.New("the link to the target is down: try again once it is back")
	// ErrEnded means that a change has ended by itself, and only its output is still to come.
	ErrEnded = errors.New("it has ended")
	// ErrTimedOut means that the target itself ended a change at its timeout.
	ErrTimedOut = errors.New("the target ended it at its timeout")
	// ErrAbandoned is the outcome of a change that was followed no further.
	ErrAbandoned = errors.New("it was abandoned")
	// ErrNotArrived means that a change had not started when its link was lost, and never will.
	ErrNotArrived = errors.New("the link or termgate went away before the command had started")
)

// A Handle is all that it takes to find a change on its target again. It holds
// nothing of the command, and is stored as JSON.
type Handle struct {
	HostKey string `json:"host_key,omitempty"`
	Dir     string `json:"dir"`
	Number  int    `json:"number"`
	Leader  int    `json:"leader"`
	// The tags that begin and end its output. A shell that exits ends it with the last.
	Tags [3]string `json:"tags"`
	// Sudo means that some of its processes may be root's.
	Sudo bool `json:"sudo,omitempty"`

	timeout  time.Duration
	logBytes int64
}

// Protect readies the target to keep c going without termgate, for at most
// timeout, and to keep logBytes of each of its streams. The handle goes into c,
// which must be the next to start. Nothing runs yet.
func (s *Session) Protect(ctx context.Context, c Command, timeout time.Duration, logBytes int64) (*Handle, error) {
	if s.leavesConfinement(c) {
		own, err := s.ownSession(ctx)
		if err != nil {
			return nil, err
		}
		return own.Protect(ctx, c, timeout, logBytes)
	}
	if err := s.makeReady(ctx); err != nil {
		return nil, err
	}
	l := s.currentLeader()
	j, err := s.host.readyJournal(ctx, l, logBytes)
	if err != nil {
		return nil, err
	}
	return &Handle{
		HostKey: l.link.process.HostKey, Dir: j.dir, Number: l.changes + 1, Leader: l.watch.leader,
		Tags: [3]string{newTag(), newTag(), j.exitTag}, Sudo: c.Sudo != nil, timeout: timeout, logBytes: logBytes,
	}, nil
}

// startChange sends a command that has a handle. If the journal has broken since
// it was last used, it tries a new one, which it notes in the handle, and then none.
func (s *Session) startChange(ctx context.Context, c Command, stdin input) (*Run, error) {
	l, handle := s.currentLeader(), c.Handle
	for range 2 {
		j, err := s.host.readyJournal(ctx, l, handle.logBytes)
		if errors.Is(err, ErrUnprotected) {
			break
		} else if err != nil {
			return nil, err
		}
		handle.Dir, handle.Tags[2] = j.dir, j.exitTag
		run, err := s.sendChange(ctx, l, j, c, stdin)
		if !errors.Is(err, ErrUnprotected) {
			return run, err
		}
		if err := s.host.removeJournal(l); err != nil {
			return nil, err
		}
	}
	c.Handle = nil
	return s.send(c, stdin)
}

// sendChange returns once the shell has recorded the change, or has been unable to.
func (s *Session) sendChange(ctx context.Context, l *leader, j *journal, c Command, stdin input) (*Run, error) {
	ch := newChange(s.host, *c.Handle, c.Stdout, c.Stderr)
	ch.leader, ch.out = l, newExchange(&ch.logs[0], &ch.logs[1])
	ch.out.begin, ch.out.end = c.Handle.Tags[0], c.Handle.Tags[1]
	if err := j.link.send(ch.out, ""); err != nil {
		return nil, err
	}
	l.changing.Store(true)
	run, err := s.send(c, stdin)
	if err == nil {
		select {
		case <-ch.out.began:
		case <-ch.out.done:
		case <-ctx.Done():
		case <-run.x.done:
			if _, refused := find(run.x.frames, kindNoJournal); refused {
				err = ErrUnprotected
			}
		}
	}
	if err != nil {
		l.changing.Store(false)
		return nil, err
	}
	l.changes, run.change, run.output = c.Handle.Number, ch, ch.out
	go ch.follow(func() bool { return ch.followLive(run.x, j) })
	return run, nil
}

// Adopt follows a change that another process has started.
func (h *Host) Adopt(handle Handle, started time.Time, sudo *Sudo, stdout, stderr io.Writer) *Run {
	ch := newChange(h, handle, stdout, stderr)
	ch.started, ch.down = started, errConnecting
	time.AfterFunc(connectPatience, ch.announceLink)
	go ch.follow(func() bool { return false })
	run := &Run{host: h, leader: handle.Leader, change: ch, finish: func(*Outcome) {}}
	if handle.Sudo {
		run.root = &rootSignaller{host: h, sudo: sudo}
	}
	return run
}

// connectPatience is how long an adopted change's link may take before it is said to be down.
const connectPatience = time.Second

var errConnecting = errors.New("connecting")

// A change is a run that goes on without its link. It is followed on that link
// for as long as there is one, and from then on in its journal; see collect.go.
type change struct {
	host    *Host
	handle  Handle
	started time.Time
	leader  *leader   // nil if it was adopted
	out     *exchange // on the journal's link
	logs    [2]log
	killed  bool   // though no end was seen
	release func() // if set, ends a session that was the change's alone

	ctx         context.Context
	abandon     context.CancelCauseFunc
	linkChanged chan struct{}
	ended       chan struct{} // closed once it is known to be over on the target
	markEnded   func()
	done        chan struct{} // closed once all output is written too
	collected   *Outcome      // set before done is closed, unless the link lasted

	mu        sync.Mutex
	down      error   // why it cannot be reached, if it cannot
	collector *helper // nil while the first link lasts
	record    record
}

func newChange(h *Host, handle Handle, stdout, stderr io.Writer) *change {
	c := &change{
		host: h, handle: handle, started: time.Now(), logs: [2]log{{sink: stdout}, {sink: stderr}},
		linkChanged: make(chan struct{}, 1), ended: make(chan struct{}), done: make(chan struct{}),
	}
	c.markEnded = sync.OnceFunc(func() { close(c.ended) })
	c.ctx, c.abandon = context.WithCancelCause(context.Background())
	return c
}

func (c *change) follow(live func() bool) {
	defer close(c.done)
	if !live() {
		c.collected = new(c.collect())
	}
}

// followLive reports whether the change and its output ended on the first link.
// If not, that link is closed, which leaves the session to its watchdog.
func (c *change) followLive(x *exchange, j *journal) (whole bool) {
	if c.awaitLive(x, j) {
		return true
	}
	if c.ctx.Err() == nil {
		c.setDown(ErrLost, nil)
	}
	c.host.closeLinks(c.leader)
	j.link.close()
	<-c.leader.link.gone
	<-j.link.gone
	for i := range c.logs {
		c.logs[i].ended = c.out.ended[i]
	}
	return false
}

func (c *change) awaitLive(x *exchange, j *journal) bool {
	select {
	case <-x.done:
	case <-j.link.gone:
		return false
	case <-c.ctx.Done():
		return false
	}
	if _, timedOut := find(x.frames, kindTimedOut); x.lost || timedOut {
		return false
	}
	c.markEnded()
	// The end has not been marked if the command has removed the journal, and has
	// been marked too soon if the shell was dead before it.
	_, unmarked := find(x.frames, kindUnmarked)
	if _, exited := find(x.frames, kindExit); exited || unmarked {
		j.link.write("mark_end " + c.out.end + "\n")
	}
	return c.out.wait(c.ctx) == nil
}

func (c *change) setDown(cause error, collector *helper) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down, c.collector = cause, collector
	c.announceLink()
}

func (c *change) announceLink() {
	select {
	case c.linkChanged <- struct{}{}:
	default:
	}
}

// reach returns the change's record if that is where it is followed, or an error
// if its processes must not be signalled now.
func (c *change) reach() (*record, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.down != nil, c.collector != nil && !c.collector.alive():
		return nil, ErrLinkDown
	case c.collector != nil:
		return new(c.record), nil
	}
	return nil, nil
}

// reconnect drops the link that the change is followed on.
func (c *change) reconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.collector != nil {
		c.collector.link.close()
	} else if c.leader != nil {
		c.leader.link.close()
	}
}

// note tells the watchdog of a pause or a resume.
func (c *change) note(ctx context.Context, event string) error {
	_, err := c.host.reaper.ask(ctx, fmt.Sprintf("__tg_is_journal %s && echo %s >>%[1]s/record", quote(c.handle.Dir), event))
	return err
}
