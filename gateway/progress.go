package gateway

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"termgate/gateway/output"
	"termgate/receipt/redact"
)

// reportProgress tells report how things stand, every second until stop returns.
func (b *batch) reportProgress(report func(string)) (stop func()) {
	if report == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var reporting sync.WaitGroup
	reporting.Go(func() {
		p := progress{batch: b}
		for {
			select {
			case <-stopped:
				return
			case <-time.After(time.Second):
				report(p.next())
			}
		}
	})
	return func() {
		close(stopped)
		reporting.Wait()
	}
}

// doneSoFar says how far a call on many hosts is. b.mu is held.
func (b *batch) doneSoFar() string {
	done := fmt.Sprintf("%d of %d hosts done", len(b.runs)-b.unfinished, len(b.runs))
	if ro := b.rollout; ro != nil {
		return fmt.Sprintf("batch %d of %d, %s", ro.current+1, len(ro.waves), done)
	}
	return done
}

// A progress remembers what its last report was made of.
type progress struct {
	batch *batch
	sizes [2]int64
	line  string
}

// next is the latest line of output, or how many hosts are done.
func (p *progress) next() string {
	b := p.batch
	if b.many() {
		b.mu.Lock()
		defer b.mu.Unlock()
		return b.doneSoFar()
	}
	r, mask := b.runs[0], b.masks.Reply()
	s := r.look()
	var line string
	if s.keyboard != nil {
		line = mask.String(strings.TrimSpace(s.keyboard.Line()))
	}
	for i, stream := range r.output.Streams() {
		// Of two streams, the one that has grown since the last report is the later.
		if size := stream.Size(); line == "" && size > p.sizes[i] {
			text := strings.TrimSpace(stream.Last(mask, 0, 1<<10).Text)
			line, p.sizes[i] = text[strings.LastIndexAny(text, "\r\n")+1:], size
		}
	}
	p.line = cmp.Or(line, p.line)
	return redact.Visible(output.Clip(cmp.Or(p.line, string(s.status())), 200))
}
