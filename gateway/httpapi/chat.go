package httpapi

import (
	"net/http"

	"termgate/gateway"
)

func (s *Server) chat(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	question, err := decode[struct {
		Message string `json:"message"`
		place
	}](r)
	if err != nil {
		return err
	}
	message, plans, err := s.opts.Advisor.Chat(r.Context(), caller, gateway.Place(question.place), question.Message)
	if err != nil {
		return err
	}
	return reply(w, struct {
		Message string         `json:"message"`
		Plans   []gateway.Plan `json:"plans"`
	}{message, append([]gateway.Plan{}, plans...)})
}

func (s *Server) showChat(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	turns, err := s.opts.Advisor.Turns(r.Context(), caller)
	if err != nil {
		return err
	}
	return replyList(w, "turns", turns)
}

func (s *Server) forgetChat(w http.ResponseWriter, _ *http.Request, caller gateway.Caller) error {
	s.opts.Advisor.Forget(caller)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
