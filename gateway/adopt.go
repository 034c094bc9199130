package gateway

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"termgate/gateway/action"
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
	"termgate/gateway/sessions"
	"termgate/receipt/ledger"
	"termgate/targets"
	"termgate/targets/shell"
)

const (
	// adoptEvery is how often a server looks for the runs of one that has ended.
	adoptEvery = time.Second
	// adoptWithin is how long after its timeout a run waits to be adopted. A target
	// keeps its record for as long.
	adoptWithin = 7 * 24 * time.Hour
	// leastTimeLeft lets an adopted run's host be reached, even if the run's time is up.
	leastTimeLeft = 10 * time.Second
)

// errHandedOver ends a run in this process, and in no other way.
var errHandedOver = errors.New("termgate is stopping; the command goes on, and the next termgate follows it under the same id")

// A handover is what the ledger holds for the process that adopts a run.
type handover struct {
	Handle  shell.Handle    `json:"handle"`
	CallID  string          `json:"call_id"`
	Entry   string          `json:"entry,omitempty"` // of its caller, in the configuration
	Scope   string          `json:"scope,omitempty"` // of its session
	Session sessions.Key    `json:"session"`
	Address targets.Address `json:"address"`
	// NeedsMasks means that its output is masked by values that only its first process has.
	NeedsMasks bool `json:"needs_masks"`

	Timeout  time.Duration `json:"timeout,format:nano"`
	Deadline time.Time     `json:"deadline"`
	PausedAt time.Time     `json:"paused_at,omitzero"`
	// Why it is to be ended, if it is.
	EndCode   reason.Code `json:"end_code,omitempty"`
	EndReason string      `json:"end_reason,omitempty"`
}

// timeLeft is how long the run may still take, once it is not paused.
func (h *handover) timeLeft() time.Duration { return h.Deadline.Sub(cmp.Or(h.PausedAt, time.Now())) }

// adoptionScope names the processes that serve the same callers, and can reach a
// host. Only servers share their hosts from one machine to the next.
func (g *Gateway) adoptionScope(local bool) string {
	switch {
	case g.role != Server:
		return "local" + g.ledger.Machine()
	case local:
		return "serve" + g.ledger.Machine()
	}
	return "serve"
}

// protect readies the target for a change to outlive this process.
func (r *run) protect(a action.Action, ruling *action.Ruling) error {
	b := r.batch
	if err := action.Protect(r.ctx, a, r.site(), ruling, b.timeout); err != nil || ruling.Handle == nil {
		return err
	}
	r.handover = &handover{
		Handle: *ruling.Handle, CallID: b.id, Entry: b.caller.Entry, Scope: b.g.scope, Session: r.key, Address: r.lease.Destination.Address,
		NeedsMasks: b.masks.HasValues(), Timeout: b.timeout, Deadline: time.Now().Add(b.timeout),
	}
	r.handover.Address.User = r.key.User
	return nil
}

// ledgerHandle returns the handover as the ledger keeps it, or nil if the run has none.
func (r *run) ledgerHandle() *ledger.Handle {
	h := r.handover
	if h == nil {
		return nil
	}
	body, _ := json.Marshal(h, jsontext.AllowInvalidUTF8(true)) // nothing else could fail
	return &ledger.Handle{Scope: r.batch.g.adoptionScope(h.Address.Host == ""), Until: time.Now().Add(h.timeLeft() + adoptWithin), Body: body}
}

// amendHandover tells a later process what has been done to the run, if it is protected.
// It reports whether the run has turned out to be another's by now.
func (r *run) amendHandover(amend func(*handover)) (lost bool) {
	if r.handover == nil {
		return false
	}
	amend(r.handover)
	err := r.batch.g.ledger.Amend(r.id, r.ledgerHandle())
	if err != nil {
		r.batch.g.log.Warn("noting a run's state for a restart", "id", r.id, "error", err)
	}
	return errors.Is(err, ledger.ErrFenced)
}

// adoptLoop is for a server, which may have started before the last one ended. A
// stdio process adopts only as it starts or is asked for a run, since each has
// its own client, and the run's own is likely to come back.
func (g *Gateway) adoptLoop() {
	for {
		select {
		case <-time.After(adoptEvery):
			g.tryToAdopt()
		case <-g.ctx.Done():
			return
		}
	}
}

func (g *Gateway) tryToAdopt() {
	if err := g.Adopt(); err != nil {
		g.log.Warn("adopting the runs of an earlier termgate", "error", err)
	}
}

