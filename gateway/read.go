package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"termgate/receipt"
	"termgate/receipt/redact"
)

// outputPoll is how often a waiting read looks for output. Output that comes in
// a burst, and the end that follows it, thus go into one reply.
const outputPoll = 25 * time.Millisecond

// Read waits for a run's new output or its end, or returns a page of its output.
func (g *Gateway) Read(ctx context.Context, caller Caller, read Read, wait Wait) Result {
	stream := slices.Index(streamNames, cmp.Or(strings.ToLower(read.Stream), streamNames[0]))
	if stream < 0 {
		return errorResult(fmt.Errorf("stream %q is not known: use stdout or stderr", abridge(read.Stream)))
	}
	j, runs := g.find(caller, read.ID)
	if read.ID == "" {
		r, err := g.latest(ctx, caller, read.Place)
		if err == nil && r == nil {
			err = errors.New("no command has run in that session: give the id of a run, or see list_targets")
		}
		if err != nil {
			return errorResult(err)
		}
		j, runs = r.job, []*run{r}
	}
	switch {
	case j == nil:
		return g.recall(caller, read.ID, read.Offset != nil && *read.Offset == 0)
	case !slices.ContainsFunc(runs, func(r *run) bool { return r.taken.Load() || r.status() != receipt.Running }):
		return errorResult(errors.New("this plan has not been executed, so it has no output: terminal_execute runs it"))
	case read.Offset != nil && len(runs) > 1:
		return errorResult(errors.New("an offset is into one host's output: use the id of that host's result"))
	}
	if isClosed(j.judged) {
		j.checkAnswer()
	}
	defer g.touch(runs)
	defer reportProgress(wait.Progress, j.progress)()

	news := func(r *run) bool { return r.hasNews(caller, stream, read.Offset) }
	goingOn := func(r *run) bool { return r.status() == receipt.Running && r.taken.Load() }
	waiting, stop := context.WithTimeout(ctx, wait.For)
	defer stop()
	for waiting.Err() == nil && slices.ContainsFunc(runs, goingOn) && !slices.ContainsFunc(runs, news) {
		sleep(waiting, j.done, outputPoll)
	}
	switch {
	case ctx.Err() != nil:
		return errorResult(context.Cause(ctx)) // output for a caller that has gone would be lost
	case read.Offset != nil:
		return runs[0].page(caller, stream, *read.Offset)
	}
	return j.reply(caller, runs, true)
}

// hasNews reports whether a read would find output, or an end not yet reported.
func (r *run) hasNews(caller Caller, stream int, offset *int64) bool {
	unread := r.unread(true)
	r.mu.Lock()
	defer r.mu.Unlock()
	if offset != nil {
		page, err := r.output.Streams()[stream].Page(r.masker(), *offset, utf8.UTFMax)
		return err != nil || page.Text != ""
	}
	if caller.Name != r.job.caller.Name || isClosed(r.done) && !r.endReported.Load() {
		return true
	}
	for i, s := range r.output.Streams() {
		// What masking holds back for now is no news.
		if unread[i] > redact.Context || unread[i] > 0 && s.Last(r.masker(), r.cursor[i], redact.Context).Text != "" {
			return true
		}
	}
	return false
}

func (r *run) page(caller Caller, stream int, offset int64) Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	page, err := r.output.Streams()[stream].Page(r.masker(), offset, r.g.options.Limits.ReplyBytes)
	if err != nil {
		return errorResult(err)
	}
	result := r.standing(caller.Name == r.job.caller.Name)
	*[2]*string{&result.Stdout, &result.Stderr}[stream] = page.Text
	result.NextOffset, result.Truncated = &page.To, page.To < r.output.Streams()[stream].Size()
	return result
}

// latest returns the last command that started at a place, if any did.
func (g *Gateway) latest(ctx context.Context, caller Caller, place Place) (*run, error) {
	key, err := g.keyOf(ctx, caller, place)
	g.mu.Lock()
	defer g.mu.Unlock()
	last := g.farewells[key].last
	if s := g.sessions[key]; s != nil {
		// One that was reported as running may still be connecting.
		if i := slices.IndexFunc(s.users, func(r *run) bool { return r != nil && r.kind == commandKind && r.handedBack.Load() }); i >= 0 {
			return s.users[i], nil
		}
		last = cmp.Or(s.last, last)
	}
	return last, err
}

// touch keeps the sessions of runs that are being read from counting as idle.
func (g *Gateway) touch(runs []*run) {
	for _, r := range runs {
		key := r.sessionKey()
		g.mu.Lock()
		if s := g.sessions[key]; s != nil {
			s.lastUsed = time.Now()
		}
		g.mu.Unlock()
	}
}

// reportProgress tells report how things stand, every second until stop returns.
func reportProgress(report func(string), progress func() string) (stop func()) {
	if report == nil {
		return func() {}
	}
	stopped := make(chan struct{})
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for sleep(context.Background(), stopped, time.Second) {
			report(progress())
		}
	})
	return func() {
		close(stopped)
		reporting.Wait()
	}
}

// progress is the latest line of output, or how many hosts are done.
func (j *job) progress() string {
	if j.many() {
		return fmt.Sprintf("%d of %d hosts done", len(j.runs)-int(j.unfinished.Load()), len(j.runs))
	}
	r := j.runs[0]
	r.mu.Lock()
	defer r.mu.Unlock()
	var line string
	if r.terminal != nil {
		line = r.masker().String(strings.TrimSpace(r.terminal.Line()))
	}
	for i, stream := range r.output.Streams() {
		// Of two streams, the one that has grown since the last report is the later.
		if size := stream.Size(); line == "" && size > r.progressed[i] {
			text := strings.TrimSpace(stream.Last(r.masker(), 0, 1<<10).Text)
			line, r.progressed[i] = text[strings.LastIndexAny(text, "\r\n")+1:], size
		}
	}
	r.lastLine = cmp.Or(line, r.lastLine)
	return redact.Visible(clip(cmp.Or(r.lastLine, string(r.record.Status)), 200))
}
