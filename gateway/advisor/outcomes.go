package advisor

import (
	"encoding/json"
	"strings"

	"termgate/gateway"
	"termgate/policy"
	"termgate/receipt"
)

// excerptBytes bounds each text of an outcome.
const excerptBytes = 2 << 10

// An outcome tells the model how one of its proposals ended. As JSON, no output
// can pose as the person's own words.
type outcome struct {
	Command  string         `json:"command"`
	Host     string         `json:"host,omitempty"`
	Status   receipt.Status `json:"status"`
	ExitCode *int           `json:"exit_code,omitempty"`
	Reason   string         `json:"reason,omitempty"`
	Stdout   string         `json:"stdout,omitempty"`
	Stderr   string         `json:"stderr,omitempty"`
}

// outcomes reports the plans that have ended, and returns the others. It reads
// receipts, which are masked already and take nothing from the run's own reader.
func (a *Advisor) outcomes(caller gateway.Caller, plans []gateway.Plan) (report string, pending []gateway.Plan) {
	var ended []outcome
	for _, plan := range plans {
		r, err := a.opts.Gateway.Receipt(caller, plan.ID)
		switch {
		case err == nil:
			ended = append(ended, outcome{excerpt(r.Command), r.Host, r.Status, r.ExitCode, excerpt(r.Reason), excerpt(r.Stdout), excerpt(r.Stderr)})
		case plan.Decision == policy.Deny:
			ended = append(ended, outcome{Command: excerpt(plan.Command), Host: plan.Host, Status: receipt.Denied, Reason: excerpt(plan.Reason)})
		default:
			pending = append(pending, plan)
		}
	}
	if len(ended) == 0 {
		return "", pending
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(ended) // strings and numbers always encode
	return "Outcomes of your earlier proposals:\n" + text.String() + "\n", pending
}

// excerpt keeps the head and the tail of a long text.
func excerpt(text string) string {
	if len(text) <= excerptBytes {
		return text
	}
	return strings.ToValidUTF8(text[:excerptBytes/2]+"\n[...]\n"+text[len(text)-excerptBytes/2:], "")
}
