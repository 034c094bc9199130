package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/receipt/redact"
)

const (
	// receiptBytes is how much of each stream a receipt holds.
	receiptBytes = 4 << 10
	// maxBacklog bounds the receipts that wait for a ledger that cannot be written.
	// No run starts meanwhile, so beyond the runs in flight they are all refusals.
	maxBacklog = 4096
)

// openRecord notes what is asked. Nothing in it has been checked yet.
func (r *run) openRecord() {
	o := r.action.outline()
	r.kind = o.kind
	r.record = receipt.Receipt{
		ID: r.id, Action: o.kind, Caller: r.job.caller.Name, Status: receipt.Running, StartedAt: time.Now(),
		Host:     abridge(r.maskPlace(cmp.Or(r.place.Host, LocalHost))),
		Session:  abridge(r.maskPlace(cmp.Or(r.place.Session, defaultSession))),
		Decision: policy.Deny.String(),
	}
	r.noteCommand(o.text)
	if o.err == nil {
		r.record.EnvNames = slices.Sorted(maps.Keys(o.env))
	}
}

// noteCommand sets the record's command; r.mu is held, or r is not shared yet.
func (r *run) noteCommand(text string) {
	limit := r.g.options.Limits.CommandBytes
	r.record.Command = clip(r.maskPlan(clip(text, limit+redact.Context)), limit)
	r.record.CommandSHA256 = receipt.Hash([]byte(text))
}

func (r *run) noteRuling() {
	r.update(func() {
		if r.ruling.text != "" {
			r.noteCommand(r.ruling.text)
		}
		r.record.Cwd, r.record.Decision, r.record.Risk = r.maskPlace(r.ruling.dir), r.ruling.Verdict.String(), r.ruling.Risk
		r.record.Effects = convert(r.ruling.Effects, func(e policy.Effect) string { return string(e) })
	})
}

// draft returns the receipt as it would read if termgate died now.
func (r *run) draft() *receipt.Receipt {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.StartedAt = time.Now()
	if s := r.site.session; s != nil && r.kind == commandKind && !leavesConfinement(r.ruling.Decision, r.site) {
		r.record.Confinement = s.shell.Confinement
	}
	draft := r.record
	return &draft
}

// seal returns the receipt of a run that has ended, ready to be signed.
func (r *run) seal(end ending) *receipt.Receipt {
	masker := r.recordMasker()
	r.mu.Lock()
	final := r.record
	r.mu.Unlock()
	final.Status, final.ExitCode, final.Signal, final.Reason = end.status, end.code, end.signal, clip(masker.String(end.reason), receiptBytes)
	final.FinishedAt = time.Now()
	final.DurationMS = final.FinishedAt.Sub(final.StartedAt).Milliseconds()
	final.Confinement = cmp.Or(final.Confinement, "none")

	stdout, stderr := &r.output.Stdout, &r.output.Stderr
	out, errOut := stdout.Excerpt(masker, 0, receiptBytes), stderr.Excerpt(masker, 0, receiptBytes)
	final.Stdout, final.StdoutBytes, final.StdoutSHA256 = out.Text, stdout.Size(), stdout.SHA256()
	final.Stderr, final.StderrBytes, final.StderrSHA256 = errOut.Text, stderr.Size(), stderr.SHA256()
	final.OutputTruncated = out.Cut() || errOut.Cut()
	return &final
}

// record stores a receipt, or keeps it for another try.
func (g *Gateway) record(final *receipt.Receipt) error {
	stored := *final
	err := g.options.Ledger.Finish(&stored)
	if err != nil {
		g.options.Log.Error("storing a receipt", "id", final.ID, "error", err)
		g.mu.Lock()
		defer g.mu.Unlock()
		if len(g.unrecorded) < maxBacklog {
			g.unrecorded = append(g.unrecorded, &stored)
		}
	}
	return err
}

// recordBacklog tries again to store what could not be. One goroutine calls it
// at a time.
func (g *Gateway) recordBacklog() error {
	for {
		g.mu.Lock()
		backlog := g.unrecorded
		g.mu.Unlock()
		if len(backlog) == 0 {
			return nil
		}
		if err := g.options.Ledger.Finish(backlog[0]); err != nil && !errors.Is(err, ledger.ErrRecorded) {
			return fmt.Errorf("%d receipts are not stored: %w", len(backlog), err)
		}
		g.mu.Lock()
		g.unrecorded = g.unrecorded[1:]
		g.mu.Unlock()
	}
}

// Receipt returns the receipt of a run that is over.
func (g *Gateway) Receipt(caller Caller, id string) (receipt.Signed, error) {
	signed, err := g.options.Ledger.Get(id)
	switch {
	case err == nil && caller.owns(signed.Caller):
		return signed, nil
	case err != nil && !errors.Is(err, ledger.ErrNotFound):
		return receipt.Signed{}, err
	}
	j, runs := g.find(caller, id)
	switch {
	case j == nil:
		return receipt.Signed{}, unknownID(id)
	case runs[0].id != id:
		return receipt.Signed{}, fmt.Errorf("receipt %w: %s is a call on many hosts, and each of its results has a receipt under its own id", ErrNotFound, id)
	}
	return receipt.Signed{}, fmt.Errorf("receipt %w: %s has not been executed, or is not over, and gets one when it ends", ErrNotFound, id)
}

// Receipts lists the receipts that a caller may see, newest first.
func (g *Gateway) Receipts(caller Caller, filter ledger.Filter) ([]receipt.Signed, error) {
	if filter.Caller != "" && !caller.owns(filter.Caller) {
		return []receipt.Signed{}, nil
	}
	if !caller.Operator {
		filter.Caller = caller.Name
	}
	// Another process may have died since this one started.
	if err := g.options.Ledger.Recover(); err != nil {
		g.options.Log.Warn("recovering the runs of dead processes", "error", err)
	}
	return g.options.Ledger.List(filter)
}

func unknownID(id string) error {
	return fmt.Errorf("id %q %w: use the id of an earlier reply; a plan that is not executed lapses, and can be made again", abridge(id), ErrNotFound)
}
