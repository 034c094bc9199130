package policy

import (
	"net/netip"
	"slices"
	"strings"

	"termgate/policy/internal/table"
	"termgate/policy/internal/word"
)

// host judges the server that a client is given. A path names a local socket.
func (a *analysis) host(v word.Value) {
	local := isLoopback(v.Text) || isLoopbackURL(v) || v.Text == "" || word.Like("/*|unix://*", v.Text)
	if v.Kind != word.Literal || !local || strings.Contains(v.Text, ",") {
		a.note(Network, "reaches the host", v.Text)
	}
}

// isLoopback reports whether a name or an address, with or without a port, is this machine's own.
func isLoopback(host string) bool {
	if colon := strings.LastIndexByte(host, ':'); word.Digits(host[colon+1:]) && (strings.Count(host, ":") == 1 || strings.Contains(host, "]:")) {
		host = host[:colon]
	}
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

func isLoopbackURL(v word.Value) bool {
	text := v.Text
	if v.Kind != word.Literal {
		text = v.Sample
	}
	if scheme, rest, found := strings.Cut(text, "://"); found && word.Like("http|https", strings.ToLower(scheme)) {
		text = rest
	}
	return isLoopback(text[:strings.IndexAny(text+"/", "/?#")])
}

// judgeLoopbackFetch takes the place of `network` for a fetch that stays on this
// machine, so that a health check can run, or be approved, with the network off.
func (a *analysis) judgeLoopbackFetch(c *table.Call) {
	isNetwork := func(e table.Effect) bool { return Effect(e.Name) == Network }
	first := slices.IndexFunc(c.Effects, isNetwork)
	// A second one comes from an option, such as one for a proxy or for redirects.
	if a.facts.AllowNetwork || first < 0 || slices.ContainsFunc(c.Effects[first+1:], isNetwork) || !a.fetchesOnlyLoopback(c) {
		return
	}
	c.Effects = slices.Delete(c.Effects, first, first+1)
	a.note(Execute, "calls a service on this machine", "")
	if len(c.Unproven) > 0 || slices.ContainsFunc(c.Effects, func(e table.Effect) bool { return Effect(e.Name) == Execute }) {
		a.note(Destructive, "may change or delete what a service on this machine holds", "")
	}
}

func (a *analysis) fetchesOnlyLoopback(c *table.Call) (found bool) {
	if slices.ContainsFunc(c.Unproven, func(u table.Unproven) bool { return u.Option }) {
		return false
	}
	for _, use := range c.Uses {
		if use.Role == table.URL && (!isLoopbackURL(use.Value) || a.usesProxy(c, use.Value.Text)) {
			return false
		}
		found = found || use.Role == table.URL
	}
	return found
}

// usesProxy reports whether a variable may send a request for an address through a proxy.
func (a *analysis) usesProxy(c *table.Call, url string) bool {
	set := slices.ContainsFunc([]string{"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}, func(name string) bool {
		v, ok := a.exported(name)
		return ok && !v.Is("")
	})
	if !set || c.Has("--no-proxy") {
		return false
	}
	exempt, ok := a.exported("no_proxy")
	if !ok {
		exempt, _ = a.exported("NO_PROXY")
	}
	if given := c.Values("--noproxy"); len(given) > 0 {
		exempt = given[len(given)-1]
	}
	_, authority, found := strings.Cut(url, "://")
	if !found {
		authority = url
	}
	host := authority[:strings.IndexAny(authority+"/", ":/?#")]
	return !exempt.Is("*") && !slices.Contains(strings.Split(strings.ReplaceAll(exempt.Text, " ", ""), ","), host)
}
