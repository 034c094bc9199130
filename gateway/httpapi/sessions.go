package httpapi

import (
	"net/http"

	"termgate/gateway"
	"termgate/gateway/cluster"
	"termgate/gateway/reason"
	"termgate/recipes"
)

// A place names a session in a request, in the words that the tools use.
type place struct {
	Host    string `json:"host"`
	User    string `json:"username"`
	Session string `json:"session"`
}

func (s *Server) whoami(w http.ResponseWriter, _ *http.Request, caller gateway.Caller) error {
	return reply(w, struct {
		Name     string   `json:"name"`
		Operator bool     `json:"operator"`
		Viewer   bool     `json:"viewer,omitempty"`
		Hosts    []string `json:"hosts,omitempty"`
		Advisor  bool     `json:"advisor"`
		Version  string   `json:"version"`
	}{caller.Name, caller.Operator, caller.Viewer, caller.Hosts, s.opts.Advisor.Configured(), s.opts.Version})
}

func (s *Server) listHosts(w http.ResponseWriter, _ *http.Request, caller gateway.Caller) error {
	return replyList(w, "hosts", s.opts.Gateway.Targets(caller))
}

// listRecipes lists the recipes that can be used, beside what is wrong with others.
func (s *Server) listRecipes(w http.ResponseWriter, _ *http.Request, _ gateway.Caller) error {
	usable, err := s.opts.Recipes()
	list := struct {
		Recipes []recipes.Recipe `json:"recipes"`
		Problem string           `json:"problem,omitempty"`
	}{Recipes: append([]recipes.Recipe{}, usable...)}
	if err != nil {
		list.Problem = err.Error()
	}
	return reply(w, list)
}

func (s *Server) listSessions(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	return replyList(w, "sessions", s.sessions(r, caller))
}

func (s *Server) openSession(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	where, err := decode[place](r)
	if err != nil {
		return err
	}
	session, err := s.opts.Gateway.OpenSession(r.Context(), caller, gateway.Place(where))
	if err != nil {
		return refuse(http.StatusUnprocessableEntity, "%v", err)
	}
	return reply(w, session)
}

func noSession(id string) error {
	return refuse(http.StatusNotFound, "there is no session %.100q; GET /sessions lists the open ones", id)
}

func (s *Server) closeSession(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
	id := r.PathValue("id")
	err := s.opts.Gateway.CloseSessionID(caller, id)
	if reason.Of(err) == reason.NotFound {
		if p := s.opts.Cluster.Holder(r.Context(), caller, id); p != nil && !cluster.Forwarded(r) {
			return p.Proxy(r.Context(), w, cluster.Copy(r, caller, nil))
		}
		return noSession(id)
	}
	if err != nil {
		return err
	}
	return reply(w, struct {
		Closed string `json:"closed"`
	}{id})
}
