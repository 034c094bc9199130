package httpapi

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"termgate/gateway"
	"termgate/gateway/cluster"
	"termgate/gateway/inventory"
	"termgate/gateway/signon"
	"termgate/receipt"
)

// An audience says who may use a route.
type audience int

const (
	operatorOnly audience = iota // viewers too; what decides refuses them itself
	peersOnly
	signedIn
	anyone
)

func (who audience) admit(r *http.Request, caller gateway.Caller) error {
	if who == peersOnly && !cluster.Forwarded(r) {
		return refuse(http.StatusForbidden, "only another gateway may use this route")
	}
	if who == operatorOnly && !caller.Operator {
		return refuse(http.StatusForbidden, "only an operator may use this route")
	}
	return nil
}

// acting keeps viewers from a handler.
func (s *Server) acting(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
		if err := s.opts.Gateway.Inventory().MayAct(caller); err != nil {
			return refuse(http.StatusForbidden, "%v", err)
		}
		return handle(w, r, caller)
	}
}

// Credentials are the ways in, beside the tokens of the inventory's members.
type Credentials struct {
	// AgentToken and OperatorToken sign in the callers "agent" and "operator". The
	// second may be empty if operators are listed.
	AgentToken, OperatorToken string
	// SignOn is off without an Issuer.
	SignOn signon.Settings
}

// builtIn returns the callers of the two tokens. Their Entry is empty, and so
// they are no listed operator.
func (c Credentials) builtIn() []inventory.Member {
	members := []inventory.Member{{Caller: gateway.Caller{Name: "agent"}, TokenSHA256: digestOf(c.AgentToken)}}
	if c.OperatorToken != "" {
		members = append(members, inventory.Member{Caller: gateway.Caller{Name: "operator", Operator: true}, TokenSHA256: digestOf(c.OperatorToken)})
	}
	return members
}

// credentials are those in force.
type credentials struct {
	Credentials
	builtIn  []inventory.Member
	provider *signon.Provider // nil if there is none
	replaced chan struct{}    // closed by the next reload
}

// shortestExposedToken keeps a token that could be guessed off the network.
// Failed sign-ins lock no one out, so a token's length is its only defence.
const shortestExposedToken = 16

// Check reports what is wrong with credentials, beside an inventory.
func (s *Server) Check(c Credentials, inv *inventory.Inventory) error {
	short := len(c.AgentToken) < shortestExposedToken || c.OperatorToken != "" && len(c.OperatorToken) < shortestExposedToken
	switch {
	case strings.TrimSpace(c.AgentToken) == "":
		return errors.New("AUTH_TOKEN is empty; make one with `termgate token`")
	case strings.TrimSpace(c.OperatorToken) == "" && (c.OperatorToken != "" || !inv.ListsOperators()):
		return errors.New("TERMGATE_OPERATOR_TOKEN is empty; make one with `termgate token`")
	case short && (!isLoopback(s.opts.Host) || s.opts.BehindProxy):
		return fmt.Errorf("AUTH_TOKEN and TERMGATE_OPERATOR_TOKEN need at least %d characters on a network; "+
			"make them with `termgate token`", shortestExposedToken)
	}
	sources := map[string]string{} // which setting holds each digest
	for _, m := range inv.Members {
		sources[m.TokenSHA256] = "the token_sha256 of " + m.Name
	}
	for i, m := range c.builtIn() {
		source := []string{"AUTH_TOKEN", "TERMGATE_OPERATOR_TOKEN"}[i]
		if other, taken := sources[m.TokenSHA256]; taken {
			return fmt.Errorf("%s and %s are the same token; give each its own, from `termgate token`", other, source)
		}
		sources[m.TokenSHA256] = source
	}
	return nil
}

// peopleInGroup is how many callers a group counts as when connections are divided.
const peopleInGroup = 16

// Reload puts credentials that have passed [Server.Check] in force, once the gateway
// has its new inventory. It ends the streams of the tokens that are gone.
func (s *Server) Reload(c Credentials) {
	last, next := s.credentials.Load(), &credentials{Credentials: c, builtIn: c.builtIn(), replaced: make(chan struct{})}
	if last != nil && last.SignOn == c.SignOn {
		next.provider = last.provider // and its keys, in case it is down
	} else if c.SignOn.Issuer != "" {
		next.provider = signon.New(c.SignOn, s.opts.Ledger)
	}
	count := map[bool]int{} // by whether they are operators
	for _, m := range append(c.builtIn(), s.opts.Gateway.Inventory().Members...) {
		if m.Group != "" {
			count[m.Operator] += peopleInGroup
		} else if m.TokenSHA256 != "" {
			count[m.Operator]++
		}
	}
	shares := newBudget(s.opts.Descriptors, count[true], count[false])
	s.connections.setLimit(shares.connections)
	s.accounts.divide(shares)
	s.credentials.Store(next)
	if last != nil {
		close(last.replaced)
	}
}

// tokenOf returns a request's bearer token, if it has one.
func tokenOf(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// digestOf ignores space around a token, as HTTP does around a header's value.
func digestOf(token string) string { return receipt.Hash([]byte(strings.TrimSpace(token))) }

// authenticate returns the caller whose token a request carries.
func (s *Server) authenticate(r *http.Request) (gateway.Caller, error) {
	if cluster.Forwarded(r) {
		return s.opts.Cluster.Authenticate(r)
	}
	token := tokenOf(r)
	if token == "" {
		return gateway.Caller{}, refuse(http.StatusUnauthorized, "no token; send the header Authorization: Bearer TOKEN")
	}
	digest := []byte(digestOf(token))
	for _, members := range [][]inventory.Member{s.credentials.Load().builtIn, s.opts.Gateway.Inventory().Members} {
		for _, m := range members {
			if subtle.ConstantTimeCompare(digest, []byte(m.TokenSHA256)) == 1 {
				return m.Caller, nil
			}
		}
	}
	return s.signedOn(r.Context(), token)
}

// recheckEvery is how long a stream may outlast a token that expires or is signed out.
const recheckEvery = 5 * time.Second

// endWithToken calls end once the token of a stream no longer signs its caller in.
func (s *Server) endWithToken(r *http.Request, caller gateway.Caller, end func()) {
	defer end()
	for {
		replaced := s.credentials.Load().replaced
		if now, err := s.authenticate(r); err != nil || now.Name != caller.Name || now.Entry != caller.Entry {
			return
		}
		select {
		case <-replaced:
		case <-time.After(recheckEvery):
		case <-r.Context().Done():
			return
		}
	}
}
