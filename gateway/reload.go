package gateway

import (
	"termgate/gateway/inventory"
	"termgate/gateway/reason"
)

var errUnlisted = reason.Cancelled.Errorf("its caller was removed from termgate's configuration")

// Reload puts another inventory in force, and masks further secrets. What has not
// started is judged by it. What runs goes on, unless its caller is no longer listed.
func (g *Gateway) Reload(inv inventory.Inventory, secrets []string) {
	g.secrets.AddOwn(secrets)
	g.inventory.Store(&inv)
	g.passwords.Forget()
	unlisted := func(caller Caller) bool {
		_, listed := inv.Current(caller)
		return !listed
	}
	for _, b := range g.batches.all() {
		if unlisted(b.caller) {
			b.cancel(errUnlisted)
		}
	}
	g.sessions.EndAll(unlisted, errUnlisted)
	g.reviewApprovals()
}

// reviewApprovals voids what the inventory no longer backs. If that fails, it is
// still refused at each use.
func (g *Gateway) reviewApprovals() {
	if err := g.approvals.Review(); err != nil {
		g.log.Warn("voiding grants", "error", err)
	}
}

// relocate gives the run's lease the settings that hold at its destination now.
func (r *run) relocate() error {
	was := r.destination
	d, err := r.batch.g.Inventory().Find(r.batch.caller, was.Name, was.Address.User)
	if err != nil {
		return err
	}
	if d.Address != was.Address || d.Workspace != was.Workspace {
		return reason.PlanChanged.Errorf("the address or workspace of %s has changed since this was planned, so it was not run: plan it again", d.Name)
	}
	r.lease.Destination = d
	return nil
}
