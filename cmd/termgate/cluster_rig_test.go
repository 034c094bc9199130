package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"termgate/gateway"
	"termgate/receipt"
	"termgate/receipt/ledger/ledgertest"
	"termgate/targets/targettest"
)

// A team is gateways that share a database, a key and an SSH host called box.
type team struct {
	testing.TB
	user     *targettest.User
	box      *targettest.Server
	dir      string // the workspace, with the certificate
	url      string // of the ledger; empty for SQLite
	keys     *receipt.Keys
	gateways []*node
}

// A node is one gateway, on a machine of its own as far as it can tell.
type node struct {
	*team
	state, config string
	port          int
	database      *targettest.Relay // if nil, it is connected directly
	cmd           *exec.Cmd
	log           *transcript
}

// callers are the team's listed clients. A name is also its token.
var callers = []string{"first-agent-of-the-team", "second-agent-of-the-team", "third-agent-of-the-team"}

const teamOperator = "the-operator-of-the-team"

func teamConfig(mode string) string {
	var clients strings.Builder
	for _, name := range callers {
		fmt.Fprintf(&clients, "- {name: %s, token_sha256: %q, elicitation: true}\n", name, receipt.Hash([]byte(name)))
	}
	return "mode: " + mode + "\nclients:\n" + clients.String()
}

func newTeam(t testing.TB, lease string) *team {
	tm := &team{TB: t, user: targettest.NewUser(t), dir: t.TempDir(), url: ledgertest.Postgres(t).Empty(t) + "&lease=" + lease}
	tm.box = tm.user.OpenSSH(t, "box")
	var err error
	tm.keys, err = receipt.LoadKeys(t.TempDir())
	must(t, err)
	certify := exec.Command(targettest.Need(t, "openssl"), strings.Fields("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=termgate -keyout key.pem -out cert.pem")...)
	certify.Dir = tm.dir
	must(t, certify.Run())
	return tm
}

// add prepares a gateway, which has yet to be started.
func (tm *team) add(config string) *node {
	n := &node{team: tm, state: tm.TempDir(), config: filepath.Join(tm.TempDir(), "config.yaml"), port: targettest.FreePort(tm), log: new(transcript)}
	must(tm, tm.keys.Save(filepath.Join(n.state, "termgate")))
	targettest.AppendFile(tm, n.config, config)
	tm.gateways = append(tm.gateways, n)
	tm.Cleanup(func() {
		n.kill()
		if _, race, found := strings.Cut(n.log.String(), "DATA RACE"); found {
			tm.Errorf("a data race: %.4000s", race)
		}
		if tm.Failed() {
			tm.Logf("the gateway at port %d said:\n%.6000s", n.port, n.log)
		}
	})
	return n
}

// relayed gives the gateway a link to the database that can be cut.
func (n *node) relayed() *node {
	n.database = targettest.NewRelay(n, ledgertest.Postgres(n.TB).Port)
	return n
}

func (n *node) command(args ...string) *exec.Cmd {
	url := n.url
	if n.database != nil {
		url = strings.Replace(url, strconv.Itoa(ledgertest.Postgres(n.TB).Port), strconv.Itoa(n.database.Port), 1)
	}
	cmd := exec.Command("termgate", args...)
	cmd.Dir, cmd.Env = n.dir, []string{
		quickExit, "HOME=" + n.user.Home, "PATH=" + os.Getenv("PATH"), "XDG_STATE_HOME=" + n.state, "TERMGATE_CONFIG=" + n.config,
		"TERMGATE_LEDGER=" + url, "AUTH_TOKEN=the-shared-token-of-agents", "TERMGATE_OPERATOR_TOKEN=" + teamOperator,
	}
	return cmd
}

// cli returns what a command prints on the gateway's machine, and its exit code.
func (n *node) cli(args ...string) (string, int) {
	cmd := n.command(args...)
	out, _ := cmd.CombinedOutput()
	return string(out), cmd.ProcessState.ExitCode()
}

