// Package reason gives each way of not succeeding a stable code. An error
// carries its code, and the code decides the status of the run that it ends.
package reason

import (
	"errors"
	"fmt"

	"termgate/receipt"
)

// A Code is a result's reason_code. docs/tools.md lists them.
type Code string

// The codes.
const (
	NonzeroExit       Code = "nonzero_exit"
	PolicyDenied      Code = "policy_denied"
	PersonDenied      Code = "person_denied"
	Lapsed            Code = "lapsed"
	PlanChanged       Code = "plan_changed"
	InvalidRequest    Code = "invalid_request"
	NotFound          Code = "not_found"
	LimitReached      Code = "limit_reached"
	SessionBusy       Code = "session_busy"
	SessionReset      Code = "session_reset"
	Unreachable       Code = "unreachable"
	LedgerUnavailable Code = "ledger_unavailable"
	SettingsDiffer    Code = "settings_differ"
	ActionFailed      Code = "action_failed"
	TimedOut          Code = "timed_out"
	Cancelled         Code = "cancelled"
	SessionClosed     Code = "session_closed"
	Shutdown          Code = "shutdown"
	LinkLost          Code = "link_lost"
	GatewayLost       Code = "gateway_lost"
	NotEnded          Code = "not_ended"
	Skipped           Code = "skipped"
	HostsFailed       Code = "hosts_failed"
)

// Status returns the status of a run that ends for this reason.
func (c Code) Status() receipt.Status {
	switch c {
	case "":
		return receipt.Succeeded
	case NonzeroExit, HostsFailed:
		return receipt.Failed
	case PolicyDenied, PersonDenied, Lapsed:
		return receipt.Denied
	case Skipped:
		return receipt.Skipped
	case TimedOut:
		return receipt.TimedOut
	case Cancelled, SessionClosed, Shutdown:
		return receipt.Cancelled
	case LinkLost, GatewayLost, NotEnded:
		return receipt.Lost
	default:
		return receipt.Error
	}
}

// Implied returns the likeliest code of a status, for a receipt that has none:
// those of version 1.0 do not.
func Implied(status receipt.Status) Code {
	for _, c := range []Code{NonzeroExit, PolicyDenied, TimedOut, Cancelled, LinkLost, ActionFailed} {
		if c.Status() == status {
			return c
		}
	}
	return ""
}

type codedError struct {
	code Code
	error
}

func (e codedError) Unwrap() error { return e.error }

// Errorf is [fmt.Errorf] for an error that has this code.
func (c Code) Errorf(format string, args ...any) error {
	return codedError{c, fmt.Errorf(format, args...)}
}

// Wrap gives err this code, unless it has one or is nil.
func (c Code) Wrap(err error) error {
	if _, coded := errors.AsType[codedError](err); coded || err == nil {
		return err
	}
	return codedError{c, err}
}

// Unrecorded returns the reason of a run whose start the ledger did not take, or nil for nil.
func Unrecorded(err error) error {
	if err == nil {
		return nil
	}
	return LedgerUnavailable.Errorf("nothing was run, because the ledger cannot be written: %w", err)
}

// Of returns the outermost code of err: none for nil, and [ActionFailed] for an
// error that has none.
func Of(err error) Code {
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code
	}
	if err != nil {
		return ActionFailed
	}
	return ""
}
