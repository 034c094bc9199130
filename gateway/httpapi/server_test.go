package httpapi_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log/slog"
	"math/big"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"termgate/gateway/gatewaytest"
	"termgate/gateway/httpapi"
	"termgate/policy"
)

func TestListenNamesWhatToChange(t *testing.T) {
	f := gatewaytest.New(t, listClients)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()

	for _, c := range []struct {
		want   string
		change func(*httpapi.Options)
	}{
		{"--behind-proxy", func(o *httpapi.Options) { o.Host = "0.0.0.0" }},
		{"--host", func(o *httpapi.Options) { o.Host = "" }},
		{"--port", func(o *httpapi.Options) { o.Port = 70000 }},
		{"--port", func(o *httpapi.Options) { o.Port = taken.Addr().(*net.TCPAddr).Port }},
		{"--tls-key", func(o *httpapi.Options) { o.TLSCert = "cert.pem" }},
		{"--tls-cert", func(o *httpapi.Options) { o.TLSCert, o.TLSKey = "missing.pem", "missing.pem" }},
		{"--endpoint", func(o *httpapi.Options) { o.Endpoint = "/mcp" }},
		{"--endpoint", func(o *httpapi.Options) { o.Endpoint = "/receipts/sse" }},
		{"--endpoint", func(o *httpapi.Options) { o.Endpoint = "/a{b}c" }},
		{"--endpoint", func(o *httpapi.Options) { o.Endpoint = "/" }},
		{"--public-url", func(o *httpapi.Options) { o.PublicURL = "ops.example.com/x" }},
		{"--public-url", func(o *httpapi.Options) { o.PublicURL = "https://ops.example.com/x?y" }},
		{"AUTH_TOKEN is empty", func(o *httpapi.Options) { o.AgentToken = " " }},
		{"same token", func(o *httpapi.Options) { o.AgentToken = operatorToken }},
		{"same token", func(o *httpapi.Options) { o.OperatorToken = otherToken }},
		{"16 characters", func(o *httpapi.Options) { o.AgentToken, o.BehindProxy = "short", true }},
	} {
		opts := options(f, slog.New(slog.DiscardHandler))
		c.change(&opts)
		if _, err := httpapi.Listen(opts); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
		opts.MCP.Close()
	}
}

func TestLocalhostAnswersOnTheIPv4Loopback(t *testing.T) {
	r := start(t, policy.Trusted, func(o *httpapi.Options) { o.Host = "localhost" })
	contains(t, r.url, "http://localhost:")
	r.url = strings.Replace(r.url, "localhost", "127.0.0.1", 1)
	r.expect(http.StatusOK, "", "GET /health", "")
}

const publicName = "ops.example.com"

// certificate writes cert.pem and key.pem, for publicName and loopback, and
// returns their directory and a client's configuration that trusts them.
func certificate(t *testing.T) (string, *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour),
		DNSNames: []string{publicName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	dir, certPEM := t.TempDir(), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	must(t, os.WriteFile(filepath.Join(dir, "cert.pem"), certPEM, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "key.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return dir, &tls.Config{RootCAs: roots}
}

func TestTLS(t *testing.T) {
	dir, trust := certificate(t)
	r := start(t, policy.Trusted, func(o *httpapi.Options) {
		o.TLSCert, o.TLSKey = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	})
	r.client.Transport = &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true}
	contains(t, r.url, "https://")
	r.expect(http.StatusOK, "", "GET /health", "", "Host", publicName, "Origin", "https://"+publicName+":443")
	r.expect(http.StatusForbidden, "", "GET /health", "", "Host", "elsewhere.example")

	events := r.subscribe(agentToken, "/stream")
	r.run(agentToken, "echo encrypted")
	contains(t, outputOf(events(ofType("finish"))), "encrypted")
}

func TestShutdownEndsStreamsCleanly(t *testing.T) {
	r := start(t, policy.Trusted)
	for _, path := range []string{"/stream", "/sse"} {
		response := r.open(agentToken, "GET "+path, nil)
		defer func() {
			defer response.Body.Close()
			if _, err := io.ReadAll(response.Body); err != nil {
				t.Errorf("%s was cut: %v", path, err)
			}
		}()
	}
	r.stop()
}
