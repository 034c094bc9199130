package gateway

import (
	"errors"

	"termgate/gateway/reason"
	"termgate/receipt"
	"termgate/receipt/ledger"
)

// Receipt returns the receipt of a run that is over.
func (g *Gateway) Receipt(caller Caller, id string) (receipt.Signed, error) {
	signed, err := g.ledger.Get(id)
	switch {
	case err == nil && g.Inventory().Sees(caller, signed.Caller, signed.Host):
		return signed, nil
	case err != nil && !errors.Is(err, ledger.ErrNotFound):
		return receipt.Signed{}, reason.LedgerUnavailable.Wrap(err)
	}
	b, runs := g.batches.find(caller, id)
	switch {
	case b == nil:
		err = reason.NotFound.Errorf("id %.100q not found: use the id of an earlier reply; a plan that is not executed lapses, and can be made again", id)
	case runs[0].id != id:
		err = reason.NotFound.Errorf("%s is a call on many hosts, and each of its results has a receipt under its own id", id)
	default:
		err = reason.NotFound.Errorf("%s has no receipt: it has not been executed, or is not over", id)
	}
	return receipt.Signed{}, err
}

// Receipts searches the receipts that a caller may see.
func (g *Gateway) Receipts(caller Caller, filter ledger.Filter) (ledger.Page, error) {
	if filter.Caller != "" && filter.Caller != caller.Name && !caller.Operator {
		return ledger.Page{Receipts: []receipt.Signed{}}, nil
	}
	if !caller.Operator {
		filter.Caller = caller.Name
	}
	inv, wanted := g.Inventory(), filter.Shows
	filter.Shows = func(owner, host string) bool {
		return (wanted == nil || wanted(owner, host)) && inv.Sees(caller, owner, host)
	}
	g.recover()
	return g.ledger.Search(filter)
}

// recover writes the receipts of any process that has died since this one started.
func (g *Gateway) recover() {
	if err := g.ledger.Recover(); err != nil {
		g.log.Warn("recovering the runs of dead processes", "error", err)
	}
}
