package mcpserver

import (
	"fmt"

	"termgate/gateway"
	"termgate/gateway/output"
	"termgate/gateway/reason"
	"termgate/receipt"
)

// withHints adds to a result's notice which tool to call next.
func withHints(r gateway.Result) gateway.Result {
	r.AddNotice(nextCall(r))
	if r.Truncated && len(r.Results) > 0 {
		r.AddNotice("output is cut: read_terminal_output with a host's own id and an offset pages through it")
	}
	for stream, gap := range r.Gaps {
		if gap[1] > gap[0] {
			r.AddNotice(fmt.Sprintf("bytes %d to %d of %s are left out: read_terminal_output with this id, stream %[3]s and offset %[1]d pages through them",
				gap[0], gap[1], output.StreamNames[stream]))
		}
	}
	return r
}

func nextCall(r gateway.Result) string {
	id := "this id"
	if r.CallID != r.ID {
		id = "the id " + r.CallID
	}
	switch {
	case r.Status == receipt.AwaitingApproval:
		return "tell the user: `termgate approve " + r.CallID + "`, or the console; then terminal_execute that id"
	case r.Status == receipt.Planned:
		return "it has not started: terminal_execute with " + id + " runs it"
	case r.Status == receipt.Paused:
		return "terminal_control with this id resumes or cancels it"
	case r.Elsewhere:
		return "terminal_execute with this id waits for its end"
	case r.Status == receipt.Running && r.TTY:
		return "write_to_terminal types into it, read_terminal_output with this id follows it, and terminal_control cancels it"
	case r.Status == receipt.Running:
		return "with this id, read_terminal_output follows it, terminal_execute waits for its end, and terminal_control cancels it"
	case r.ReasonCode == reason.TimedOut:
		return "raise timeout_seconds if it needs longer"
	}
	return ""
}
