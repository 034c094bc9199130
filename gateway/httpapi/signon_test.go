package httpapi_test

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/modelcontextprotocol/go-sdk/auth"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"termgate/gateway"
	"termgate/gateway/gatewaytest"
	"termgate/gateway/httpapi"
	"termgate/gateway/inventory"
	"termgate/gateway/signon"
	"termgate/policy"
	"termgate/receipt"
	"termgate/targets/targettest"
)

// signingOn starts a gateway whose operators are the group sre, and whose clients
// are the group eng.
func signingOn(t *testing.T, issuer string, changes ...func(*httpapi.Options)) *rig {
	f := gatewaytest.New(t, func(o *gateway.Options) {
		o.Mode, o.Members = policy.Confirm, []inventory.Member{
			{Caller: gateway.Caller{Name: "on-call", Entry: "on-call", Operator: true}, Group: "sre"},
			{Caller: gateway.Caller{Name: "engineers", Entry: "engineers"}, Group: "eng"},
		}
	})
	return serve(t, f, append(changes, func(o *httpapi.Options) {
		o.SignOn = signon.Settings{Issuer: issuer, ClientID: "console", ClientSecret: "the-secret-of-the-console", Audience: "termgate-api"}
	})...)
}

// startProvider needs OIDC_PROVIDER_DIR, where `npm install oidc-provider` was run.
func startProvider(t *testing.T, gatewayURL string) (issuer string, stop func()) {
	dir := os.Getenv("OIDC_PROVIDER_DIR")
	if dir == "" && os.Getenv("CI") != "true" {
		t.Skip("OIDC_PROVIDER_DIR is not set")
	}
	cmd, problems := exec.Command(program(t, "node"), "testdata/provider.mjs", dir, gatewayURL), &syncBuffer{}
	cmd.Stderr = problems
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(stop)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if issuer, ok := strings.CutPrefix(lines.Text(), "issuer "); ok {
			return issuer, stop
		}
	}
	stop()
	t.Fatalf("the provider did not start: %s", problems)
	return "", nil
}

// connectAs has the official client find the provider, register there and sign in.
func connectAs(t *testing.T, r *rig, name string) *sdk.ClientSession {
	const redirect = "http://127.0.0.1/callback" // which is never fetched
	browse := func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		jar, _ := cookiejar.New(nil)
		var result auth.AuthorizationResult
		browser := &http.Client{Jar: jar, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
			query := next.URL.Query()
			if strings.HasPrefix(next.URL.String(), redirect) {
				result = auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}
				return http.ErrUseLastResponse
			}
			if strings.HasPrefix(next.URL.Path, "/interaction/") {
				next.URL.RawQuery = "login=" + name
			}
			return nil
		}}
		response, err := browser.Get(args.URL)
		if err != nil {
			return nil, err
		}
		return &result, response.Body.Close()
	}
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		AuthorizationCodeFetcher: browse,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{
			Metadata: &oauthex.ClientRegistrationMetadata{RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none"},
		},
	})
	must(t, err)
	transport := &sdk.StreamableClientTransport{Endpoint: r.url + "/mcp", OAuthHandler: handler}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	must(t, err)
	t.Cleanup(func() { session.Close() })
	return session
}

func TestSignOnWithAnIndependentProvider(t *testing.T) {
	port := targettest.FreePort(t)
	address := fmt.Sprintf("http://127.0.0.1:%d/gate", port)
	issuer, stopProvider := startProvider(t, address)
	r := signingOn(t, issuer, func(o *httpapi.Options) { o.Port, o.PublicURL = port, address })
	agent := connectAs(t, r, "dana")
	call := func(tool, argument, value string) gateway.Result {
		result, err := agent.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: map[string]string{argument: value}})
		must(t, err)
		text, err := json.Marshal(result.StructuredContent)
		must(t, err)
		return parse[gateway.Result](t, string(text))
	}
	id := r.wants(receipt.AwaitingApproval, call("execute_command", "command", "touch made")).ID

	p := openTab(t, r.url+"/#/approvals/"+id)
	p.press("single sign-on")
	p.fill("login", "sam\r")
	p.see(".approval.armed", "dana@example.com")
	if got := evaluate[string](p, "location.href"); got != r.url+"/#/approvals/"+id {
		t.Errorf("the console came back to %s", got)
	}
	p.keys("a")
	r.wants(receipt.Succeeded, call("terminal_execute", "id", id))
	contains(t, r.expect(http.StatusOK, operatorToken, "GET /receipts/"+id, ""), `"caller":"dana@example.com"`, `"who":"sam@example.com"`)

	held := evaluate[[]string](p, "Object.values(sessionStorage)")
	if len(held) != 1 || !signon.IsSession(held[0]) {
		t.Fatalf("the console holds %q", held)
	}
	stopProvider()
	contains(t, r.expect(http.StatusOK, held[0], "GET /whoami", ""), `"operator":true`)
	r.wants(receipt.Succeeded, call("execute_command", "command", "true"))
	p.do(chromedp.Click(chromedp.CSS(`[title="Sign out"]`)))
	p.see("h1", "Sign in")
	r.expect(http.StatusUnauthorized, held[0], "GET /whoami", "")
}

// A mint is a provider that signs whatever a test wants.
type mint struct {
	*httptest.Server
	key     ed25519.PrivateKey
	fetches atomic.Int64 // of the keys
	idToken atomic.Value
}

var encode = base64.RawURLEncoding.EncodeToString

