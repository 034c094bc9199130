package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"termgate/targets"
)

// A Finding is the outcome of one check of the user's SSH set-up.
type Finding struct {
	Name   string
	OK     bool
	Detail string
	Fix    string
}

// Check examines the ssh config, the agent, the key files and known_hosts. It
// connects to no host. Having no SSH set-up at all is not a failure.
func (d *Dialer) Check(ctx context.Context) []Finding {
	config, routes := d.checkConfig(ctx)
	findings := []Finding{config}

	var sockets, keyFiles, hostFiles []string
	for _, r := range routes {
		sockets = append(sockets, r.agentSocket)
		keyFiles = append(keyFiles, r.identityFiles...)
		hostFiles = append(hostFiles, r.knownHostsFiles...)
	}
	ctx, cancel := context.WithTimeout(ctx, d.options.ConnectTimeout)
	defer cancel()
	var agentKeys []ssh.Signer
	for _, socket := range distinct(sockets) {
		signers, err := agentSigners(ctx, socket, nil)
		agentKeys = append(agentKeys, signers...)
		findings = append(findings, checkAgent(socket, len(signers), err))
	}
	for _, file := range distinct(keyFiles) {
		if info, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			findings = append(findings, checkKey(file, err == nil && info.Mode()&0o077 != 0, agentKeys))
		}
	}
	for _, file := range distinct(hostFiles) {
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			findings = append(findings, d.checkKnownHosts(file))
		}
	}
	return findings
}

// checkConfig also returns the routes of an ordinary host and of every alias.
func (d *Dialer) checkConfig(ctx context.Context) (Finding, []*route) {
	const name = "ssh config"
	other := targets.Address{Host: "host.invalid"}
	routes := []*route{newRoute(other, defaultSettings(other), d.options)}
	aliases := d.Aliases()
	var unusable []string
	for _, alias := range append(aliases, other.Host) {
		r, err := d.resolver.resolve(ctx, targets.Address{Host: alias})
		if noSSH, ok := errors.AsType[noSSHError](err); ok {
			return Finding{"ssh program", false, noSSH.cause(), noSSH.fix()}, routes
		}
		if unsupported, ok := errors.AsType[unsupportedError](err); ok {
			unusable = append(unusable, alias+" ("+unsupported.option+")")
			continue
		}
		if err != nil {
			return Finding{name, false, err.Error(), "correct " + d.options.ConfigFile}, routes
		}
		routes = append(routes, r)
	}
	detail := fmt.Sprintf("%s: %d aliases", d.options.ConfigFile, len(aliases))
	if len(unusable) > 0 {
		detail += "; termgate does not connect to " + strings.Join(unusable, ", ")
	}
	return Finding{name, true, detail, ""}, routes
}

func checkAgent(socket string, keys int, err error) Finding {
	const name = "ssh agent"
	switch {
	case socket == "":
		return Finding{name, true, "none is set, so only key files without a passphrase work", ""}
	case err != nil:
		return Finding{name, false, err.Error(), "start ssh-agent and give termgate its SSH_AUTH_SOCK, or unset that variable"}
	}
	return Finding{name, true, fmt.Sprintf("%s: %d keys", socket, keys), ""}
}

func checkKey(file string, exposed bool, agentKeys []ssh.Signer) Finding {
	const name = "ssh key"
	signers, err := identitySigners(file, agentKeys)
	switch {
	case err != nil:
		return Finding{name, false, err.Error(), "ssh-add " + file}
	case exposed && readPublicKey(file) == nil:
		return Finding{name, false, file + " is open to other users", "chmod 600 " + file}
	}
	return Finding{name, true, file + ": " + ssh.FingerprintSHA256(signers[0].PublicKey()), ""}
}

func (d *Dialer) checkKnownHosts(file string) Finding {
	const name = "known hosts"
	f, err := d.knownHosts.read(file)
	switch {
	case err != nil:
		return Finding{name, false, err.Error(), "make " + file + " a file that this account can read"}
	case len(f.badLines) > 0:
		shown := f.badLines[:min(len(f.badLines), 20)]
		return Finding{name, false, fmt.Sprintf("%s: lines %v are malformed, and are skipped", file, shown), "correct or remove those lines"}
	}
	return Finding{name, true, fmt.Sprintf("%s: %d keys", file, len(f.entries)), ""}
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
