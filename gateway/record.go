package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"termgate/gateway/action"
	"termgate/gateway/inventory"
	"termgate/gateway/output"
	"termgate/gateway/sessions"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/receipt/redact"
)

// How much a receipt holds of each stream, of what was written, of a reason, and
// of a directory.
const (
	maxExcerpt = 4 << 10
	maxWritten = 16 << 10 // stdin, or a diff
	maxReason  = 2 << 10
	maxDir     = 4 << 10
)

// newRecord notes what is asked, for all runs of the batch.
func (b *batch) newRecord(summary action.Summary, valid bool) receipt.Receipt {
	record := receipt.Receipt{Action: summary.Kind, Caller: b.caller.Name, StartedAt: time.Now(), Decision: policy.Deny.String()}
	b.setCommand(&record, summary.Text)
	if valid { // else a name may be anything, even a secret
		record.EnvNames = slices.Sorted(maps.Keys(summary.Env))
		b.stdin = recordInput(summary.Text, summary.Stdin, b.masks)
	}
	return record
}

// recordedInput is what a receipt holds of a command's stdin.
type recordedInput struct {
	excerpt, hash string
	hasPassword   bool // the line gives one to sudo -S or its like, there or by a pipe
}

// recordInput also keeps those passwords out of the rest of the record.
func recordInput(line, stdin string, masks *output.Masks) recordedInput {
	start := strings.Clone(stdin[:min(len(stdin), maxWritten)]) // the masks must not hold on to all of stdin
	// stdin may be a script, and so hold such lines itself.
	for _, password := range slices.Concat(redact.Passwords(line, start), redact.Passwords(start, "")) {
		masks.Hide(password)
	}
	in := recordedInput{hasPassword: redact.TakesPassword(line) || redact.TakesPassword(stdin)}
	if stdin == "" {
		return in
	}
	mask := masks.Record()
	if len(start) < len(stdin) {
		start = start[:len(start)-mask.Unsettled([]byte(start))] + "\n…"
	}
	in.excerpt = output.Clip(mask.Stdin(line, start), maxWritten)
	if !in.hasPassword {
		in.hash = receipt.Hash([]byte(stdin))
	}
	return in
}

// isSecret reports whether a run touches secrets. Its caller reads its receipt,
// and the ledger outlasts them, so it leaves no stdin, diff or further output.
func isSecret(record *receipt.Receipt) bool {
	return slices.Contains(record.Effects, string(policy.Secret))
}

func (b *batch) setCommand(record *receipt.Receipt, text string) {
	limit := b.g.Inventory().Limits.CommandBytes
	record.Command = output.Clip(b.masks.Plan().Command(output.Clip(text, limit+redact.Context)), limit)
	record.CommandSHA256 = receipt.Hash([]byte(text))
	if record.Command != text && redact.TakesPassword(text) {
		record.CommandSHA256 = "" // It could confirm a guess.
	}
}

// openRecord gives a run its record. Its place has not been checked yet.
func (r *run) openRecord(record receipt.Receipt, place Place) {
	name := func(text string) string {
		return output.Abridge(r.batch.masks.Place().String(output.Clip(text, redact.Context)))
	}
	record.ID, record.Host, record.Session = r.id, name(cmp.Or(place.Host, inventory.LocalHost)), name(cmp.Or(place.Session, sessions.DefaultName))
	r.record = record
}

func (r *run) noteRuling(ruling action.Ruling) {
	b, record := r.batch, r.record
	if ruling.Text != "" {
		b.setCommand(&record, ruling.Text)
	}
	record.Mode = string(r.lease.Destination.Mode)
	record.Cwd = output.Clip(b.masks.Place().String(ruling.Dir), maxDir)
	record.Decision, record.Risk, record.Effects = ruling.Verdict.String(), ruling.Risk, nil
	for _, effect := range ruling.Effects {
		record.Effects = append(record.Effects, string(effect))
	}
	record.Stdin, record.StdinSHA256 = b.stdin.excerpt, b.stdin.hash
	if isSecret(&record) {
		record.Stdin, record.StdinSHA256 = "", ""
	}
	b.update(func() { r.record = record })
}

