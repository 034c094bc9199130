package remote

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"

	"golang.org/x/crypto/ssh"
)

// checkRevoked refuses a key that known_hosts or a RevokedHostKeys file revokes.
// As in ssh, such a file that cannot be read refuses every key.
func (t *trustedKeys) checkRevoked(ctx context.Context, shown ssh.PublicKey) error {
	revokedIn := func(place string) error {
		return fmt.Errorf("the host key of %s is revoked in %s; the host needs a new one", t.route, place)
	}
	for _, e := range t.revoked {
		if revokes(e.key, shown) {
			return revokedIn(fmt.Sprintf("%s:%d", e.file, e.line))
		}
	}
	for _, file := range t.route.revokedKeyFiles {
		revoked, err := fileRevokes(ctx, file, shown)
		if err != nil {
			return fmt.Errorf("checking %s against its RevokedHostKeys: %w", t.route, err)
		}
		if revoked {
			return revokedIn(file)
		}
	}
	return nil
}

// revokes reports whether listed is the key that was shown, or its authority.
func revokes(listed, shown ssh.PublicKey) bool {
	cert, ok := shown.(*ssh.Certificate)
	return sameKey(plainKey(listed), plainKey(shown)) || ok && sameKey(listed, cert.SignatureKey)
}

func fileRevokes(ctx context.Context, file string, shown ssh.PublicKey) (bool, error) {
	list, err := readText(file)
	if err != nil {
		return false, err
	}
	if strings.HasPrefix(list, "SSHKRL\n") { // a binary format that only OpenSSH reads
		query := exec.CommandContext(ctx, "ssh-keygen", "-Q", "-f", file, "/dev/stdin")
		query.Stdin = bytes.NewReader(ssh.MarshalAuthorizedKey(shown))
		output, err := query.Output()
		if bytes.Contains(output, []byte("REVOKED")) {
			return true, nil
		}
		if err != nil {
			return false, fmt.Errorf("reading %s with ssh-keygen: %w", file, err)
		}
		return false, nil
	}
	for i, line := range splitLines(list) {
		fields := strings.Fields(line)
		if len(fields) == 0 || fields[0][0] == '#' {
			continue
		}
		key := parseKey(fields)
		if key == nil {
			return false, fmt.Errorf("%s:%d is not a public key; correct or remove that line", file, i+1)
		}
		if revokes(key, shown) {
			return true, nil
		}
	}
	return false, nil
}
