package remote_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"termgate/targets"
	"termgate/targets/remote"
	"termgate/targets/targettest"
)

func TestUnknownHostIsNotDialled(t *testing.T) {
	c := newClient(t)
	targettest.Need(t, "ssh")
	c.Alias(t, "new", targettest.FreePort(t), "StrictHostKeyChecking no", "ProxyCommand touch "+c.Path("dialled"))
	c.fails("new", "termgate hosts trust new")
	must(t, os.Remove(c.Path("known_hosts")))
	c.fails("new", "termgate hosts trust new")
	if _, err := os.Stat(c.Path("dialled")); err == nil {
		t.Error("the host was dialled")
	}
}

func TestKnownHostsForms(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box", "LogLevel DEBUG1")
	c.Alias(t, "aliased", s.Port, "HostKeyAlias Shared.Name")
	other, otherType := c.newKey("other", "ed25519"), c.newKey("other-type", "rsa")
	expand := strings.NewReplacer("HOST", fmt.Sprintf("[127.0.0.1]:%d", s.Port), "KEY", s.HostKey, "OTHER", other, "RSA", otherType)

	for _, refused := range []struct{ file, phrase string }{
		{"HOST OTHER\n", "has changed"},
		{"\nHOST RSA\n", "known_hosts:2"},
		{"HOST OTHER\n127.0.0.1 KEY\n", "has changed"},
		{"127.0.0.1 OTHER\n", "has no host key"},
		{"[*]:*,!HOST KEY\n", "has no host key"},
		{"# HOST KEY\nbroken\n", "known_hosts:2 is malformed"},
		{"@cert-authority HOST KEY\n", "has no host key"},
		{"HOST KEY\n@revoked * KEY\n", "revoked"},
	} {
		c.write("known_hosts", expand.Replace(refused.file))
		c.fails("box", refused.phrase)
	}
	if strings.Contains(s.Log(), "userauth-request") {
		t.Error("authentication began with a host that was refused")
	}

	for _, accepted := range []string{
		"HOST KEY", // the server prefers its ECDSA key
		"\uFEFFHOST KEY a comment\r\n\r\n",
		"half-a-line ssh-ed25519\nHOST OTHER\n  name,HOST\tKEY\n",
		"[127.0.0.?]:* KEY\n",
		"127.0.0.1 KEY\n",
	} {
		c.write("known_hosts", expand.Replace(accepted))
		c.reaches("box", s)
	}
	c.keygen("-H", "-f", "known_hosts")
	c.reaches("box", s)

	c.fails("aliased", "has no host key")
	c.write("known_hosts", "SHARED.name "+s.HostKey)
	c.reaches("aliased", s)
}

func TestRevokedHostKeysFile(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	c.write("host.pub", s.HostKey+"\n")
	c.keygen("-k", "-f", "host.krl", "host.pub")
	c.keygen("-k", "-f", "other.krl", "id_ed25519.pub")
	for _, file := range []string{"host.pub", "host.krl", "id_ed25519.pub", "other.krl", "absent"} {
		c.Alias(t, file, s.Port, "RevokedHostKeys "+c.Path(file))
	}
	c.fails("host.pub", "is revoked")
	c.fails("host.krl", "is revoked")
	c.fails("absent", "RevokedHostKeys")
	c.reaches("id_ed25519.pub", s)
	c.reaches("other.krl", s)
}

func TestKeyTypedAsItsSignatureAlgorithm(t *testing.T) {
	c := newClient(t)
	line := strings.Replace(c.newKey("host", "rsa"), "ssh-rsa", "rsa-sha2-512", 1)
	s := c.OpenSSH(t, "box", "HostKey "+c.Path("host"))
	c.write("known_hosts", "")
	c.Know(t, s.Port, line)
	c.reaches("box", s)

	c.Alias(t, "revoked", s.Port, "RevokedHostKeys "+c.Path("revoked"))
	c.write("revoked", "\uFEFF# old keys\r\n\r\n"+line+"\r\n")
	c.fails("revoked", "is revoked")
	c.write("revoked", line[:40]+"\n")
	c.fails("revoked", "revoked:1 is not a public key")
}

func TestHostCertificates(t *testing.T) {
	c := newClient(t)
	authority := c.newKey("ca", "ecdsa") // of another type than the host's key
	key := c.newKey("host", "rsa")
	sign := func(args ...string) {
		c.keygen(append(append([]string{"-s", "ca", "-I", "test", "-h"}, args...), "host.pub")...)
	}
	sign("-n", "127.0.0.1")
	s := c.OpenSSH(t, "box", "HostKey "+c.Path("host"), "HostCertificate "+c.Path("host-cert.pub"))

	c.write("known_hosts", "@cert-authority 127.0.0.* "+authority+"\n")
	c.reaches("box", s)
	sign("-n", "elsewhere")
	s.Restart()
	c.fails("box", "certificate", "principal")
	sign("-n", "127.0.0.1", "-V", "-2d:-1d")
	s.Restart()
	c.fails("box", "certificate", "expired")
	c.Know(t, s.Port, key)
	c.reaches("box", s)
	c.write("known_hosts", "@cert-authority * "+authority+"\n@revoked * "+authority+"\n")
	c.fails("box", "revoked")
}

