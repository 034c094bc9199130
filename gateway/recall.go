package gateway

import (
	"context"
	"slices"
	"strings"
	"time"

	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

// elsewherePoll is how often a call looks at a run that another process follows.
const elsewherePoll = 250 * time.Millisecond

// Holds reports whether a plan or a run that a caller may see is in this process's memory.
func (g *Gateway) Holds(caller Caller, id string) bool {
	b, _ := g.batches.find(caller, id)
	return b != nil
}

// find returns the batch that has an id, and the runs that the id stands for. It
// may be one that has just lost its process. While another process has it, find
// waits for at most patience.
func (g *Gateway) find(ctx context.Context, caller Caller, id string, patience time.Duration) (*batch, []*run) {
	if b, runs := g.batches.find(caller, id); b != nil {
		return b, runs
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		g.tryToAdopt()
		b, runs := g.batches.find(caller, id)
		if b != nil || g.runningElsewhere(caller, id) == nil {
			return b, runs
		}
		select {
		case <-time.After(elsewherePoll):
		case <-ctx.Done():
			return nil, nil
		}
	}
}

// recall answers from the ledger for a run or a call that is not in memory.
func (g *Gateway) recall(caller Caller, id string, withOutput bool) Result {
	if result := g.runningElsewhere(caller, id); result != nil {
		return *result
	}
	signed, err := g.Receipt(caller, id)
	if err != nil {
		parts, _ := g.endedParts(caller, id)
		if len(parts) == 0 {
			return errorResult(err)
		}
		sum := sumUp(id, parts)
		sum.AddNotice("it was over before this call: terminal_receipt with a host's own id has its output")
		return sum
	}
	result := resultOf(signed.Receipt)
	result.Notice = "it was over before this call, and this is from its receipt"
	if withOutput {
		result.Stdout, result.Stderr, result.Truncated = signed.Stdout, signed.Stderr, signed.OutputTruncated
	} else if signed.StdoutBytes+signed.StderrBytes > 0 {
		result.Notice = output.ErrReleased.Error()
	}
	return result
}

// runningElsewhere answers for a run or a call that another process follows, if one does.
func (g *Gateway) runningElsewhere(caller Caller, id string) *Result {
	g.recover()
	draft, err := g.ledger.Running(id)
	if err != nil || !g.Inventory().Sees(caller, draft.Caller, draft.Host) {
		return nil
	}
	result := Result{ID: id, CallID: id}
	if draft.ID == id {
		result = resultOf(draft)
	}
	result.Status, result.ReasonCode, result.DurationMS = receipt.Running, "", time.Since(draft.StartedAt).Milliseconds()
	result.Reason, result.Elsewhere = "another termgate process follows it, and only that one can show its output, pause or cancel it", true
	return &result
}

// endedParts returns the results in the receipts of a call on many hosts. If it
// cannot find them all, it returns none.
func (g *Gateway) endedParts(caller Caller, callID string) ([]Result, error) {
	began, valid := receipt.TimeOf(callID)
	if !valid {
		return nil, nil
	}
	page, err := g.Receipts(caller, ledger.Filter{Text: callID, Since: began.Add(-time.Minute), Limit: 2 * g.Inventory().Limits.Sessions})
	if err != nil {
		return nil, err
	} else if page.Next != 0 || len(page.Flagged) > 0 {
		return nil, reason.NotFound.Errorf("not all of them were found")
	}
	var parts []Result
	for _, signed := range slices.Backward(page.Receipts) {
		isStep := strings.Contains(signed.Session, callID) // of a recipe, which names its session so
		if signed.ParentID == callID && !isStep {
			parts = append(parts, resultOf(signed.Receipt))
		}
	}
	return parts, nil
}

// sumUpAdopted answers for a whole call, of which only the hosts that were running were adopted.
func (b *batch) sumUpAdopted(caller Caller, adopted []Result) Result {
	others, err := b.g.endedParts(caller, b.id)
	others = slices.DeleteFunc(others, func(part Result) bool {
		return slices.ContainsFunc(b.runs, func(r *run) bool { return r.id == part.ID })
	})
	sum := sumUp(b.id, append(others, adopted...))
	if err != nil {
		sum.AddNotice("these are only the hosts that were running when termgate was restarted: the others have receipts with this id as their parent_id")
	} else if len(others) > 0 {
		sum.AddNotice("the output of hosts that were over before termgate was restarted is in their receipts")
	}
	return sum
}