func (n *node) start() *node {
	starts := strings.Count(n.log.String(), "is listening")
	n.cmd = n.command("serve", "--port", strconv.Itoa(n.port), "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	n.cmd.Stderr = n.log
	must(n, n.cmd.Start())
	targettest.Await(n, "the gateway", func() bool { return strings.Count(n.log.String(), "is listening") > starts })
	return n
}

func (n *node) signal(s syscall.Signal) { must(n, n.cmd.Process.Signal(s)) }

func (n *node) kill() {
	if n.cmd != nil {
		_ = n.cmd.Process.Kill() // It may have ended.
		_, _ = n.cmd.Process.Wait()
	}
}

func (n *node) address() string { return fmt.Sprint("https://127.0.0.1:", n.port) }

// balance starts nginx with the compose file's configuration, and returns its URL.
func (tm *team) balance() string {
	dir, port := tm.TempDir(), targettest.FreePort(tm)
	block, err := os.ReadFile("../../configs/cluster/nginx.conf")
	must(tm, err)
	changes := []string{"listen 8000", fmt.Sprint("listen 127.0.0.1:", port)}
	for i, n := range tm.gateways {
		changes = append(changes, fmt.Sprintf("gateway-%d:8000", i+1), fmt.Sprint("127.0.0.1:", n.port))
	}
	targettest.AppendFile(tm, filepath.Join(dir, "nginx.conf"), `daemon off; master_process off; pid nginx.pid; events {}
		http { access_log off; client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
		`+strings.NewReplacer(changes...).Replace(string(block))+"}")
	nginx := exec.CommandContext(tm.Context(), targettest.Need(tm, "/usr/sbin/nginx"), "-p", dir, "-c", "nginx.conf", "-e", "error.log")
	must(tm, nginx.Start())
	tm.Cleanup(func() { _ = nginx.Wait() }) // killed when the test's context ends
	targettest.Await(tm, "nginx", func() bool {
		connection, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && connection.Close() == nil
	})
	return fmt.Sprint("http://127.0.0.1:", port)
}

var teamTransport = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: 32} //nolint:gosec // The tests' own.

// A bearer adds its token to each request.
type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return teamTransport.RoundTrip(r)
}

// open sends "METHOD /path". headers are names and values in turn.
func (n *node) open(ctx context.Context, token, route, body string, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(ctx, method, n.address()+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return bearer(token).RoundTrip(r)
}

func (n *node) ask(token, route, body string, headers ...string) (status int, reply string) {
	response, err := n.open(n.Context(), token, route, body, headers...)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

// call calls a tool. arguments are names and values in turn.
func (n *node) call(token, tool string, arguments ...any) gateway.Result {
	named := map[string]any{}
	for pair := range slices.Chunk(arguments, 2) {
		named[pair[0].(string)] = pair[1]
	}
	body, _ := json.Marshal(map[string]any{"name": tool, "arguments": named})
	_, text := n.ask(token, "POST /mcp/call_tool", string(body))
	var reply struct{ StructuredContent gateway.Result }
	if json.Unmarshal([]byte(text), &reply) != nil || reply.StructuredContent.Status == "" {
		return gateway.Result{Reason: text}
	}
	return reply.StructuredContent
}

func (n *node) onBox(token, command string, more ...any) gateway.Result {
	return n.call(token, "execute_command", append(more, "command", command, "host", "box")...)
}

// watch collects the events that a token sees.
func (n *node) watch(token string) *transcript {
	response, err := n.open(n.Context(), token, "GET /stream", "") //nolint:bodyclose // It ends with the test.
	must(n, err)
	events := new(transcript)
	go func() { _, _ = io.Copy(events, response.Body) }()
	return events
}

// chain verifies the ledger, and returns its receipts.
func (n *node) chain() (all []receipt.Receipt) {
	if out, code := n.cli("receipt", "verify"); code != 0 {
		n.Fatal(out)
	}
	out, err := n.command("receipt", "export").Output()
	must(n, err)
	for line := range bytes.Lines(out) {
		var r receipt.Receipt
		must(n, json.Unmarshal(line, &r))
		all = append(all, r)
	}
	return all
}

func (tm *team) onHost(name string) string {
	data, _ := os.ReadFile(filepath.Join(tm.box.Home, name)) // A missing file is empty.
	return string(data)
}

// shows fails unless value, as it prints, has all the texts.
func shows(t testing.TB, value any, texts ...string) {
	t.Helper()
	printed := fmt.Sprintf("%+v", value)
	for _, text := range texts {
		if !strings.Contains(printed, text) {
			t.Errorf("no %q in %.1500s", text, printed)
		}
	}
}
