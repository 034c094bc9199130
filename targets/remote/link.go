package remote

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// A link is one authenticated connection.
type link struct {
	client    *ssh.Client
	transport *transport
	env       []string
	hostKey   string // its fingerprint
	probing   atomic.Bool
	// readsAtWrite is the transport's count when a process was last sent something.
	readsAtWrite atomic.Uint64
}

// A channel is one of a link's channels.
type channel struct {
	ssh.Channel
	requests <-chan *ssh.Request
	link     *link
}

var errStalled = errors.New("the connection has fallen silent")

// watch closes the link if it falls silent: within limit, or half of that if a
// process has been sent something since. It returns when the link has ended for any reason.
func (l *link) watch(limit time.Duration) {
	// Silence is seen up to one tick late, and some are left to spare.
	const ticksInLimit, probeTicks, fatalTicks = 18, 3, 13
	ticker := time.NewTicker(limit / ticksInLimit)
	defer ticker.Stop()
	lastReads, silentTicks := l.transport.reads.Load(), 0
	for {
		select {
		case <-l.transport.dead:
			return
		case <-ticker.C:
		}
		if reads := l.transport.reads.Load(); reads != lastReads {
			lastReads, silentTicks = reads, 0
			continue
		}
		silentTicks++
		if l.readsAtWrite.Load() == lastReads {
			silentTicks = max(silentTicks+1, probeTicks)
		}
		if silentTicks >= fatalTicks {
			l.close()
		} else if silentTicks >= probeTicks {
			l.probe()
		}
	}
}

// probe sends a keepalive, whose answer shows in the transport's reads.
func (l *link) probe() {
	if l.probing.CompareAndSwap(false, true) {
		go func() {
			defer l.probing.Store(false)
			_, _, _ = l.client.SendRequest("keepalive@openssh.com", true, nil) // a refusal is an answer too
		}()
	}
}

// open opens a channel. If stallTimeout is not zero, and the server ignores both
// the request and a probe for that long each, the error is errStalled.
func (l *link) open(ctx context.Context, kind string, data []byte, stallTimeout time.Duration) (channel, error) {
	type answer struct {
		channel
		err error
	}
	answered, abandoned := make(chan answer), make(chan struct{})
	defer close(abandoned)
	lastReads := l.transport.reads.Load()
	go func() {
		c, requests, err := l.client.OpenChannel(kind, data)
		select {
		case answered <- answer{channel{c, requests, l}, err}:
		case <-abandoned:
			if err == nil {
				c.Close()
				ssh.DiscardRequests(requests)
			}
		}
	}()

	var stallCheck <-chan time.Time
	if stallTimeout > 0 {
		stallCheck = time.Tick(stallTimeout)
	}
	for probed := false; ; {
		select {
		case a := <-answered:
			return a.channel, a.err
		case <-ctx.Done():
			return channel{}, context.Cause(ctx)
		case <-stallCheck:
			if now := l.transport.reads.Load(); now != lastReads {
				lastReads, probed = now, false
			} else if probed {
				return channel{}, errStalled
			} else {
				l.probe()
				probed = true
			}
		}
	}
}

func (l *link) isDead() bool { return isClosed(l.transport.dead) }

func (l *link) close() { l.transport.Close() }
