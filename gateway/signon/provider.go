// Package signon learns from an OpenID Connect provider who someone is: a person
// at the console, by the authorization code flow, or their agent, by its access
// token. What they may do is the inventory's to say.
package signon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/time/rate"

	"termgate/receipt/ledger"
)

const (
	requestTimeout = 5 * time.Second
	// A stranger can cause a fetch of the provider's description or keys, so each
	// is fetched at most this often.
	fetchEvery = 5 * time.Second
	// trustFor is how long a key that the provider has withdrawn may still be accepted.
	trustFor = time.Hour
)

// The kinds of error, for errors.Is. Any other is the ledger's.
var (
	ErrUnavailable = errors.New("the sign-on provider cannot be used")
	ErrRejected    = errors.New("not signed in")
	ErrUnnamed     = errors.New("the sign-on provider does not say who this is")
)

// Settings name a provider, and termgate at it.
type Settings struct {
	Issuer                 string
	ClientID, ClientSecret string // the console's; the secret is optional
	Audience               string // of agents' access tokens
}

// A Provider is safe for concurrent use. It contacts nothing until it is needed.
type Provider struct {
	Settings
	ledger    *ledger.Ledger
	client    *http.Client
	exchanges *rate.Limiter

	mu      sync.Mutex
	found   *discovery
	failure error
	expires time.Time // of either
}

// New returns a provider. The ledger keeps people's names and sessions.
func New(settings Settings, book *ledger.Ledger) *Provider {
	return &Provider{Settings: settings, ledger: book, client: newClient(rate.NewLimiter(rate.Inf, 0)), exchanges: rate.NewLimiter(20, 100)}
}

// A discovery is what the provider says of itself.
type discovery struct {
	*oidc.Provider
	scopes                 []string
	idTokens, accessTokens *oidc.IDTokenVerifier
}

func (p *Provider) discover() (*discovery, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().After(p.expires) {
		p.found, p.failure = p.fetch()
		p.expires = time.Now().Add(trustFor)
		if p.failure != nil {
			p.failure, p.expires = fmt.Errorf("%w: %.300s", ErrUnavailable, p.failure.Error()), time.Now().Add(fetchEvery)
		}
	}
	return p.found, p.failure
}

// algorithms are all that sign with a private key. The provider lists only those
// of its ID tokens.
var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.EdDSA}

// fetch belongs to no request, since others wait for it.
func (p *Provider) fetch() (*discovery, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(context.Background(), p.client), p.Issuer)
	if err != nil {
		return nil, err
	}
	var described struct {
		Keys   string   `json:"jwks_uri"`
		Scopes []string `json:"scopes_supported"`
	}
	if err := provider.Claims(&described); err != nil {
		return nil, err
	}
	// The library fetches the keys again for every signature that it cannot verify.
	throttled := newClient(rate.NewLimiter(rate.Every(fetchEvery), 2))
	keys := oidc.NewRemoteKeySet(oidc.ClientContext(context.Background(), throttled), described.Keys)
	verifier := func(audience string) *oidc.IDTokenVerifier {
		return oidc.NewVerifier(p.Issuer, keys, &oidc.Config{ClientID: audience, SupportedSigningAlgs: algorithms})
	}
	d := &discovery{provider, []string{oidc.ScopeOpenID, "email"}, verifier(p.ClientID), verifier(p.Audience)}
	if slices.Contains(described.Scopes, "groups") { // some need it, and others refuse it
		d.scopes = append(d.scopes, "groups")
	}
	return d, nil
}

// Check reports whether the provider answers, and goes by the name of Issuer.
func (p *Provider) Check() error {
	_, err := p.discover()
	return err
}

// Scopes returns those that a client should ask for, or none while the provider is down.
func (p *Provider) Scopes() []string {
	d, err := p.discover()
	if err != nil {
		return nil
	}
	return d.scopes
}

func newClient(limit *rate.Limiter) *http.Client {
	return &http.Client{Timeout: requestTimeout, Transport: guardedTransport{limit}}
}

// A guardedTransport holds the addresses that the provider names, and its
// redirects, to what the configuration asks of its own.
type guardedTransport struct{ limit *rate.Limiter }

func (t guardedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	ip, _ := netip.ParseAddr(r.URL.Hostname()) // a name gives the zero address, which is no loopback
	if r.URL.Scheme != "https" && !ip.IsLoopback() && !strings.EqualFold(r.URL.Hostname(), "localhost") {
		return nil, errors.New("not an https address")
	}
	if !t.limit.Allow() {
		return nil, errors.New("they were fetched a moment ago, and none of them fits")
	}
	return http.DefaultTransport.RoundTrip(r)
}
