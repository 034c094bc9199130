package signon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"termgate/receipt"
	"termgate/receipt/ledger"
)

// SessionLength is how long a person stays signed in to the console, and so how
// long a change of their groups at the provider may go unnoticed.
const SessionLength = 8 * time.Hour

const sessionPrefix = "tgs_"

// A sign-in that is under way has no state here. The console keeps its PKCE
// verifier, from which the state and the nonce follow, so any gateway can finish it.

func (p *Provider) derive(purpose, verifier string) string {
	return p.ledger.Keys().Digest("sign-on "+purpose, []byte(verifier))
}

func (p *Provider) flow(d *discovery, redirect string) *oauth2.Config {
	endpoint := d.Endpoint()
	if p.ClientSecret == "" {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: endpoint, RedirectURL: redirect, Scopes: d.scopes}
}

// Begin returns where a browser goes to sign in and come back to redirect, and
// the verifier that it must keep meanwhile.
func (p *Provider) Begin(redirect string) (address, verifier string, err error) {
	d, err := p.discover()
	if err != nil {
		return "", "", err
	}
	verifier = oauth2.GenerateVerifier()
	address = p.flow(d, redirect).AuthCodeURL(p.derive("state", verifier), oauth2.S256ChallengeOption(verifier), oidc.Nonce(p.derive("nonce", verifier)))
	return address, verifier, nil
}

// A Return is what a browser has when it comes back from the provider.
type Return struct {
	Code     string `json:"code"`
	State    string `json:"state"`
	Verifier string `json:"verifier"`
}

// Finish returns who has signed in. The provider's tokens go no further.
func (p *Provider) Finish(ctx context.Context, redirect string, back Return) (ledger.Person, error) {
	if back.State != p.derive("state", back.Verifier) {
		return ledger.Person{}, rejected(errors.New("this sign-in was not begun in this tab; sign in again"))
	}
	if !p.exchanges.Allow() {
		return ledger.Person{}, fmt.Errorf("%w: too many are signing in at once; try again", ErrUnavailable)
	}
	d, err := p.discover()
	if err != nil {
		return ledger.Person{}, err
	}
	c, err := p.exchange(oidc.ClientContext(ctx, p.client), d, redirect, back)
	if err != nil {
		return ledger.Person{}, rejected(err)
	}
	return p.recognise(c)
}

func (p *Provider) exchange(ctx context.Context, d *discovery, redirect string, back Return) (c claims, err error) {
	tokens, err := p.flow(d, redirect).Exchange(ctx, back.Code, oauth2.VerifierOption(back.Verifier))
	if err != nil {
		return c, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	id, err := d.idTokens.Verify(ctx, raw)
	if err != nil {
		return c, err
	}
	if id.Nonce != p.derive("nonce", back.Verifier) {
		return c, errors.New("the ID token is of another sign-in")
	}
	if err := id.Claims(&c); err != nil || c.Email != "" && c.Groups != nil || d.UserInfoEndpoint() == "" {
		return c, err
	}
	// In this flow a provider may keep the claims out of the ID token.
	info, err := d.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return c, err
	}
	if info.Subject != id.Subject {
		return c, errors.New("the provider's userinfo is of someone other than its ID token")
	}
	err = info.Claims(&c)
	return c, err
}

// OpenSession returns a token of termgate's own that stands for a person.
func (p *Provider) OpenSession(person ledger.Person) (token string, expires time.Time, err error) {
	token, expires = sessionPrefix+rand.Text(), time.Now().Add(SessionLength)
	return token, expires, p.ledger.SignIn(receipt.Hash([]byte(token)), person, expires)
}

// IsSession reports whether a token has the form of a session's.
func IsSession(token string) bool { return strings.HasPrefix(token, sessionPrefix) }

// Session returns whom a session's token stands for.
func (p *Provider) Session(token string) (ledger.Person, error) {
	person, err := p.ledger.SignedIn(receipt.Hash([]byte(token)))
	if errors.Is(err, ledger.ErrNotFound) || err == nil && person.Issuer != p.Issuer {
		return ledger.Person{}, errNoSession
	}
	return person, err
}

// CloseSession ends a session, if the token is one's.
func (p *Provider) CloseSession(token string) error {
	return p.ledger.SignOut(receipt.Hash([]byte(token)))
}
