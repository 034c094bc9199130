package gateway

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"termgate/gateway/action"
	"termgate/gateway/approvals"
	"termgate/gateway/files"
	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/policy"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/receipt/redact"
)

// showIntent returns a caller's words as approvers and receipts get them.
func (b *batch) showIntent(intent string) string {
	intent = b.masks.Plan().String(output.Clip(intent, redact.Context))
	return output.Abridge(strings.Join(strings.Fields(intent), " "))
}

// seekGrant notes what a run would ask a person, and any grant that answers that.
func (r *run) seekGrant(a action.Action, ruling action.Ruling, refusal error) {
	if refusal != nil || ruling.Verdict != policy.Ask {
		return
	}
	b, summary := r.batch, a.Summary()
	r.need = approvals.Need{Decision: ruling.Decision, Accounts: []ledger.Account{{Host: r.key.Host, User: r.key.User}}}
	if source := ruling.Source; source != nil {
		r.need.Accounts = append(r.need.Accounts, ledger.Account{Host: source.Host, User: source.User})
	}
	if summary.Kind == "input" {
		return
	}
	same := fmt.Appendf(nil, "%q %q %q %q %q %q", r.need.Accounts, summary.Kind, summary.Text, summary.Env, ruling.Dir, ruling.RealPaths())
	for _, text := range append(summary.Content, summary.Stdin) {
		same = append(same, receipt.Hash([]byte(text))...)
	}
	r.need.Digest = b.g.ledger.Keys().Digest("action", same)
	r.grant = b.g.approvals.GrantFor(b.caller, r.need)
}

// begin commits the start of a run, with whatever permits it.
func (r *run) begin(start ledger.Start, ruling action.Ruling) error {
	b := r.batch
	switch {
	case b.question != nil:
		return b.question.Use(start)
	case r.grant != nil && ruling.Verdict == policy.Ask:
		need := r.need
		need.Decision = ruling.Decision // it may have been judged again
		return b.g.approvals.UseGrant(*r.grant, b.caller, need, start)
	}
	return reason.Unrecorded(b.g.ledger.Begin(start, !ruling.ReadOnly))
}

// ask puts one question for the runs that have rulings. It says all that an
// approver must see.
func (b *batch) ask(summary action.Summary, rulings map[*run]action.Ruling) (*approvals.Question, error) {
	mask, now := b.masks.Plan().Command, time.Now()
	request := ledger.Request{
		ID: b.id, Action: summary.Kind, CreatedAt: now, ExpiresAt: now.Add(b.g.Inventory().Limits.Approval),
		Stdin: b.masks.Plan().Stdin(summary.Text, summary.Stdin), Env: redact.Env(summary.Env),
		TTY: summary.TTY, TimeoutSeconds: b.timeout.Seconds(),
	}
	for name, value := range request.Env {
		request.Env[name] = mask(value)
	}
	digest := hmac.New(sha256.New, b.g.digestKey)
	fmt.Fprintf(digest, "%q %q %q %s %q", b.id, summary.Kind, summary.Text, receipt.Hash([]byte(summary.Stdin)), summary.Env)
	var diffs files.Diffs
	var drafts []*receipt.Receipt
	var needs []approvals.Need
	for _, r := range b.runs {
		ruling, waits := rulings[r]
		if !waits {
			continue
		}
		s := r.look()
		target := ledger.Target{Host: s.record.Host, User: s.record.User, Session: s.record.Session, Cwd: s.record.Cwd}
		target.Batch, request.Batches = r.batchNumber()
		diffs.Add(s.record.Host, ruling.Diff)
		request.Command, request.Intent = s.record.Command, s.record.Intent
		request.Unseen = ruling.Unseen()
		request.Targets = append(request.Targets, target)
		if source := ruling.Source; source != nil && source.Host != target.Host {
			request.Targets = append(request.Targets, ledger.Target{Host: source.Host, User: source.User, Session: source.Name})
		}
		if ruling.Verdict == policy.Ask {
			needs = append(needs, r.need)
		}
		request.Risk = action.HigherRisk(request.Risk, s.record.Risk)
		request.Effects = action.Union(request.Effects, s.record.Effects)
		request.Reasons = action.Union(request.Reasons, s.plan.Reasons)
		fmt.Fprintf(digest, " %#v %q", target, ruling.StateDigest)
		drafts = append(drafts, new(abridged(s.record)))
	}
	if b.rollout != nil {
		request.MaxFailures = b.rollout.maxFailures
	}
	request.Diff = diffs.Text(b.many())
	shown := slices.AppendSeq([]string{request.Command, request.Stdin, request.Diff}, maps.Values(request.Env))
	if slices.ContainsFunc(shown, redact.HasMark) {
		request.Reasons = append(request.Reasons, "Part of it is masked as a secret. The agent can have any word masked, so approve only if you know what stands there.")
	}
	request.Offers = approvals.Offers(needs, output.Abridge(request.Command), mask)
	request.Digest = hex.EncodeToString(digest.Sum(nil))
	return b.g.approvals.Ask(b.caller, request, b.weight+len(b.runs)*parkedWeight, drafts)
}

// shownTexts returns the texts of the caller's that an approver sees.
func shownTexts(summary action.Summary, ruling action.Ruling) []string {
	texts := []string{cmp.Or(ruling.Text, summary.Text), summary.Stdin}
	for name, value := range summary.Env {
		if !redact.SecretName(name) {
			texts = append(texts, value)
		}
	}
	return texts
}
