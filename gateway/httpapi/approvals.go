package httpapi

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"termgate/gateway"
	"termgate/gateway/approvals"
	"termgate/receipt/ledger"
)

// listApprovals reads the ledger and not the gateway, so that it also lists the
// plans of the user's other processes.
func (s *Server) listApprovals(w http.ResponseWriter, r *http.Request, _ gateway.Caller) error {
	waiting, err := s.opts.Ledger.Waiting()
	if err != nil {
		return err
	}
	// The console polls, and one plan may hold megabytes of input. A plan never
	// changes, so the ids identify the list.
	ids := sha256.New()
	for _, request := range waiting {
		fmt.Fprintln(ids, request.ID)
	}
	tag := fmt.Sprintf(`"%x"`, ids.Sum(nil))
	w.Header().Set("ETag", tag)
	if strings.Contains(r.Header.Get("If-None-Match"), tag) {
		w.WriteHeader(http.StatusNotModified)
		return nil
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
	err = s.opts.Gateway.Approvals().Decide(approvals.Principal{Caller: caller, Channel: approvals.Console}, id, *answer.Approve)
	switch {
	case errors.Is(err, approvals.ErrForbidden):
		return refuse(http.StatusForbidden, "%v", err)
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
