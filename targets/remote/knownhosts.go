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
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		marker, hosts, key, _, _, err := ssh.ParseKnownHosts([]byte(line))
		if err != nil || marker != "" && marker != markerAuthority && marker != markerRevoked {
			f.badLines = append(f.badLines, i+1)
			continue
		}
		f.entries = append(f.entries, entry{marker, hosts, key, file, i + 1})
	}
	if k.files == nil {
		k.files = map[string]*knownHostsFile{}
	}
	k.files[file] = f
	return f, nil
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
