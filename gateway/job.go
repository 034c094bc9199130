package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"termgate/gateway/internal/stack"
	"termgate/policy"
	"termgate/receipt"
)

// A job is one request: a run, or one for each of many hosts, and the single
// approval that they may need.
type job struct {
	g        *Gateway
	id       string // the run's, unless there are many hosts
	caller   Caller
	secrets  *secrets
	known    knownSecrets // when it was asked for
	mentions string       // the names of its variables, and its text
	narrow   Narrowing
	runs     []*run
	created  time.Time
	weight   int
	preview  bool // nothing is asked, kept or published

	sessions sync.Map // the run for each sessionKey
	unjudged atomic.Int32
	judged   chan struct{}
	plan     Plan   // set before judged is closed
	held     []*run // judged but not started, and in no need of approval; likewise
	executed atomic.Bool
	approval approval

	unfinished atomic.Int32
	done       chan struct{}
	place      shelfPlace // guarded by Gateway.mu
}

// A task is an action and where to do it.
type task struct {
	place  Place
	action action
}

// newJob makes a job of one task, or with many a job that has an id of its own.
func (g *Gateway) newJob(caller Caller, narrow Narrowing, many bool, tasks ...task) *job {
	j := &job{g: g, caller: caller, narrow: narrow, created: time.Now(), judged: make(chan struct{}), done: make(chan struct{})}
	asked := tasks[0].action.outline()
	j.secrets, j.weight = g.secretsOf(caller), asked.weight
	j.known = j.secrets.learn(asked.env)
	// The job is remembered, and no command that ran comes near this size.
	j.mentions = clip(strings.Join(append(slices.Collect(maps.Keys(asked.env)), asked.text), " "), 2*g.options.Limits.CommandBytes)
	for _, t := range tasks {
		r := &run{
			g: g, job: j, id: receipt.NewID(), place: t.place, action: t.action, output: g.spool.New(),
			controls: make(chan control), launched: make(chan struct{}), done: make(chan struct{}),
		}
		r.ctx, r.cancel = context.WithCancelCause(g.ctx)
		r.taken.Store(true)
		r.openRecord()
		j.runs = append(j.runs, r)
	}
	if j.id = j.runs[0].id; many {
		j.id = receipt.NewID()
	}
	j.unjudged.Store(int32(len(tasks)))
	j.unfinished.Store(int32(len(tasks)))
	return j
}

func (j *job) many() bool { return j.id != j.runs[0].id }

// submit judges the runs side by side. With start, each that the policy allows
// starts at once, and each that it refuses ends; otherwise they wait for execute.
func (j *job) submit(start bool) {
	if !j.preview {
		j.g.register(j)
	}
	plans := make([]Plan, len(j.runs))
	waits := make([]bool, len(j.runs))
	var stragglers straggling
	for i, r := range j.runs {
		if start && r.kind == commandKind {
			r.ticket = j.g.arrivals.add(j.caller.Name, r.place)
		}
		j.g.spawn(func() {
			stack.Grow()
			problem := r.admit(start, nil)
			if problem != nil {
				r.ticket.forfeit()
			}
			if j.many() {
				stragglers.note(j, r, problem == nil && r.ruling.Verdict == policy.Ask)
			}
			r.problem, plans[i] = problem, r.plan(problem)
			r.publish(EventPlan)
			wait := !start || problem == nil && r.ruling.Verdict == policy.Ask
			if waits[i] = wait; wait {
				r.leave()
			} else if problem != nil {
				r.finish(r.failure(problem))
			}
			if j.unjudged.Add(-1) == 0 {
				j.conclude(plans, waits, start)
			}
			if !wait && problem == nil {
				r.start()
			}
		})
	}
}

// conclude follows the judging of the last run.
func (j *job) conclude(plans []Plan, waits []bool, started bool) {
	defer close(j.judged)
	if j.plan = plans[0]; j.many() {
		j.plan = mergePlans(j.id, plans)
	}
	if j.preview {
		return
	}
	var asked []*run
	for i, r := range j.runs {
		switch {
		case !waits[i]:
		case r.problem == nil && r.ruling.Verdict == policy.Ask:
			asked = append(asked, r)
		default:
			j.held = append(j.held, r)
		}
	}
	if len(asked) > 0 {
		j.ask(asked)
	} else if !started {
		j.g.shelve(j)
	}
	for _, r := range j.held {
		r.putBack()
	}
}

