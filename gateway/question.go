package gateway

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"termgate/gateway/action"
	"termgate/gateway/approvals"
	"termgate/gateway/files"
	"termgate/receipt"
	"termgate/receipt/ledger"
	"termgate/receipt/redact"
)

// ask puts one question for the runs that have rulings. It says all that an
// approver must see.
func (b *batch) ask(summary action.Summary, rulings map[*run]action.Ruling) (*approvals.Question, error) {
	mask, now := b.masks.Plan().Command, time.Now()
	request := ledger.Request{
		ID: b.id, Caller: b.caller.Name, Action: summary.Kind, CreatedAt: now, ExpiresAt: now.Add(b.g.inventory.Limits.Approval),
		Stdin: b.masks.Plan().Stdin(summary.Text, summary.Stdin), Env: redact.Env(summary.Env),
	}
	for name, value := range request.Env {
		request.Env[name] = mask(value)
	}
	digest := hmac.New(sha256.New, b.g.digestKey)
	fmt.Fprintf(digest, "%q %q %q %s %q", b.id, summary.Kind, summary.Text, receipt.Hash([]byte(summary.Stdin)), summary.Env)
	var diffs files.Diffs
	var drafts []*receipt.Receipt
	for _, r := range b.runs {
		ruling, waits := rulings[r]
		if !waits {
			continue
		}
		s := r.look()
		target := ledger.Target{Host: s.record.Host, User: s.record.User, Session: s.record.Session, Cwd: s.record.Cwd}
		request.Command = s.record.Command
		diffs.Add(s.record.Host, ruling.Diff)
		request.Targets = append(request.Targets, target)
		request.Risk = action.HigherRisk(request.Risk, s.record.Risk)
		request.Effects = action.Union(request.Effects, s.record.Effects)
		request.Reasons = action.Union(request.Reasons, s.plan.Reasons)
		fmt.Fprintf(digest, " %q %q", target, ruling.StateDigest)
		drafts = append(drafts, new(abridged(s.record)))
	}
	request.Diff = diffs.Text(b.many())
	if slices.ContainsFunc([]string{request.Command, request.Stdin, request.Diff}, redact.HasMark) {
		request.Reasons = append(request.Reasons, "Part of it is masked as a secret. The agent can have any word masked, so approve only if you know what stands there.")
	}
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