func (c *client) scan(host string) *remote.HostKey {
	c.t.Helper()
	h, err := c.Scan(c.t.Context(), targets.Address{Host: host})
	must(c.t, err)
	return h
}

func TestScanAndTrust(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box", "LogLevel DEBUG1")
	c.write("host.pub", s.HostKey)
	fingerprint := strings.Fields(c.keygen("-l", "-f", "host.pub"))[1]
	unfinished := "elsewhere " + c.PublicKey
	c.write("known_hosts", unfinished)

	h := c.scan("box")
	if h.Known || h.Changed || len(h.Keys) != 2 || h.Keys[0].Fingerprint != fingerprint {
		t.Fatalf("scanned %+v, want an unknown host with %s first", h, fingerprint)
	}
	if strings.Contains(s.Log(), "userauth-request") {
		t.Error("the scan began to authenticate")
	}
	wantError(t, c.Trust(t.Context(), h, "SHA256:"+strings.Repeat("A", 43)), "nothing was added")
	c.fails("box", "hosts trust")
	for range 2 {
		must(t, c.Trust(t.Context(), h, fingerprint))
	}
	if got, want := read(t, c.Path("known_hosts")), fmt.Sprintf("%s\n[127.0.0.1]:%d %s\n", unfinished, s.Port, s.HostKey); got != want {
		t.Errorf("known_hosts is %q, want %q", got, want)
	}
	c.reaches("box", s)
	if !c.scan("box").Known {
		t.Error("a trusted host is not known")
	}

	c.write("known_hosts", "")
	c.Know(t, s.Port, c.PublicKey)
	h = c.scan("box")
	if !h.Changed {
		t.Error("a changed key is not reported")
	}
	for _, key := range h.Keys {
		wantError(t, c.Trust(t.Context(), h, key.Fingerprint), "has changed", "ssh-keygen -R")
	}
}

func TestTrustMakesAPrivateHashedFile(t *testing.T) {
	c := newClient(t)
	s := c.OpenSSH(t, "box")
	file := filepath.Join(c.Home, "new", "hosts")
	c.Alias(t, "hashed", s.Port, "HashKnownHosts yes", "UserKnownHostsFile "+file)
	h := c.scan("hashed")
	must(t, c.Trust(t.Context(), h, h.Keys[1].Fingerprint))
	c.reaches("hashed", s)
	c.keygen("-F", h.Name, "-f", file) // fails unless OpenSSH finds the line
	info, err := os.Stat(file)
	must(t, err)
	if text := read(t, file); !strings.HasPrefix(text, "|1|") || info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v, text %q", info.Mode(), text)
	}

	c.write("known_hosts", "")
	c.Alias(t, "forgetful", s.Port, "UserKnownHostsFile /dev/null")
	must(t, c.Trust(t.Context(), c.scan("forgetful"), ""))
	c.reaches("forgetful", s)
}

func TestTrustWalksAJumpList(t *testing.T) {
	c := newClient(t)
	hops := []string{"first", "second", "third"}
	for _, name := range hops {
		c.OpenSSH(t, name)
	}
	inner := c.OpenSSHWithShell(t, "box", "sh")
	c.Alias(t, "inner", inner.Port, "ProxyJump "+strings.Join(hops, ","))
	c.write("known_hosts", "")
	for _, want := range append(hops, "inner") {
		c.fails("inner", "`termgate hosts trust inner`")
		h := c.scan("inner")
		if h.Host != want || h.Jump != (want != "inner") {
			t.Fatalf("scanned %+v, want %s", h, want)
		}
		must(t, c.Trust(t.Context(), h, ""))
	}
	c.reaches("inner", inner)
	c.fails("[::1]:2222", "`termgate hosts trust '[::1]:2222'`")
}

func TestCheck(t *testing.T) {
	c := newClient(t)
	failures := func(c *client) (details []string) {
		for _, f := range c.Check(t.Context()) {
			if !f.OK && f.Fix != "" {
				details = append(details, f.Detail)
			}
		}
		return details
	}
	targettest.Need(t, "ssh")
	if got := failures(c); got != nil {
		t.Errorf("a sound set-up fails: %q", got)
	}

	c.write("known_hosts", "# fine\nhalf-a-line ssh-ed25519\n")
	c.keygen("-t", "ecdsa", "-a", "1", "-N", "a passphrase", "-f", "id_ecdsa")
	must(t, os.Chmod(c.Path("id_ed25519"), 0o644))
	c.write("config", "Prot 22\n")
	got := failures(c.with(remote.Options{AgentSocket: c.Path("stale")}))
	for _, phrase := range []string{"line 1", "stale", "id_ecdsa is locked", "open to other users", "lines [2]"} {
		if !slices.ContainsFunc(got, func(detail string) bool { return strings.Contains(detail, phrase) }) {
			t.Errorf("no failure says %q: %q", phrase, got)
		}
	}
}
