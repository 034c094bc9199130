package httpapi

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"termgate/gateway"
	"termgate/gateway/approvals"
	"termgate/receipt/ledger"
)

func principal(caller gateway.Caller) approvals.Principal {
	return approvals.Principal{Caller: caller, Channel: approvals.Console}
}

func (s *Server) listApprovals(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	waiting, err := s.opts.Gateway.Approvals().Waiting(principal(caller))
	if err != nil {
		return err
	}
	tag := `"` + tagOf(waiting) + `"`
	w.Header().Set("ETag", tag)
	if strings.Contains(r.Header.Get("If-None-Match"), tag) {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	return replyList(w, "approvals", waiting)
}

// tagOf identifies a list of plans, which is polled and may hold megabytes of
// input. A plan never changes, so that takes little.
func tagOf(plans []approvals.Plan) string {
	ids := sha256.New()
	for _, plan := range plans {
		fmt.Fprintln(ids, plan.ID, plan.Barred)
	}
	return fmt.Sprintf("%x", ids.Sum(nil))
}

func (s *Server) showApproval(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	plan, err := s.opts.Gateway.Approvals().Plan(principal(caller), r.PathValue("id"))
	if err != nil {
		return err
	}
	return reply(w, plan)
}

// decided is the reply to an answer.
type decided struct {
	ID       string        `json:"id"`
	Approved bool          `json:"approved"`
	Grant    *ledger.Grant `json:"grant,omitempty"`
}

func (s *Server) decide(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	body, err := decode[struct {
		approvals.Answer
		Approve *bool `json:"approve"` // to tell a no from nothing
	}](r)
	if err != nil {
		return err
	}
	if body.Approve == nil {
		return refuse(http.StatusBadRequest, `"approve" is missing; send {"approve": true} or {"approve": false}`)
	}
	id, answer := r.PathValue("id"), body.Answer
	answer.Approve = *body.Approve
	grant, err := s.opts.Gateway.Approvals().Decide(principal(caller), id, answer)
	if err != nil {
		return err
	}
	return reply(w, decided{id, answer.Approve, grant})
}

func (s *Server) listGrants(w http.ResponseWriter, _ *http.Request, caller gateway.Caller) error {
	grants, err := s.opts.Gateway.Approvals().Grants(principal(caller))
	if err != nil {
		return err
	}
	return replyList(w, "grants", grants)
}

func (s *Server) revoke(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	id := r.PathValue("id")
	if err := s.opts.Gateway.Approvals().Revoke(principal(caller), id); err != nil {
		return err
	}
	return reply(w, struct {
		Revoked string `json:"revoked"`
	}{id})
}
