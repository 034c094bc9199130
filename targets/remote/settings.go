package remote

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"termgate/targets"
)

// settings are the options for one host as `ssh -G` prints them: each
// lower-case keyword with its values.
type settings map[string][]string

func parseSettings(output string) settings {
	s := settings{}
	for line := range strings.Lines(output) {
		keyword, value, _ := strings.Cut(strings.TrimRight(line, "\r\n"), " ")
		s[keyword] = append(s[keyword], value)
	}
	return s
}

// defaultSettings are those of ssh without a config.
func defaultSettings(a targets.Address) settings {
	return settings{
		"hostname":             {strings.ToLower(a.Host)},
		"port":                 {strconv.Itoa(cmp.Or(a.Port, 22))},
		"user":                 {cmp.Or(a.User, account().Username)},
		"identityfile":         {"~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ecdsa_sk", "~/.ssh/id_ed25519", "~/.ssh/id_ed25519_sk"},
		"userknownhostsfile":   {"~/.ssh/known_hosts ~/.ssh/known_hosts2"},
		"globalknownhostsfile": {"/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"},
	}
}

func (s settings) get(keyword string) string {
	if len(s[keyword]) == 0 {
		return ""
	}
	return s[keyword][0]
}

// optional is get for an option that "none" turns off.
func (s settings) optional(keyword string) string {
	if value := s.get(keyword); !strings.EqualFold(value, "none") {
		return value
	}
	return ""
}

// list splits a value at its commas.
func (s settings) list(keyword string) []string {
	return strings.FieldsFunc(s.optional(keyword), isComma)
}

func isComma(r rune) bool { return r == ',' }

// paths splits a list of files. ssh prints them without their quotes, so a
// word that cannot begin a path continues the one before.
func (s settings) paths(keyword string) []string {
	var paths []string
	for word := range strings.FieldsSeq(s.optional(keyword)) {
		if len(paths) == 0 || word[0] == '/' || word[0] == '~' {
			paths = append(paths, word)
		} else {
			paths[len(paths)-1] += " " + word
		}
	}
	return paths
}

// tokens expands the % sequences of ssh_config(5), which `ssh -G` leaves in
// commands and in the paths of keys.
func (s settings) tokens(alias, home string) *strings.Replacer {
	local, _ := os.Hostname()
	short, _, _ := strings.Cut(local, ".")
	host, port, remoteUser := s.get("hostname"), s.get("port"), s.get("user")
	var jumpHost string
	if jumps := s.list("proxyjump"); len(jumps) > 0 {
		last, _ := targets.ParseAddress(jumps[len(jumps)-1], "") // a bad one is reported when it is followed
		jumpHost = last.Host
	}
	return strings.NewReplacer(
		"%%", "%", "%C", s.get("controlpath"), "%d", home, "%h", host,
		"%i", strconv.Itoa(os.Getuid()), "%j", jumpHost, "%k", cmp.Or(s.get("hostkeyalias"), alias),
		"%L", short, "%l", local, "%n", alias, "%p", port, "%r", remoteUser, "%u", account().Username)
}

// expandVariables replaces each ${NAME}. A bare $NAME stays, as it does in ssh.
func expandVariables(text string) string {
	before, rest, opened := strings.Cut(text, "${")
	name, after, closed := strings.Cut(rest, "}")
	if !opened || !closed {
		return text
	}
	return before + os.Getenv(name) + expandVariables(after)
}

// account is the local user as the passwd database has it. ssh takes ~ from
// there, where termgate takes it from $HOME.
var account = sync.OnceValue(func() user.User {
	if current, err := user.Current(); err == nil {
		return *current
	}
	return user.User{}
})

// moveToHome moves a path that ssh has already expanded into the .ssh under home.
func moveToHome(path, home string) string {
	if name, ok := strings.CutPrefix(path, filepath.Join(account().HomeDir, ".ssh")+"/"); ok {
		return filepath.Join(home, ".ssh", name)
	}
	return expandHome(path, home)
}
