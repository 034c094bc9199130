package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"termgate/gateway/output"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/redact"
	"termgate/targets/shell"
)

// An action is what a run does. The pipeline around it is the same for all.
type action interface {
	// outline says what is asked, before anything is known of the target.
	outline() outline
	// judge decides on the action as things stand in the session. It is called
	// again before a plan runs, with the earlier ruling.
	judge(r *run, at site, earlier *ruling) (ruling, error)
	// perform does what was allowed and recorded, until r's context ends.
	perform(r *run, at site) ending
}

type outline struct {
	kind, text string
	stdin      string
	env        map[string]string
	weight     int  // the memory that the action holds
	takesTurn  bool // it needs the session's shell
	err        error
}

// shown returns the texts of the caller's that an approver sees.
func (o outline) shown(ruled ruling) []string {
	texts := []string{cmp.Or(ruled.text, o.text), o.stdin}
	for name, value := range o.env {
		if !redact.SecretName(name) {
			texts = append(texts, value)
		}
	}
	return texts
}

// A site is an open session and its settings.
type site struct {
	destination
	session *session
}

// An ending is how a run came out.
type ending struct {
	status receipt.Status
	code   *int
	signal string
	reason string
}

var errTimeout = errors.New("it ran past its timeout")

// failure is the ending of a run that err kept from starting or finishing.
func (r *run) failure(err error) ending {
	cause := context.Cause(r.ctx)
	switch {
	case errors.As(err, new(refusal)):
		return ending{status: receipt.Denied, reason: err.Error()}
	case errors.Is(err, errTimeout):
		return ending{status: receipt.TimedOut, reason: err.Error()}
	case cause != nil && !errors.Is(cause, errStraggler) && (errors.Is(err, cause) || errors.Is(err, context.Canceled)):
		return ending{status: receipt.Cancelled, reason: cause.Error()}
	}
	return ending{status: receipt.Error, reason: err.Error()}
}

// A run is one action on one target, from its plan to its receipt. Whoever has
// taken it drives it, and must finish it or put it back.
type run struct {
	g      *Gateway
	job    *job
	id     string
	kind   string
	place  Place
	output *output.Output

	ctx      context.Context
	cancel   context.CancelCauseFunc
	controls chan control
	launched chan struct{} // closed once its command is with the shell
	done     chan struct{} // closed once the receipt is stored
	taken    atomic.Bool

	handedBack  atomic.Bool // its caller has stopped waiting for it
	endReported atomic.Bool // a reply has said that it is over

	// These belong to whoever has taken the run.
	action  action
	ticket  *ticket
	ruling  ruling
	problem error // why it cannot run, if that is known before it is executed

	mu        sync.Mutex
	record    receipt.Receipt // how it stands; text is masked as it is set
	site      site            // zero while the run is not in its session
	left      chan struct{}   // closed when it leaves the session
	sessionID string
	typed     typing
	terminal  *shell.Terminal
	then      *run // the run whose reply stands for this one's, once it has succeeded
	endDir    string
	notices   []string
	cursor    [2]int64 // how much of each stream replies have covered

	// What the last progress report was made of.
	progressed [2]int64
	lastLine   string
}

func (r *run) sessionKey() sessionKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	return sessionKey{r.record.Caller, r.record.Host, r.record.User, r.record.Session}
}

func (r *run) status() receipt.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.record.Status
}

func (r *run) take() bool { return r.taken.CompareAndSwap(false, true) }

func (r *run) putBack() {
	r.taken.Store(false)
	if cause := context.Cause(r.ctx); cause != nil {
		r.abort(cause)
	}
}

// abort cancels a run wherever it stands.
func (r *run) abort(cause error) {
	r.cancel(cause)
	if r.take() {
		r.finish(r.failure(context.Cause(r.ctx)))
	}
}

func (r *run) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *run) notify(notice string) { r.update(func() { r.notices = append(r.notices, notice) }) }

