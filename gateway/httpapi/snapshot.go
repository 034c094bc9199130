package httpapi

import (
	"errors"
	"net/http"
	"time"

	"termgate/gateway"
	"termgate/gateway/approvals"
	"termgate/gateway/output"
	"termgate/receipt/ledger"
)

// A snapshot is all that the console shows of the present. Events keep its runs
// current. The rest can change in any process, and is asked for again.
type snapshot struct {
	Runs      []gateway.RunState    `json:"runs,omitzero"`
	Sessions  []gateway.SessionInfo `json:"sessions"`
	Hosts     []gateway.TargetInfo  `json:"hosts"`
	Approvals []approvals.Plan      `json:"approvals,omitzero"`
	Approved  []approvedPlan        `json:"approved"`
	Grants    []ledger.Grant        `json:"grants"`
	// Tag, sent back as since, leaves out the runs, and the approvals if they are the same.
	Tag string `json:"tag"`
}

// An approvedPlan waits for its caller to execute it.
type approvedPlan struct {
	ID        string    `json:"id"`
	Caller    string    `json:"caller"`
	Command   string    `json:"command"`
	Hosts     []string  `json:"hosts"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (s *Server) snapshot(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	g, who := s.opts.Gateway, principal(caller)
	waiting, waitingErr := g.Approvals().Waiting(who)
	approved, approvedErr := g.Approvals().Approved(who)
	grants, grantsErr := g.Approvals().Grants(who)
	if err := errors.Join(waitingErr, approvedErr, grantsErr); err != nil {
		return err
	}
	now := snapshot{
		Sessions: s.sessions(r, caller), Hosts: g.Targets(caller),
		Approved: []approvedPlan{}, Grants: append([]ledger.Grant{}, grants...), Tag: tagOf(waiting),
	}
	for _, plan := range approved {
		now.Approved = append(now.Approved, approvedPlan{plan.ID, plan.Caller, output.Abridge(plan.Command), plan.Hosts(), plan.ExpiresAt})
	}
	since := r.URL.Query().Get("since")
	if since == "" {
		now.Runs = append(g.Runs(caller), s.opts.Cluster.Runs(r.Context(), caller)...)
	}
	if since != now.Tag {
		now.Approvals = waiting
	}
	return reply(w, now)
}