// recordStart commits the start of the run, and uses its approval up. If it
// fails, nothing runs.
func (r *run) recordStart(ruling action.Ruling) error {
	b, draft := r.batch, r.record
	b.g.batches.unshelve(b)
	if err := context.Cause(r.ctx); err != nil {
		return err
	}
	draft.StartedAt, draft.Confinement = time.Now(), ruling.Confinement
	if err := r.begin(ledger.Start{Draft: &draft, Handle: r.ledgerHandle()}, ruling); err != nil {
		return err
	}
	b.update(func() { r.state, r.started, r.record = starting, true, draft })
	r.publish(EventStart, nil)
	return nil
}

// needsReceipt is false for a plan that came to nothing by itself: no one
// executed or cancelled it, and no person was asked. A run that is handed over
// gets its receipt from the next process.
func (r *run) needsReceipt(err error) bool {
	b := r.batch
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.purpose != previewing && !errors.Is(err, errHandedOver) && (b.executed || b.asks || !errors.Is(err, errDiscarded) && !errors.Is(err, errShutdown))
}

// seal returns the receipt of a run that has ended, ready to be signed.
func (r *run) seal(outcome action.Outcome) receipt.Receipt {
	final, mask := r.record, r.batch.masks.Record()
	if errors.Is(outcome.Err, errHandedOver) {
		final.Status, final.Reason = receipt.Running, errHandedOver.Error()
		if r.endSent {
			final.Reason = "its host is out of reach, so it could not be ended: it goes on until its timeout, or until a termgate that adopts it gets there"
		}
		return final
	}
	if outcome.Text != "" {
		r.batch.setCommand(&final, outcome.Text)
	}
	code := outcome.Code()
	final.Status, final.ReasonCode, final.Reason = code.Status(), string(code), r.explain(outcome.Err)
	final.ExitCode, final.Signal, final.ContentSHA256 = outcome.ExitCode, outcome.Signal, outcome.ContentSHA256
	final.FinishedAt = time.Now()
	final.DurationMS = final.FinishedAt.Sub(final.StartedAt).Milliseconds()
	final.Confinement = cmp.Or(final.Confinement, "none")
	if !isSecret(&final) {
		final.Diff = output.Clip(outcome.Diff, maxWritten)
	}

	stdout, stderr := &r.output.Stdout, &r.output.Stderr
	out, errOut := stdout.Excerpt(mask, 0, maxExcerpt), stderr.Excerpt(mask, 0, maxExcerpt)
	final.Stdout, final.StdoutBytes, final.StdoutSHA256 = out.Text, stdout.Size(), stdout.SHA256()
	final.Stderr, final.StderrBytes, final.StderrSHA256 = errOut.Text, stderr.Size(), stderr.SHA256()
	final.OutputTruncated = out.Cut() || errOut.Cut()
	// Where sudo wants no password, its command reads that, and may print it.
	if r.batch.stdin.hasPassword && redact.HasMark(out.Text+errOut.Text) {
		final.StdoutSHA256, final.StderrSHA256 = "", ""
	}
	if outcome.OutputMissing {
		const missing = "the end of its output is missing, since it could not be had from the target"
		final.StdoutSHA256, final.StderrSHA256, final.OutputTruncated = "", "", true
		final.Reason = strings.TrimPrefix(final.Reason+"; "+missing, "; ")
		r.notify(missing)
	}
	if !r.started {
		return abridged(final)
	}
	return final
}

// abridged keeps the record of what did not start to a few KiB, however large
// the request. The hashes are still those of the whole.
func abridged(record receipt.Receipt) receipt.Receipt {
	const maxCommand, maxStdin, maxNames, maxName = 2 << 10, 512, 16, 64
	record.Command, record.Stdin = output.Clip(record.Command, maxCommand), output.Clip(record.Stdin, maxStdin)
	record.EnvNames = slices.Clone(record.EnvNames[:min(len(record.EnvNames), maxNames)])
	for i, name := range record.EnvNames {
		record.EnvNames[i] = output.Clip(name, maxName)
	}
	return record
}

// explain returns an error as a reason: masked and bounded.
func (r *run) explain(err error) string {
	if err == nil {
		return ""
	}
	return output.Clip(r.batch.masks.Record().String(output.Clip(err.Error(), maxReason+redact.Context)), maxReason)
}