func newMint(t *testing.T) *mint {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	m := &mint{key: private}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/keys":
			m.fetches.Add(1)
			fmt.Fprintf(w, `{"keys": [{"kty": "OKP", "crv": "Ed25519", "x": %q}]}`, encode(public))
		case "/token":
			fmt.Fprintf(w, `{"access_token": "opaque", "id_token": %q}`, m.idToken.Load())
		default:
			fmt.Fprintf(w, `{"issuer": "%s", "jwks_uri": "%[1]s/keys", "token_endpoint": "%[1]s/token", "authorization_endpoint": "%[1]s/auth"}`, m.URL)
		}
	}))
	t.Cleanup(m.Close)
	return m
}

type claims = map[string]any

func (m *mint) token(changes claims) string {
	all := claims{"iss": m.URL, "aud": "termgate-api", "sub": "u1", "email": "Dana@example.com", "groups": []string{"sre", "eng"}, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, changes)
	payload, _ := json.Marshal(all)
	text := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode(payload)
	return text + "." + encode(ed25519.Sign(m.key, []byte(text)))
}

// signIn goes through the console's flow, for an ID token with these claims.
func (m *mint) signIn(r *rig, status int, changes claims) string {
	r.t.Helper()
	begun := parse[struct{ URL, Verifier string }](r.t, r.expect(http.StatusOK, "", "POST /signon", ""))
	query := httptest.NewRequest(http.MethodGet, begun.URL, nil).URL.Query()
	all := claims{"aud": "console", "nonce": query.Get("nonce")}
	maps.Copy(all, changes)
	m.idToken.Store(m.token(all))
	r.expect(http.StatusUnauthorized, "", "POST /signon/session", fmt.Sprintf(`{"code": "c", "state": %q, "verifier": "another tab's"}`, query.Get("state")))
	reply := r.expect(status, "", "POST /signon/session", fmt.Sprintf(`{"code": "c", "state": %q, "verifier": %q}`, query.Get("state"), begun.Verifier))
	return parse[struct{ Token string }](r.t, reply).Token
}

func TestAccessTokens(t *testing.T) {
	m := newMint(t)
	r := signingOn(t, m.URL)
	whoIs := func(changes claims) string { return r.expect(http.StatusOK, m.token(changes), "GET /whoami", "") }
	contains(t, whoIs(nil), `"name":"dana@example.com","operator":false`)
	contains(t, whoIs(claims{"email": "new@example.com", "groups": "eng"}), `"name":"dana@example.com"`)
	contains(t, whoIs(claims{"sub": "u2"}), `"name":"dana@example.com#2"`)
	for _, wrong := range []claims{{"aud": "console"}, {"iss": m.URL + "/other"}, {"exp": time.Now().Unix() - 1}, {"exp": nil}} {
		r.expect(http.StatusUnauthorized, m.token(wrong), "GET /whoami", "")
	}
	for _, wrong := range []claims{{"groups": []string{"sre"}}, {"email": ""}, {"email": "agent"}, {"email": "sam@example.com/console"}, {"email_verified": "false"}, {"sub": ""}} {
		r.expect(http.StatusForbidden, m.token(wrong), "GET /whoami", "")
	}
	good := m.token(nil)
	for i := range 20 {
		other := m.token(claims{"sub": fmt.Sprint(i)})
		r.expect(http.StatusUnauthorized, other[:strings.LastIndex(other, ".")]+good[strings.LastIndex(good, "."):], "GET /whoami", "")
	}
	if got := m.fetches.Load(); got > 5 {
		t.Errorf("the keys were fetched %d times", got)
	}
}

func TestAPersonAndTheirAgentAreOneForApprovalAndTwoForSessions(t *testing.T) {
	m := newMint(t)
	r := signingOn(t, m.URL)
	m.signIn(r, http.StatusUnauthorized, claims{"nonce": "of another sign-in"})
	m.signIn(r, http.StatusUnauthorized, claims{"aud": "termgate-api"})
	m.signIn(r, http.StatusForbidden, claims{"groups": []string{"eng"}})
	agent, dana, sam := m.token(nil), m.signIn(r, http.StatusOK, nil), m.signIn(r, http.StatusOK, claims{"sub": "u2", "email": "sam@example.com"})
	r.expect(http.StatusNotFound, agent, "GET /receipts/"+r.run(dana, "true").ID, "")

	hosts := demoHosts(t, r.Home)
	r.Reload(func(inv *inventory.Inventory) { inv.Hosts = hosts })
	id := r.run(agent, "touch made", "host", "db-1").ID
	r.expect(http.StatusForbidden, agent, "POST /approvals/"+id, yes)
	r.expect(http.StatusForbidden, dana, "POST /approvals/"+id, yes)
	r.expect(http.StatusOK, sam, "POST /approvals/"+id, routine)
	r.wants(receipt.Succeeded, r.run(agent, "touch granted", "host", "db-1"))

	r.Reload(func(inv *inventory.Inventory) { inv.Members = inv.Members[1:] })
	r.expect(http.StatusForbidden, sam, "GET /whoami", "")
	r.wants(receipt.AwaitingApproval, r.run(agent, "touch granted", "host", "db-1"))
}

func TestListedTokensWorkWhileTheProviderIsDown(t *testing.T) {
	m := newMint(t)
	m.Close()
	r := signingOn(t, m.URL)
	r.expect(http.StatusServiceUnavailable, m.token(nil), "GET /whoami", "")
	r.expect(http.StatusServiceUnavailable, "", "POST /signon", "")
	r.expect(http.StatusRequestEntityTooLarge, "", "POST /signon/session", strings.Repeat(" ", 100<<10))
	r.expect(http.StatusOK, operatorToken, "GET /approvals", "")
	contains(t, r.expect(http.StatusOK, "", "GET /.well-known/oauth-protected-resource/sse", ""), r.url+"/sse", m.URL)
}
