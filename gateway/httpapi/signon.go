package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"termgate/gateway"
	"termgate/gateway/internal/quota"
	"termgate/gateway/signon"
	"termgate/receipt/ledger"
)

// metadataPath is where RFC 9728 has a server name its provider.
const metadataPath = "/.well-known/oauth-protected-resource"

// provider returns nil if single sign-on is off.
func (s *Server) provider() *signon.Provider { return s.credentials.Load().provider }

// withProvider adapts a handler for a route that is there only with single sign-on.
func (s *Server) withProvider(handle func(http.ResponseWriter, *http.Request, *signon.Provider) error) handler {
	return func(w http.ResponseWriter, r *http.Request, _ gateway.Caller) error {
		p := s.provider()
		if p == nil {
			return refuse(http.StatusNotFound, "single sign-on is not set up here; ask the operator for a token")
		}
		r.Body = http.MaxBytesReader(w, r.Body, quota.SmallBytes) // a stranger has no room for more
		return handle(w, r, p)
	}
}

// baseOf returns the server's address as a request's sender knows it. Its Host
// has been checked.
func (s *Server) baseOf(r *http.Request) string {
	if s.public != nil {
		return s.public.String()
	}
	return s.scheme() + "://" + r.Host
}

// challenge returns the WWW-Authenticate header for a route.
func (s *Server) challenge(r *http.Request, to route) string {
	if s.provider() == nil {
		return `Bearer realm="termgate"`
	}
	resource := ""
	switch to.path {
	case "/mcp":
		resource = to.path
	case s.opts.Endpoint, messagePath:
		resource = s.opts.Endpoint
	}
	return fmt.Sprintf(`Bearer resource_metadata=%q, realm="termgate"`, s.baseOf(r)+metadataPath+resource)
}

func (s *Server) resourceMetadata(w http.ResponseWriter, r *http.Request, p *signon.Provider) error {
	resource := strings.TrimPrefix(r.URL.Path, metadataPath)
	if resource != "" && resource != "/mcp" && resource != s.opts.Endpoint {
		return refuse(http.StatusNotFound, "the resources are /mcp and %s", s.opts.Endpoint)
	}
	return reply(w, struct {
		Resource string   `json:"resource"`
		Servers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported,omitempty"`
		Methods  []string `json:"bearer_methods_supported"`
	}{s.baseOf(r) + resource, []string{p.Issuer}, p.Scopes(), []string{"header"}})
}

// describeSignOn tells the console whether to offer it.
func (s *Server) describeSignOn(w http.ResponseWriter, _ *http.Request, _ gateway.Caller) error {
	return reply(w, struct {
		Enabled bool `json:"enabled"`
	}{s.provider() != nil})
}

func (s *Server) beginSignOn(w http.ResponseWriter, r *http.Request, p *signon.Provider) error {
	address, verifier, err := p.Begin(s.baseOf(r) + "/")
	if err != nil {
		return err
	}
	return reply(w, struct {
		URL      string `json:"url"`
		Verifier string `json:"verifier"`
	}{address, verifier})
}

func (s *Server) finishSignOn(w http.ResponseWriter, r *http.Request, p *signon.Provider) error {
	back, err := decode[signon.Return](r)
	if err != nil {
		return err
	}
	person, err := p.Finish(r.Context(), s.baseOf(r)+"/", back)
	if err != nil {
		return err
	}
	if _, err := s.callerOf(person, true); err != nil {
		return err
	}
	token, expires, err := p.OpenSession(person)
	if err != nil {
		return err
	}
	return reply(w, struct {
		Token     string    `json:"token"`
		ExpiresAt time.Time `json:"expires_at"`
	}{token, expires})
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request, p *signon.Provider) error {
	if err := p.CloseSession(tokenOf(r)); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// signedOn returns the caller of a token that is in no configuration. A session
// is an operator's. An access token is only ever a client's, since an agent holds it.
func (s *Server) signedOn(ctx context.Context, token string) (gateway.Caller, error) {
	var person ledger.Person
	var err error
	switch p := s.provider(); {
	case p != nil && signon.IsSession(token):
		person, err = p.Session(token)
	case p != nil && signon.IsJWT(token):
		person, err = p.Bearer(ctx, token)
	default:
		err = errUnknownToken
	}
	if err != nil {
		return gateway.Caller{}, err
	}
	return s.callerOf(person, signon.IsSession(token))
}

func (s *Server) callerOf(person ledger.Person, operator bool) (gateway.Caller, error) {
	caller, listed := s.opts.Gateway.Inventory().Admit(person.Name, person.Email, person.Groups, operator)
	if listed {
		return caller, nil
	}
	list := "clients"
	if operator {
		list = "operators"
	}
	return caller, refuse(http.StatusForbidden, "%s is in no group that termgate lists under %s; the provider's claim groups names %d", person.Name, list, len(person.Groups))
}

var errUnknownToken = refuse(http.StatusUnauthorized, "this token is not known; a generated one lasts only until the server stops")
