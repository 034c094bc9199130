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
	"termgate/gateway/internal/quota"
)

// An audience says who may use a route.
type audience int

const (
	operatorOnly audience = iota
	signedIn
	anyone
)

// An account is a caller, the digest of its token and its limits.
type account struct {
	caller  gateway.Caller
	digest  []byte
	limiter *rate.Limiter

	maxRequests int // in flight, streams included
	quota       *quota.Quota
	streams     chan struct{} // holds an element for each that is open
}

func newAccount(o Options, b budget, shared quota.Room, caller gateway.Caller, digest []byte) *account {
	own := quota.NewRoom(o.RequestBytes)
	requests, rooms := b.callerRequests, []quota.Room{own, shared}
	if caller.Operator {
		requests, rooms = b.operatorRequests, []quota.Room{own}
	}
	return &account{
		caller:      caller,
		digest:      digest,
		limiter:     rate.NewLimiter(rate.Limit(o.RequestsPerSecond), 2*o.RequestsPerSecond),
		maxRequests: requests,
		quota:       quota.New(requests, rooms...),
		streams:     make(chan struct{}, streamsWithin(requests)),
	}
}

func newAccounts(o Options, b budget) ([]*account, error) {
	var accounts []*account
	// This bounds memory however many callers there are. One can fill only half of it.
	shared := quota.NewRoom(2 * o.RequestBytes)
	sources := map[string]string{} // which setting holds each digest
	add := func(source string, caller gateway.Caller, digest []byte) error {
		if other, taken := sources[string(digest)]; taken {
			return fmt.Errorf("%s and %s are the same token; give each its own, from `termgate token`", other, source)
		}
		sources[string(digest)] = source
		accounts = append(accounts, newAccount(o, b, shared, caller, digest))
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

// authenticate returns the account whose token a request carries.
func (s *Server) authenticate(r *http.Request) (*account, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return nil, refuse(http.StatusUnauthorized, "no token; send the header Authorization: Bearer TOKEN")
	}
	var found *account
	digest := digestOf(token)
	for _, each := range s.accounts {
		if subtle.ConstantTimeCompare(digest, each.digest) == 1 {
			found = each
		}
	}
	if found == nil {
		return nil, refuse(http.StatusUnauthorized, "this token is not known; a generated one lasts only until the server stops")
	}
	return found, nil
}

// authorize refuses a caller that is over its rate or not of the audience. Only
// requests with a caller's token count, so no stranger can use up its rate.
func (s *Server) authorize(from *account, who audience) error {
	if !from.limiter.Allow() {
		return refuse(http.StatusTooManyRequests, "more than %d requests a second; wait a second and try again", s.opts.RequestsPerSecond)
	}
	if who == operatorOnly && !from.caller.Operator {
		return refuse(http.StatusForbidden, "only the operator may use this route")
	}
	return nil
}
