package httpapi

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"termgate/gateway"
	"termgate/gateway/cluster"
	"termgate/receipt"
)

// peerRoutes are for other gateways, which have signed the caller in.
func (s *Server) peerRoutes() []route {
	const get, post = http.MethodGet, http.MethodPost
	g := s.opts.Gateway
	return []route{
		{cluster.CallPath, peersOnly, methods{post: withBody(s.opts.MCP.ServeCall)}},
		{cluster.TellPath, peersOnly, methods{post: withBody(func(_ http.ResponseWriter, _ *http.Request, caller gateway.Caller, body []byte) error {
			return s.opts.MCP.ServeTell(caller, body)
		})}},
		{cluster.EventsPath, peersOnly, methods{get: s.asStream(func(w http.ResponseWriter, r *http.Request, _ gateway.Caller) error {
			s.opts.Cluster.ServeEvents(r.Context(), w)
			return nil
		})}},
		{cluster.HoldsPath, peersOnly, methods{get: func(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
			id := r.URL.Query().Get("id")
			_, err := g.Session(caller, id)
			return reply(w, err == nil || g.Holds(caller, id))
		}}},
		{cluster.SessionsPath, peersOnly, methods{get: func(w http.ResponseWriter, _ *http.Request, caller gateway.Caller) error {
			return reply(w, g.Sessions(caller))
		}}},
		{cluster.RunsPath, peersOnly, methods{get: func(w http.ResponseWriter, _ *http.Request, caller gateway.Caller) error {
			return reply(w, g.Runs(caller))
		}}},
	}
}

func withBody(handle func(http.ResponseWriter, *http.Request, gateway.Caller, []byte) error) handler {
	return func(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
		body, err := readBody(r)
		if err != nil {
			return err
		}
		return handle(w, r, caller, body)
	}
}

// atHome has a request handled by the gateway that holds its caller's sessions.
func (s *Server) atHome(handle handler) handler {
	peers := s.opts.Cluster
	if peers == nil {
		return handle
	}
	return func(w http.ResponseWriter, r *http.Request, caller gateway.Caller) error {
		if err := peers.Agreed(); err != nil {
			return err
		}
		body := sync.OnceValues(func() ([]byte, error) { return readBody(r) })
		here, _, err := peers.AtHome(r.Context(), cluster.Key{Caller: caller.Name}, func(p *cluster.Peer) error {
			read, err := body()
			r.Body = io.NopCloser(bytes.NewReader(read)) // in case this gateway takes that one's place
			if err != nil {
				return err
			}
			return p.Proxy(r.Context(), w, cluster.Copy(r, caller, read))
		})
		if !here {
			return err
		}
		return handle(w, r, caller)
	}
}

// sessions returns those that a caller may see, on all gateways.
func (s *Server) sessions(r *http.Request, caller gateway.Caller) []gateway.SessionInfo {
	return append(s.opts.Gateway.Sessions(caller), s.opts.Cluster.Sessions(r.Context(), caller)...)
}

// join tells the other gateways, if there can be any, where this one listens.
func (s *Server) join() error {
	if s.opts.Cluster == nil {
		return nil
	}
	address, err := s.peerURL()
	if err != nil {
		return err
	}
	var certificate string
	if s.tls != nil {
		certificate = receipt.Hash(s.tls.Certificates[0].Certificate[0])
	}
	return s.opts.Cluster.Join(s.opts.Gateway, address, certificate)
}

func (s *Server) peerURL() (string, error) {
	if s.opts.PeerURL == "" {
		if s.opts.BehindProxy || net.ParseIP(s.opts.Host).IsUnspecified() {
			return "", errors.New("http.peer_url is not set, and on a wildcard address or behind a proxy termgate cannot tell where other gateways " +
				"reach it; set it, or --peer-url, to this gateway's own address, such as https://gateway-1.internal:8000")
		}
		return s.scheme() + "://" + s.listeners[0].Addr().String(), nil
	}
	u, err := parsePublicURL(s.opts.PeerURL)
	switch {
	case err != nil:
		return "", errors.New(strings.Replace(err.Error(), "--public-url", "http.peer_url", 1))
	case u.Scheme != "https" && !isLoopback(u.Hostname()):
		return "", errors.New("http.peer_url would send commands over the network in the clear; use https, with --tls-cert and --tls-key, for which any certificate will do")
	}
	return u.String(), nil
}
