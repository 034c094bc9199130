package quota

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// MaxItems bounds the items of one request. Decoded, a list of empty objects
// takes twenty times its size, so a limit on bytes alone would not do.
const MaxItems = 50_000

// ErrTooManyItems refuses a request that has more than [MaxItems].
var ErrTooManyItems = fmt.Errorf("has more than %d names, values and brackets", MaxItems)

// CheckItems returns [ErrTooManyItems] or nil. Faults of syntax are left to
// whatever decodes the text.
func CheckItems(text []byte) error {
	if len(text) <= MaxItems {
		return nil
	}
	// A decoder reads a bytes.Buffer in place.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for range MaxItems + 1 {
		if _, err := decoder.ReadToken(); err != nil {
			return nil //nolint:nilerr // the text ends here, or decoding it will
		}
	}
	return ErrTooManyItems
}

// ShortError returns the message of an error that may quote a request, cut to a
// size that does not depend on the request's.
func ShortError(err error) string {
	const maxBytes = 2 << 10
	message := err.Error()
	if len(message) <= maxBytes {
		return message
	}
	// The end is kept too, since that is where a message gives the way out.
	return strings.ToValidUTF8(message[:maxBytes/2]+" … "+message[len(message)-maxBytes/2:], "")
}
