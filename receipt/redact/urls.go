package redact

import "bytes"

// maxURL bounds the search for the end of a URL's parts.
const maxURL = 4096

// url masks the secrets in the URL whose authority starts at i. Those in its
// query are assignments.
func (s *scanner) url(i int) {
	s.urlPassword(i)
	s.urlUser(i)
	s.webhook(i)
}

// urlPassword masks the password of the URL whose authority starts at i.
func (s *scanner) urlPassword(i int) {
	text := s.data[i:min(len(s.data), i+maxURL)]
	colon, lastAt, n := -1, -1, 0
scan:
	for ; n < len(text); n++ {
		switch c := text[n]; {
		case space.has(c), c == '"', c == '[' && colon < 0, c == ':' && hasPrefix(text[n:], "://"):
			break scan
		case c == ':' && colon < 0:
			colon = n
		case c == '@' && colon >= 0:
			lastAt = n
		case oneOf(c, "/?#,'"):
			// People leave these unescaped in passwords, so they end the
			// authority only after a host or a port.
			if colon < 0 || lastAt >= 0 || digit.all(text[colon+1:n]) {
				break scan
			}
		}
	}
	if colon >= 0 && i+n == len(s.data) {
		s.hold(i + colon + 1)
	}
	if lastAt >= 0 && !isPlaceholder(text[colon+1:lastAt]) && !hasPrefix(text[lastAt:], "@sha256:") {
		s.mask(i+colon+1, i+lastAt)
	}
}

// urlUser masks a token that stands in place of a user, as forges take one.
func (s *scanner) urlUser(i int) {
	text := s.data[i:min(len(s.data), i+maxLookahead)]
	user := text[:urlSafe.skip(text, 0)]
	rest := text[len(user):]
	if at(rest, 0) == ':' && isOpaque(user) {
		rest = rest[urlSafe.skip(rest, 1):]
	}
	switch {
	case len(rest) == 0 && i+len(text) == len(s.data):
		s.hold(i)
	case at(rest, 0) == '@' && isOpaque(user):
		s.mask(i, i+len(user))
	}
}

// isOpaque tells a generated token or a UUID from a name.
func isOpaque(text []byte) bool {
	const shortest, uuid = 20, 36
	return len(text) >= shortest && digit.any(text) && letter.any(text) && (hasLongWord(text) || len(text) == uuid && dash.count(text) == 4)
}

// webhook masks the opaque parts of the path of a webhook, which anyone who
// knows its address can call.
func (s *scanner) webhook(i int) {
	text := s.data[i:min(len(s.data), i+maxURL)]
	isHook := false
	for from := 0; ; {
		to := from
		for to < len(text) && ((urlSafe | dot).has(text[to]) || oneOf(text[to], ":@") && at(text, to+1) != '/') {
			to++
		}
		part := bytes.TrimRight(text[from:to], ".:")
		switch {
		case from == 0 && bytes.Contains(part, []byte("git")):
			return // a forge, where a commit's hash may follow a project named webhook
		case !isHook:
			isHook = from == 0 && isHookHost(part) || isHookDirectory(part)
		case i+to == len(s.data):
			s.hold(i + from)
			fallthrough
		default:
			if !dot.any(part) && isOpaque(part) {
				s.mask(i+from, i+from+len(part))
			}
		}
		if at(text, to) != '/' {
			return
		}
		from = to + 1
	}
}

func isHookHost(host []byte) bool {
	switch string(host) {
	case "api.telegram.org", "maker.ifttt.com", "events.pagerduty.com", "hc-ping.com":
		return true
	}
	return hasPrefix(host, "hook.") || hasPrefix(host, "hooks.") || bytes.Contains(host, []byte("webhook."))
}

func isHookDirectory(name []byte) bool {
	switch string(name) {
	case "hook", "hooks", "webhook", "webhooks":
		return true
	}
	return false
}
