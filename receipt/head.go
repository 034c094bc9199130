package receipt

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// headPrefix keeps the signature of a head from ever passing for that of a
// receipt, whose signed bytes start with a brace.
const headPrefix = "termgate-head-1"

// Head is the end of a chain at some moment. A chain cannot show that its own
// tail was cut off; a head that was saved elsewhere can.
type Head struct {
	Seq  int64  `json:"seq"`  // of the last receipt, or 0
	Hash string `json:"hash"` // of that receipt, or empty
}

func (h Head) message() []byte { return fmt.Appendf(nil, "%s:%d:%s", headPrefix, h.Seq, h.Hash) }

// SignHead returns h and its Ed25519 signature as one line without spaces.
func (k *Keys) SignHead(h Head) string {
	return fmt.Sprintf("%s:%x", h.message(), ed25519.Sign(k.private(), h.message()))
}

// OpenHead checks a line from [Keys.SignHead].
func (k *Keys) OpenHead(line string) (Head, error) {
	parts := strings.Split(tidy(line), ":")
	if len(parts) != 4 || parts[0] != headPrefix {
		return Head{}, fmt.Errorf("a saved head is the line that starts with %q, as `termgate receipt verify` prints it", headPrefix)
	}
	seq, err := strconv.ParseInt(parts[1], 10, 64)
	h := Head{Seq: seq, Hash: parts[2]}
	if err != nil || !verify(k.public(), h.message(), parts[3]) {
		return Head{}, errors.New("the saved head was changed, or signed with another key than this ledger's")
	}
	return h, nil
}
