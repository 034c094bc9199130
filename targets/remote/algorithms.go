package remote

import (
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// algorithms are those that a handshake offers, the best first.
type algorithms struct {
	keyExchanges, ciphers, macs, hostKeys []string
	// userKeys is empty if any key may be offered.
	userKeys []string
}

// chooseAlgorithms keeps to what the ssh config permits, in x/crypto's order.
// That order puts AES-GCM first, which processors run several times as fast as
// the ChaCha20 that ssh prefers. A weak algorithm is offered only if the config
// names it.
func chooseAlgorithms(s settings) algorithms {
	strong, weak := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	choose := func(keyword string, strong, weak []string) []string {
		if s.get(keyword) == "" {
			return strong
		}
		permitted := s.list(keyword)
		return slices.DeleteFunc(append(strong, weak...), func(name string) bool { return !slices.Contains(permitted, name) })
	}
	// Servers older than OpenSSH 7.4 know X25519 only by its first name.
	keyExchanges := slices.Insert(strong.KeyExchanges, slices.Index(strong.KeyExchanges, ssh.KeyExchangeCurve25519)+1, "curve25519-sha256@libssh.org")
	return algorithms{
		keyExchanges: choose("kexalgorithms", keyExchanges, weak.KeyExchanges),
		ciphers:      choose("ciphers", strong.Ciphers, weak.Ciphers),
		macs:         choose("macs", strong.MACs, weak.MACs),
		hostKeys:     choose("hostkeyalgorithms", strong.HostKeys, weak.HostKeys),
		userKeys:     s.list("pubkeyacceptedalgorithms"),
	}
}

func (a algorithms) config() ssh.Config {
	return ssh.Config{KeyExchanges: a.keyExchanges, Ciphers: a.ciphers, MACs: a.macs}
}

func isCertificateAlgorithm(name string) bool { return strings.Contains(name, "-cert-") }

// keyTypeOf returns the type of key that signs with an algorithm.
func keyTypeOf(algorithm string) string {
	switch algorithm {
	case ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSASHA512:
		return ssh.KeyAlgoRSA
	case ssh.CertAlgoRSASHA256v01, ssh.CertAlgoRSASHA512v01:
		return ssh.CertAlgoRSAv01
	}
	return algorithm
}
