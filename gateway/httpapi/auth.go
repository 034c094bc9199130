package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/time/rate"

	"termgate/gateway"
)

// An audience says who may use a route.
type audience int

const (
	operatorOnly audience = iota
	signedIn
	anyone
)

// An account is a caller, the digest of its token and its allowance.
type account struct {
	caller  gateway.Caller
	digest  []byte
	limiter *rate.Limiter
}

func newAccounts(o Options) ([]*account, error) {
	var accounts []*account
	sources := map[string]string{} // which setting holds each digest
	add := func(source string, caller gateway.Caller, digest []byte) error {
		if other, taken := sources[string(digest)]; taken {
			return fmt.Errorf("%s and %s are the same token; give each its own, from `termgate token`", other, source)
		}
		sources[string(digest)] = source
		limiter := rate.NewLimiter(rate.Limit(o.RequestsPerSecond), 2*o.RequestsPerSecond)
		accounts = append(accounts, &account{caller, digest, limiter})
		return nil
	}

	for _, own := range []struct {
		source, token string
		caller        gateway.Caller
	}{
		{"AUTH_TOKEN", o.AgentToken, gateway.Caller{Name: "agent"}},
		{"TERMGATE_OPERATOR_TOKEN", o.OperatorToken, gateway.Caller{Name: "operator", Operator: true}},
	} {
		if strings.TrimSpace(own.token) == "" {
			return nil, fmt.Errorf("%s is empty; make one with `termgate token`", own.source)
		}
		if err := add(own.source, own.caller, digestOf(own.token)); err != nil {
			return nil, err
		}
	}

	// Sessions and receipts belong to a name; "local" is stdio's and the CLI's.
	names := map[string]bool{"": true, "agent": true, "operator": true, "local": true}
	for _, client := range o.Clients {
		name := client.Caller.Name
		if names[name] {
			return nil, fmt.Errorf("clients: the name %q is taken; each client needs its own, other than agent, operator and local", name)
		}
		names[name] = true
		source := fmt.Sprintf("the token_sha256 of client %q", name)
		digest, err := hex.DecodeString(client.TokenSHA256)
		if err != nil || len(digest) != sha256.Size {
			return nil, fmt.Errorf("%s is not 64 hexadecimal digits; make it with `printf %%s TOKEN | sha256sum`", source)
		}
		if err := add(source, client.Caller, digest); err != nil {
			return nil, err
		}
	}
	return accounts, nil
}

// digestOf ignores space around a token, as HTTP does around a header's value.
func digestOf(token string) []byte {
	digest := sha256.Sum256([]byte(strings.TrimSpace(token)))
	return digest[:]
}

// admit finds the caller of a request, and refuses it unless it belongs to the
// audience and is within its rate. Only requests with a caller's token count
// against that caller, so no stranger can use up its allowance.
func (s *Server) admit(r *http.Request, who audience) (gateway.Caller, error) {
	if who == anyone {
		return gateway.Caller{}, nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return gateway.Caller{}, refuse(http.StatusUnauthorized, "no token; send the header Authorization: Bearer TOKEN")
	}
	var found *account
	digest := digestOf(token)
	for _, each := range s.accounts {
		if subtle.ConstantTimeCompare(digest, each.digest) == 1 {
			found = each
		}
	}
	switch {
	case found == nil:
		return gateway.Caller{}, refuse(http.StatusUnauthorized, "this token is not known; a generated one lasts only until the server stops")
	case !found.limiter.Allow():
		return found.caller, refuse(http.StatusTooManyRequests, "more than %d requests a second; wait a second and try again", s.opts.RequestsPerSecond)
	case who == operatorOnly && !found.caller.Operator:
		return found.caller, refuse(http.StatusForbidden, "only the operator may use this route")
	}
	return found.caller, nil
}
