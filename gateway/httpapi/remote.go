package httpapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"termgate/gateway/approvals"
	"termgate/receipt/ledger"
)

// A Remote is a running server, as one person's command line reaches it.
type Remote struct {
	base   *url.URL
	token  string
	client *http.Client
}

// NewRemote returns the server at address. It contacts nothing yet.
func NewRemote(address, token string) (*Remote, error) {
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Host == "" {
		return nil, fmt.Errorf("--url %q is not an address such as http://127.0.0.1:8000", address)
	}
	if base.Scheme == "http" && !isLoopback(base.Hostname()) {
		return nil, fmt.Errorf("%s would get the token over the network in the clear; use https, or an SSH tunnel", base.Redacted())
	}
	// A redirect would turn an answer into a GET, which succeeds.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Remote{base, token, &http.Client{Timeout: time.Minute, CheckRedirect: stay}}, nil
}

// Waiting is [approvals.Approvals.Waiting] for the token's operator.
func (remote *Remote) Waiting() ([]approvals.Plan, error) {
	var list struct{ Approvals []approvals.Plan }
	err := remote.call(http.MethodGet, "approvals", nil, &list)
	return list.Approvals, err
}

// Plan is [approvals.Approvals.Plan] for the token's operator.
func (remote *Remote) Plan(id string) (plan approvals.Plan, err error) {
	err = remote.call(http.MethodGet, "approvals/"+url.PathEscape(id), nil, &plan)
	return plan, err
}

// Decide is [approvals.Approvals.Decide] for the token's operator.
func (remote *Remote) Decide(id string, answer approvals.Answer) (*ledger.Grant, error) {
	body, err := json.Marshal(answer)
	if err != nil {
		return nil, err
	}
	var outcome decided
	err = remote.call(http.MethodPost, "approvals/"+url.PathEscape(id), body, &outcome)
	return outcome.Grant, err
}

// Grants is [approvals.Approvals.Grants] for the token's operator.
func (remote *Remote) Grants() ([]ledger.Grant, error) {
	var list struct{ Grants []ledger.Grant }
	err := remote.call(http.MethodGet, "grants", nil, &list)
	return list.Grants, err
}

// Revoke is [approvals.Approvals.Revoke] for the token's operator.
func (remote *Remote) Revoke(id string) error {
	return remote.call(http.MethodDelete, "grants/"+url.PathEscape(id), nil, new(struct{}))
}

func (remote *Remote) call(method, path string, body []byte, into any) error {
	request, err := http.NewRequest(method, remote.base.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+remote.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := remote.client.Do(request)
	if err != nil {
		return fmt.Errorf("%w; check --url, and that `termgate serve` runs", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		refusal := problem{Message: "check --url"}
		_ = json.NewDecoder(response.Body).Decode(&refusal) // another server's page keeps the default
		return fmt.Errorf("the server answered with status %d: %s", response.StatusCode, refusal.Message)
	}
	if err := json.NewDecoder(response.Body).Decode(into); err != nil {
		return fmt.Errorf("%s does not answer as termgate does (%w); check --url", remote.base.Redacted(), err)
	}
	return nil
}
