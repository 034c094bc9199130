package httpapi

import (
	"errors"
	"net/http"

	"termgate/gateway"
	"termgate/receipt/ledger"
)

// listApprovals reads the ledger and not the gateway, so that it also lists the
// plans of the user's other processes.
func (s *Server) listApprovals(w http.ResponseWriter, _ *http.Request, _ gateway.Caller) error {
	waiting, err := s.opts.Ledger.Waiting()
	if err != nil {
		return err
	}
	return replyList(w, "approvals", waiting)
}

func (s *Server) decide(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	answer, err := decode[struct {
		Approve *bool `json:"approve"`
	}](r)
	if err != nil {
		return err
	}
	if answer.Approve == nil {
		return refuse(http.StatusBadRequest, `"approve" is missing; send {"approve": true} or {"approve": false}`)
	}
	id := r.PathValue("id")
	switch err := s.opts.Ledger.Decide(id, *answer.Approve, caller.Name, "console"); {
	case errors.Is(err, ledger.ErrNotFound):
		return refuse(http.StatusNotFound, "no plan %.100q waits for approval; GET /approvals lists those that do", id)
	case errors.Is(err, ledger.ErrNotWaiting):
		return refuse(http.StatusConflict, "%v", err)
	case err != nil:
		return err
	}
	return reply(w, struct {
		ID       string `json:"id"`
		Approved bool   `json:"approved"`
	}{id, *answer.Approve})
}
