package httpapi

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// checkOrigin refuses what a web page from elsewhere could have sent, either
// openly, which shows in Origin, or by pointing its own name at this machine,
// which shows in Host. No forwarding header is trusted.
func (s *Server) checkOrigin(r *http.Request) error {
	addressed := &url.URL{Scheme: s.scheme(), Host: r.Host}
	if !s.answersTo(r, addressed.Hostname()) {
		return refuse(http.StatusForbidden, "the Host %.100q is not this server; if it should be, name it with --public-url", r.Host)
	}
	for _, header := range r.Header.Values("Origin") {
		origin, err := url.Parse(header)
		if err != nil || (!sameOrigin(origin, addressed) && !sameOrigin(origin, s.public)) {
			return refuse(http.StatusForbidden, "the Origin %.100q is not this server; if it should be, name it with --public-url", header)
		}
	}
	return nil
}

// answersTo reports whether name is one of the server's own. Ports are left out
// of it, since tunnels and containers change them.
func (s *Server) answersTo(r *http.Request, name string) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return isLoopback(name) ||
		strings.EqualFold(name, s.opts.Host) ||
		(local != nil && local.IP.Equal(net.ParseIP(name))) ||
		(s.public != nil && strings.EqualFold(name, s.public.Hostname())) ||
		(s.tls != nil && s.tls.Certificates[0].Leaf.VerifyHostname(name) == nil)
}

func sameOrigin(a, b *url.URL) bool {
	if b == nil || a.Scheme != b.Scheme {
		return false
	}
	usual := "80"
	if a.Scheme == "https" {
		usual = "443"
	}
	sameHost := strings.EqualFold(a.Hostname(), b.Hostname()) || (isLoopback(a.Hostname()) && isLoopback(b.Hostname()))
	return sameHost && cmp.Or(a.Port(), usual) == cmp.Or(b.Port(), usual)
}
