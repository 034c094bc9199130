package signon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"termgate/receipt/ledger"
)

// claims are what termgate reads of a token, or of the userinfo endpoint.
type claims struct {
	Subject string `json:"sub"`
	Email   string `json:"email"`
	// Verified may be missing, a boolean, or one in a string.
	Verified json.RawMessage `json:"email_verified"`
	Groups   groups          `json:"groups"`
}

// groups are a list, or the name of one.
type groups []string

func (g *groups) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*g = groups{""}
		return json.Unmarshal(data, &(*g)[0])
	}
	return json.Unmarshal(data, (*[]string)(g))
}

// isAddress keeps out what could pass for another caller's name.
func isAddress(email string) bool {
	const longest = 254
	_, domain, _ := strings.Cut(email, "@")
	return domain != "" && len(email) <= longest && !strings.ContainsAny(domain, "@#/") &&
		!strings.ContainsFunc(email, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
}

func (p *Provider) recognise(c claims) (ledger.Person, error) {
	switch {
	case c.Subject == "":
		return ledger.Person{}, fmt.Errorf("%w: the claim sub is missing", ErrUnnamed)
	case !isAddress(c.Email):
		return ledger.Person{}, fmt.Errorf("%w: the claim email is missing, or is no address; have the provider put it in its tokens", ErrUnnamed)
	case strings.EqualFold(strings.Trim(string(c.Verified), `"`), "false"):
		return ledger.Person{}, fmt.Errorf("%w: it has not verified the address %s", ErrUnnamed, c.Email)
	}
	return p.ledger.Recognise(ledger.Person{Issuer: p.Issuer, Subject: c.Subject, Email: strings.ToLower(c.Email), Groups: c.Groups})
}

// IsJWT reports whether a token has the form of an access token.
func IsJWT(token string) bool { return strings.Count(token, ".") == 2 }

// Bearer returns the person on whose behalf an access token was issued.
func (p *Provider) Bearer(ctx context.Context, token string) (ledger.Person, error) {
	d, err := p.discover()
	if err != nil {
		return ledger.Person{}, err
	}
	verified, err := d.accessTokens.Verify(ctx, token)
	if err != nil {
		return ledger.Person{}, rejected(err)
	}
	var c claims
	if err := verified.Claims(&c); err != nil {
		return ledger.Person{}, rejected(err)
	}
	return p.recognise(c)
}

func rejected(err error) error { return fmt.Errorf("%w: %.300s", ErrRejected, err.Error()) }

var errNoSession = rejected(errors.New("this session has ended; sign in again"))
