package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/receipt"
)

// An extent is how much output a reply covers.
type extent bool

const (
	wholeOutput extent = false // in reply to executing it
	newOutput   extent = true  // since the last reply to its own caller
)

// reply answers for some of a batch's runs.
func (b *batch) reply(caller Caller, runs []*run, e extent) Result {
	if into := b.typedInto; into != nil && runs[0].look().status() == receipt.Succeeded {
		result := into.batch.reply(caller, []*run{into}, newOutput)
		result.AddNotice("the input's own receipt is " + b.id)
		return result
	}
	own := caller.Name == b.caller.Name
	results := make([]Result, len(runs))
	cursors := make([]*output.Cursor, len(runs))
	var sizes []int64
	for i, r := range runs {
		// The state is read before the output, so a reply that says "over" has all of it.
		r.flush()
		results[i], cursors[i] = r.standing(own), r.cursor
		if !own || e == wholeOutput {
			cursors[i] = r.output.Cursor()
		}
		sizes = append(sizes, cursors[i].Unread()...)
	}
	share, mask := output.Share(b.replyBytes, sizes...), b.masks.Reply()
	for i, r := range runs {
		result := &results[i]
		excerpts := cursors[i].Next(mask, share)
		if own {
			r.cursor.Skip(excerpts)
		}
		for stream, excerpt := range excerpts {
			*result.streams()[stream], result.Gaps[stream] = excerpt.Text, excerpt.Gap
			result.Truncated = result.Truncated || excerpt.Cut()
		}
		result.StdoutBytes, result.StderrBytes = r.output.Stdout.Size(), r.output.Stderr.Size()
		if e == wholeOutput && result.Status == receipt.Planned && result.ReasonCode != "" {
			result.Status = receipt.Error // executing it failed, though the plan is kept
		}
	}
	if !b.many() || len(runs) < len(b.runs) {
		return results[0]
	}
	if b.adopted {
		return b.sumUpAdopted(caller, results)
	}
	sum := sumUp(b.id, results)
	if b.rollout != nil {
		b.describeRollout(&sum)
	}
	return sum
}

// flush puts what a terminal shows now into the output, and says how the run stands.
func (r *run) flush() snapshot {
	s := r.look()
	if s.keyboard != nil {
		s.keyboard.Flush()
	}
	return s
}

// standing returns a result without output.
func (r *run) standing(own bool) Result {
	b := r.batch
	b.mu.Lock()
	s := r.snapshot
	if own {
		r.notices, r.endReported = nil, s.state == over
	}
	b.mu.Unlock()

	result := resultOf(s.record)
	result.Status, result.Cwd, result.CallID, result.TTY = s.status(), cmp.Or(s.dir, s.record.Cwd), b.id, s.keyboard != nil
	result.StdoutBytes, result.StderrBytes = r.output.Stdout.Size(), r.output.Stderr.Size()
	result.Notice = b.masks.Reply().String(strings.Join(s.notices, "; "))
	result.Batch, _ = r.batchNumber()
	if s.state != over {
		result.DurationMS = time.Since(s.record.StartedAt).Milliseconds()
	}
	switch {
	case s.linkDown != nil:
		result.AddNotice(s.linkNotice(r.explain(s.linkDown)))
	case s.state == queued:
		result.Reason = "it waits for the batches ahead of it"
	case s.state == asking:
		result.Reason = s.plan.Reason
		if b.g.Inventory().NeedsPeer(s.record.Host) {
			result.Reason += " Here that takes a second person, signed in: to the console, or by adding --url to `termgate approve`."
		}
	case s.state == planned && s.setback != nil:
		result.Reason, result.ReasonCode = r.explain(s.setback), reason.Of(s.setback)
	case s.state == planned && s.record.Approval != nil:
		result.Reason = "approved by " + s.record.Approval.Who
	}
	return result
}

func (s snapshot) linkNotice(cause string) string {
	if s.endSent {
		return "the link is down, and the command will be ended as soon as it is back (" + cause + ")"
	}
	return linkIsDown + " (" + cause + ")"
}

// sumUp makes one result of those of many hosts. The call is an error only if
// the command ended by itself nowhere.
func sumUp(id string, results []Result) Result {
	sum := Result{ID: id, CallID: id, Results: results}
	count, codes := map[receipt.Status]int{}, map[reason.Code]bool{}
	for _, r := range results {
		count[r.Status]++
		codes[r.ReasonCode] = true
		sum.StdoutBytes += r.StdoutBytes
		sum.StderrBytes += r.StderrBytes
		sum.Truncated, sum.DurationMS = sum.Truncated || r.Truncated, max(sum.DurationMS, r.DurationMS)
	}
	for _, open := range []receipt.Status{receipt.AwaitingApproval, receipt.Running, receipt.Paused, receipt.Planned} {
		if count[open] > 0 {
			sum.Status = open
			return sum
		}
	}
	switch {
	case len(count) == 1:
		sum.Status = results[0].Status
	case count[receipt.Succeeded]+count[receipt.Failed] > 0:
		sum.Status = receipt.Failed
	default:
		sum.Status = receipt.Error
	}
	if sum.Status == receipt.Succeeded {
		return sum
	}
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(count)) {
		parts = append(parts, fmt.Sprintf("%s on %d", status, count[status]))
	}
	sum.Reason, sum.ReasonCode = fmt.Sprintf("%s of %d hosts", strings.Join(parts, ", "), len(results)), reason.HostsFailed
	if len(codes) == 1 {
		sum.ReasonCode = results[0].ReasonCode
	}
	if groups := sum.Groups(); len(groups) == 1 && groups[0].Reason != "" {
		sum.Reason += ": " + groups[0].Reason
	}
	return sum
}
