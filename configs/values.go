package configs

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// The kinds of value that need more than their Go type says.
type (
	// A Mode is "inspect", "confirm" or "trusted".
	Mode string
	// An Action is "allow", "ask" or "deny".
	Action string
	// A Role is "operator" or "viewer".
	Role string
	// A Path is an absolute path on this machine.
	Path string
	// A Secret is a token or a key.
	Secret string
	// A Digest is a SHA-256 in lower-case hexadecimal.
	Digest string
	// A Size is a positive number of bytes.
	Size int64
	// A Count is a positive number.
	Count int
	// A Retention is how long something is kept, or zero for not at all.
	Retention time.Duration
	// A Port is a TCP port, or zero.
	Port int
)

// A parser turns text into settings. Every source gives it text, so a value
// means the same in the file, the environment and a flag, and YAML never takes
// a host named 010 for the number 8.
type parser struct {
	paths Paths
	dir   string // what relative paths start from; empty for the current directory
}

func (p parser) parse(kind reflect.Type, text string) (any, error) {
	text = strings.TrimSpace(text)
	switch reflect.Zero(kind).Interface().(type) {
	case Mode:
		return oneOf[Mode](text, "inspect", "confirm", "trusted")
	case Action:
		return oneOf[Action](text, "allow", "ask", "deny")
	case Format:
		return oneOf[Format](text, "json", string(Slack))
	case Role:
		return oneOf[Role](text, "operator", string(Viewer))
	case Path:
		if text == "" {
			return Path(""), nil
		}
		path, err := p.paths.absolute(text, p.dir)
		return Path(path), err
	case Database:
		return parseDatabase(text)
	case Digest:
		return parseDigest(text)
	case Size:
		return parseSize(text)
	case Count:
		return parseInRange[Count](text, 1, math.MaxInt32)
	case Port:
		return parseInRange[Port](text, 0, math.MaxUint16)
	case time.Duration:
		return parseDuration(text)
	case Retention:
		return parseRetention(text)
	case bool, *bool:
		return parseBool(text)
	case []string:
		return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }), nil
	default:
		return text, nil
	}
}

func oneOf[T ~string](text string, choices ...string) (T, error) {
	if lower := strings.ToLower(text); slices.Contains(choices, lower) {
		return T(lower), nil
	}
	return "", fmt.Errorf("%q is not one of %s", text, strings.Join(choices, ", "))
}

func parseInRange[T ~int](text string, least, most int) (T, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
	}
	return T(n), nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is not true or false", text)
}

func parseDuration(text string) (time.Duration, error) {
	d, err := readDuration(text)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a positive time with a unit, such as 30s, 20m or 2h", text)
	}
	return d, nil
}

func parseRetention(text string) (Retention, error) {
	d, err := readDuration(text)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not 0 or a time with a unit, such as 12h or 7d", text)
	}
	return Retention(d), nil
}

// readDuration also takes a whole number of days.
func readDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	number, inDays := strings.CutSuffix(text, "d")
	if !inDays {
		return time.ParseDuration(text)
	}
	days, err := strconv.ParseUint(number, 10, 16)
	return time.Duration(days) * 24 * time.Hour, err
}

// parseSize refuses a comma, which humanize would drop, making 15 of 1,5.
func parseSize(text string) (Size, error) {
	n, err := humanize.ParseBytes(text)
	if err != nil || n == 0 || n > math.MaxInt64/2 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a positive size, such as 4096, 16KiB or 1GiB", text)
	}
	return Size(n), nil
}

// parseDigest does not repeat a bad value, which may be the token itself.
func parseDigest(text string) (Digest, error) {
	if sum, err := hex.DecodeString(text); err != nil || len(sum) != 32 {
		return "", errors.New("want the token's SHA-256, as 64 hexadecimal digits; `termgate token --json` makes a token with its hash")
	}
	return Digest(strings.ToLower(text)), nil
}
