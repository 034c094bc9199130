package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"

	"termgate/gateway"
	"termgate/gateway/advisor"
	"termgate/gateway/cluster"
	"termgate/gateway/internal/quota"
	"termgate/receipt/ledger"
	"termgate/recipes"
)

// What the zero values of [Options] stand for.
const (
	DefaultEndpoint     = "/sse"
	DefaultRequestBytes = 16 << 20
	// DefaultRequestsPerSecond is more commands than a gateway can run, so that
	// it stops a runaway loop and never a busy team that shares one token.
	DefaultRequestsPerSecond = 5000
)

// Options configure a [Server]. All are required unless they say otherwise.
type Options struct {
	// Host is the name or address to listen on. "localhost" is both loopbacks.
	Host string
	// Port is the port to listen on, or zero for any free one.
	Port int
	// Endpoint is the path of MCP's SSE transport. Optional.
	Endpoint string

	Credentials

	// TLSCert and TLSKey name PEM files. Listening beyond loopback takes both,
	// or BehindProxy, which promises that a proxy in front does the encrypting.
	TLSCert, TLSKey string
	BehindProxy     bool
	// PublicURL is the address that clients use, with any path prefix. Optional.
	PublicURL string
	// PeerURL is where the other gateways of a Cluster reach this one. Optional.
	PeerURL string

	// RequestBytes bounds the body of a request, and also the large bodies that one
	// caller has in flight, together. Optional.
	RequestBytes int64
	// RequestsPerSecond bounds each caller, who may save up two seconds' worth.
	// Optional.
	RequestsPerSecond int
	// Descriptors is how many files the process may have open, from which the
	// limits on connections and streams follow. Optional: `ulimit -n`.
	Descriptors int

	Gateway *gateway.Gateway
	Cluster *cluster.Cluster // nil for a gateway that stands alone
	Ledger  *ledger.Ledger
	MCP     MCP
	Advisor Advisor
	Recipes func() ([]recipes.Recipe, error)
	Version string
	Log     *slog.Logger
}

// MCP is the tool catalog and its transports. It trusts the caller that it is
// given: tokens, Origin and Host have been checked by then.
type MCP interface {
	Info() json.RawMessage
	Catalog() json.RawMessage
	// Call returns a tool's result. An error means that there is no such tool.
	Call(ctx context.Context, caller gateway.Caller, name string, arguments json.RawMessage) (json.RawMessage, error)
	ServeStreamable(w http.ResponseWriter, r *http.Request, caller gateway.Caller, body []byte)
	ServeSSE(w http.ResponseWriter, r *http.Request, caller gateway.Caller, messageURL string)
	ServeMessage(w http.ResponseWriter, r *http.Request, caller gateway.Caller, body []byte, ticket *quota.Ticket)
	// ServeCall and ServeTell take what another gateway forwards.
	ServeCall(w http.ResponseWriter, r *http.Request, caller gateway.Caller, body []byte) error
	ServeTell(caller gateway.Caller, body []byte) error
	// Close ends the streams that answer a POST.
	Close()
}

// An Advisor answers questions with plans that someone must still execute.
type Advisor interface {
	// Configured reports whether it has a model to ask.
	Configured() bool
	// Chat takes one turn in the caller's conversation. Its errors are fit to
	// show, and choose their status if they have a method HTTPStatus() int.
	Chat(ctx context.Context, caller gateway.Caller, place gateway.Place, message string) (string, []gateway.Plan, error)
	// Turns returns the conversation so far.
	Turns(ctx context.Context, caller gateway.Caller) ([]advisor.Turn, error)
	// Forget ends the caller's conversation.
	Forget(caller gateway.Caller)
}

func (o Options) withDefaults() Options {
	o.Host = strings.Trim(o.Host, "[]")
	o.Endpoint = "/" + strings.TrimPrefix(cmp.Or(o.Endpoint, DefaultEndpoint), "/")
	o.RequestBytes = cmp.Or(o.RequestBytes, DefaultRequestBytes)
	o.RequestsPerSecond = cmp.Or(o.RequestsPerSecond, DefaultRequestsPerSecond)
	return o
}

func (o Options) validate() error {
	exposed := !isLoopback(o.Host)
	switch {
	case o.Host == "":
		return errors.New("--host is empty; use 127.0.0.1, or 0.0.0.0 for every interface")
	case o.Port < 0 || o.Port > 65535:
		return fmt.Errorf("--port %d is not between 0 and 65535", o.Port)
	case !isPlainPath(o.Endpoint):
		return fmt.Errorf("--endpoint %q is not a plain path such as /sse", o.Endpoint)
	case (o.TLSCert == "") != (o.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together; give both")
	case exposed && o.TLSCert == "" && !o.BehindProxy:
		return fmt.Errorf("listening on %s would send tokens over the network in the clear; "+
			"add --tls-cert and --tls-key, or --behind-proxy if a proxy in front does TLS", o.Host)
	case o.RequestBytes < 0 || o.RequestsPerSecond < 0:
		return errors.New("the limits on request size and rate must be positive")
	}
	return nil
}

// parsePublicURL returns nil for no URL, else one whose path has no last slash.
func parsePublicURL(text string) (*url.URL, error) {
	if text == "" {
		return nil, nil
	}
	u, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" ||
		u.User != nil || u.RawQuery != "" || u.Fragment != "" || (u.Path != "" && !isPlainPath(u.Path)) {
		return nil, errors.New("--public-url must be a scheme, a host and an optional plain path, " +
			"such as https://ops.example.com/termgate")
	}
	return u, nil
}

// isPlainPath reports whether p names something below the root and means the
// same in a URL, a route pattern and an event.
func isPlainPath(p string) bool {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._~-"
	return p != "/" && p == path.Clean(p) && strings.Trim(p, plain) == ""
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}