// Adopt takes over the changes of ended processes that served this one's callers.
func (g *Gateway) Adopt() error {
	if g.role == OneCommand || g.peers.Agreed() != nil {
		return nil
	}
	g.admit.RLock()
	defer g.admit.RUnlock()
	g.adopting.Lock()
	defer g.adopting.Unlock()
	if g.ctx.Err() != nil {
		return nil
	}
	orphans, err := g.ledger.Adopt(g.adoptionScope(false), g.peers.IsHome)
	if here := g.adoptionScope(true); err == nil && here != g.adoptionScope(false) {
		var local []ledger.Orphan // No other machine can have these, wherever their caller's home is.
		local, err = g.ledger.Adopt(here, func(caller string) bool {
			g.peers.IsHome(caller)
			return true
		})
		orphans = append(orphans, local...)
	}
	batches := map[string]*batch{}
	for _, orphan := range orphans {
		g.addOrphan(batches, orphan)
	}
	for _, b := range batches {
		g.batches.add(b)
		for _, r := range b.runs {
			g.runs.Go(func() { r.finish(r.resume()) })
		}
	}
	return err
}

// addOrphan makes a run of an orphan, in the batch of its call.
func (g *Gateway) addOrphan(batches map[string]*batch, orphan ledger.Orphan) {
	draft, h := orphan.Draft, new(handover)
	damage := json.Unmarshal(orphan.Handle.Body, h)
	id := cmp.Or(h.CallID, draft.ID)
	b := batches[id]
	if b == nil {
		b = g.emptyBatch(Caller{Name: draft.Caller, Entry: h.Entry}, action.Summary{Timeout: h.Timeout}, executing)
		b.id, b.adopted, b.permit = id, true, newPermit(action.Summary{}, 0, 0)
		close(b.concluded)
		batches[id] = b
	}
	r := b.addRun(draft.ID)
	r.handover, r.invalid = h, damage
	r.state, r.started, r.record, r.key = starting, true, draft, h.Session
	r.lease = g.sessions.Adopt(sessions.Request{
		Caller: b.caller, Destination: inventory.Destination{Name: h.Session.Host, Address: h.Address}, Turn: r.id, Cancel: r.cancel,
	}, h.Scope, h.Session, draft.Cwd, h.timeLeft())
	r.sessionID = r.lease.SessionID
}

// resume is the path of an adopted run, which has been judged, approved and started.
func (r *run) resume() action.Outcome {
	h := r.handover
	if r.invalid != nil {
		return action.Outcome{OutputMissing: true, Err: reason.GatewayLost.Errorf("termgate ended during this run, and its record in the ledger is damaged: %w", r.invalid)}
	}
	r.notify("termgate was restarted during this run, and has taken it over")
	sudo := r.adoptedSudo()
	if h.NeedsMasks || h.Handle.Sudo && !r.learnPassword(sudo) {
		r.output.Withhold()
		r.notify("its output is withheld, since the secret values that would be masked in it were known only to the earlier termgate")
	}
	if h.EndCode != "" {
		r.cancel(h.EndCode.Errorf("%s", h.EndReason))
	}
	host, err := r.awaitHost()
	if err != nil {
		return action.Outcome{OutputMissing: true, Err: err}
	}
	r.publish(EventStart, nil)
	return r.supervise(action.Adopt(host, h.Handle, r.record.StartedAt, sudo, r.output))
}

// learnPassword fetches sudo's password, if there is one, so that it is masked in
// the run's output as it was before. It reports whether that worked.
func (r *run) learnPassword(sudo *shell.Sudo) bool {
	if sudo.Password == nil {
		return true
	}
	_, err := sudo.Password(r.ctx)
	return err == nil
}

// adoptedSudo has a password only if the run's host is still listed at its address.
func (r *run) adoptedSudo() *shell.Sudo {
	g, h := r.batch.g, r.handover
	d, err := g.Inventory().Find(r.batch.caller, h.Session.Host, h.Address.User)
	if err != nil || d.Address != h.Address {
		d = inventory.Destination{Name: h.Session.Host}
	}
	return g.passwords.Sudo(d, h.Session.User)
}

// awaitHost tries until the run's time is up, since an ssh config can be mended.
func (r *run) awaitHost() (*shell.Host, error) {
	g := r.batch.g
	ctx, cancel := context.WithTimeout(g.ctx, max(r.handover.timeLeft(), leastTimeLeft))
	defer cancel()
	for {
		host, err := r.lease.Host(ctx)
		if err == nil {
			return host, nil
		}
		r.noteLink(err)
		select {
		case <-time.After(5 * time.Second):
		case <-ctx.Done():
			if g.ctx.Err() != nil {
				return nil, errHandedOver
			}
			return nil, unreachableTooLong(err)
		}
	}
}
