package redact

import "bytes"

// dsnPassword masks the password in user:password@tcp(host), as Go's MySQL
// driver spells an address, if the bracket at i is that one.
func (s *scanner) dsnPassword(i int) {
	end := letter.skipBack(s.data, i, i-len("unix")) - 1
	if network := string(s.data[end+1 : i]); at(s.data, end) != '@' || network != "tcp" && network != "unix" {
		return
	}
	if _, from := s.userinfo(end); from >= 0 && !isPlaceholder(s.data[from:end]) {
		s.mask(from, end)
	}
}

// holdDSN holds back the end of the data if it may become such a password. Only
// the value of a setting is held, since a prompt can have the same shape.
func (s *scanner) holdDSN() {
	user, password := s.userinfo(len(s.data))
	if password >= 0 && letter.has(s.data[user]) && (oneOf(at(s.data, user-1), `="'`) || hasSuffix(s.data[:user], ": ")) {
		s.hold(password)
	}
}

// userinfo returns where the user and the password start in the word that ends
// at end. The password is at -1 if there is none.
func (s *scanner) userinfo(end int) (user, password int) {
	floor := max(0, end-maxLookahead)
	start := floor + bytes.LastIndexAny(s.data[floor:end], " \t\r\n\x00\"'`") + 1
	word := s.data[start:end]
	// In .env:3:DSN=app:password, the user is the name after the equals sign.
	if after := bytes.IndexByte(word, '=') + 1; at(word, urlSafe.skip(word, after)) == ':' {
		start, word = start+after, word[after:]
	}
	colon := bytes.IndexByte(word, ':')
	if colon < 0 || hasPrefix(word[colon:], "://") {
		return start, -1
	}
	return start, start + colon + 1
}
