package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"termgate/receipt"
)

// replacedError says what happened to the ledger after it was opened.
type replacedError string

func (e replacedError) Error() string { return string(e) }

const errCutOff = replacedError("the end of the ledger was cut off or changed")

// incident is something that happened to the ledger under this process.
type incident struct {
	cause replacedError
	head  string // the last one known before, signed
}

// reconcile makes a ledger from elsewhere agree with what this process knows.
func (l *Ledger) reconcile(t *tx, what incident) error {
	// Requests that others have made since they noticed are spared.
	err := t.exec(`UPDATE requests SET body = NULL, state = CASE state WHEN 'refused' THEN state ELSE 'void' END
		WHERE body IS NOT NULL AND (owner = ? OR edition <> ?)`, l.owner.name, l.store.edition())
	if err != nil {
		return err
	}
	// A backup may hold those that have been ended since.
	if err := cmp.Or(t.exec(`DELETE FROM grants`), t.exec(`DELETE FROM sign_ins`)); err != nil {
		return err
	}
	// A backup may list as open the runs that have ended since.
	listed, err := column(t, `SELECT id FROM runs WHERE owner = ?`, l.owner.name)
	if err != nil {
		return err
	}
	ended := slices.DeleteFunc(listed, func(id string) bool {
		_, open := l.running[id]
		return open
	})
	if err := t.exec(`DELETE FROM runs WHERE owner = ?`, l.owner.name); err != nil {
		return err
	}
	for _, run := range l.running {
		if err := l.restoreRun(t, run); err != nil {
			return err
		}
	}
	reason := fmt.Sprintf("%s while termgate was running, so waiting plans, approvals and grants were voided; the last head that it knew is %s", what.cause, what.head)
	if len(ended) > 0 {
		reason += fmt.Sprintf(" (these runs had ended, and their receipts are missing: %.2000s)", strings.Join(ended, " "))
	}
	_, err = l.append(t, receipt.Receipt{
		ID: receipt.NewID(), Action: receipt.LedgerAction, Command: "reopen",
		Status: receipt.Error, ReasonCode: "ledger_replaced", Reason: reason,
	})
	return err
}
