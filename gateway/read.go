package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/receipt"
)

// outputPoll is how often a waiting read looks for output. Output that comes in
// a burst, and the end that follows it, thus go into one reply.
const outputPoll = 25 * time.Millisecond

// A Read asks for a run's output: by ID, or the latest run of a Place.
type Read struct {
	ID string
	Place
	// Offset, if set, asks for the page of Stream that starts there, in place of
	// what is new since the last reply.
	Offset *int64
	Stream string // "stdout", the default, or "stderr"
}

// Read waits for a run's new output or its end, or returns a page of its output.
func (g *Gateway) Read(ctx context.Context, caller Caller, read Read, wait Wait) Result {
	stream := slices.Index(output.StreamNames[:], cmp.Or(strings.ToLower(read.Stream), output.StreamNames[0]))
	if stream < 0 {
		return errorResult(reason.InvalidRequest.Errorf("stream %.100q is not known: use stdout or stderr", read.Stream))
	}
	if read.ID == "" {
		id, err := g.latestID(ctx, caller, read.Place)
		if err == nil && id == "" {
			err = reason.NotFound.Errorf("no command has run in that session: give the id of a run, or see list_targets")
		}
		if err != nil {
			return errorResult(err)
		}
		read.ID = id
	}
	b, runs := g.find(ctx, caller, read.ID, wait.For)
	switch {
	case b == nil:
		return g.recall(caller, read.ID, read.Offset != nil && *read.Offset == 0)
	case read.Offset != nil && len(runs) > 1:
		return errorResult(reason.InvalidRequest.Errorf("an offset is into one host's output: use the id of that host's result"))
	}
	b.catchUp(ctx)
	defer b.reportProgress(wait.Progress)()

	waiting, stop := context.WithTimeout(ctx, wait.For)
	defer stop()
	hasNews := func(r *run) bool { return r.hasNews(caller, stream, read.Offset) }
	for waiting.Err() == nil && !slices.ContainsFunc(runs, hasNews) {
		if b.awaitFor(waiting, outputPoll, all(runs, not(judging, queued, starting, running))) {
			break
		}
	}
	for _, r := range runs {
		g.sessions.Touch(r.look().key)
	}
	switch {
	case ctx.Err() != nil:
		return errorResult(reason.Cancelled.Wrap(context.Cause(ctx))) // output for a caller that has gone would be lost
	case read.Offset != nil:
		return runs[0].page(caller, stream, *read.Offset)
	}
	return b.reply(caller, runs, newOutput)
}

// catchUp has runs that wait for a person take an answer that is in the ledger.
func (b *batch) catchUp(ctx context.Context) {
	b.awaitApproval(ctx, ctx, Wait{})
}

// hasNews reports whether a read would find output, or an end not yet reported.
func (r *run) hasNews(caller Caller, stream int, offset *int64) bool {
	s, mask := r.flush(), r.batch.masks.Reply()
	if offset != nil {
		page, err := r.output.Streams()[stream].Page(mask, *offset, utf8.UTFMax)
		return err != nil || page.Text != ""
	}
	return caller.Name != r.batch.caller.Name || s.state == over && !s.endReported || r.cursor.HasNews(mask)
}

func (r *run) page(caller Caller, stream int, offset int64) Result {
	b, from := r.batch, r.output.Streams()[stream]
	page, err := from.Page(b.masks.Reply(), offset, b.g.Inventory().Limits.ReplyBytes)
	if err != nil {
		return errorResult(reason.InvalidRequest.Wrap(err))
	}
	result := r.standing(caller.Name == b.caller.Name)
	*result.streams()[stream] = page.Text
	result.NextOffset, result.Truncated = &page.To, page.To < from.Size()
	return result
}

// latestID returns the id of the last command that started at a place, if any did.
func (g *Gateway) latestID(ctx context.Context, caller Caller, place Place) (string, error) {
	key, err := g.keyOf(ctx, caller, place)
	if err != nil {
		return "", err
	}
	return g.sessions.LatestRun(key), nil
}

// latestRun is latestID for a run that is still in memory.
func (g *Gateway) latestRun(ctx context.Context, caller Caller, place Place) (*run, error) {
	id, err := g.latestID(ctx, caller, place)
	if _, runs := g.batches.find(caller, id); runs != nil {
		return runs[0], nil
	}
	return nil, err
}

// Status says where a run stands, or nothing if it is not in memory. It takes
// nothing from the run's replies.
func (g *Gateway) Status(caller Caller, id string) receipt.Status {
	if _, runs := g.batches.find(caller, id); runs != nil {
		return runs[0].look().status()
	}
	return ""
}
