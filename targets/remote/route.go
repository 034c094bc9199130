package remote

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"termgate/targets"
)

// A route is all that is needed to connect to one host. It never changes once
// it is resolved.
type route struct {
	address          targets.Address
	name             string // as the user gave it
	host, port, user string

	// At most one of jump and proxyCommand is set.
	jump         *route
	proxyCommand string
	// jumpList is the host's own ProxyJump, which jump may override.
	jumpList []string
	// proxyAgentSocket is the SSH_AUTH_SOCK of the ProxyCommand or the jump host.
	proxyAgentSocket string
	connectTimeout   time.Duration
	network          string
	bindAddress      string
	// queueName is the same for routes whose handshakes may meet at one server.
	queueName string

	hostKeyAlias    string
	knownHostsFiles []string // new keys go to the first
	hashKnownHosts  bool
	revokedKeyFiles []string

	authMethods      []string
	identityFiles    []string
	certificateFiles []string
	identitiesOnly   bool
	agentSocket      string

	algorithms algorithms
	env        []string // NAME=value, from SetEnv
	ignored    ignoredOptions
}

// newRoute applies settings to an address. The caller adds the jump host.
func newRoute(a targets.Address, s settings, o Options) *route {
	tokens := s.tokens(a.Host, o.Home)
	expand := func(paths ...string) (expanded []string) {
		for _, path := range paths {
			if !strings.EqualFold(path, "none") {
				expanded = append(expanded, expandHome(expandVariables(tokens.Replace(path)), o.Home))
			}
		}
		return expanded
	}
	r := &route{
		address: a, name: a.String(),
		host: s.get("hostname"), port: s.get("port"), user: s.get("user"),
		proxyCommand:     tokens.Replace(s.optional("proxycommand")),
		jumpList:         strings.FieldsFunc(tokens.Replace(s.optional("proxyjump")), isComma),
		proxyAgentSocket: o.AgentSocket,
		connectTimeout:   connectTimeout(s, o),
		network:          cmp.Or(map[string]string{"inet": "tcp4", "inet6": "tcp6"}[s.get("addressfamily")], "tcp"),
		bindAddress:      s.get("bindaddress"),
		hostKeyAlias:     s.get("hostkeyalias"),
		knownHostsFiles:  knownHostsFiles(s, o),
		hashKnownHosts:   s.get("hashknownhosts") == "yes",
		authMethods:      authMethods(s),
		identityFiles:    expand(s["identityfile"]...),
		certificateFiles: expand(s["certificatefile"]...),
		identitiesOnly:   s.get("identitiesonly") == "yes",
		agentSocket:      agentSocket(s.get("identityagent"), o),
		algorithms:       chooseAlgorithms(s),
		env:              s["setenv"],
		ignored:          findIgnoredOptions(s),
	}
	for _, path := range s.paths("revokedhostkeys") {
		r.revokedKeyFiles = append(r.revokedKeyFiles, moveToHome(path, o.Home))
	}
	// Hosts with one ProxyCommand most likely pass through one server.
	r.queueName = cmp.Or(s.optional("proxycommand"), r.endpoint())
	if a.IdentityFile != "" {
		r.identityFiles = slices.Insert(r.identityFiles, 0, expandHome(a.IdentityFile, o.Home))
	}
	return r
}

func connectTimeout(s settings, o Options) time.Duration {
	seconds, _ := strconv.Atoi(s.get("connecttimeout")) // or "none"
	return cmp.Or(time.Duration(seconds)*time.Second, o.ConnectTimeout)
}

// supportedMethods is in the order that ssh prefers.
var supportedMethods = []string{methodKey, methodInteractive, methodPassword}

// authMethods returns the ways to log in that the config permits, in its order.
// BatchMode has no say: it stops ssh from prompting, and termgate never does.
func authMethods(s settings) []string {
	switches := map[string]string{
		methodKey: "pubkeyauthentication", methodInteractive: "kbdinteractiveauthentication", methodPassword: "passwordauthentication",
	}
	preferred := s.list("preferredauthentications")
	if len(preferred) == 0 {
		preferred = slices.Clone(supportedMethods)
	}
	return slices.DeleteFunc(preferred, func(method string) bool {
		keyword, supported := switches[method]
		return !supported || s.get(keyword) == "no" || s.get(keyword) == "false"
	})
}

func knownHostsFiles(s settings, o Options) []string {
	var files []string
	for _, path := range s.paths("userknownhostsfile") {
		if path != os.DevNull {
			files = append(files, moveToHome(path, o.Home))
		}
	}
	if len(files) == 0 {
		// The config has ssh forget keys. They are checked here all the same,
		// so they need a place.
		files = append(files, o.defaultKnownHosts())
	}
	for _, path := range s.paths("globalknownhostsfile") {
		files = append(files, expandHome(path, o.Home))
	}
	return files
}

func agentSocket(identityAgent string, o Options) string {
	switch {
	case identityAgent == "", identityAgent == "SSH_AUTH_SOCK", identityAgent == "$SSH_AUTH_SOCK":
		return o.AgentSocket
	case identityAgent == "none":
		return ""
	case strings.HasPrefix(identityAgent, "$"):
		return os.Getenv(identityAgent[1:])
	}
	return moveToHome(identityAgent, o.Home)
}

func (r *route) endpoint() string { return net.JoinHostPort(r.host, r.port) }

// String names the host in errors.
func (r *route) String() string {
	if strings.Contains(strings.ToLower(r.name), r.host) {
		return r.name
	}
	return r.name + " (" + r.endpoint() + ")"
}

// identity is the same for routes that can share a connection.
func (r *route) identity() string {
	if r == nil {
		return ""
	}
	flat := *r
	flat.jump = nil
	return fmt.Sprintf("%#v", flat) + r.jump.identity()
}