// admit brings the run into its session and judges it there. If it is to start
// now, it first waits for its turn, so that the ruling is on the state that the
// command will find. The run must leave afterwards, whatever the outcome.
func (r *run) admit(starting bool, earlier *ruling) error {
	o := r.action.outline()
	if o.err != nil {
		return o.err
	}
	at, err := r.enter(r.place)
	if err != nil {
		return err
	}
	s := at.session
	if other, twice := r.job.sessions.LoadOrStore(s.sessionKey, r); twice && other != r {
		r.g.release(s, r)
		return errors.New("hosts names this host and user twice, and the command runs once: see the other result")
	}
	r.update(func() {
		r.site, r.sessionID = at, s.id
		r.record.Host, r.record.User, r.record.Session, r.record.Mode = s.host, s.user, s.name, string(at.mode)
	})
	if starting && o.takesTurn {
		if err := s.turn.take(r); err != nil {
			return err
		}
	}
	ruled, err := r.action.judge(r, at, earlier)
	if err != nil {
		return err
	}
	if earlier != nil && ruled.Verdict != policy.Deny && !earlier.covers(ruled) {
		changed := "the file, or where its path leads, has changed"
		if o.kind == commandKind {
			changed = "the session's variables, its functions or where the paths lead may have changed"
		}
		return errors.New(changed + " since this was planned, so it was not run: plan it again, and execute it before anything else changes them")
	}
	r.ruling = ruled
	r.noteRuling()
	if ruled.Verdict == policy.Deny {
		return refusal{errors.New(ruled.Reason)}
	}
	if ruled.Verdict == policy.Ask {
		if err := r.checkShown(o.shown(ruled)...); err != nil {
			return err
		}
	}
	return r.greet(s, starting)
}

// enter acquires a session for the run.
func (r *run) enter(place Place) (site, error) {
	d, err := r.g.destination(r.job.caller, place.Host, place.User)
	if err != nil {
		return site{}, err
	}
	d.mode = policy.Stricter(d.mode, r.job.narrow.Mode)
	d.network = d.network && !r.job.narrow.NoNetwork
	r.update(func() {
		if r.left == nil {
			r.left = make(chan struct{})
		}
	})
	s, err := r.g.acquire(r.ctx, r.job.caller, d, place.Session, r)
	return site{d, s}, err
}

// greet tells the caller what it cannot know of a new session.
func (r *run) greet(s *session, starting bool) error {
	if r.job.preview {
		return nil
	}
	if reason, ok := r.g.takeFarewell(s); ok {
		news := reason + ", and this is a new one in " + s.shell.State().Dir + " without its variables"
		if starting && !r.ruling.ReadOnly {
			return errors.New(news + "; nothing was run, in case it counted on them: set up what it needs, and send it again")
		}
		r.notify(news)
	}
	s.greeted.Do(func() {
		if withheld := r.g.options.Withheld; s.host == LocalHost && len(withheld) > 0 {
			r.notify("commands do not inherit " + strings.Join(withheld, ", ") + "; the operator can list any but termgate's own under pass_env")
		}
	})
	return nil
}

func (r *run) leave() {
	r.mu.Lock()
	s, left := r.site.session, r.left
	r.site, r.left = site{}, nil
	r.mu.Unlock()
	if s != nil {
		s.turn.leave(r)
		r.g.release(s, r)
	}
	if left != nil {
		close(left)
	}
}

func (r *run) awaitLeaving() {
	r.mu.Lock()
	left := r.left
	r.mu.Unlock()
	if left != nil {
		<-left
	}
}

// start records that the run begins, and performs it.
func (r *run) start() {
	draft := r.draft()
	if err := r.g.options.Ledger.Begin(draft, !r.ruling.ReadOnly); err != nil {
		r.finish(r.failure(fmt.Errorf("nothing was run, because the ledger cannot be written: %w", err)))
		return
	}
	r.perform()
}

// perform does the action of a run whose start is in the ledger.
func (r *run) perform() {
	if err := context.Cause(r.ctx); err != nil {
		r.finish(r.failure(err))
		return
	}
	r.publish(EventStart)
	r.finish(r.action.perform(r, r.site))
}

// finish stores the receipt, and only then lets the session and the caller go on.
func (r *run) finish(end ending) {
	r.output.Close()
	final := r.seal(end)
	if err := r.g.record(final); err != nil {
		r.notify("the receipt could not be stored yet, and termgate keeps trying: " + err.Error())
	}
	r.leave()
	r.update(func() { r.record, r.terminal = *final, nil })
	r.action, r.ruling = nil, ruling{}
	r.publish(EventFinish)
	r.cancel(nil)
	r.job.runEnded(r)
	close(r.done)
}
