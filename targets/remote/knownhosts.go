package remote

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"
)

// knownHosts reads known_hosts files, each again when it has changed.
//
// x/crypto's knownhosts package is not used for matching, since it refuses
// hosts that ssh accepts: its patterns mind letter case and never cover a port.
// It also cannot say which keys a host has before that host is dialled.
type knownHosts struct {
	mu    sync.Mutex
	files map[string]*knownHostsFile
}

type knownHostsFile struct {
	stamp    string
	entries  []entry
	badLines []int // skipped, as ssh skips them
}

// An entry is one line of a known_hosts file.
type entry struct {
	marker string
	hosts  []string
	key    ssh.PublicKey
	file   string
	line   int
}

const (
	markerAuthority = "cert-authority"
	markerRevoked   = "revoked"
)

// read returns a file's entries. A missing file has none.
func (k *knownHosts) read(file string) (*knownHostsFile, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	stamp := fileStamp(file)
	if f := k.files[file]; f != nil && f.stamp == stamp {
		return f, nil
	}
	text, err := readText(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, fmt.Errorf("reading known hosts: %w", err)
	}
	f := &knownHostsFile{stamp: stamp}
	for i, line := range splitLines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		e, ok := parseEntry(line)
		if !ok {
			f.badLines = append(f.badLines, i+1)
			continue
		}
		e.file, e.line = file, i+1
		f.entries = append(f.entries, e)
	}
	if k.files == nil {
		k.files = map[string]*knownHostsFile{}
	}
	k.files[file] = f
	return f, nil
}

// parseEntry reads a line that is not blank.
func parseEntry(line string) (e entry, ok bool) {
	fields := strings.Fields(line)
	if marker, marked := strings.CutPrefix(fields[0], "@"); marked {
		if marker != markerAuthority && marker != markerRevoked || len(fields) == 1 {
			return entry{}, false
		}
		e.marker, fields = marker, fields[1:]
	}
	e.hosts, e.key = strings.Split(fields[0], ","), parseKey(fields[1:])
	return e, e.key != nil
}

// parseKey reads a key from its type, its base64 and any comment, or returns nil.
// Unlike x/crypto, ssh takes the name of a signature algorithm for the type.
func parseKey(fields []string) ssh.PublicKey {
	if len(fields) < 2 {
		return nil
	}
	blob, err := base64.StdEncoding.DecodeString(fields[1])
	if err != nil {
		return nil
	}
	key, err := ssh.ParsePublicKey(blob)
	if err != nil || key.Type() != keyTypeOf(fields[0]) {
		return nil
	}
	return key
}

// matches reports whether the entry is about name, which is in lower case.
func (e entry) matches(name string) bool {
	matched := false
	for _, pattern := range e.hosts {
		if hashed, ok := strings.CutPrefix(pattern, "|1|"); ok {
			return matchHashed(hashed, name)
		}
		pattern, negated := strings.CutPrefix(pattern, "!")
		if matchWildcards(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

func matchHashed(hashed, name string) bool {
	encodedSalt, want, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(encodedSalt)
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == want
}

// matchWildcards matches a pattern in which only * and ? are special.
func matchWildcards(pattern, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(strings.ToLower(pattern), "[", `\[`), name) // a malformed pattern matches nothing
	return matched
}
