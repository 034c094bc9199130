package gateway

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"termgate/gateway/output"
	"termgate/receipt"
)

const minReplyBytes = 1 << 10

var streamNames = []string{"stdout", "stderr"}

func errorResult(err error) Result { return Result{Status: receipt.Error, Reason: err.Error()} }

// reply answers for some of a job's runs, with their output: all of it, or only
// what is new. A reply to the job's own caller moves the mark of what is new.
func (j *job) reply(caller Caller, runs []*run, onlyNew bool) Result {
	own := caller.Name == j.caller.Name
	var sizes []int64
	for _, r := range runs {
		if own {
			r.handBack()
		}
		unread := r.unread(onlyNew && own)
		sizes = append(sizes, unread[:]...)
	}
	limit := j.g.options.Limits.ReplyBytes
	share := output.Share(min(limit, cmp.Or(j.narrow.ReplyBytes, limit)), sizes...)
	if len(runs) == 1 && (!j.many() || len(j.runs) > 1) {
		return runs[0].reply(caller, share, onlyNew)
	}
	return j.sumUp(convert(runs, func(r *run) Result { return r.reply(caller, share, onlyNew) }))
}

// handBack notes that the caller is about to stop waiting for the run.
func (r *run) handBack() {
	r.mu.Lock()
	s, running := r.site.session, r.record.Status == receipt.Running
	r.mu.Unlock()
	if !running || !r.taken.Load() {
		return
	}
	if r.handedBack.Store(true); s != nil && s.turn.stopWaiting(r) {
		<-r.done
	}
}

// unread returns how much of each stream a reply would cover.
func (r *run) unread(onlyNew bool) (sizes [2]int64) {
	r.mu.Lock()
	terminal, cursor := r.terminal, r.cursor
	r.mu.Unlock()
	if terminal != nil {
		terminal.Flush()
	}
	for i, stream := range r.output.Streams() {
		if sizes[i] = stream.Size(); onlyNew {
			sizes[i] -= cursor[i]
		}
	}
	return sizes
}

// standing returns a result without output. r.mu is held.
func (r *run) standing(own bool) Result {
	rec := &r.record
	result := Result{
		ID: r.id, Status: rec.Status, ExitCode: rec.ExitCode, Signal: rec.Signal, Reason: rec.Reason,
		Host: rec.Host, Session: rec.Session, Cwd: cmp.Or(r.endDir, rec.Cwd), DurationMS: rec.DurationMS,
		StdoutBytes: r.output.Stdout.Size(), StderrBytes: r.output.Stderr.Size(),
		Notice: r.masker().String(strings.Join(r.notices, "; ")), outcome: rec.StdoutSHA256 + rec.StderrSHA256,
	}
	if own {
		r.notices = nil
	}
	if result.Over() {
		r.endReported.Store(own || r.endReported.Load())
		return result
	}
	result.DurationMS = time.Since(rec.StartedAt).Milliseconds()
	if !r.job.many() {
		result.addNotice(r.nextCall())
	}
	return result
}

func (r *Result) addNotice(notice string) {
	if r.Notice != "" && notice != "" {
		r.Notice += "; "
	}
	r.Notice += notice
}

// nextCall says how to go on with a run that is not over. r.mu is held.
func (r *run) nextCall() string {
	switch {
	case r.record.Status == receipt.Paused:
		return "terminal_control with this id resumes or cancels it"
	case r.record.Status == receipt.AwaitingApproval && r.record.Approval == nil:
		return awaitingNotice(r.job.id)
	case !r.taken.Load():
		return "it has not started: terminal_execute with this id runs it"
	case r.terminal != nil:
		return "write_to_terminal types into it, read_terminal_output with this id follows it, and terminal_control cancels it"
	}
	return followNotice
}

const followNotice = "with this id, read_terminal_output follows it, terminal_execute waits for its end, and terminal_control cancels it"

func awaitingNotice(id string) string {
	return "a person must approve it, in termgate's console or with `termgate approve " + id + "`; terminal_execute with this id waits for that, and runs it"
}

func (r *run) reply(caller Caller, share int, onlyNew bool) Result {
	own := caller.Name == r.job.caller.Name
	r.mu.Lock()
	if then := r.then; then != nil && r.record.Status == receipt.Succeeded {
		r.mu.Unlock()
		result := then.job.reply(caller, []*run{then}, true)
		result.addNotice("the input's own receipt is " + r.id)
		return result
	}
	defer r.mu.Unlock()
	result := r.standing(own)
	texts := [2]*string{&result.Stdout, &result.Stderr}
	for i, stream := range r.output.Streams() {
		var from int64
		if onlyNew && own {
			from = r.cursor[i]
		}
		excerpt := stream.Excerpt(r.masker(), from, share)
		if *texts[i] = excerpt.Text; own {
			r.cursor[i] = max(r.cursor[i], excerpt.To)
		}
		if result.Truncated = result.Truncated || excerpt.Cut(); excerpt.Cut() && !r.job.many() {
			result.addNotice(fmt.Sprintf("bytes %d to %d of %s are left out: read_terminal_output with this id, stream %[3]s and offset %[1]d pages through them",
				excerpt.Gap[0], excerpt.Gap[1], streamNames[i]))
		}
	}
	return result
}

// sumUp makes one result of those of many hosts. The call is an error only if
// the command ended by itself nowhere.
func (j *job) sumUp(results []Result) Result {
	sum := Result{ID: j.id, Results: results}
	count := map[receipt.Status]int{}
	for _, r := range results {
		count[r.Status]++
		sum.StdoutBytes, sum.StderrBytes = sum.StdoutBytes+r.StdoutBytes, sum.StderrBytes+r.StderrBytes
		sum.Truncated, sum.DurationMS = sum.Truncated || r.Truncated, max(sum.DurationMS, r.DurationMS)
	}
	switch {
	case count[receipt.AwaitingApproval] > 0:
		sum.Status, sum.Notice = receipt.AwaitingApproval, awaitingNotice(j.id)
	case count[receipt.Running] > 0:
		sum.Status, sum.Notice = receipt.Running, followNotice
	case count[receipt.Paused] > 0:
		sum.Status = receipt.Paused
	case count[results[0].Status] == len(results):
		sum.Status = results[0].Status
	case count[receipt.Succeeded]+count[receipt.Failed] > 0:
		sum.Status = receipt.Failed
	default:
		sum.Status = receipt.Error
	}
	if sum.Over() && sum.Status != receipt.Succeeded {
		sum.Reason = fmt.Sprintf("it succeeded on %d of %d hosts", count[receipt.Succeeded], len(results))
	}
	if sum.Truncated {
		sum.addNotice("output is cut: read_terminal_output with a host's own id and an offset pages through it")
	}
	return sum
}

// recall answers from its receipt for a run that is no longer in memory.
func (g *Gateway) recall(caller Caller, id string, withOutput bool) Result {
	rec, err := g.Receipt(caller, id)
	if err != nil {
		return errorResult(err)
	}
	result := Result{
		ID: id, Status: rec.Status, ExitCode: rec.ExitCode, Signal: rec.Signal, Reason: rec.Reason,
		Host: rec.Host, Session: rec.Session, Cwd: rec.Cwd, DurationMS: rec.DurationMS,
		StdoutBytes: rec.StdoutBytes, StderrBytes: rec.StderrBytes, Notice: output.ErrReleased.Error(),
	}
	if withOutput {
		result.Stdout, result.Stderr, result.Truncated = rec.Stdout, rec.Stderr, rec.OutputTruncated
		result.Notice = "it ran earlier, and this is from its receipt"
	}
	return result
}
