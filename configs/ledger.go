package configs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/subosito/gotenv"
	"go.yaml.in/yaml/v3"
)

// A Database is the URL of a PostgreSQL database, or empty for the ledger in the
// state directory.
type Database string

// parseDatabase never quotes its argument, which may hold a password.
func parseDatabase(text string) (Database, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	switch scheme = strings.ToLower(scheme); {
	case text == "":
		return "", nil
	case scheme != "postgres" && scheme != "postgresql":
		return "", errors.New("want a URL such as postgres://termgate@db.example.com/termgate; without one, the ledger is in the state directory")
	}
	return Database(scheme + "://" + rest), nil
}

// secrets returns the URL and its password, if it has one.
func (d Database) secrets() []string {
	u, err := url.Parse(string(d))
	if err != nil {
		return []string{string(d)}
	}
	password, _ := u.User.Password()
	if password = cmp.Or(password, u.Query().Get("password")); password == "" {
		return nil
	}
	return []string{string(d), password}
}

const ledgerVariable = variablePrefix + "LEDGER"

// LoadLedger reads the ledger setting and no other, so that a mistake elsewhere in
// the configuration keeps no one from the receipts.
func LoadLedger(paths Paths) (Database, error) {
	from, text := ledgerVariable, os.Getenv(ledgerVariable)
	var err error
	if text == "" {
		from = paths.DotEnv
		text, err = readAlone(from, `(export\s+)?`+ledgerVariable+`\s*[=:]`, ledgerVariable, func(data []byte) (map[string]string, error) {
			return gotenv.Unmarshal(string(data))
		})
	}
	if text == "" && err == nil {
		from = paths.File
		text, err = readAlone(from, `["']?ledger["']?\s*:`, "ledger", topLevel)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", from, err)
	}
	database, err := parseDatabase(strings.TrimSpace(text))
	if err != nil {
		return "", fmt.Errorf("%s: ledger: %w", from, err)
	}
	return database, nil
}

// readAlone returns one value of a file. If the whole cannot be parsed, the line
// that begins with the pattern start is parsed alone.
func readAlone(path, start, key string, parse func([]byte) (map[string]string, error)) (string, error) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return "", nil
	}
	data, err := readBounded(path)
	if err != nil {
		return "", err
	}
	values, err := parse(data)
	if err != nil {
		line := regexp.MustCompile(`(?im)^\x{feff}?[ \t]*` + start + `.*`).Find(data)
		values, err = parse(line)
	}
	if err != nil {
		return "", fmt.Errorf("the line that sets %s cannot be read", key)
	}
	for name, value := range values {
		if strings.EqualFold(name, key) {
			return value, nil
		}
	}
	return "", nil
}

// topLevel returns the plain values at the top of a YAML document.
func topLevel(data []byte) (map[string]string, error) {
	var nodes map[string]yaml.Node
	err := yaml.Unmarshal(data, &nodes)
	values := map[string]string{}
	for key, node := range nodes {
		var text string
		if node.Decode(&text) == nil {
			values[key] = text
		}
	}
	return values, err
}