// execute starts the held runs of a judged job, once.
func (j *job) execute() {
	if j.executed.Swap(true) || len(j.held) == 0 {
		return
	}
	j.g.unshelve(j)
	for _, r := range j.held {
		if !r.take() {
			continue
		}
		if r.problem == nil && time.Since(j.created) > j.g.options.Limits.Approval {
			r.problem = errLapsed
		}
		r.resume(r.start)
	}
}

// resume judges a planned run again, in a goroutine of its own, and goes on to
// start unless its plan no longer holds.
func (r *run) resume(start func()) {
	r.handedBack.Store(false)
	r.g.spawn(func() {
		if earlier := r.ruling; r.problem == nil {
			r.problem = r.admit(true, &earlier)
		}
		if r.problem != nil {
			r.finish(r.failure(r.problem))
			return
		}
		start()
	})
}

func (j *job) abort(cause error) {
	for _, r := range j.runs {
		r.abort(cause)
	}
}

func (j *job) runEnded(r *run) {
	answered := j.approval.runEnded(j, r)
	switch {
	case j.unfinished.Add(-1) == 0:
		j.g.shelve(j)
		close(j.done)
	case answered && len(j.held) > 0 && !j.executed.Load():
		j.g.shelve(j) // what is left is a plan like any other
	}
}

// judgingTime is how long a call waits to learn whether it may run, even if it
// asked for less: "running" is a poor answer for what will be refused.
const judgingTime = 2 * time.Second

// follow executes a job, and waits until it is over or it is time to answer.
func (j *job) follow(ctx context.Context, wait Wait) {
	begun := time.Now()
	defer reportProgress(wait.Progress, j.progress)()
	defer func() {
		if errors.Is(context.Cause(ctx), ErrCancelled) {
			j.abort(ErrCancelled)
		}
	}()
	if sleep(ctx, j.judged, max(wait.For, judgingTime)); !isClosed(j.judged) {
		return
	}
	j.execute()
	waiting, stop := context.WithDeadline(ctx, begun.Add(wait.For))
	defer stop()
	if !j.awaitApproval(waiting, wait) {
		return
	}
	for _, r := range j.runs {
		if r.status() == receipt.AwaitingApproval {
			continue
		}
		if !r.awaitEnd(waiting, !j.many()) {
			return
		}
	}
}

// answer follows a job, and replies with all of its output.
func (j *job) answer(ctx context.Context, caller Caller, wait Wait) Result {
	j.follow(ctx, wait)
	if ctx.Err() != nil {
		caller = Caller{} // no one will see this reply, so it must not count as one
		if !errors.Is(context.Cause(ctx), ErrCancelled) {
			for _, r := range j.runs {
				r.handBack()
			}
		}
	}
	return j.reply(caller, j.runs, false)
}

// perform plans a job and executes it.
func (j *job) perform(ctx context.Context, wait Wait) Result {
	if errors.Is(context.Cause(ctx), ErrCancelled) {
		j.abort(ErrCancelled)
	}
	if j.submit(true); wait.Submitted != nil {
		wait.Submitted()
	}
	return j.answer(ctx, j.caller, wait)
}

// Execute runs a plan, once, and waits for its approval if it needs one. Called
// again, it answers for the same run.
func (g *Gateway) Execute(ctx context.Context, caller Caller, id string, wait Wait) Result {
	j, runs := g.find(caller, id)
	switch {
	case j == nil:
		return g.recall(caller, id, true)
	case id != j.id && !runs[0].taken.Load():
		return errorResult(errors.New("this is one host's part of the plan " + j.id + ": execute that"))
	case id != j.id:
		sleep(ctx, runs[0].done, wait.For)
		return j.reply(caller, runs, false)
	}
	if holder := g.holderAhead(runs[0]); holder != nil && !j.many() {
		return errorResult(fmt.Errorf("%w; this plan is kept, and can be executed afterwards", busy(holder)))
	}
	wait.ForApproval = true
	return j.answer(ctx, caller, wait)
}
