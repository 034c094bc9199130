package redact

import (
	"regexp"
	"sync"
)

// SecretName reports whether a variable called name is likely to hold a secret.
// It goes by whole words, so KEYBOARD and GIT_AUTHOR_NAME do not, and neither do
// names that only tell about a secret, such as TOKEN_FILE or SSH_AUTH_SOCK.
func SecretName(name string) bool { return classifyName([]byte(name)) >= possibly }

// secrecy is how strongly a name suggests a secret.
type secrecy int

const (
	harmless secrecy = iota
	// possibly is enough for an environment variable, but not for a name in
	// source code or a log: key, cacheKey, token_stream.
	possibly
	// likely names end in a word that means a secret.
	likely
)

func classifyName(name []byte) secrecy {
	var bufs [2][32]byte
	var previous []byte
	result := harmless
	for n, i := 0, letter.find(name, 0); i < len(name); n++ {
		end := wordEnd(name, i)
		word := lowered(&bufs[n%2], name[i:end])
		i = letter.find(name, end)
		switch kind := classifyWord(word, previous); {
		case n == 0 && isFlagOrLimitWord(word), string(word) == "existing": // as Helm's charts refer to a secret
			return harmless
		case i == len(name) && (string(word) == "salt" || string(word) == "pepper"): // SALT_MASTER is SaltStack's
			result = possibly
			if n > 0 && string(word) == "salt" {
				result = likely
			}
		case kind != harmless:
			result = kind
		case i == len(name) && isMetadataWord(word):
			return harmless
		case !isQualifierWord(word):
			result = min(result, possibly)
		}
		previous = word
	}
	return result
}

// wordEnd returns the end of the word at i: "APIKeyID" is API, Key and ID.
func wordEnd(name []byte, i int) int {
	end := upper.skip(name, i)
	if end-i > 1 && lower.has(at(name, end)) {
		return end - 1
	}
	return lower.skip(name, end)
}

// secretEndings count even when joined to another word, as in PGPASSWORD.
var secretEndings = []string{"password", "passwd", "passphrase", "secret", "token", "apikey", "secretkey", "accesskey", "privatekey", "authkey"}

func classifyWord(word, previous []byte) secrecy {
	switch string(word) {
	case "nopasswd":
		return harmless
	case "sshpass", "requirepass", "masterauth", "psk", "authorization", "storepass", "keypass", "srcstorepass", "deststorepass", "phpsessid", "jsessionid":
		return likely
	case "pat": // a personal access token, or a pattern
		if len(previous) > 0 {
			return possibly
		}
	case "pass", "pwd", "pw":
		switch string(previous) {
		case "":
			if string(word) == "pass" {
				return possibly
			}
			return harmless
		case "old", "proxy", "fastcgi", "uwsgi", "grpc", "render", "first", "second", "tests":
			return harmless
		}
		return likely
	case "auth", "credential", "credentials", "creds", "secrets", "cookie", "dsn":
		return possibly
	case "key":
		return classifyKey(previous)
	case "secret":
		switch string(previous) {
		case "pull", "tls", "ca", "cert", "certificate", "credentials", "kubernetes":
			return harmless // the name of one that a cluster stores
		}
	case "token":
		switch string(previous) {
		case "next", "page", "pagination", "continuation", "idempotency", "cancellation", "lock", "input", "output":
			return harmless // cursors and ids
		}
	}
	for _, ending := range secretEndings {
		if n := len(word) - len(ending); n >= 0 && word[n] == ending[0] && string(word[n:]) == ending {
			return likely
		}
	}
	return harmless
}

// classifyKey judges the word "key" by the one before it.
func classifyKey(previous []byte) secrecy {
	switch string(previous) {
	case "api", "secret", "private", "access", "account", "auth", "client", "app", "master", "signing", "encryption", "license", "shared", "preshared":
		return likely
	case "public", "pub", "publishable", "gpg", "primary", "foreign", "sort", "partition", "cache", "routing", "idempotency", "host", "hot", "meta":
		return harmless
	}
	return possibly
}

// isFlagOrLimitWord is true of the first word of a flag or a limit: USE_TOKEN.
func isFlagOrLimitWord(word []byte) bool {
	switch string(word) {
	case "is", "has", "use", "no", "skip", "enable", "disable", "allow", "max", "min", "num":
		return true
	}
	return false
}

// isMetadataWord is true of the last word of a name that tells about a secret.
func isMetadataWord(word []byte) bool {
	switch string(word) {
	case "file", "path", "dir", "directory", "home", "sock", "socket", "url", "uri", "endpoint", "host", "port", "domain",
		"id", "arn", "name", "user", "username", "type", "method", "mode", "provider", "backend", "helper", "command", "cmd",
		"header", "prefix", "format", "algorithm", "version", "length", "len", "size", "count", "limit", "rounds", "days",
		"ttl", "timeout", "lifetime", "expiry", "expires", "expiration", "seconds", "minutes", "enabled", "disabled",
		"required", "policy", "prompt", "stdin", "sha", "fingerprint", "authentication",
		"regex", "regexp", "pattern", "rule", "rules", "label", "placeholder", "hint", "message", "error", "template", "ref":
		return true
	}
	return false
}

// isQualifierWord is true of a word that leaves a secret one: SECRET_KEY_BASE.
func isQualifierWord(word []byte) bool {
	switch string(word) {
	case "base", "data", "value", "prod", "production", "staging", "dev":
		return true
	}
	return false
}

// Ordinary reports whether a value keeps nothing secret, and is everyday text
// as well: a stock password for development, or the path of a file.
func Ordinary(value string) bool { return ordinaryText().MatchString(value) }

var ordinaryText = sync.OnceValue(func() *regexp.Regexp {
	const stock = "password|passwd|secret|token|changeme|default|example|sample|dummy|placeholder|testing|admin|guest|local|localhost|" +
		"develop|development|staging|production|postgres|postgresql|mysql|mariadb|mongo|mongodb|redis|rabbitmq|elastic|minio|minioadmin|" +
		"grafana|keycloak|airflow|wordpress|django|rails|docker|vagrant|ubuntu"
	return regexp.MustCompile(`^((?i:` + stock + `)|[~.]?(/[a-z0-9_.-]+)+|[~.]?(/[\w.-]+)+\.[a-z]{2,4})$`)
})
