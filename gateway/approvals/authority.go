package approvals

import (
	"errors"
	"fmt"
	"strings"

	"termgate/gateway/inventory"
	"termgate/receipt/ledger"
)

// A Channel is how a person answers: a receipt's approval.how.
type Channel string

// The channels.
const (
	CommandLine Channel = "cli"
	Console     Channel = "console"     // HTTP, signed in
	Elicitation Channel = "elicitation" // the client's own prompt
)

// A Principal is someone who answers. On the command line, having the ledger's
// files is their credential.
type Principal struct {
	inventory.Caller
	Channel Channel
}

// ErrForbidden is wrapped by the error for a principal who may not answer.
var ErrForbidden = errors.New("may not")

// approver returns what the ledger keeps of p.
func (p Principal) approver() ledger.Approver {
	who := strings.TrimSuffix(p.Name, inventory.ConsoleSuffix)
	if p.Channel == Elicitation {
		who += clientSuffix
	}
	return ledger.Approver{Who: who, How: string(p.Channel), Entry: p.Entry, Person: p.Person}
}

const clientSuffix = "'s client"

// principalOf returns who gave an answer, with the right that they had then.
func principalOf(by ledger.Approver) Principal {
	channel := Channel(by.How)
	return Principal{inventory.Caller{
		Name: strings.TrimSuffix(by.Who, clientSuffix), Entry: by.Entry, Person: by.Person,
		Operator: channel == Console, Elicitation: channel == Elicitation,
	}, channel}
}

// A matter is what an answer is about: whose plan or grant, and where.
type matter struct {
	asker ledger.Asker
	hosts []string
	peer  bool // the process that asked requires peer approval
}

func matterOf(request ledger.Request) matter {
	return matter{request.Asker, request.Hosts(), request.PeerApproval}
}

// mayRefuse returns nil if p may deny or revoke, and else why not.
func mayRefuse(inv *inventory.Inventory, p Principal, m matter) error {
	now, listed := inv.Current(p.Caller)
	var why string
	switch {
	case p.Channel == CommandLine:
		return nil
	case !listed:
		why = "they are not listed in the configuration"
	case p.Channel == Elicitation && now.Elicitation && p.Name == m.asker.Caller:
		return nil
	case p.Channel != Console || !now.Operator:
		why = "that takes an operator"
	case now.Viewer:
		why = "they are a viewer"
	case !inv.Oversees(now, m.hosts...):
		why = "it is beyond their hosts"
	default:
		return nil
	}
	return fmt.Errorf("%s %w decide this: %s", p.approver().Who, ErrForbidden, why)
}

// mayApprove returns nil if p may approve or grant, and else why not.
func mayApprove(inv *inventory.Inventory, p Principal, m matter) error {
	if err := mayRefuse(inv, p, m); err != nil {
		return err
	}
	now, _ := inv.Current(p.Caller)
	asker, _ := inv.Current(inventory.Caller{Name: m.asker.Caller, Entry: m.asker.Entry, Person: m.asker.Owner})
	is := func(person string) bool {
		return person != "" && (strings.EqualFold(person, now.Person) || strings.EqualFold(person, now.Name))
	}
	var why string
	switch {
	case !m.peer && !inv.NeedsPeer(m.hosts...):
		return nil
	case p.Channel != Console || p.Entry == "":
		why = "a listed operator must sign in to approve, in the console or with `termgate approve --url`"
	case is(m.asker.Owner), is(asker.Person):
		why = "someone other than the asker and its owner must approve"
	default:
		return nil
	}
	return fmt.Errorf("%s %w approve this: the host has peer_approval, so %s", p.approver().Who, ErrForbidden, why)
}

// stillHolds returns nil if a yes that was given earlier could be given now.
func (a *Approvals) stillHolds(by ledger.Approver, m matter) error {
	inv := a.Inventory()
	if Channel(by.How) == Console && !a.Serves && !inv.ListsOperators() {
		return nil // the server that took it has another configuration, and has checked it
	}
	return mayApprove(inv, principalOf(by), m)
}
